"""Results in, one HTML page out. It holds no script and loads nothing by itself."""

from soundmind.report.pages import render_comparison, render_report

__all__ = ["render_comparison", "render_report"]
