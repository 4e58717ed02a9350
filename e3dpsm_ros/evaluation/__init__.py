"""Metrics and reports."""

from e3dpsm_ros.evaluation.evaluate import Report, score_model, score_poses
from e3dpsm_ros.evaluation.page import write_report
from e3dpsm_ros.evaluation.tables import format_table

__all__ = ["Report", "format_table", "score_model", "score_poses", "write_report"]
