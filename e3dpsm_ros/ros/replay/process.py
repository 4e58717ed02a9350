"""pose_node as a child process."""

import ctypes
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.ros.node import READY

PATIENCE_S = 120.0  # for whatever should take a moment, on however slow a machine


class NodeProcess:
    """A context manager that starts the node, waits until it is ready, and stops it."""

    def __init__(self, parameters: Mapping[str, Any], remaps: Sequence[str] = ()) -> None:
        command = [sys.executable, "-m", "e3dpsm_ros.ros.main", "--ros-args"]
        for name, value in parameters.items():
            command += ["-p", f"{name}:={json.dumps(value, default=str, ensure_ascii=False)}"]
        for rule in remaps:
            command += ["-r", rule]
        self.log: list[str] = []
        self.ready_s: float | None = None  # how long it took
        self._settled = threading.Event()
        self._start_s = time.monotonic()
        self.process = subprocess.Popen(
            [*command, "--disable-external-lib-logs"],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def __enter__(self) -> "NodeProcess":
        try:
            self._settled.wait(PATIENCE_S)
            if self.ready_s is None:
                raise InputError(f"pose_node did not start: {self._last_words}")
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *failure: Any) -> None:
        self.stop()

    def stop(self) -> int:
        """End the node, and return its exit status."""
        self.process.terminate()
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
            self._reader.join()

    def check(self) -> None:
        """Raise if the node has ended."""
        if self.process.poll() is not None:
            self._reader.join()
            raise InputError(f"pose_node ended with {self.process.returncode}: {self._last_words}")

    def cpu_s(self) -> float:
        """The processor time that it has used."""
        clock = ctypes.c_int()  # /proc counts only hundredths of a second
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock))
        return time.clock_gettime(clock.value)

    def memory_mb(self) -> float:
        """Its resident memory."""
        pages = Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]
        return int(pages) * os.sysconf("SC_PAGE_SIZE") / 1e6

    @property
    def _last_words(self) -> str:
        return self.log[-1].rpartition("]: ")[2] if self.log else "it printed nothing"

    def _read(self) -> None:
        assert self.process.stdout
        with self.process.stdout as lines:
            for line in lines:
                self.log.append(line.rstrip())
                if READY in line and self.ready_s is None:
                    self.ready_s = time.monotonic() - self._start_s
                    self._settled.set()
        self._settled.set()
