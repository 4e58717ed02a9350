"""What holds for the whole network, whatever its weights."""

import copy

import numpy as np
import pytest
import torch
from model.inputs import sample_conditioning
from torch._subclasses import FakeTensorMode
from torch.testing import assert_close

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.model import NetworkSettings, PoseNetwork
from e3dpsm_ros.model.conditioning import GyroPrediction
from e3dpsm_ros.model.input_average import InputAverage


def clips(batch, frames):
    surfaces = torch.rand(batch, frames, 2, 192, 256)
    surfaces = (255 * surfaces * (torch.rand_like(surfaces) < 0.2)).to(torch.uint8)
    return surfaces, torch.empty(batch, frames).uniform_(0.005, 0.04)


@pytest.mark.parametrize("conditioned", [False, True])
@torch.no_grad()
def test_a_clip_equals_its_pieces(network, conditioned):
    surfaces, dt = clips(1, 5)
    conditioning = torch.from_numpy(conditioned * sample_conditioning(5))[None]
    whole, end = network(surfaces, dt, network.initial_state(), conditioning=conditioning)
    state, pieces = network.initial_state(), []
    for frames in (slice(1), slice(1, 2), slice(2, 5)):
        output, state = network(
            surfaces[:, frames], dt[:, frames], state, conditioning=conditioning[:, frames]
        )
        pieces.append(output)
    for expected, parts in zip(whole, zip(*pieces, strict=True), strict=True):
        if expected is not None:
            assert_close(torch.cat(parts, 1), expected, atol=1e-4, rtol=0)
    assert_close(state, end, atol=1e-4, rtol=0)


@torch.no_grad()
def test_zeroing_a_row_restarts_that_row_alone(network):
    surfaces, dt = clips(2, 1)
    fresh, state = network(surfaces, dt, network.initial_state(2))
    carried, _ = network(surfaces, dt, state)
    for value in state.values():
        value[0] = 0
    mixed, _ = network(surfaces, dt, state)
    assert_close(mixed.fused[0], fresh.direct[0])
    assert not mixed.delta[0].any()
    assert_close(mixed.fused[1], carried.fused[1])
    assert (carried.direct - fresh.direct).abs().max() > 1e-3


@pytest.mark.parametrize(
    ("view_logits", "joint_logit", "expected_held"),
    [([-20, 20, 0], 20, True), ([20, -20, 0], -2, True), ([20, -20, 0], 20, False)],
)
def test_either_closed_gate_holds_the_pose(lite, view_logits, joint_logit, expected_held):
    network = copy.deepcopy(lite)
    network.state_dict()["view.mlp.2.bias"][:] = torch.tensor(view_logits)
    network.state_dict()["joint_motion.output.weight"][:] = 0
    network.state_dict()["joint_motion.output.bias"][:] = joint_logit
    poses = network.run(clips(1, 6)[0][0].numpy(), conditioning=sample_conditioning(6))
    assert (np.abs(poses - poses[0]).max() < 1e-5) == expected_held


@pytest.mark.parametrize("columns", [slice(0, 3), slice(3, 6), slice(6, 7)])
def test_each_part_of_the_conditioning_changes_the_pose(lite, columns):
    surfaces, conditioning = clips(1, 3)[0][0].numpy(), np.zeros((3, 7))
    unconditioned = lite.run(surfaces)
    np.testing.assert_array_equal(lite.run(surfaces, conditioning=conditioning), unconditioned)
    conditioning[:, columns] = sample_conditioning(3)[:, columns]
    assert np.abs(lite.run(surfaces, conditioning=conditioning) - unconditioned).max() > 1e-4


@torch.no_grad()
def test_gyro_velocity_is_that_of_points_fixed_in_the_world():
    gyro, direct = GyroPrediction(), torch.randn(1, 4, 16, 3)
    gyro.gain.fill_(1)
    conditioning = torch.tensor(sample_conditioning(4))[None]
    lever, omega = direct - direct[:, :, :1], conditioning[:, :, None, 3:6]
    assert_close(gyro(direct, conditioning).velocity, -torch.linalg.cross(omega, lever))


@pytest.mark.parametrize("frame_count", [1, 3, 30])
def test_input_average_decays_by_time_at_any_rate(frame_count):
    patches, dt = (
        torch.ones(frame_count, 32, 40, 40),
        torch.full((1, frame_count), 0.15 / frame_count),
    )
    _, state = InputAverage()(patches, dt, {"input_average": torch.zeros(1, 51200)})
    assert_close(state["input_average"], torch.full((1, 51200), 1 - 1 / np.e))


def test_empty_windows_give_finite_poses(network):
    assert np.isfinite(network.run(np.zeros((2, 2, 192, 256)))).all()


def test_bytes_and_floats_are_the_same_surface(network):
    surfaces = clips(1, 1)[0][0].numpy()
    np.testing.assert_allclose(network.run(surfaces), network.run(surfaces / 255), atol=1e-5)


@torch.no_grad()
def test_run_carries_the_state_through_a_long_recording(lite):
    surfaces, dt = clips(1, 70)
    expected, _ = lite(surfaces, dt, lite.initial_state())
    poses = lite.run(surfaces[0].numpy(), dt=dt[0].numpy())
    np.testing.assert_allclose(poses, expected.fused[0], atol=1e-4)


def test_run_does_not_train_or_end_training():
    network = PoseNetwork(NetworkSettings())
    before = {name: value.clone() for name, value in network.state_dict().items()}
    network.run(clips(1, 2)[0][0].numpy())
    assert network.training
    assert_close(network.state_dict(), before)


@pytest.mark.parametrize(
    ("surfaces", "options", "message"),
    [
        (np.zeros((1, 192, 256, 2)), {}, "T x 2 x 192 x 256"),
        (np.full((1, 2, 192, 256), 255.0), {}, "outside 0..1"),
        (np.full((1, 2, 192, 256), np.nan), {}, "outside 0..1"),
        (np.zeros((1, 2, 192, 256)), {"dt": 0}, "positive seconds"),
        (np.zeros((1, 2, 192, 256)), {"dt": [0.1, 0.1]}, "for each frame"),
        (np.zeros((1, 2, 192, 256)), {"conditioning": [1.8]}, r"shape \(1,\); give \(7,\)"),
        (np.zeros((1, 2, 192, 256)), {"conditioning": [np.nan] * 7}, "zeros for what is unknown"),
        (np.zeros((1, 2, 192, 256)), {"bidirectional": True}, "lite preset is causal"),
    ],
)
def test_run_refuses_what_it_cannot_use(lite, surfaces, options, message):
    with pytest.raises(InputError, match=message):
        lite.run(surfaces, **options)


@pytest.mark.parametrize(
    "settings",
    [
        NetworkSettings("lite"),
        NetworkSettings("base"),
        NetworkSettings("lite", fusion="fixed", s5=False, deformable=False),
        NetworkSettings("paper"),
        NetworkSettings("paper", fusion="deltas", s5=False, deformable=False),
    ],
    ids=str,
)
def test_every_parameter_learns(settings):
    network = PoseNetwork(settings)
    with torch.no_grad():  # layers that start at zero would block the first gradient
        for parameter in network.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    conditioning = torch.tensor(sample_conditioning(3))[None]
    bidirectional = settings.preset == "paper"
    output, _ = network(*clips(1, 3), network.initial_state(), bidirectional, conditioning)
    sum(value.square().mean() for value in output if value is not None).backward()
    for name, parameter in network.named_parameters():
        if parameter.requires_grad:
            assert 0 < parameter.grad.abs().max() < torch.inf, name


@pytest.mark.parametrize("preset", ["lite", "paper"])
def test_ablations_remove_their_parts(preset):
    def names(**ablations):
        return set(PoseNetwork(NetworkSettings(preset, **ablations)).state_dict())

    full = names()
    for part, ablation in ((".s5.", {"s5": False}), (".attention.", {"deformable": False})):
        assert names(**ablation) == {name for name in full if part not in name} < full


@torch.no_grad()
def test_mixed_precision_keeps_poses_and_state_in_float32(network):
    inputs = (*clips(1, 2), network.initial_state())
    exact, _ = network(*inputs)
    with torch.autocast("cpu", torch.bfloat16):
        output, state = network(*inputs)
    assert {value.dtype for value in (*output, *state.values()) if value is not None} == {
        torch.float32
    }
    assert (output.fused - exact.fused).abs().mean() < 0.03


def test_lite_never_reads_a_value_on_the_host():
    """Fake tensors have no values, so reading one, which breaks a CUDA graph, fails here."""
    network = PoseNetwork(NetworkSettings())
    with FakeTensorMode(allow_non_fake_inputs=True):
        output, _ = network(*clips(2, 3), network.initial_state(2))
    assert output.heatmaps.shape == (2, 3, 16, 10, 10)


@pytest.mark.parametrize("fields", [{"preset": "huge"}, {"fusion": "mean"}, {"s5": "no"}])
def test_bad_settings_are_named(fields):
    ((name, value),) = fields.items()
    with pytest.raises(InputError, match=f"{name} is '{value}'; choose"):
        NetworkSettings(**fields)
