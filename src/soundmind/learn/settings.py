"""The base of all that users can `--set`."""

from pydantic import BaseModel, ConfigDict

from soundmind.data.dataset import Dataset


class Settings(BaseModel):
    """The fields are the settings, and their docstrings are what `soundmind models` shows."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def unused(self, dataset: Dataset) -> set[str]:
        """The settings that have no effect on this data, given the others. Results omit them.

        A subclass adds its own to those of `super()`.
        """
        return set()
