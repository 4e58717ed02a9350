import numpy as np
import pytest
from events.samples import UNIX_NS, assert_same, random_events, read, text_lines, write_text

from e3dpsm_ros.errors import InputError
from e3dpsm_ros.events import EventBatch, open_recording

EVENTS = random_events(400, start_ns=3 * 10**9)
LINES = text_lines(EVENTS)


@pytest.mark.parametrize("seed", range(60))
def test_any_common_way_of_saving_gives_the_same_events(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    events = random_events(200, seed, start_ns=pick(0, UNIX_NS + 1))
    separator, quote = pick(" ", "   ", "\t", ",", ", ", ";", "|"), pick("", "", '"')
    order = rng.permutation(4)
    names = np.array([pick("t", "Time", "timestamp"), "x", "Y", pick("p", "POLARITY")])[order]
    fields = np.array(["{s}", "{x}", "{y}", pick("{p}", "{sign}")])[order]
    lines = text_lines(events, separator.join(quote + field + quote for field in fields))
    if quote or "," not in separator:
        lines = [line.replace(".", pick(".", ",")) for line in lines]
    lines = [*pick([], ["Walk 3", ""]), pick("", "# ") + separator.join(names), *lines]
    lines.insert(100, pick("", "# a note", separator * 3, lines[-201]))
    lines = [line + separator * (seed % 3 == 0) for line in lines]
    saved = pick("\n", "\r\n", "\r"), pick("utf-8", "utf-8-sig", "utf-16")
    assert_same(read(write_text(tmp_path / "EVENTS.CSV", lines, *saved)), events)


@pytest.mark.parametrize(
    ("header", "layout", "options"),
    [
        ([], "{s} {x} {y} {p}", {}),
        ([], "{x},{y},{s},{sign}", {}),
        ([], "{x},{y},{p},{us}", {"time_unit": "us"}),
        ([], "{ns} {y} {x} {p}", {"time_unit": "ns", "columns": "tyxp"}),
        ([], "7 {us} {x} {y} {p}", {"time_unit": "us", "columns": "_,t,x,y,p"}),
        (["# timestamp [us] x y polarity"], "{us} {x} {y} {p}", {}),
        (["Time (\N{MICRO SIGN}s);X;Y;Pol"], "{us};{x};{y};{p}", {}),
        (["timeNs,x,y,p,camera"], "{ns},{x},{y},{p},left", {}),
        ([",t_us,x,y,p"], "0,{us},{x},{y},{p}", {}),
        (["Zeit,y,x,Vorzeichen"], "{s},{y},{x},{p}", {}),
    ],
)
def test_layouts(tmp_path, header, layout, options):
    path = write_text(tmp_path / "e.txt", header + text_lines(EVENTS, layout))
    assert_same(read(path, **options), EVENTS)


@pytest.mark.parametrize("field", ["{s}", "{us}", "{ns}"])
def test_unix_times_need_no_unit_and_keep_every_digit(tmp_path, field):
    events = random_events(300, start_ns=UNIX_NS + (field != "{us}"))
    path = write_text(tmp_path / "e.txt", text_lines(events, field + " {x} {y} {p}"))
    assert_same(read(path), events)


@pytest.mark.parametrize("spellings", [("False", "True"), ("OFF", "ON"), ("-1.0", "1e0")])
def test_polarity_spellings(tmp_path, spellings):
    lines = [line[:-1] + spellings[int(line[-1])] for line in LINES]
    assert_same(read(write_text(tmp_path / "e.txt", lines)), EVENTS)


@pytest.mark.parametrize("line", ["%geometry:640,480", "640 480"])
def test_a_stated_size_is_used(tmp_path, line):
    assert open_recording(write_text(tmp_path / "e.txt", [line, *LINES])).size == (640, 480)


def test_lines_are_whole_across_blocks(tmp_path):
    events = random_events(60_000)
    assert_same(read(write_text(tmp_path / "e.txt", text_lines(events), "\r\n")), events)


@pytest.mark.parametrize(
    ("lines", "remedy"),
    [
        (text_lines(EVENTS, "{x},{y},{p},{us}"), "--time-unit"),
        ([f"{t / 1e6:.3f} 5 6 1" for t in EVENTS.t_ns], "--time-unit"),
        ([f"{(t + 1) / 1e6:.6f} 5 6 1" for t in EVENTS.t_ns], "--time-unit"),
        (text_lines(EVENTS, "{s} {x} {y} {p} {p}"), "--columns"),
        (["1 2 3 1", "2 3 4 0", "3 4 5 1"], "--columns"),
        (["t x y p", *LINES[::-1]], "sort it"),
        (["t_us,x,y,p", *["1.74423E+15,5,6,1"] * 9], "lost digits"),
        (["t_us;x;y;p", "1.203.811;5;6;1"], "thousands separators"),
        (["t x y p"], "holds no events"),
        (["1" * 20_000], "one event to a line"),
    ],
)
def test_what_is_unclear_is_refused_with_the_remedy(tmp_path, lines, remedy):
    with pytest.raises(InputError, match=remedy):
        open_recording(write_text(tmp_path / "e.txt", lines))


@pytest.mark.parametrize("number", [1, 2, 200, 401])
@pytest.mark.parametrize(
    "line",
    ["3.0 5 6", "3.0 5.5 6 1", "3.0 -5 6 1", "3.0 5 6 2", "nan 5 6 1", "1e30 5 6 1", "3.0 5 6 1 1"],
)
def test_a_bad_line_is_named_and_never_skipped(tmp_path, number, line):
    path = write_text(tmp_path / "e.txt", [*LINES[: number - 1], line, *LINES[number - 1 :]])
    with pytest.raises(InputError, match=f"line {number}: '{line}'"):
        read(path)


@pytest.mark.parametrize("cell", ["#N/A", "#DIV/0!", "#VALUE!", "#####"])
@pytest.mark.parametrize("number", [2, 9])
def test_a_spreadsheet_error_is_not_a_comment(tmp_path, cell, number):
    lines = ["t,x,y,p", *text_lines(EVENTS, "{s},{x},{y},{p}")]
    lines[number - 1] = f"{cell},5,6,1"
    with pytest.raises(InputError, match=f"line {number}"):
        read(write_text(tmp_path / "e.csv", lines))


@pytest.mark.parametrize("layout", ["{us} {x} {y} {p}", "{x},{y},{p},{us}"])
def test_a_last_line_cut_by_a_crash_is_dropped_and_counted(tmp_path, layout):
    path = tmp_path / "e.txt"
    path.write_text("\n".join(text_lines(EVENTS, layout)))
    assert_same(read(path, time_unit="us"), EVENTS)
    path.write_text(path.read_text()[:-3])
    recording = open_recording(path, time_unit="us")
    assert_same(EventBatch.concatenate(list(recording)), EVENTS[:-1])
    assert recording.losses.total() == 1
