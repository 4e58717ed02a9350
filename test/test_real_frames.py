"""The shipped model on real headset frames, scored by scripts/score_real_frames.py."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from e3dpsm_ros.tracking import TrackerSettings
from e3dpsm_ros.tracking.backend import open_backend

SCRIPT = Path(__file__).resolve().parents[1] / "scripts/score_real_frames.py"


@pytest.mark.parametrize(("model", "max_error_cells"), [("auto", 11), ("lite", 12)])
def test_shipped_model_keeps_its_error_on_real_frames(shared, model, max_error_cells):
    script = runpy.run_path(str(SCRIPT))
    sequences = {
        name: np.load(shared / f"real_frames/{name}.npz")["surfaces"] for name in script["FIGURES"]
    }
    errors = script["score_surfaces"](open_backend(TrackerSettings(model=model)), sequences)
    assert len(errors) == 112
    assert np.mean([error.cells for error in errors]) <= max_error_cells
