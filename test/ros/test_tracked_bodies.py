"""/humans/bodies/tracked beside another detector, as libhri reads it: each list is complete."""

from hri_msgs.msg import IdsList
from std_msgs.msg import Header

TOPIC = "/humans/bodies/tracked"
DETECTOR_FRAME = "body_camera_optical_frame"


def start_detector(rig, topic):
    """Return a publisher that the node has subscribed to, and a function that sends a list."""
    subscriber_count = 2 if topic == TOPIC else 1  # the test subscribes to TOPIC too
    publisher = rig.peer.node.create_publisher(IdsList, topic, 1)
    rig.wait(lambda: publisher.get_subscription_count() == subscriber_count, "the node")
    header = Header(frame_id=DETECTOR_FRAME)
    return publisher, lambda *ids: publisher.publish(IdsList(header=header, ids=ids))


def listen_to_node_lists(rig):
    messages = rig.listen(IdsList, TOPIC)
    return lambda: [item.ids for item in messages() if item.header.frame_id != DETECTOR_FRAME]


def test_node_keeps_detector_bodies_and_restores_wearer_after_each_detector_list(start):
    rig = start(silence_s=600.0)
    get_lists = listen_to_node_lists(rig)
    detector, send_ids = start_detector(rig, TOPIC)
    rig.track(rig.camera().connected())
    rig.wait(get_lists, "the wearer")

    def send_until_merged(*ids):
        expected = [*ids, "wearer"]
        rig.wait(lambda: send_ids(*ids) or get_lists()[-1] == expected, f"the list {expected}")

    send_until_merged("abcde", "fghij")
    send_until_merged("fghij")
    # No event is sent, so the pipeline is idle, and only the detector's list can cause a reply.
    rig.report(lambda report: report["message_rate_hz"] == "0")
    for _ in range(3):
        list_count = len(get_lists())
        send_ids("fghij")
        rig.wait(lambda count=list_count: len(get_lists()) > count, "the reply")

    # A detector that publishes only changes keeps its bodies beyond the expiry, until it exits.
    assert rig.set("silence_s", 0.05).successful
    rig.wait(lambda: get_lists()[-1] == ["fghij"], "the wearer's removal")
    list_count = len(get_lists())
    rig.wait(lambda: len(get_lists()) >= list_count + 4, "four periodic lists")
    assert get_lists()[-1] == ["fghij"]
    rig.peer.node.destroy_publisher(detector)
    rig.wait(lambda: get_lists()[-1] == [], "the removal of the detector's body")


def test_no_list_omits_a_body_when_detector_is_remapped_to_input_topic(start):
    rig = start(silence_s=600.0)
    get_lists = listen_to_node_lists(rig)
    _, send_ids = start_detector(rig, f"{TOPIC}_input")
    rig.wait(lambda: send_ids("abcde") or get_lists(), "the detector's body")
    rig.feed_until(rig.camera(), lambda: send_ids("abcde") or "wearer" in get_lists()[-1])
    rig.wait(lambda: send_ids("abcde", "fghij") or "fghij" in get_lists()[-1], "the new body")

    changes = list(dict.fromkeys(map(tuple, get_lists())))
    assert changes == [("abcde",), ("abcde", "wearer"), ("abcde", "fghij", "wearer")]
