"""`e3dpsm bench` measures what it says. No test here depends on how fast the machine is."""

import json
import sys

import pytest
from toy_models import write_toy_model

from e3dpsm_ros.benchmark.load import ENCODINGS, Load
from e3dpsm_ros.benchmark.stages import STAGES
from e3dpsm_ros.cli.main import main
from e3dpsm_ros.events.messages import MessageDecoder
from e3dpsm_ros.tracking import Tracker


@pytest.fixture
def bench(tmp_path):
    def bench(*arguments):
        output, model = tmp_path / "bench.json", write_toy_model(tmp_path / "toy")
        common = ["--model", str(model), "--device", "cpu", "--seconds", "0.2", "-o", str(output)]
        assert main(["bench", *common, *arguments]) == 0
        return json.loads(output.read_text())

    return bench


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_load_has_its_rate_and_message_size(encoding):
    load = Load(2e6, 500, encoding)
    decoder = MessageDecoder(load.type_name)
    batches = [decoder.decode(message).events for message in load.messages(0.01)]
    assert [len(batch) for batch in batches] == [500] * 40
    assert batches[-1].t_ns[-1] - batches[0].t_ns[0] == 9_999_000


@pytest.mark.parametrize("flicker", [False, True])
def test_only_a_flickering_load_sets_the_filter_to_work(flicker):
    tracker = Tracker((640, 480), "ee3d", model="lite")
    for batch in Load(flicker=flicker).batches(0.3):
        tracker.push(batch)
    assert tracker.flicker_hz == 100 * flicker


def test_the_stages_add_up_to_the_whole(bench):
    stages = bench("--parts", "stages", "--message-size", "3000")["stages"]
    assert all(0 < stages[name]["median_ms"] <= stages[name]["p99_ms"] for name in STAGES)
    total = sum(stages[name]["mean_ms"] for name in STAGES)
    assert total == pytest.approx(stages["whole"]["mean_ms"])


def test_the_default_is_lite_with_a_row_for_base(tmp_path, capsys):
    output = tmp_path / "bench.json"
    assert main(["bench", "--parts", "stages", "--seconds", "0.1", "-o", str(output)]) == 0
    results = json.loads(output.read_text())
    assert results["model"].startswith("lite (the lite preset)")
    assert results["stages"]["base"].keys() == results["stages"]["whole"].keys()
    assert "base, whole" in capsys.readouterr().out


def test_auto_is_reported_as_base(bench):
    results = bench("--parts", "stages", "--model", "auto")
    assert results["model"].startswith("base (the base preset)")


def test_the_sweep_varies_what_is_not_fixed(bench):
    rows = bench("--parts", "sweep", "--event-rate", "2e5", "--message-size", "1000")["sweep"]
    assert [row["load"]["encoding"] for row in rows] == list(ENCODINGS)


def test_the_streamed_paper_preset_gives_the_baselines_poses(bench):
    paper = bench("--parts", "paper")["paper"]
    assert 0 < paper["difference_mm"] < 0.1


def test_the_command_line_is_timed(bench):
    assert bench("--parts", "command")["command"]["recording_s"] == 0.2


def test_a_part_that_was_asked_for_is_not_skipped(monkeypatch, capsys):
    monkeypatch.delitem(sys.modules, "e3dpsm_ros.benchmark.baseline", raising=False)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert main(["bench", "--parts", "paper"]) == 1
    assert "needs torch" in capsys.readouterr().err
