"""Names for a study's checkpoints, which change with anything that could change a result."""

from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from pathlib import Path

from soundmind.evaluation.study import Study
from soundmind.frontend.records import Records
from soundmind.frontend.windows import Windows
from soundmind.jobs.checkpoints import digest_of
from soundmind.jobs.code import source_digest
from soundmind.storage import file_digest

_LIBRARIES = ("numpy", "scipy", "scikit-learn", "torch")


class CheckpointNames:
    def __init__(self, study: Study) -> None:
        recipe, arrays = study.recipe, study.windows.arrays
        self._checkpoints, self._study = None, ""
        if study.checkpoints and recipe.is_built_in and isinstance(arrays, Records):
            paths = recipe.local_paths().values()
            files = [file for path in paths for file in (path, *sorted(path.glob("*")))]
            settings = (recipe, study.extractor.front_end.model_dump_json(), study.seed)
            local = [file_digest(file) for file in files if file.is_file()]
            self._checkpoints = study.checkpoints
            self._study = digest_of(_code(), arrays.digest, local, *settings)

    def path(self, sides: Sequence[Windows], *asked: object) -> Path | None:
        """For work on these windows, or None if this study keeps no checkpoints."""
        if self._checkpoints is None:
            return None
        parts = [part for w in sides for part in (w.rows, w.item, w.group, w.y, w.target)]
        return self._checkpoints.path(digest_of(self._study, *parts, *asked))


@cache
def _code() -> str:
    return digest_of(source_digest(), *map(version, _LIBRARIES))
