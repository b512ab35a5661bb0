"""The settings that every sound recipe takes."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from soundmind.frontend.description import FrontEnd
from soundmind.recipes.recipe import Recipe
from soundmind.recording import Modality


class SoundRecipe(Recipe):
    modality: ClassVar[Modality] = "sound"

    window_s: Annotated[float, Field(ge=0.1, le=29)] = 5.0
    """A shorter clip is one window of its own length."""
    overlap: Annotated[float, Field(ge=0, le=0.9)] = 0.0
    """The share of a window that the next one repeats."""

    def conditioning(self, *, rate: float = 16_000, **more: Any) -> FrontEnd:
        """The front end that these settings describe, with `more` of its fields filled in."""
        hop_s = self.window_s * (1 - self.overlap)
        return FrontEnd(modality="sound", rate=rate, window_s=self.window_s, hop_s=hop_s, **more)
