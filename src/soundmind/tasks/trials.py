"""Trials: items of one length that are locked in time to an event."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
from pydantic import PositiveFloat, model_validator

from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Recording
from soundmind.tasks.target import Plain

LONGEST_WHOLE_S = 8.0
# Rounding to samples at different rates makes lengths differ by this much.
_ROUNDING_S = 0.02
# Trials that were cut by hand or by another clock differ by this share of their length.
_SLACK = 0.1
_USUAL_SHARE = 0.8


class Trials(Plain):
    """How a data set's items are cut. A model stores it, and cuts new recordings alike.

    Attributes
    ----------
    length_s : float
        The length of a trial in seconds.
    start_s : float
        Where a trial starts, in seconds after its event.
    epoch : (float, float) or None
        As given to `train`, in seconds. It is None if the trials came cut.
    events : dict or None
        The class of each event code, as given to `train`. None stands for every event.
    whole : bool
        Whether a trial is one window, which keeps its timing. Long ones are cut into windows.

    Examples
    --------
    >>> trials = soundmind.Trials(epoch=(-0.2, 0.8))
    >>> trials.length_s, trials.bounds(onset_s=10, rate=100)
    (1.0, (980, 1080))
    """

    length_s: PositiveFloat
    start_s: float = 0.0
    epoch: tuple[float, float] | None = None
    events: dict[str, str] | None = None
    whole: bool = True

    @model_validator(mode="before")
    @classmethod
    def _from_epoch(cls, fields: Any) -> Any:
        if not (isinstance(fields, dict) and fields.get("epoch")):
            return fields
        start_s, stop_s = fields["epoch"]
        whole = stop_s - start_s <= LONGEST_WHOLE_S
        return {"length_s": stop_s - start_s, "start_s": start_s, "whole": whole} | fields

    @classmethod
    def of(
        cls,
        recordings: Sequence[Recording],
        epoch: tuple[float, float] | None = None,
        events: Mapping[str, str] | None = None,
        *,
        whole: bool | None = None,
    ) -> Self | None:
        """The trials that these items are, or None if they are not trials.

        Epochs always are. So are short EEG items, if nearly all have about one length. `whole` is
        the user's own word on it.
        """
        durations_s = np.array([recording.duration_s for recording in recordings])
        alike = np.ptp(durations_s) < _ROUNDING_S
        usual_s = durations_s.min() if alike else np.sort(durations_s)[len(durations_s) // 2]
        trials = cls(
            length_s=usual_s,
            start_s=epoch[0] if epoch else recordings[0].trial_start_s,
            epoch=epoch,
            events=dict(events) if epoch and events else None,
            whole=bool(usual_s <= LONGEST_WHOLE_S) if whole is None else whole,
        )
        are_usual = np.mean([trials.lasts(seconds) for seconds in durations_s]) >= _USUAL_SHARE
        is_eeg = recordings[0].modality == "eeg"
        return trials if epoch or (is_eeg and trials.whole and (whole or are_usual)) else None

    def lasts(self, seconds: float) -> bool:
        """Whether this is about the length of one trial."""
        return abs(seconds - self.length_s) <= max(_SLACK * self.length_s, _ROUNDING_S)

    def fills(self, window_s: float | None) -> bool:
        """Whether each trial is one window, given the window's length that the user asked for."""
        return self.whole and (not window_s or window_s > self.length_s or self.lasts(window_s))

    def bounds(self, onset_s: float, rate: float) -> tuple[int, int]:
        """The first sample of the trial around an event, and the one after its last."""
        length_s = self.epoch[1] - self.epoch[0] if self.epoch else self.length_s
        # Rounded apart, so that all trials have one length and their event on the same sample.
        start = round(onset_s * rate) + round(self.start_s * rate)
        return start, start + max(1, round(length_s * rate))

    def __str__(self) -> str:
        if not self.epoch:
            return f"{self.length_s:.3g} s long, already cut"
        around = f"the events {examples(self.events, 8)}" if self.events else "each event"
        return f"from {self.epoch[0]:g} to {self.epoch[1]:g} s around {around}"


def uneven_lengths(
    trials: Trials | None, paths: Sequence[str], durations_s: Sequence[float]
) -> Iterator[Finding]:
    """Says which short EEG items differ from the others in length, and what follows from it."""
    shortest_s, longest_s = min(durations_s), max(durations_s)
    if trials is None and longest_s <= LONGEST_WHOLE_S:
        yield Finding(
            "layout",
            f"The items last from {shortest_s:.3g} to {longest_s:.3g} s, so they are not taken for "
            "trials, and the timing of a response is not used.",
            next_step="If each starts at the same time after its event, pass --trials.",
        )
    elif trials and trials.whole:
        odd = [
            path
            for path, seconds in zip(paths, durations_s, strict=True)
            if abs(seconds - trials.length_s) >= _ROUNDING_S
        ]
        if files := tuple(dict.fromkeys(odd)):
            yield Finding(
                "layout",
                f"The trials last {trials.length_s:.3g} s, except for {counted(len(odd), 'trial')} "
                f"in {examples(files)}. All are lined up by their start.",
                files,
                "If the items are not locked to an event, pass --no-trials.",
            )
