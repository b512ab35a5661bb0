"""An alert for a state that has held for some time, such as fatigue."""

from collections.abc import Sequence

from soundmind.apps.live.events import Notice
from soundmind.errors import InputError


class Alarm:
    """Fires when an unbroken run of windows with the label has lasted `hold_s`.

    With `repeat_s`, it fires again each time that the run has lasted that much longer.
    """

    def __init__(
        self, label: str, hold_s: float, classes: Sequence[str], repeat_s: float | None = None
    ) -> None:
        if label not in classes:
            known = ", ".join(map(repr, classes))
            raise InputError(f"The model has no class {label!r} to alert on. It has {known}.")
        if not 0 <= hold_s < float("inf"):
            raise InputError(f"A state cannot hold for {hold_s:g} s. Give, for example, --hold 10.")
        if repeat_s is not None and not repeat_s > 0:
            raise InputError(f"An alert cannot repeat every {repeat_s:g} s. Try --repeat 30.")
        self._label, self._hold_s, self._repeat_s = label, hold_s, repeat_s or float("inf")
        self.reset()

    def reset(self) -> None:
        self._since_s: float | None = None
        self._due_s = self._hold_s

    def see(self, label: str | None, start_s: float, stop_s: float) -> list[Notice]:
        """Take the next window. Its label is None if it holds no usable signal."""
        if label != self._label:
            self.reset()
            return []
        if self._since_s is None:
            self._since_s = start_s
        held_s = round(stop_s - self._since_s, 6)
        if held_s < self._due_s:
            return []
        self._due_s = round(held_s + self._repeat_s, 6)
        return [Notice("alert", round(stop_s, 6), f"{label} has held for {held_s:.1f} s.")]
