"""What the figures were measured on."""

import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np


def describe_machine(with_gpu: bool) -> dict[str, str]:
    """The hardware, how busy it is, and the versions that matter for speed."""
    cpu = _proc_field("cpuinfo", "model name") or platform.machine()
    facts = {"cpu": f"{cpu}, {os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}"}
    if with_gpu and shutil.which("nvidia-smi"):
        query = ["nvidia-smi", "--query-gpu=name", "--format=csv,noheader", "--id=0"]
        facts["gpu"] = subprocess.run(query, capture_output=True, text=True).stdout.strip()
    facts["software"] = (
        f"{platform.system()}, Python {platform.python_version()}, NumPy {np.__version__}, "
        f"ONNX Runtime {sys.modules['onnxruntime'].__version__}"
    )
    return facts


def describe_process() -> str:
    """This process's peak memory and its threads, most of which sleep."""
    peak, threads = (_proc_field("self/status", name) for name in ("VmHWM", "Threads"))
    if not peak:
        return "unknown"
    return f"{int(peak.split()[0]) * 1024 / 1e6:.0f} MB at the peak, {threads} threads in all"


def _proc_field(file: str, name: str) -> str:
    path = Path("/proc") / file
    lines = path.read_text().splitlines() if path.exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(name)), "")
