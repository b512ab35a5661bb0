"""Events as a target: tags for each window, with thresholds that aim at a rate of false alarms."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import log
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, PositiveFloat

from soundmind.errors import InputError
from soundmind.keywords import OperatingPoint
from soundmind.recording import Array
from soundmind.tasks.tags import Tags
from soundmind.tasks.target import Decider, InnerFolds, Verdict, refuse_operating_point

FALSE_ALARMS = 5.0
"""An hour, over all classes, unless the user asks for another rate."""
HOUR_S = 3600
NOT_BACKGROUND = 1e-3
"""The `y` of a window that sets no threshold though no event is heard in it, such as a pause."""

# Just under the median, so that a class may fill half of the time.
_MEMORY_WINDOWS, _USUAL_QUANTILE = 300, 0.45
_BATCH_WINDOWS = 64
# In log odds: the limits on a site's offset, and what is assumed of one before it is heard.
_OFFSET_RANGE, _FIRST_OFFSET = (-1.0, 4.0), 1.0
_TAIL_PEAKS, _LEAST_SPREAD = 20, 0.25
# The inner folds heard a few sites, and the next may be worse.
_MARGIN = 2.0
# Any lower, and one class's events set off the others.
_LEAST_THRESHOLD = 0.25
_SURE_BY = 0.5


class Baseline:
    """Follows how each class's log odds at this site differ from those in training's background.

    A motorway always sounds a little like a helicopter. Taking that off keeps the rate of false
    alarms alike from site to site, as a radar's constant false alarm rate detector does.
    """

    def __init__(self, usual: Sequence[float] | Array) -> None:
        self._usual = np.array(usual)
        self._heard = 0
        # Until the memory is full, infinities fill it up. They leave in such an order that the
        # quantile of the real rows is always at one rank.
        ranks = (_USUAL_QUANTILE * np.arange(_MEMORY_WINDOWS + 1)).astype(int)
        self._rank = ranks[-1]
        self._recent = np.tile(np.where(np.diff(ranks), -np.inf, np.inf), (len(usual), 1))

    def offsets(self, logits: Array) -> Array:
        """What to take off the next (windows, classes) log odds, by the windows before each."""
        history, count = np.hstack([self._recent, logits.T]), len(logits)
        memories, here = sliding_window_view(history, _MEMORY_WINDOWS, 1), np.empty(logits.shape)
        for first in range(0, count, _BATCH_WINDOWS):
            rows = slice(first, min(first + _BATCH_WINDOWS, count))
            here[rows] = np.partition(memories[:, rows], self._rank)[..., self._rank].T
        heard = np.minimum(self._heard + np.arange(count), _MEMORY_WINDOWS)[:, None]
        self._recent, self._heard = history[:, count:], self._heard + count
        return (heard * (here - self._usual).clip(*_OFFSET_RANGE) + _FIRST_OFFSET) / (heard + 1)

    def scores(self, logits: Array) -> Array:
        return logits - self.offsets(logits)


class EventDecider(Decider):
    task: Literal["events"] = "events"
    usual: tuple[float, ...]
    """Each class's usual log odds in the background of training. See `Baseline`."""
    thresholds: tuple[Annotated[float, Field(ge=-100, le=100)], ...]
    """The log odds from which an event of each class starts."""
    false_alarms: PositiveFloat = FALSE_ALARMS
    """The rate that they aim at."""
    allotted: tuple[PositiveFloat, ...]
    """Each class's share of that rate."""
    spread: float = Field(gt=0, le=100)
    """A threshold that is higher by this much gives e times fewer false alarms."""

    def suits(self, width: int) -> bool:
        return len(self.usual) == len(self.thresholds) == len(self.allotted) == width

    def pool(self, outputs: Array) -> Array:
        return outputs.max(axis=0)

    def verdicts(self, names: Sequence[str], outputs: Array, *, pooled: bool) -> Iterator[Verdict]:
        """A window or a clip by itself, with no background before it to adapt to."""
        for shares, above in zip(outputs, log_odds(outputs) - self.thresholds, strict=True):
            nearest = np.abs(above).argmin()
            is_sure = abs(above[nearest]) >= _SURE_BY
            reason = None if is_sure else f"{names[nearest]} may or may not be there"
            yield Verdict(above > 0, shares, shares, shares, reason, bool(is_sure))

    def export(self, graph: Any, outputs: str, width: int) -> dict[str, str]:
        return {"probabilities": outputs, "labels": graph.op("Greater", outputs, self._shares)}

    def at(self, names: Sequence[str], point: OperatingPoint) -> Self:
        refuse_operating_point(point | {"false_alarms": None})
        if (aim := point.get("false_alarms")) is None:
            return self
        require_rate(aim)
        moved = np.add(self.thresholds, self.spread * log(self.false_alarms / aim))
        return self.model_copy(update={"thresholds": tuple(moved.tolist()), "false_alarms": aim})

    def at_site(self, stretches: Sequence[Array], hop_s: float) -> Self:
        """With thresholds from (windows, classes) outputs for stretches of a site's background."""
        peaks = [_peaks(Baseline(self.usual).scores(log_odds(each))) for each in stretches]
        tails = _Tails.of(np.vstack(peaks), hop_s, self.spread)
        thresholds = tails.thresholds(np.array(self.allotted) / sum(self.allotted))
        reset = self.model_copy(update={"thresholds": thresholds, "false_alarms": FALSE_ALARMS})
        return reset.at((), {"false_alarms": self.false_alarms})

    def describe(self, names: Sequence[str]) -> dict[str, Any]:
        thresholds = dict(zip(names, self._shares, strict=True))
        return {"false_alarms_aim": self.false_alarms, "thresholds": thresholds}

    @property
    def _shares(self) -> list[float]:
        return (1 / (1 + np.exp(-np.array(self.thresholds)))).tolist()


class Events(Tags):
    """`y` is (windows, classes): how clearly each class is in a window, from 0 to 1.

    Each window is an item, and the windows of one unbroken stretch have consecutive numbers.
    """

    headline: ClassVar[str] = "recall"
    metric: ClassVar[str] = "recall"

    task: Literal["events"] = "events"  # type: ignore[assignment]
    hop_s: PositiveFloat = 1.0
    """From one window to the next."""
    background: tuple[str, ...] = ()
    """The labels that meant no event in training."""

    def strata(self, y: Array) -> Array:
        return super().strata(y.round())

    def fit_scaling(self, scores: Array, y: Array, weights: Array) -> tuple[Array, Array]:
        return super().fit_scaling(scores, y.round(), weights)

    def fit_decider(self, inner: InnerFolds) -> EventDecider:  # type: ignore[override]
        order = np.argsort(inner.item)
        logits, y = log_odds(inner.outputs[order]), inner.y[order]
        # An event may be heard a little beyond where somebody marked it.
        quiet = np.convolve(y.any(axis=1), np.ones(3))[1:-1] == 0
        usual = np.quantile(logits[quiet] if quiet.any() else logits, _USUAL_QUANTILE, axis=0)
        breaks = np.flatnonzero(np.diff(inner.item[order]) > 1) + 1
        scores = [Baseline(usual).scores(each) for each in np.split(logits, breaks)]
        tails = _Tails.of(np.vstack(list(map(_peaks, scores)))[quiet], self.hop_s)
        allotted = tails.allot(list(map(_event_peaks, np.vstack(scores).T, y.T)))
        return EventDecider(
            usual=usual.tolist(),
            thresholds=tails.thresholds(allotted),
            allotted=allotted.tolist(),
            spread=tails.spread,
        )


def require_rate(false_alarms: float | None) -> None:
    if false_alarms is not None and not 1e-3 <= false_alarms <= HOUR_S:
        raise InputError(
            f"A detector cannot aim at {false_alarms:g} false alarms an hour. Give 0.001 to "
            f"{HOUR_S:,}, for example --false-alarms {FALSE_ALARMS:g}."
        )


def log_odds(probabilities: Array) -> Array:
    # A graph's float32 cannot tell probabilities apart that lie nearer to 1.
    bounded = probabilities.astype(float).clip(1e-9, 1 - 1e-6)
    return np.log(bounded / (1 - bounded))


def _peaks(scores: Array) -> Array:
    """(windows, classes), with minus infinity wherever a neighbouring window is higher."""
    padded = np.pad(scores, [(1, 1), (0, 0)], constant_values=-np.inf)
    return np.where((scores > padded[:-2]) & (scores >= padded[2:]), scores, -np.inf)


def _event_peaks(scores: Array, y: Array) -> Array:
    """One class's highest score in each of its events."""
    starts = np.flatnonzero(np.diff(y.round(), prepend=0) > 0)
    return np.maximum.reduceat(np.where(y.round(), scores, -np.inf), starts)


@dataclass(frozen=True)
class _Tails:
    """How often each class's score peaks above a threshold in background.

    Minutes of background hold too few false alarms to count. So each class's highest peaks get an
    exponential tail, which is followed out to the rate that is wanted.
    """

    hourly: Array
    """The score that each class passes once an hour."""
    spread: float

    @classmethod
    def of(cls, peaks: Array, hop_s: float, spread: float | None = None) -> Self:
        ranked = -np.sort(-peaks, axis=0)
        count = min(_TAIL_PEAKS, np.isfinite(ranked).sum(axis=0).min() // 3)
        if not count:
            return cls(np.zeros(peaks.shape[1]), spread or _LEAST_SPREAD)
        spread = spread or max(float((ranked[:count] - ranked[count]).mean()), _LEAST_SPREAD)
        per_hour = count / (len(ranked) * hop_s / HOUR_S)
        return cls(ranked[:count].mean(axis=0) + spread * (log(per_hour) - 1), spread)

    def thresholds(self, allotted: Array) -> tuple[float, ...]:
        """For each class's share of `FALSE_ALARMS`."""
        raw = self.hourly - self.spread * np.log(allotted * FALSE_ALARMS / _MARGIN)
        return tuple(raw.clip(_LEAST_THRESHOLD, 100).tolist())

    def allot(self, event_peaks: Sequence[Array]) -> Array:
        """The shares that miss the fewest events: little for a class that stands out anyway.

        At the best shares, each is in proportion to the class's events that lie at its threshold.
        """
        even = allotted = np.full(len(event_peaks), 1 / len(event_peaks))
        for _ in range(10):
            pairs = zip(event_peaks, self.thresholds(allotted), strict=True)
            near = np.array(
                [np.exp(-((own - at) ** 2) / 2).sum() / (len(own) + 1) for own, at in pairs]
            )
            wanted = near / near.sum() if near.any() else even
            allotted = (allotted + 0.9 * wanted + 0.1 * even) / 2
        return allotted
