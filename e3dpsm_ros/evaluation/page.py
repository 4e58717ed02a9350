"""Write a report: its figures as JSON, and a web page that needs no other file."""

import base64
import json
from html import escape
from pathlib import Path

from e3dpsm_ros.evaluation.evaluate import Report
from e3dpsm_ros.evaluation.scores import Frame
from e3dpsm_ros.evaluation.tables import Table, heading, tables
from e3dpsm_ros.output import atomic_output, has_prefix

RESULTS_FILE, PAGE_FILE, DRIFT_FILE = "results.json", "report.html", "drift.png"

_HEAD = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>e3dpsm evaluate</title>
<style>
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60em; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.5em; }
h1, figcaption, td { overflow-wrap: anywhere; }
img { width: 100%; }
section { display: flex; flex-wrap: wrap; gap: 1.5em 3em; align-items: flex-start; }
figure { flex: 0 1 28em; margin: 0; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.15em 0.7em; text-align: right; border-bottom: 1px solid #ddd; }
th:first-child, td:first-child { padding-left: 0; text-align: left; }
</style>"""


def is_report(directory: Path) -> bool:
    """Whether `write_report` wrote the directory's page and results."""
    page_prefix, results_prefix = _HEAD.partition("<style>")[0], '{\n  "format_version": '
    return has_prefix(directory / PAGE_FILE, page_prefix.encode()) and has_prefix(
        directory / RESULTS_FILE, results_prefix.encode()
    )


def write_report(report: Report, directory: str | Path, overwrite: bool = False) -> None:
    """Write results.json, report.html and drift.png into `directory`, and keep its other files.

    Without `overwrite`, it must be new, be empty or hold an earlier report.
    """
    from e3dpsm_ros.evaluation import plots  # Matplotlib is slow to import

    summary = report.summary
    output = atomic_output(
        Path(directory), is_directory=True, overwrite=overwrite, is_own_result=is_report
    )
    with output as scratch:
        title, *details = map(escape, heading(summary))
        first, *others = map(_table, tables(summary))
        drift = plots.drift_plot(summary)
        frames = [_frame(*picture) for picture in plots.frame_pictures(report.worst)]
        page = [
            _HEAD,
            f"<h1>{title}</h1><p>{'<br>'.join(details)}</p>{first}",
            f"<h2>Error over time</h2>{_image(drift, 'MPJPE over time')}",
            f"<h2>Error by joint</h2>{_image(plots.joints_plot(summary), 'Error by joint')}",
            f"<h2>Figures</h2><section>{''.join(others)}</section>",
            "<h2>Worst frames</h2>",
            "<p>The truth is green. The estimate is blue on the left and orange on the right.</p>"
            if frames
            else "<p>They are drawn if the lens is known: give --calibration.</p>",
            f"<section>{''.join(frames)}</section></html>\n",
        ]
        scratch.mkdir()
        (scratch / RESULTS_FILE).write_text(json.dumps(summary, indent=2) + "\n")
        (scratch / PAGE_FILE).write_text("\n".join(page), "utf-8", "backslashreplace")
        (scratch / DRIFT_FILE).write_bytes(drift)


def _table(table: Table) -> str:
    rows = (
        "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in row)
        for row, tag in zip(table, ["th"] + ["td"] * len(table), strict=False)
    )
    return f"<table>{''.join(f'<tr>{row}</tr>' for row in rows)}</table>"


def _image(png: bytes, description: str) -> str:
    return f'<img alt="{description}" src="data:image/png;base64,{base64.b64encode(png).decode()}">'


def _frame(frame: Frame, png: bytes) -> str:
    caption = escape(f"{frame.error_mm:.0f} mm at {frame.seconds:.2f} s of {frame.name}")
    image = _image(png, "The estimate and the truth over the events")
    return f"<figure>{image}<figcaption>{caption}</figcaption></figure>"
