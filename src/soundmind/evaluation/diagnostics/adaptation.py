"""What adapting would gain: each held-out person's score after a few of their own items."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from soundmind.data.dataset import Item
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import FEWEST_ITEMS_TO_ADAPT
from soundmind.evaluation.folds import FoldResult, OutOfFold
from soundmind.recording import Array
from soundmind.rows import mean_by, rows_by
from soundmind.runtime.correction import FEWEST_WINDOWS, Sample, Variation, scores_of
from soundmind.tasks.intervals import mean_with_error
from soundmind.tasks.target import Decider, Target

_MOST_USED = 0.6
# A size is reported if this share of the people have enough items for it.
_LEAST_TESTED = 0.75
# People are drawn from repeatedly, up to so many samples of each size in all.
_DRAWS, _FULL_DRAWS, _MOST_DRAWS_EACH = 48, 400, 40


@dataclass(frozen=True)
class Size:
    labelled: bool
    count: int
    """Of items, or of items for each class if they are labelled with classes."""


@dataclass(frozen=True)
class Visit:
    """The items of one held-out person, or of one recording of theirs that has many."""

    variation: Variation
    decider: Decider
    windows: Sample
    """`unit` is each window's place in `items`."""
    is_faultless: Array
    items: Array
    y: Array
    spans_s: Array | None
    """Each item's start and stop, if all lie in one recording."""


def adaptation(experiment: Experiment, outcome: OutOfFold, *, full: bool) -> dict[str, Any] | None:
    """None if held-out groups have too few items, or one label each, to adapt and then to test."""
    target, items = experiment.plan.dataset.target, experiment.plan.dataset.items
    visits = [visit for fold in outcome.folds for visit in _visits(target, items, fold)]
    if not visits:
        return None
    rng, budget = np.random.default_rng(experiment.seed), _FULL_DRAWS if full else _DRAWS
    visits = [visits[n] for n in np.sort(rng.permutation(len(visits))[: 2 * budget])]
    draws = int(np.clip(budget // len(visits), 1, _MOST_DRAWS_EACH))
    points = []
    for size in _sizes(target, full=full):
        results, tested = defaultdict(list), 0
        for visit in visits:
            # A recording has only one start, but separate recordings can be drawn again.
            repeats = draws if visit.spans_s is None else 1
            scored = [own for _ in range(repeats) for own in _try(target, visit, size, rng)]
            tested += bool(scored)
            for item, before, after in scored:
                results[item].append((before, after))
        if results and tested >= _LEAST_TESTED * len(visits):
            points.append(asdict(size) | _summary(experiment, results, outcome))
    if not points:
        return None
    return {
        "metric": target.headline,
        "same_recording": any(visit.spans_s is not None for visit in visits),
        "points": points,
    }


def _sizes(target: Target, *, full: bool) -> list[Size]:
    unlabelled = (5, 10, 15, 20, 40, 80) if full else (5, 15, 20)
    labelled = ((1, 2, 3, 5, 10) if full else (1, 3)) if target.classes else unlabelled[:-1]
    return [*(Size(False, n) for n in unlabelled), *(Size(True, n) for n in labelled)]


def _visits(target: Target, items: Sequence[Item], fold: FoldResult) -> Iterator[Visit]:
    variation, fitted = fold.fitted.variation, fold.fitted
    if variation is None:
        return
    rows, features = fitted.test_features
    test, calibration = fold.test.take(rows), fitted.calibration
    everyone = Sample(scores_of(target, fitted.outputs[rows]), features, test.y, test.item)
    is_faultless = calibration.faults(test["fault"]) == 0
    files = np.unique([items[item].path for item in test.item], return_inverse=True)[1]
    for person in rows_by(test.group):
        # Items of a recording are used as they would be in practice: its first, for its rest.
        has_trials = len(np.unique(test.item[person])) > len(np.unique(files[person]))
        for own in (person[r] for r in rows_by(files[person])) if has_trials else [person]:
            numbers, firsts, places = np.unique(
                test.item[own], return_index=True, return_inverse=True
            )
            y = test.y[own[firsts]]
            if len(numbers) < FEWEST_ITEMS_TO_ADAPT or len(np.unique(y)) < 2:
                continue
            spans_s = np.array([_span_s(items[n]) for n in numbers]) if has_trials else None
            windows = replace(everyone.take(own), unit=places)
            yield Visit(
                variation, calibration.decider, windows, is_faultless[own], numbers, y, spans_s
            )


def _span_s(item: Item) -> tuple[float, float]:
    start_s = item.recording.offset / item.recording.rate
    return start_s, start_s + item.recording.duration_s


def _try(
    target: Target, visit: Visit, size: Size, rng: np.random.Generator
) -> list[tuple[int, float, float]]:
    """Adapt to some items. For each of the others, its number and its result before and after."""
    spans_s, windows, count = visit.spans_s, visit.windows, len(visit.items)
    order = rng.permutation(count) if spans_s is None else spans_s[:, 0].argsort(kind="stable")
    used = order[: size.count]
    if size.labelled and target.classes:
        used = np.concatenate([order[rows[: size.count]] for rows in rows_by(visit.y[order])])
    if len(used) > _MOST_USED * count:
        return []
    is_scored = ~np.isin(np.arange(count), used)
    if spans_s is not None:
        starts, stops = spans_s.T + np.array([[1e-6], [-1e-6]])
        is_scored &= ~((starts[:, None] < stops[used]) & (stops[:, None] > starts[used])).any(1)
    sample = windows.take(np.isin(windows.unit, used) & visit.is_faultless)
    y = sample.y if size.labelled else target.encode([None] * len(sample))
    sample = replace(sample, y=y, unit=np.arange(len(sample)))
    # A refused sample leaves its person with the model as it was.
    correction = len(sample) >= FEWEST_WINDOWS and visit.variation.correction(target, sample)
    before, after = (
        _item_results(target, visit, scores)[is_scored].tolist()
        for scores in (windows.scores, correction(windows) if correction else windows.scores)
    )
    return list(zip(visit.items[is_scored].tolist(), before, after, strict=True))


def _item_results(target: Target, visit: Visit, scores: Array) -> Array:
    """For each item, whether its likeliest class is right, or its absolute error."""
    pooled = mean_by(visit.windows.unit, scores)
    if target.classes:
        return pooled.argmax(axis=1) == visit.y
    verdicts = visit.decider.verdicts((), pooled, pooled=len(pooled) < len(scores))
    return np.abs([verdict.answer for verdict in verdicts] - visit.y)


def _summary(
    experiment: Experiment, results: dict[int, list[tuple[float, float]]], outcome: OutOfFold
) -> dict[str, Any]:
    items = np.array(list(results))
    target, y = experiment.plan.dataset.target, experiment.plan.y[items]
    means = np.array([np.mean(own, axis=0) for own in results.values()])
    before, after = means.T * target.weights(y, np.arange(len(items)))
    change, reach, _ = mean_with_error(
        after - before,
        experiment.split.clusters[items],
        cross_validated=outcome.tested.cross_validated,
    )
    return {
        "items": len(items),
        "before": float(before.mean()),
        "after": float(after.mean()),
        "change": {"value": change, "low": change - reach, "high": change + reach},
    }
