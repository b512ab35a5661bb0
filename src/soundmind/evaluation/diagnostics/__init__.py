"""What the report shows beyond the score, as plain data. All of it comes from held-out items."""

from typing import Any

from soundmind.evaluation.diagnostics.association import band_association
from soundmind.evaluation.diagnostics.curves import coverage_curve, roc_curves
from soundmind.evaluation.diagnostics.identification import identification
from soundmind.evaluation.diagnostics.learning_curve import learning_curve
from soundmind.evaluation.diagnostics.mistakes import largest_errors, mistakes
from soundmind.evaluation.diagnostics.reliance import swap_reliance
from soundmind.evaluation.diagnostics.trial_averages import trial_averages
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.rows import sampled_rows

_MOST_DOTS = 1000


def diagnose(experiment: Experiment, outcome: OutOfFold, *, full: bool) -> dict[str, Any]:
    """Keys for results.json. Those that need refits or a second extraction wait for `full`."""
    tested, task = outcome.tested, experiment.plan.dataset.target.task
    if task != "classes":
        rows = sampled_rows(len(tested.y), _MOST_DOTS)
        dots = {
            "true": tested.y[rows].tolist(),
            "predicted": tested.column("answer")[rows].tolist(),
        }
        return {
            **({"scatter": dots} if task == "regression" else {}),
            "largest_errors": largest_errors(experiment, outcome),
            "association": None,
            "reliance": None,
            "learning_curve": learning_curve(experiment, outcome) if full else None,
        }
    return {
        "roc": roc_curves(experiment.plan.dataset.classes, tested.y, tested.column("outputs")),
        "coverage": coverage_curve(tested.y, tested.column("support")),
        **mistakes(experiment, outcome),
        "identification": identification(experiment, outcome),
        "association": band_association(experiment, outcome),
        "trial_averages": trial_averages(experiment, outcome.items),
        "reliance": swap_reliance(experiment, outcome) if full else None,
        "learning_curve": learning_curve(experiment, outcome) if full else None,
    }
