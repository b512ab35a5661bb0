"""The setting behind `--effort`, by which a recipe trades time for accuracy."""

from typing import Literal, TypeAlias

Effort: TypeAlias = Literal["normal", "high"]
