"""The bundled recording: a simulated bag with events, camera_info and ground truth."""

from pathlib import Path

DEMO_RECORDING = Path(__file__).parent / "demo"
