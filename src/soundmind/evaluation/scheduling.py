"""Where a study's fits are done: in threads, in processes or on a cluster, and not twice."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from operator import call
from typing import Any

from soundmind.evaluation.fit import Fit, Fitted
from soundmind.evaluation.resuming import CheckpointNames
from soundmind.evaluation.study import Study
from soundmind.frontend.windows import Windows
from soundmind.jobs.checkpoints import Record, remembered
from soundmind.jobs.processes import in_processes
from soundmind.learn.networks.training import Training
from soundmind.machine import core_count, memory_bytes
from soundmind.progress import announce, in_parallel, one_blas_thread

# Torch, its exporter and the activations of the largest network here.
_PROCESS_BYTES = 2.5e9


def run_fits(study: Study, fits: Sequence[Fit], description: str) -> dict[Fit, Fitted]:
    names = CheckpointNames(study)
    paths = [
        names.path([fit.train, *filter(None, [fit.test])], fit.calibrates, fit.exports, *fit.blanks)
        for fit in fits
    ]
    if finished := sum(path.exists() for path in paths if path):
        announce(f"Resuming: {finished} of {len(fits)} fits are finished.")

    def jobs(work: Callable[[Fit], Record]) -> list[Callable[[], Record]]:
        return [
            partial(remembered, partial(work, _portable(fit) if study.cluster else fit), path)
            for fit, path in zip(fits, paths, strict=True)
        ]

    in_threads = study.new_learner().fits_in_threads
    records: Iterable[Record]
    if study.cluster:
        work = Fit.run if in_threads else partial(_with_torch, 1)
        records = study.cluster.map(call, jobs(work), description)
    elif in_threads:
        records = in_parallel(call, jobs(Fit.run), description)
    else:
        count, threads = _processes_and_threads(study, len(fits))
        work = partial(_with_torch, threads)
        records = in_processes(jobs(work), description, count=count, preload=[__name__, "torch"])
    return dict(zip(fits, map(Fitted, records), strict=True))


def recipe_tables(study: Study, sides: Sequence[tuple[Windows, Windows]]) -> list[dict[str, Any]]:
    def work() -> Record:
        return {"tables": study.recipe.tables(study.extractor.front_end, sides, study.seed)}

    path = CheckpointNames(study).path([side for pair in sides for side in pair], "tables")
    return remembered(work, path)["tables"]


def _processes_and_threads(study: Study, fits: int) -> tuple[int, int]:
    """These networks are small, so a core for each fit is faster than all cores for one."""
    import torch

    from soundmind.learn.networks.devices import choose_device

    recipe, cores = study.recipe, min(torch.get_num_threads(), core_count())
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
