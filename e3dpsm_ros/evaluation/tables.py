"""A report's figures as tables, which the terminal and the web page both show."""

from collections.abc import Mapping
from typing import Any

from e3dpsm_ros.evaluation.evaluate import Report
from e3dpsm_ros.evaluation.summary import METRICS

Table = list[list[str]]  # the first row holds the headings

_HEADINGS = ["MPJPE", "PA-MPJPE", "e_smooth"]
_AVERAGES = {
    "overall": "all labelled steps",
    "mean_of_actions": "mean of the actions",
    "trusted": "while TRACKING or HOLDING",
    "occluded": "occluded joints",
    "occluded_zeroed": "occluded, others zeroed",
}


def heading(summary: Mapping[str, Any]) -> list[str]:
    """What was scored, on what, and by which protocol."""
    names = list(summary["recordings"])
    scored = summary["source"] + (f" ({summary['fusion']})" if summary.get("fusion") else "")
    pace = f", {summary['step_ms']:.4g} ms apart" if summary["step_ms"] else ""
    return [
        _printable(f"{scored} on {names[0] if len(names) == 1 else f'{len(names)} recordings'}"),
        f"Protocol {summary['protocol']} ({summary['protocol_description']})",
        f"{summary['steps']:,} steps{pace}. Errors are in mm.",
    ]


def tables(summary: Mapping[str, Any]) -> list[Table]:
    """The tables for which there are figures, the most important first."""
    averages = {label: summary[key] for key, label in _AVERAGES.items() if summary[key]}
    found = [_errors("Average", averages)]
    if compared := summary.get("compared"):
        runs = {run["fusion"]: run["overall"] for run in (summary, *compared)}
        found.append(_errors("Fusion", runs))
    if replay := summary.get("replay"):
        rows = ([_printable(name), _figure(value)] for name, value in replay.items())
        found.append([["Replay", ""], *rows])
    if status := summary["status"]:
        found.append([["Status", "Steps"], *([name, f"{x:.1%}"] for name, x in status.items())])
    if sigma := summary["sigma"]:
        within = ["coordinates within two sigma", f"{sigma['within_two_sigma']:.1%}"]
        ratio = ["error, top tenth by sigma / bottom tenth", _decimal(sigma["error_ratio"])]
        found.append([["Uncertainty", ""], within, ratio])
    # A recording that names no action is its own, and then one table says it all.
    if summary["actions"].keys() != summary["recordings"].keys():
        found.append(_errors("Action", summary["actions"]))
    if len(summary["recordings"]) > 1:
        found.append(_errors("Recording", summary["recordings"]))
    joints = [row[:-1] for row in _errors("Joint", summary["joints"])]
    if sigma:
        ratios = ["Sigma ratio", *map(_decimal, sigma["error_ratio_by_joint"].values())]
        joints = [[*row, cell] for row, cell in zip(joints, ratios, strict=True)]
    return [*found, joints]


def format_table(report: Report) -> str:
    """The report as plain text."""
    blocks = [heading(report.summary)]
    for table in tables(report.summary):
        first, *rest = (max(map(len, column)) for column in zip(*table, strict=True))
        blocks.append(
            [
                "  ".join([name.ljust(max(first, 26)), *map(str.rjust, cells, rest)]).rstrip()
                for name, *cells in table
            ]
        )
    return "\n\n".join("\n".join(lines) for lines in blocks)


def _errors(title: str, rows: Mapping[str, Mapping[str, float]]) -> Table:
    return [[title, *_HEADINGS, "Steps"]] + [
        [
            _printable(name),
            *(_decimal(means.get(metric)) for metric in METRICS),
            _figure(means.get("steps", "")),
        ]
        for name, means in rows.items()
    ]


def _decimal(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _figure(value: float | str) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return _decimal(value) if isinstance(value, float) else _printable(str(value))


def _printable(text: str) -> str:
    """Names come from files, and must not steer a terminal."""
    return text if text.isprintable() else ascii(text)
