"""What the report shows beyond the score."""

from typing import Any

from soundmind.evaluation.folds import OutOfFold
from soundmind.evaluation.study import Study


def diagnose(study: Study, outcome: OutOfFold, *, full: bool) -> dict[str, Any]:
    return {}
