"""Training settings from files, recipes and overrides."""

import pytest

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.tracking.model_folder import ModelSettings, write_settings
from e3dpsm_ros.training.settings import RECIPES, TrainSettings, load_settings


@pytest.mark.parametrize("recipe", sorted(path.stem for path in RECIPES.glob("*.yaml")))
def test_every_recipe_loads(recipe):
    assert load_settings(recipe) != TrainSettings()


def test_overrides_win_over_the_file_and_that_over_the_start(tmp_path):
    write_settings(tmp_path, ModelSettings({"preset": "paper", "fusion": "fixed", "s5": False}))
    text = "network: {fusion: direct}\r\nschedule:\r\n  learning_rate: 1e-4\r\n  steps: 5\r\n"
    (tmp_path / "mine.yaml").write_bytes(text.encode("utf-8-sig"))
    settings = load_settings(str(tmp_path / "mine.yaml"), ["schedule.steps=7"], str(tmp_path))
    network, schedule = settings.network, settings.schedule
    assert (network.preset, network.fusion, network.s5) == ("paper", "direct", False)
    assert (schedule.learning_rate, schedule.steps) == (1e-4, 7)


@pytest.mark.parametrize(
    ("text", "override", "cause"),
    [
        ("schedule: 5", "schedule.steps=1", "needs `name: value` lines"),
        ("shedule: {}", "schedule.steps=1", "only the sections"),
        ("schedule: {", "schedule.steps=1", "is not YAML"),
        ("", "steps=1", "is not SECTION.NAME=VALUE"),
        ("", "schedule.step=1", "schedule.step is no setting"),
        ("", "schedule.flow_only=true", "schedule.flow_only is no setting"),
        ("network: {gate: true}", "schedule.steps=1", "network.gate is no setting"),
        ("network: {flow: true}", "schedule.steps=1", "network.flow is no setting"),
        ("", "simulation.shelf_reels=4", "shelf_reels is no setting.*buffer_batch_count"),
        ("", "recorded.simulated_share=1", "must be from 0 to 0.9"),
    ],
)
def test_a_wrong_setting_is_named(tmp_path, text, override, cause):
    (tmp_path / "mine.yaml").write_text(text)
    with pytest.raises(InputError, match=cause):
        load_settings(str(tmp_path / "mine.yaml"), [override])
