"""The front end's results on disk, one entry for each file.

An entry is a bare array of records, one for each window. Its name is a hash of all that the
records depend on, so a changed file or setting never finds an old entry.
"""

import hashlib
import os
from collections import defaultdict
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import partial
from itertools import chain, groupby, islice
from pathlib import Path
from typing import BinaryIO, TypeAlias, TypeVar

import numpy as np

from soundmind.cache import Scratch, cache_folder, full_cache_advice
from soundmind.errors import InputError, raise_together
from soundmind.frontend.companions import Source
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.records import Records
from soundmind.io.recent import holding
from soundmind.jobs.checkpoints import digest_of, source_digest
from soundmind.jobs.cluster import Cluster
from soundmind.machine import core_count
from soundmind.progress import in_parallel, one_blas_thread, track, working_ahead
from soundmind.recording import Array, Recording
from soundmind.storage import atomically, file_digest, if_disk_is_full

T = TypeVar("T")
R = TypeVar("R")
Spans: TypeAlias = Sequence[Source]
"""The items that lie in one file."""
Batches: TypeAlias = Iterable[dict[str, Array]]

_SHORT_SPAN_S = 30


def extract_all(
    extractor: Extractor, sources: Sequence[Source], cluster: Cluster | None = None
) -> tuple[Records, Array]:
    """The memory-mapped arrays of all windows, and the index of each window's source."""
    record = np.dtype([*extractor.layout, ("span", np.int64, ())], align=True)
    by_file = defaultdict(list)
    for index, source in enumerate(sources):
        by_file[source.recording.files or source.recording.fetch].append(index)
    files = [[sources[index] for index in indices] for indices in by_file.values()]
    jobs = list(_jobs(extractor, files))

    scratch, names, spans, problems = Scratch(), [], [], []
    with ExitStack() as stack:
        stack.enter_context(if_disk_is_full(full_cache_advice()))
        joined = stack.enter_context(scratch.path.open("wb"))
        extract = partial(_entries, extractor, record, cache_folder("windows"))
        done = (cluster.map if cluster else _here)(extract, jobs, "Extracting features")
        # After an error, no more files are begun.
        stack.enter_context(closing(done))
        for job, entries in zip(jobs, done, strict=True):
            for number, entry in enumerate(entries):
                # Another run may trim or clear an entry before it is copied.
                while isinstance(entry, Path) and (found := _append(entry, record, joined)) is None:
                    entry = extract(job)[number]
                if isinstance(entry, InputError):
                    problems.append(str(entry))
                else:
                    names.append(entry.name)
                    spans.append(found)
    raise_together(problems)

    owners = [np.array(own)[found] for own, found in zip(by_file.values(), spans, strict=True)]
    return Records(scratch.path, record, digest_of(names), scratch), np.concatenate(owners)


def _jobs(extractor: Extractor, files: Sequence[Spans]) -> Iterator[Sequence[Spans]]:
    """The files in order. Those that hold one short item each, such as a trial, go together."""
    for has_one_item, run in groupby(files, lambda spans: len(spans) == 1):
        if has_one_item:
            for bundle in extractor.bundled([spans[0] for spans in run]):
                yield [[source] for source in bundle]
        else:
            yield from ([spans] for spans in run)


def _here(work: Callable[[T], R], jobs: Sequence[T], description: str) -> Generator[R, None, None]:
    """A core for each file, or where there are too few files for that, all cores for each."""
    if len(jobs) > max(core_count() // 4, 1):
        yield from in_parallel(work, jobs, description)
    else:
        with one_blas_thread():
            yield from map(work, track(jobs, description))


def _append(entry: Path, record: np.dtype[np.void], joined: BinaryIO) -> Array | None:
    """Copy an entry, and return the span of each of its records, or None if it is gone."""
    spans, size = [], max(1, 2**20 // record.itemsize) * record.itemsize
    with suppress(FileNotFoundError), entry.open("rb") as file:
        while block := file.read(size):
            joined.write(block)
            spans.append(np.frombuffer(block, record)["span"].copy())
        return np.concatenate(spans)
    return None


def _entries(
    extractor: Extractor, record: np.dtype[np.void], folder: Path, files: Sequence[Spans]
) -> Sequence[Path | InputError]:
    try:
        paths = [folder / _key(extractor, record, spans) for spans in files]
        # All or none, since the others in a bundle can change the last bit of a file's features.
        if not all(map(partial(_is_cached, record), paths, files)):
            extracted = _extracted(extractor, list(chain.from_iterable(files)))
            for path, spans in zip(paths, files, strict=True):
                _write(path, record, spans[0].recording, islice(extracted, len(spans)))
    except InputError as error:
        if len(files) == 1:
            return [error]
        # Done again one by one, so that only the faulty ones are named.
        return [_entries(extractor, record, folder, [spans])[0] for spans in files]
    return paths


def _is_cached(record: np.dtype[np.void], path: Path, spans: Spans) -> bool:
    with suppress(FileNotFoundError, PermissionError):
        if _is_whole(path, record, len(spans)):
            # The date says when it was last used, which decides what is trimmed.
            os.utime(path)
            return True
    return False


def _write(
    path: Path, record: np.dtype[np.void], recording: Recording, spans: Iterator[Batches]
) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with (
            holding(recording.files),
            atomically(path) as partial_path,
            partial_path.open("wb") as file,
        ):
            for number, batches in enumerate(spans):
                for arrays in batches:
                    records = np.zeros(len(arrays["fault"]), record)
                    for name, array in (arrays | {"span": number}).items():
                        records[name] = array
                    file.write(records.tobytes())
            recording.require_unchanged()
    except FileNotFoundError as error:
        # If the cache was cleared under this entry, the caller finds it gone and asks again.
        if error.filename2 != str(path):
            raise


def _extracted(extractor: Extractor, spans: Spans) -> Iterator[Batches]:
    """Short spans share the free cores. A long one does so by itself, a batch at a time."""
    if max(span.recording.duration_s for span in spans) > _SHORT_SPAN_S:
        return map(extractor.extract, spans)
    bundles = iter(extractor.bundled(spans))
    return chain.from_iterable(working_ahead(extractor.extract_bundle, bundles))


def _is_whole(path: Path, record: np.dtype[np.void], spans: int) -> bool:
    """Renaming is atomic, but a power cut can still leave an entry short or blank."""
    size = path.stat().st_size
    if size == 0 or size % record.itemsize:
        return False
    (last,) = np.fromfile(path, record, count=1, offset=size - record.itemsize)
    return bool(last["span"] == spans - 1 and last["stop_s"] > 0)


def _key(extractor: Extractor, record: np.dtype[np.void], sources: Spans) -> str:
    spans = [source.recording for source in sources]
    places = [
        (s.origin and s.origin.options, s.rate, s.channels, s.offset, s.n_samples, s.gaps)
        for s in spans
    ]
    settings = (source_digest(), extractor.front_end.model_dump_json(), record.descr, places)
    digest = hashlib.sha256(repr(settings).encode())
    for source in sources:
        digest.update(extractor.companion_identity(source))
    for path in spans[0].files:
        digest.update(file_digest(path))
    spans[0].require_unchanged()
    if not spans[0].origin:
        for span in spans:
            for block in span.blocks():
                digest.update(block.tobytes())
    return digest.hexdigest()[:40]
