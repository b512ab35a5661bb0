"""How a sound model does outside the studio, and what it had to listen to."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from soundmind.evaluation.audit.association import by_quantity, independent_units
from soundmind.evaluation.audit.naming import files_of
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fitted
from soundmind.evaluation.folds import OutOfFold
from soundmind.findings import Finding
from soundmind.frontend.augmentation import CONDITIONS
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import TRAINING
from soundmind.recipes.recipe import Encoders
from soundmind.rows import mean_by
from soundmind.signal.degradation import PHONE_RATE
from soundmind.tasks.target import Figures, Tested, Verdict

# A model holds up if it keeps this share of its lead over chance.
_KEPT_LEAD = 0.85
_FALSE_ALARM_RATE = 0.01


def robustness(
    experiment: Experiment, outcome: OutOfFold, refits: Sequence[Fitted]
) -> dict[str, Any] | None:
    """The key `robustness` of results.json, or None if the recipe hears no sound."""
    windows, split, target = experiment.windows, experiment.split, experiment.windows.target
    if not any(result.test.has_copy(CONDITIONS[0]).any() for result in outcome.folds):
        return None

    def figures(condition: str | None) -> Figures:
        items, verdicts = list[int](), list[Verdict]()
        for result in outcome.folds:
            if not (rows := result.test.has_copy(CONDITIONS[0])).any():
                continue
            fitted = result.fitted
            outputs = fitted.degraded(condition) if condition else fitted.outputs[rows]
            decider = fitted.calibration.at(target.classes, experiment.point).decider
            verdicts += decider.verdicts(target.classes, outputs, pooled=False)
            items += result.test.item[rows].tolist()
        groups = [split.group_names[group] for group in split.groups[items]]
        y, clusters = experiment.plan.y[items], split.clusters[items]
        return target.figures(Tested(y, verdicts, groups, clusters, len(split.folds) > 1))

    clean, degraded = figures(None), {condition: figures(condition) for condition in CONDITIONS}
    scores = {
        name: getattr(each, target.headline) for name, each in {"clean": clean, **degraded}.items()
    }
    lead, kept = (scores[name].value - clean.chance for name in ("clean", "phone"))
    front_ends = [refit.front_end for refit in refits]
    has_copies = any(refit.details.get("trained_on_copies") for refit in refits)
    return {
        "metric": target.headline,
        "clips": clean.items,
        **{name: score.model_dump() for name, score in scores.items()},
        "noise_is_simulated": not getattr(experiment.recipe, "background", None),
        "holds_over_a_phone": degraded["phone"].beats_chance
        and abs(kept) >= _KEPT_LEAD * abs(lead),
        "copies_made": len(windows.copied(*TRAINING)),
        "trained_on_copies": has_copies,
        "top_hz": min(max(each.rate for each in front_ends), _highest_rate(experiment)) / 2,
        "recorded_top_hz": _highest_rate(experiment) / 2,
        "uses_level": any("level" in each.steps for each in front_ends),
    }


def shipped_front_end(
    experiment: Experiment, refit: Fitted, lowest_rate: float, measured: dict[str, Any] | None
) -> tuple[FrontEnd, Encoders]:
    """What a model file needs, for training recordings down to that rate and this `robustness`."""
    front_end, encoders = refit.front_end, experiment.encoders
    if front_end.rate != experiment.extractor.front_end.rate:
        encoders = experiment.recipe.encoders().at(front_end.rate)
        front_end = front_end.model_copy(update={"encoders": encoders.digests})
    if measured and measured["holds_over_a_phone"]:
        lowest_rate = min(lowest_rate, PHONE_RATE)
    return front_end.trained_down_to(lowest_rate), encoders


def hearing_findings(experiment: Experiment, refits: Sequence[Fitted]) -> Iterator[Finding]:
    """The shortcuts that the level and the full band open, if a saved model takes them."""
    items, plan = experiment.plan.dataset.items, experiment.plan
    steps = {name for refit in refits for name in refit.front_end.steps}
    if "level" in steps:
        yield Finding(
            "shortcut",
            "The model uses the loudness of the recordings, because it is near chance without. "
            "Another microphone, distance or gain will change its answers.",
            next_step="Check that the level belongs to the sound and not to how it was recorded, "
            "and keep the gain the same wherever the model is used.",
        )
    if "fullband" not in steps or plan.dataset.target.task != "classes":
        return
    windows, tops_hz = experiment.windows, np.full(len(items), np.nan)
    shares = np.concatenate([batch["fullband"][:, -1:] for batch in windows.batches()])
    nyquist_hz = experiment.extractor.front_end.rate / 2
    tops_hz[np.unique(windows.item)] = mean_by(windows.item, shares)[:, 0] * nyquist_hz
    found = by_quantity(tops_hz, plan.y, independent_units(plan, experiment.split))
    if found and found.p_value <= _FALSE_ALARM_RATE:
        ours, theirs = (
            np.nanmedian(tops_hz[found.items]),
            np.nanmedian(np.delete(tops_hz, found.items)),
        )
        yield Finding(
            "shortcut",
            f"The bandwidth alone tells the label ({found.effect}, p = {found.p_value:.2g}): the "
            f"sound ends at {ours / 1000:.1f} kHz for {plan.dataset.classes[found.label]} and at "
            f"{theirs / 1000:.1f} kHz for the rest. A codec or an earlier, lower sampling rate "
            "leaves such a cut, and the model hears it.",
            files_of(items[index] for index in found.items),
            "Get every class from the same source, or pass --set full_band=false.",
        )


def _highest_rate(experiment: Experiment) -> float:
    return max(item.recording.rate for item in experiment.plan.dataset.items)
