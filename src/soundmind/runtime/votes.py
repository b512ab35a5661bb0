"""From overlapping windows to runs of one class, with edges far finer than a window.

Time is cut into short ticks. Each window votes on its ticks, most strongly in its middle. In
sound it also votes by loudness, since its verdict is about what is loudest in it.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from soundmind.recording import Array

TICKS_PER_WINDOW = 100
# Shares of the power of a window's loudest tick. The last keeps a steady sound from being
# taken for its own background.
_FAINTEST, _LOUDEST_BACKGROUND = 1e-4, 1 / 8
# The background is L90, as in noise surveys, with room for its own ups and downs.
_BACKGROUND_QUANTILE, _BACKGROUND_MARGIN = 0.1, 3


@dataclass(frozen=True)
class Window:
    start_s: float
    samples: Array
    """(channels, samples), at the front end's rate."""
    support: Array
    """For each class, by the rule that gives the label."""
    probabilities: Array
    sure: bool


@dataclass
class Stretch:
    """Ticks `start` to `stop`, won by one class, and the sums of what was said about them."""

    winner: int
    start: int
    stop: int
    weight: float
    probability: float
    sure_support: float
    prominence: float
    """The most that any of its ticks stood out in its windows, from 0 to 1."""
    energy: float

    def extend(self, later: Self, energy_between: float) -> None:
        self.stop = later.stop
        self.weight += later.weight
        self.probability += later.probability
        self.sure_support += later.sure_support
        self.prominence = max(self.prominence, later.prominence)
        self.energy += energy_between + later.energy

    @property
    def is_event(self) -> bool:
        """Most of the votes were sure, and were about this sound rather than a louder one."""
        return self.sure_support > self.weight / 2 and self.prominence > 0.5


def find_stretches(
    windows: Iterable[Window], tick_samples: int, rate: float, *, is_sound: bool
) -> Iterator[Stretch]:
    """The windows come in order of time. No run spans a gap, where there are none."""
    # A sound may pause, as barking does. In EEG, a tick that nobody wins is one of doubt.
    longest_pause = TICKS_PER_WINDOW // 2 if is_sound else 0
    ballots = (_Ballots.cast(window, tick_samples, rate, is_sound=is_sound) for window in windows)
    stretch, energy_in_pause, expected = None, 0.0, 0
    for number, power, won in _count(ballots):
        if stretch and (
            number != expected
            or number - stretch.stop > longest_pause
            or (won and won.winner != stretch.winner)
        ):
            yield stretch
            stretch = None
        expected = number + 1
        if stretch and won:
            stretch.extend(won, energy_in_pause)
        stretch, energy_in_pause = stretch or won, 0.0 if won else energy_in_pause + power
    if stretch:
        yield stretch


@dataclass(frozen=True)
class _Ballots:
    """The votes on consecutive ticks, from number `first` on."""

    first: int
    power: Array
    weights: Array
    """(ticks, 2): of the votes, and what they would be if every tick were the loudest."""
    votes: Array
    """(ticks, 3, classes): all windows' support and probabilities, and the sure ones' choices."""

    @classmethod
    def cast(cls, window: Window, tick_samples: int, rate: float, *, is_sound: bool) -> Self:
        # An offset from zero is no signal.
        centred = window.samples - window.samples.mean(axis=1, keepdims=True)
        count = max(centred.shape[1] // tick_samples, 1)
        squares = (np.einsum("ct,ct->t", centred, centred) / len(centred))[: count * tick_samples]
        power = squares.reshape(count, -1).mean(axis=1, dtype=np.float64)
        taper = np.sin(np.pi * (np.arange(count) + 0.5) / count) ** 2
        weight = taper * _foreground(power) if is_sound else taper
        chosen = np.arange(len(window.support)) == window.support.argmax()
        vote = np.stack([window.support, window.probabilities, chosen * window.sure])
        first = round(window.start_s * rate / tick_samples)
        return cls(first, power, np.stack([weight, taper], axis=1), weight[:, None, None] * vote)

    def add(self, earlier: Self) -> None:
        shift = self.first - earlier.first
        shared = min(max(len(earlier.power) - shift, 0), len(self.power))
        self.weights[:shared] += earlier.weights[shift : shift + shared]
        self.votes[:shared] += earlier.votes[shift : shift + shared]

    def results(self, count: int | None = None) -> Iterator[tuple[int, float, Stretch | None]]:
        """Each tick's number and power, and the tick as a run if a class has won it."""
        votes = self.votes[:count]
        winners = votes[:, 0].argmax(axis=1)
        own = votes[np.arange(len(votes)), :, winners]
        ticks = np.column_stack([self.power[:count], self.weights[:count], own]).tolist()
        for index, best in enumerate(winners.tolist()):
            number, (power, weight, most, support, shown, sure) = self.first + index, ticks[index]
            if support > weight / 2 and sure > 0 and weight > most * _FAINTEST:
                stretch = Stretch(
                    best, number, number + 1, weight, shown, sure, weight / most, power
                )
                yield number, power, stretch
            else:
                yield number, power, None


def _count(ballots: Iterable[_Ballots]) -> Iterator[tuple[int, float, Stretch | None]]:
    """Each tick's result, once its last window has voted."""
    pending = None
    for latest in ballots:
        if pending:
            yield from pending.results(latest.first - pending.first)
            latest.add(pending)
        pending = latest
    if pending:
        yield from pending.results()


def _foreground(power: Array) -> Array:
    """How far each tick rises above the window's background, as a share of the loudest."""
    if not power.any():
        return power
    shares = power / power.max()
    background = _BACKGROUND_MARGIN * np.quantile(shares, _BACKGROUND_QUANTILE)
    return np.maximum(shares - min(background, _LOUDEST_BACKGROUND), 0)
