"""`auto`, the default, for EEG. docs/explanation/auto.md gives the reasons for its parts."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import Field, PositiveFloat, model_validator

from soundmind.data.dataset import Dataset
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.steps import versions
from soundmind.frontend.steps.harmonics import MOST_FREQUENCIES
from soundmind.recipes.eeg import EegRecipe
from soundmind.recipes.effort import Effort
from soundmind.recipes.recipe import Listed

if TYPE_CHECKING:
    from soundmind.learn.learner import Learner

_STEPS = ("rhythms", "shape", "flicker")
_TRIAL_STEPS = ("evoked", "bank", "course")
_LINK_STEPS = ("coupling", "synchrony", "partial", "lags", "influence")
_LINK_VIEWS = (
    ("coupling", "rhythms"),
    ("synchrony",),
    ("partial",),
    ("lags",),
    ("lags", "partial"),
    ("influence",),
)
# Trials have covariances of their own, to which the links between so few channels add nothing.
_MOST_CHANNELS_WITHOUT_LINKS = 4
# A small waveform can also be fitted whole, which is linear discriminant analysis with shrinkage.
_MOST_CHANNEL_SECONDS_UNSCREENED = 10
# The links between channels are measured better in a longer window.
_HIGH_WINDOW_S, _HIGH_OVERLAP = 8.0, 0.5


class AutoEeg(EegRecipe):
    """Rhythms, wave shapes, links between channels and responses, weighted on unseen groups."""

    name: ClassVar[str] = "auto"

    effort: Effort = "normal"
    """high: windows of 8 s that overlap by half, unless those are set. Trials stay whole."""
    frequencies_hz: Annotated[
        tuple[PositiveFloat, ...], Listed, Field(max_length=MOST_FREQUENCIES)
    ] = ()
    """The frequencies at which the stimuli flicker. Without them, they are learnt."""

    @model_validator(mode="before")
    @classmethod
    def _overlap_by_effort(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return ({"overlap": _HIGH_OVERLAP} if settings.get("effort") == "high" else {}) | settings

    def unused(self, dataset: Dataset) -> set[str]:
        return super().unused(dataset) | ({"effort"} if self.whole_trials(dataset) else set())

    def front_end(self, dataset: Dataset) -> FrontEnd:
        has_trials = self.whole_trials(dataset) is not None
        steps = [*_STEPS, *(_TRIAL_STEPS if has_trials else ())]
        if len(dataset.channels) > (_MOST_CHANNELS_WITHOUT_LINKS if has_trials else 1):
            steps += _LINK_STEPS
        told = {}
        if self.frequencies_hz:
            steps.append("harmonics")
            told["frequencies_hz"] = ",".join(map(str, sorted(set(self.frequencies_hz))))
        is_longer = self.effort == "high" and not (has_trials or self.window_s)
        recipe = self.model_copy(update={"window_s": _HIGH_WINDOW_S}) if is_longer else self
        front_end = recipe.conditioning(dataset, steps=versions(*steps), step_settings=told)
        low, high = front_end.band_hz or self.usual_band_hz
        if outside := [hz for hz in self.frequencies_hz if not low <= hz <= high]:
            raise InputError(
                f"A flicker at {outside[0]:g} Hz lies outside the band from {low:g} to {high:g} "
                "Hz. Check --frequencies, or widen the band with --band LOW,HIGH."
            )
        return front_end

    def learner(self, front_end: FrontEnd, seed: int) -> "Learner":
        from soundmind.learn.ensemble import RidgeEnsemble, View

        has_trials = "evoked" in front_end.steps
        views = [
            View(("rhythms",), (1.0,)),
            *(View(arrays, (0.003,), gamma=1.5) for arrays in _LINK_VIEWS),
            View(("shape",), (0.003,), gamma=1.0, landmarks=100 if has_trials else 600),
            View(("flicker",), (10.0,), screened=True),
            View(("harmonics",), (0.3,)),
            View(("evoked",), (20.0,), screened=True, neighbours=1),
            View(("bank",), (10.0,), screened=True),
            View(("course",), (1.0,), gamma=0.5, landmarks=200),
        ]
        if front_end.width * front_end.window_s <= _MOST_CHANNEL_SECONDS_UNSCREENED:
            views.append(View(("evoked",), (30.0,)))
        views = [view for view in views if set(view.arrays) <= front_end.steps.keys()]
        # Another reference shows most clearly in the links.
        watched = [name for name in ("rhythms", "synchrony") if name in front_end.steps]
        return RidgeEnsemble(views, watched=watched, seed=seed)


RECIPES = (AutoEeg,)
