"""Where an experiment's fits are done: in threads, in processes or on a cluster, and not twice."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache, partial
from importlib.metadata import version
from importlib.util import find_spec
from operator import call
from pathlib import Path
from typing import Any

from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fit, Fitted
from soundmind.frontend.records import Records
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.jobs.checkpoints import Record, digest_of, remembered, source_digest
from soundmind.jobs.processes import in_processes
from soundmind.learn.networks.training import Training
from soundmind.machine import core_count, memory_bytes
from soundmind.progress import announce, in_parallel, one_blas_thread
from soundmind.storage import file_digest

# Torch, its exporter and the activations of the largest network here.
_PROCESS_BYTES = 2.5e9
_LIBRARIES = ("numpy", "scipy", "scikit-learn")


class CheckpointNames:
    def __init__(self, experiment: Experiment) -> None:
        recipe, arrays = experiment.recipe, experiment.windows.arrays
        self._checkpoints, self._experiment = None, ""
        if experiment.checkpoints and recipe.is_built_in and isinstance(arrays, Records):
            paths = recipe.local_paths().values()
            files = [file for path in paths for file in (path, *sorted(path.glob("*")))]
            settings = (recipe, experiment.extractor.front_end.model_dump_json(), experiment.seed)
            local = [file_digest(file) for file in files if file.is_file()]
            self._checkpoints = experiment.checkpoints
            self._experiment = digest_of(_code(), arrays.digest, local, *settings)

    def path(self, windows: Sequence[Windows], *asked: object) -> Path | None:
        """For work on these windows, or None if the experiment keeps no checkpoints."""
        if self._checkpoints is None:
            return None
        parts = [part for w in windows for part in (w.rows, w.item, w.group, w.y, w.target)]
        return self._checkpoints.path(digest_of(self._experiment, *parts, *asked))


@cache
def _code() -> str:
    libraries = [*_LIBRARIES, *(["torch"] if find_spec("torch") else [])]
    return digest_of(source_digest(), *map(version, libraries))


def run_fits(experiment: Experiment, fits: Sequence[Fit], description: str) -> dict[Fit, Fitted]:
    names = CheckpointNames(experiment)
    paths = [
        names.path(
            [fit.train, *filter(None, [fit.test, fit.probes])],
            fit.calibrates,
            fit.exports,
            *fit.ablations,
        )
        for fit in fits
    ]
    # A learning curve may repeat a fit of this same run.
    is_resumed = experiment.checkpoints and experiment.checkpoints.resumed
    if is_resumed and (finished := sum(path.exists() for path in paths if path)):
        announce(f"Resuming: {finished} of {len(fits)} fits are finished.")

    def jobs(work: Callable[[Fit], Record]) -> list[Callable[[], Record]]:
        return [
            partial(remembered, partial(work, _portable(fit) if experiment.cluster else fit), path)
            for fit, path in zip(fits, paths, strict=True)
        ]

    in_threads = experiment.new_learner().fits_in_threads
    records: Iterable[Record]
    if experiment.cluster:
        work = Fit.run if in_threads else partial(_with_torch, 1)
        records = experiment.cluster.map(call, jobs(work), description)
    elif in_threads:
        records = in_parallel(call, jobs(Fit.run), description)
    else:
        count, threads = _processes_and_threads(experiment, len(fits))
        work = partial(_with_torch, threads)
        records = in_processes(jobs(work), description, count=count, preload=[__name__, "torch"])
    return dict(zip(fits, map(Fitted, records), strict=True))


def recipe_tables(experiment: Experiment, folds: Sequence[FoldWindows]) -> list[dict[str, Any]]:
    split, front_end = experiment.split, experiment.extractor.front_end
    pairs = zip(experiment.plan.dataset.items, split.groups, strict=True)
    people = [item.subject or split.group_names[group] for item, group in pairs]

    def work() -> Record:
        return {"tables": experiment.recipe.tables(front_end, folds, people, experiment.seed)}

    path = CheckpointNames(experiment).path([part for pair in folds for part in pair], *people)
    return remembered(work, path)["tables"]


def _processes_and_threads(experiment: Experiment, fits: int) -> tuple[int, int]:
    """These networks are small, so a core for each fit is faster than all cores for one."""
    import torch

    from soundmind.learn.networks.devices import choose_device

    recipe, cores = experiment.recipe, min(torch.get_num_threads(), core_count())
    on_cpu = isinstance(recipe, Training) and choose_device(recipe.device).type == "cpu"
    if not (on_cpu and recipe.is_built_in):
        return 1, cores
    count = max(min(fits, cores, int(memory_bytes() / _PROCESS_BYTES) - 1), 1)
    return count, cores // count


def _portable(fit: Fit) -> Fit:
    """A worker has a working folder of its own."""
    paths = fit.recipe.local_paths()
    settings = {name: str(path) for name, path in paths.items()}
    return replace(fit, recipe=fit.recipe.model_copy(update=settings))


def _with_torch(threads: int, fit: Fit) -> Record:
    from soundmind.learn.networks.devices import cpu_threads

    with cpu_threads(threads), one_blas_thread():
        return fit.run()
