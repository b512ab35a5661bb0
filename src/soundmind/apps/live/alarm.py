"""An alert for a state that has held for some time, such as fatigue."""

import operator
from collections.abc import Callable, Sequence

from soundmind.apps.live.events import Notice
from soundmind.cells import as_text, read_numbers
from soundmind.errors import InputError
from soundmind.runtime.prediction import Prediction

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


class Alarm:
    """Fires when an unbroken run of windows with the label has lasted `hold_s`.

    The label is a class or a tag, or a limit such as `>7` for a model that has no `classes`.
    With `repeat_s`, it fires again each time that the run has lasted that much longer.
    """

    def __init__(
        self, label: str, hold_s: float, classes: Sequence[str], repeat_s: float | None = None
    ) -> None:
        self._holds = _having(label, classes) if classes else _past(label)
        if not 0 <= hold_s < float("inf"):
            raise InputError(f"A state cannot hold for {hold_s:g} s. Give, for example, --hold 10.")
        if repeat_s is not None and not repeat_s > 0:
            raise InputError(f"An alert cannot repeat every {repeat_s:g} s. Try --repeat 30.")
        self._label = label if classes else f"A value {label}"
        self._hold_s, self._repeat_s = hold_s, repeat_s or float("inf")
        self.reset()

    def reset(self) -> None:
        self._since_s: float | None = None
        self._due_s = self._hold_s

    def see(self, prediction: Prediction | None, start_s: float, stop_s: float) -> list[Notice]:
        """Take the next window. It has no prediction if it holds no usable signal."""
        if not (prediction and self._holds(prediction)):
            self.reset()
            return []
        if self._since_s is None:
            self._since_s = start_s
        held_s = round(stop_s - self._since_s, 6)
        if held_s < self._due_s:
            return []
        self._due_s = round(held_s + self._repeat_s, 6)
        return [Notice("alert", round(stop_s, 6), f"{self._label} has held for {held_s:.1f} s.")]


def _having(label: str, classes: Sequence[str]) -> Callable[[Prediction], bool]:
    if label not in classes:
        known = ", ".join(map(repr, classes))
        raise InputError(f"The model has no class {label!r} to alert on. It has {known}.")
    return lambda own: label in map(as_text, own.labels or [own.label])


def _past(limit: str) -> Callable[[Prediction], bool]:
    sign = next((sign for sign in _COMPARISONS if sign in limit), "")
    values = list(read_numbers([limit.strip().removeprefix(sign)]).values())
    if not (sign and values):
        raise InputError(f"This model gives a number. Alert on '>7' or '<3', say, not {limit!r}.")
    return lambda own: own.value is not None and _COMPARISONS[sign](own.value, values[0])
