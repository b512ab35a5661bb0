"""Results in, one HTML page out."""

from html import escape
from typing import Any

from soundmind.data.dataset import Dataset


def render_report(results: dict[str, Any], dataset: Dataset) -> str:
    return f"<!doctype html><meta charset=utf-8><h1>{escape(results['headline'])}</h1>"
