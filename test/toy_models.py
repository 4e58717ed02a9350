"""Tiny hand-built model folders, and events for them, whose right answers are known."""

from itertools import pairwise

import numpy as np
from onnx import numpy_helper, parser, save

from e3dpsm_ros.camera.standing import STANDING
from e3dpsm_ros.events import EventBatch
from e3dpsm_ros.tracking.model_folder import ONNX_FILE, ModelSettings, write_settings

MS = 1_000_000
SIGMA = (0.01, 0.02, 0.03)

# The pose is STANDING, shifted along every axis by a running sum of the surface, so it depends on
# every event and on the state. ON events are a wearer, OFF events none, and few events nothing.
# A surface that is lit all over makes the state NaN.
GRAPH = """
<ir_version: 8, opset_import: ["" : 17]>
step (float[1,2,192,256] surface, float[1] dt, float[1] state_sum)
    => (float[16,3] joints, float[1] next_state_sum {outputs})
<int64[3] image = {{0, 2, 3}}, float gain = {{1000}}, float half = {{0.5}}, float keep = {{0.9}},
 float[1] floor = {{10}}>
{{
    weighted = Mul(surface, ramp)
    mean = ReduceMean<keepdims = 0>(weighted)
    room = Sub(half, mean)
    root = Sqrt(room)
    one = Div(root, root)
    new = Mul(mean, dt)
    old = Mul(state_sum, keep)
    total = Add(old, new)
    next_state_sum = Mul(total, one)
    shift = Mul(next_state_sum, gain)
    joints = Add(standing, shift)
    sigma = Mul(spread, one)
    lit = ReduceSum<keepdims = 0>(surface, image)
    off, on = Split(lit)
    logits = Concat<axis = 0>(on, floor, off)
    view = Softmax(logits)
}}
"""


def write_toy_model(folder, with_view=True, windows="rate", decay_ms=40.0):
    outputs = ", float[16,3] sigma, float[3] view" if with_view else ""
    model = parser.parse_model(GRAPH.format(outputs=outputs))
    constants = {
        "standing": STANDING,
        "spread": np.tile(SIGMA, (16, 1)),
        "ramp": np.linspace(0.5, 1.5, 192 * 256).reshape(192, 256),
    }
    for name, value in constants.items():
        model.graph.initializer.append(numpy_helper.from_array(np.float32(value), name))
    folder.mkdir(parents=True, exist_ok=True)
    save(model, folder / ONNX_FILE)
    write_settings(folder, ModelSettings({"preset": "toy"}, windows, decay_ms))
    return folder


def patch(start_ms, stop_ms, per_ms=100, polarity=1, seed=0, corner=(250, 250), side=100):
    """Evenly timed events at random places in a square."""
    count = round((stop_ms - start_ms) * per_ms)
    t_ns = round(start_ms * MS) + (np.arange(count) * (MS / per_ms)).astype(np.int64)
    x, y = (np.random.default_rng(seed).integers(side, size=(count, 2)) + corner).T
    return EventBatch(
        t_ns, x.astype(np.uint16), y.astype(np.uint16), np.full(count, polarity, "u1")
    )


def fade_out(events, duration_ms=200):
    """Thin the last `duration_ms` of `events` down to none, as when a wearer comes to rest."""
    remaining = np.minimum((events.t_ns[-1] - events.t_ns) / (duration_ms * MS), 1)
    return events[np.random.default_rng(0).random(len(events)) < remaining**2]


def joined(*batches):
    return EventBatch.concatenate(batches)


def in_order(*batches):
    events = joined(*batches)
    return events[np.argsort(events.t_ns, kind="stable")]


def lamp(start_ms, stop_ms, hz=100, corner=(200, 200), side=80, ons=1):
    """Every pixel of a square fires `ons` ON events and an OFF one a period, at its own phase."""
    rng = np.random.default_rng(0)
    x, y = (np.indices((side, side)).reshape(2, -1).T + corner).T.astype(np.uint16)
    starts, lags = np.arange(start_ms * hz // 1000, stop_ms * hz // 1000), rng.random(side**2) / 5
    bursts = []
    for start in starts:
        for phase, on in (*((0.1 * n, 1) for n in range(ons)), (0.5, 0)):
            t_ns = ((start + phase + lags) * 1e9 / hz).astype(np.int64)
            bursts.append(EventBatch(t_ns, x, y, np.full(side**2, on, np.uint8)))
    return in_order(*bursts)


def split(batch, rng, pieces):
    cuts = [0, *sorted(rng.integers(len(batch) + 1, size=pieces)), len(batch)]
    return [batch[start:stop] for start, stop in pairwise(cuts)]
