"""A command that is hung up on or killed leaves nothing that blocks the retry."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from labelled_data import write_bag

from e3dpsm_ros.cli.main import main
from e3dpsm_ros.events import open_recording

# The real command, paused in the middle of its output until stdin is closed.
PAUSED_CONVERT = """
import select, signal, sys
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.events.bag_writer import BagWriter

write = BagWriter.write

def write_and_pause(self, batch):
    write(self, batch)
    print(flush=True)
    # Python would not handle a signal that arrives just before a blocking read until it returns.
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        pass

BagWriter.write = write_and_pause
signal.signal(signal.SIGHUP, getattr(signal, sys.argv[1]))
sys.exit(main(sys.argv[2:]))
"""


@pytest.fixture
def arguments(tmp_path):
    (tmp_path / "out").mkdir()
    return ["convert", str(write_bag(tmp_path / "source", frames=2)), "-o", str(tmp_path / "out")]


@contextmanager
def start_paused(arguments, sighup_handler="SIG_DFL"):
    command = [sys.executable, "-c", PAUSED_CONVERT, sighup_handler, *arguments]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"\n"
        yield process


def list_names(directory):
    return sorted(path.name for path in directory.iterdir())


def test_sighup_removes_partial_output(tmp_path, arguments):
    with start_paused(arguments) as process:
        process.send_signal(signal.SIGHUP)
        assert process.wait(60) == 130
    assert list_names(tmp_path / "out") == []


def test_sighup_stays_ignored_under_nohup(tmp_path, arguments):
    with start_paused(arguments, "SIG_IGN") as process:
        process.send_signal(signal.SIGHUP)
        process.communicate(timeout=60)
    assert process.returncode == 0
    assert sum(map(len, open_recording(tmp_path / "out"))) == 4000


def test_retry_removes_partial_output_after_sigkill_but_not_of_running_process(tmp_path, arguments):
    with start_paused(arguments) as process:
        (partial,) = (tmp_path / "out").iterdir()
        assert main(arguments) == 0
        assert any(partial.rglob("*.mcap"))
        process.kill()
    assert main(arguments) == 0
    assert list_names(tmp_path / "out") == ["metadata.yaml", "out.mcap"]
