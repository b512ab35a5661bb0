"""An alert for a state that has held for some time, such as fatigue."""

from collections.abc import Sequence

from soundmind.apps.live.events import Notice
from soundmind.errors import InputError


class Alarm:
    """Fires once for each unbroken run of windows with the label that lasts `hold_s`."""

    def __init__(self, label: str, hold_s: float, classes: Sequence[str]) -> None:
        if label not in classes:
            known = ", ".join(map(repr, classes))
            raise InputError(f"The model has no class {label!r} to alert on. It has {known}.")
        if not 0 <= hold_s < float("inf"):
            raise InputError(f"A state cannot hold for {hold_s:g} s. Give, for example, --hold 10.")
        self._label, self._hold_s = label, hold_s
        self.reset()

    def reset(self) -> None:
        self._since_s: float | None = None
        self._has_fired = False

    def see(self, label: str | None, start_s: float, stop_s: float) -> list[Notice]:
        """Take the next window. Its label is None if it holds no usable signal."""
        if label != self._label:
            self.reset()
            return []
        if self._since_s is None:
            self._since_s = start_s
        held_s = round(stop_s - self._since_s, 6)
        if self._has_fired or held_s < self._hold_s:
            return []
        self._has_fired = True
        return [Notice("alert", round(stop_s, 6), f"{label} has held for {held_s:.1f} s.")]
