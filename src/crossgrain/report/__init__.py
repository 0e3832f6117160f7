"""The joint analysis of a table as plain data, and its page and text."""

from crossgrain.report.analysis import analyze
from crossgrain.report.report import Report

__all__ = ["Report", "analyze"]
