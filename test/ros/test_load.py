"""The node under more than it can take. `e3dpsm bench` measures how much that is."""

import pytest
from ros.rig import every
from rosgraph_msgs.msg import Clock
from toy_models import MS, patch

from e3dpsm_ros.ros.benchmark import LiveLoad, benchmark_node


def test_under_overload_the_newest_data_wins_and_diagnostics_go_on(start):
    # Each message calls for 100 steps, and they all come at once.
    rig = start(model="lite", device="cpu", rate_hz=2000.0, max_backlog_s=0.05)
    messages = every(patch(1000, 21_000, per_ms=20), ms=50)
    rig.camera().connected().send(messages)

    rig.wait(lambda: rig.poses() and rig.poses()[-1].event_time_ns > 20_999 * MS, "the newest pose")
    report = rig.report()
    assert int(report["messages_dropped"]) > len(messages) / 2
    assert int(report["messages_dropped"]) + int(report["messages"]) == len(messages)
    assert report["messages_lost"] == "0"
    assert "overloaded, so old messages are dropped" in "\n".join(rig.node.log)


def test_a_million_events_in_large_messages_all_arrive(start):
    rig = start()
    rig.camera().connected().send(every(patch(1000, 1100, per_ms=10_000), ms=10), pause_s=0.01)
    assert len(rig.poses(9)) == 9
    assert rig.report(lambda report: report["messages"] == "10")["events_received"] == "1000000"


def test_fast_clock_ticks_do_not_hold_up_events_or_diagnostics(start):
    rig = start(use_sim_time=True)
    clock = rig.peer.advertise("rosgraph_msgs/msg/Clock", "/clock")
    camera, ticks = rig.camera().connected(), Clock()
    ticks.clock.sec = 1
    for batch in every(patch(1000, 1500), ms=1):
        ticks.clock.nanosec += MS
        clock.publish(ticks)
        camera.send([batch])
    assert len(rig.poses(49)) == 49
    assert rig.report(lambda report: report["messages"] == "500")["messages_lost"] == "0"


@pytest.mark.parametrize("encoding", ["EventArray", "evt3"])
def test_the_benchmark_accounts_for_every_message(graph, encoding):
    load = LiveLoad(2e5, 2000, encoding, seconds=1, reliable=True, all_outputs=True)
    figures = benchmark_node(load)
    assert figures["messages_sent"] == 100
    assert figures["messages_missed"] == figures["messages_dropped"]
    assert 0 < figures["latency_median_ms"] <= figures["latency_p99_ms"]
    assert min(figures[name] for name in ("pose_rate_hz", "cpu_cores", "memory_mb", "ready_s")) > 0


def test_the_benchmark_measures_an_idle_node(graph):
    figures = benchmark_node(LiveLoad(events_per_s=0, seconds=0.2))
    assert figures.keys() == {"ready_s", "cpu_cores", "memory_mb"}
