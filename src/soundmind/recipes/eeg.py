"""The settings that every EEG recipe takes."""

import re
from typing import Annotated, Any, ClassVar

from pydantic import Field, NonNegativeFloat, PositiveFloat

from soundmind.data.dataset import Dataset
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.recipes.recipe import Listed, Recipe
from soundmind.recording import Modality
from soundmind.signal.electrodes import select
from soundmind.signal.filters import design_filter
from soundmind.tasks.trials import LONGEST_WHOLE_S, Trials

_RATES = (128, 256, 512, 1024, 2048)
# The resampler passes about 90% of the frequencies below half its rate.
_PASSED_SHARE = 0.45


class EegRecipe(Recipe):
    modality: ClassVar[Modality] = "eeg"
    usual_band_hz: ClassVar[tuple[float, float]] = (1, 45)
    usual_window_s: ClassVar[float] = 4.0

    band_hz: Annotated[tuple[NonNegativeFloat, PositiveFloat], Listed] | None = None
    """LOW,HIGH. By default the recipe's own; short trials keep their slow waves."""
    notch_hz: Annotated[tuple[PositiveFloat, ...], Listed] = (50, 60)
    """Mains frequencies to remove, or none."""
    reference: Annotated[tuple[str, ...], Listed] = ()
    """`average`, or the channels to refer to. By default as recorded."""
    window_s: Annotated[float, Field(ge=0.1, le=600)] | None = None
    """By default the recipe's own, or the whole of a short trial."""
    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """The share of a window that the next one repeats."""
    reject_uv: PositiveFloat | None = None
    """Leave out windows whose peak-to-peak amplitude is above this."""
    repair: bool = True
    """Remove spikes, and interpolate dead, railed and missing channels."""
    baseline_s: Annotated[tuple[float, float], Listed] | None = None
    """START,STOP after the event: the part of an epoch whose mean is subtracted."""

    def whole_trials(self, dataset: Dataset) -> Trials | None:
        """The data's trials, if each is one window under these settings."""
        return dataset.trials if dataset.trials and dataset.trials.fills(self.window_s) else None

    def conditioning(self, dataset: Dataset, **more: Any) -> FrontEnd:
        """The front end that these settings describe, with `more` of its fields filled in."""
        low, high = self.usual_band_hz
        low, high = self.band_hz or (0 if dataset.trials and dataset.trials.whole else low, high)
        rate = next((rate for rate in _RATES if high <= _PASSED_SHARE * rate), None)
        if rate is None or high - low < 1:
            raise InputError(
                f"The band cannot run from {low:g} to {high:g} Hz. Give LOW,HIGH at least 1 Hz "
                f"apart and below {_PASSED_SHARE * _RATES[-1]:.0f} Hz, for example 1,45."
            )
        if self.band_hz and high > (most := max(i.recording.rate for i in dataset.items) / 2):
            raise InputError(
                f"The band reaches {high:g} Hz, but these recordings hold nothing above {most:g} "
                "Hz, which is half their rate. Give a lower one."
            )
        rate = more.pop("rate", rate)
        trials = self.whole_trials(dataset)
        window_s = self.window_s or self.usual_window_s
        if trials and (not self.window_s or trials.lasts(self.window_s)):
            window_s = trials.length_s
        return FrontEnd(
            modality="eeg",
            channels=dataset.channels,
            channel_count=_unnamed_count(dataset),
            repairs=self.repair,
            rate=rate,
            reference=self._reference(dataset),
            sections=design_filter(rate, (low, high), self.notch_hz),
            band_hz=(low, high),
            window_s=window_s,
            hop_s=window_s * (1 - self.overlap),
            baseline_s=self._baseline(trials),
            reject_uv=self.reject_uv,
            **more,
        )

    def _reference(self, dataset: Dataset) -> tuple[str, ...]:
        if not self.reference:
            return ()
        if len(dataset.channels) == 1:
            raise InputError("One channel referred to itself is flat. Leave out the reference.")
        if [name.casefold() for name in self.reference] == ["average"]:
            return dataset.channels
        return select(dataset.channels, self.reference)

    def _baseline(self, trials: Trials | None) -> tuple[float, float] | None:
        if self.baseline_s is None:
            return None
        if trials is None:
            raise InputError(
                f"A baseline needs trials of one length up to {LONGEST_WHOLE_S:g} s, each as one "
                "window. Cut them with --epoch TMIN,TMAX, and leave out the window length."
            )
        origin_s, window_s = trials.start_s, trials.length_s
        start, stop = self.baseline_s
        if not origin_s - 0.01 <= start < stop <= origin_s + window_s + 0.01:
            raise InputError(
                f"The baseline from {start:g} to {stop:g} s does not lie in the trials, which run "
                f"from {origin_s:g} to {origin_s + window_s:.3g} s."
            )
        return max(start - origin_s, 0), max(stop - origin_s, 0)


def _unnamed_count(dataset: Dataset) -> int | None:
    counts = {len(item.recording.channels) for item in dataset.items}
    unnamed = all(re.fullmatch(r"ch\d+", name) for name in dataset.channels)
    return counts.pop() if unnamed and len(counts) == 1 else None
