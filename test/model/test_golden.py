"""The `paper` preset against the answers of the authors' network."""

import numpy as np
import pytest
import torch
from model import golden
from numpy.testing import assert_allclose


def test_the_rule_makes_the_reference_weights_and_frames():
    answers = golden.answers()
    sums = [value.double().sum() for value in golden.state_dict().values()]
    assert_allclose(sums, answers["weight_sum"], atol=1e-3)
    assert_allclose(golden.frames().sum((1, 2, 3), np.float64), answers["input_sum"], rtol=1e-6)


@pytest.mark.parametrize(
    ("name", "frames", "bidirectional"),
    [
        ("clip1", slice(4), True),
        ("clip2_fresh", slice(4, 8), True),
        ("causal_last", slice(8), False),
    ],
)
@torch.no_grad()
def test_poses_match(paper, name, frames, bidirectional):
    surfaces = torch.from_numpy(golden.frames()[None, frames])
    output, _ = paper(
        surfaces, torch.ones(surfaces.shape[:2]), paper.initial_state(), bidirectional
    )
    ours = {"fused": output.fused[0], "direct": output.direct[0], "delta": output.delta[0, 1:]}
    for kind, poses in ours.items():
        assert_allclose(poses, golden.answers()[f"{name}_{kind}"] * golden.TO_OPTICAL, atol=1e-4)


def test_run_looks_ahead_when_asked(paper):
    expected = golden.answers()["clip1_fused"] * golden.TO_OPTICAL
    assert_allclose(paper.run(golden.frames()[:4], bidirectional=True), expected, atol=1e-4)


def test_it_has_the_published_number_of_parameters(paper):
    assert sum(parameter.numel() for parameter in paper.parameters()) == 6_640_502
