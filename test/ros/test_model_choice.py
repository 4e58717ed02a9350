"""The node's `model: auto`. No result depends on the machine's speed."""

from types import SimpleNamespace

import pytest

from e3dpsm_ros.ros import model_choice
from e3dpsm_ros.ros.model_choice import TIMED_STEP_COUNT, choose_model, measure_step_s
from e3dpsm_ros.ros.trackers import Trackers
from e3dpsm_ros.tracking import TrackerSettings


@pytest.mark.parametrize(
    ("base_step_s", "rate_hz", "expected_model", "expected_reason"),
    [
        (0.005, 100, "base", "5.00 ms, within the limit of 5.00 ms"),
        (0.0051, 100, "lite", "5.10 ms, over the limit of 5.00 ms"),
        (0.009, 50, "base", "9.00 ms, within the limit of 10.00 ms"),
        (0.001, 1000, "lite", "1.00 ms, over the limit of 0.50 ms"),
    ],
)
def test_base_needs_a_step_within_half_of_the_period(
    base_step_s, rate_hz, expected_model, expected_reason
):
    choice = choose_model(base_step_s, rate_hz)
    assert choice.model == expected_model
    assert expected_reason in choice.reason


def test_measurement_ignores_an_outlier_and_resets_the_state(monkeypatch):
    durations_s, elapsed_s, resets = [0.004] * (TIMED_STEP_COUNT - 1) + [3.0], [], []
    backend = SimpleNamespace(
        step=lambda _: elapsed_s.append(durations_s.pop()),
        reset=lambda: resets.append(len(elapsed_s)),
    )
    monkeypatch.setattr(model_choice, "perf_counter", lambda: sum(elapsed_s))
    assert measure_step_s(backend, 0.01) == pytest.approx(0.004)
    assert resets == [TIMED_STEP_COUNT]


@pytest.mark.parametrize(
    ("model", "base_step_s", "expected_model", "expected_reason"),
    [
        ("auto", 0.001, "base", "within the limit"),
        ("auto", 1.0, "lite", "over the limit"),
        ("base", 1.0, "base", "set by the model parameter"),
    ],
)
def test_the_chosen_model_is_loaded(
    monkeypatch, model, base_step_s, expected_model, expected_reason
):
    monkeypatch.setattr(model_choice, "measure_step_s", lambda *_: base_step_s)
    trackers = Trackers(TrackerSettings(model=model, calibration="ee3d", device="cpu"))
    assert trackers.backend.model.network["preset"] == expected_model
    assert trackers.tracker.settings.model == expected_model
    assert expected_reason in trackers.model_reason


def test_log_and_diagnostics_report_the_choice(start):
    rig = start(model="auto")
    report = rig.report(lambda report: "model" in report)
    model, reason = report["model"], report["model_reason"]
    assert {"base": "within the limit", "lite": "over the limit"}[model] in reason
    rig.wait(lambda: f"model {model}: {reason}" in "\n".join(rig.node.log), "the model in the log")
