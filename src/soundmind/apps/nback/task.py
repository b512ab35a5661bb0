"""The task's timings and stimuli (Dong and Gao 2025)."""

import random
from dataclasses import dataclass
from typing import NamedTuple

from soundmind.errors import InputError

SHAPES = ("circle", "square", "triangle", "diamond")
COLOURS = ("blue", "orange", "green", "pink")
PLACES = ("top-left", "top", "top-right", "left", "right", "bottom-left", "bottom", "bottom-right")

_REPEATED_SHARE = 1 / 3
_MOST_TRIALS = 10_000
_SHORTEST_S, _LONGEST_S = 0.05, 3600


class Stimulus(NamedTuple):
    shape: str
    colour: str
    place: str


@dataclass(frozen=True)
class Task:
    trials: int = 30
    stimulus_s: float = 3.0
    blank_s: float = 2.0
    rest_s: float = 120.0

    def __post_init__(self) -> None:
        if not 2 <= self.trials <= _MOST_TRIALS:
            raise InputError(f"The task takes 2 to {_MOST_TRIALS:,} trials, not {self.trials}.")
        times_s = {"stimulus": self.stimulus_s, "blank": self.blank_s, "rest": self.rest_s}
        for name, seconds in times_s.items():
            if not _SHORTEST_S <= seconds <= _LONGEST_S:
                raise InputError(
                    f"A {name} cannot last {seconds:g} s. Give {_SHORTEST_S} to {_LONGEST_S} s."
                )

    def stimuli(self, seed: int | None) -> list[Stimulus]:
        """A third repeat the one before. The others differ from it in more than colour."""
        rng = random.Random(seed)
        repeats = set(rng.sample(range(1, self.trials), round(self.trials * _REPEATED_SHARE)))
        every = [Stimulus(s, c, p) for s in SHAPES for c in COLOURS for p in PLACES]
        drawn = [rng.choice(every)]
        for trial in range(1, self.trials):
            last = drawn[-1]
            others = [s for s in every if (s.shape, s.place) != (last.shape, last.place)]
            drawn.append(last if trial in repeats else rng.choice(others))
        return drawn
