"""The base of all that users can `--set`."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """The fields are the settings, and their docstrings are what `soundmind models` shows."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )
