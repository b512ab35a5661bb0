"""The front end's results on disk, one entry for each file.

An entry is a bare array of records, one for each window. Its name is a hash of all that the
records depend on, so a changed file or setting never finds an old entry.
"""

import hashlib
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from soundmind import __version__
from soundmind.errors import InputError, raise_together
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.source import Source
from soundmind.progress import in_parallel
from soundmind.recording import Array
from soundmind.storage import atomically, cache_folder


def extract_all(extractor: Extractor, sources: Sequence[Source]) -> tuple[dict[str, Array], Array]:
    """The memory-mapped arrays of all windows, and the index of each window's source."""
    record = np.dtype([*extractor.layout, ("span", np.int64, ())], align=True)
    by_file = defaultdict(list)
    for index, source in enumerate(sources):
        by_file[source.recording.files or source.recording.fetch].append(index)
    jobs = [[sources[index] for index in indices] for indices in by_file.values()]

    counts, problems = [], []
    with tempfile.TemporaryFile(dir=cache_folder("windows")) as joined:
        for entry in in_parallel(partial(_entry, extractor, record), jobs, "Extracting features"):
            if isinstance(entry, InputError):
                problems.append(str(entry))
                continue
            with entry.open("rb") as file:
                shutil.copyfileobj(file, joined)
                counts.append(file.tell() // record.itemsize)
        raise_together(problems)
        joined.flush()
        records = np.memmap(joined, record, "r").view(np.ndarray)

    sizes = [len(indices) for indices in by_file.values()]
    first_span = np.repeat(np.cumsum([0, *sizes[:-1]]), counts)
    owners = np.concatenate(list(by_file.values()))[first_span + records["span"]]
    return {name: records[name] for name, _, _ in extractor.layout}, owners


def _entry(
    extractor: Extractor, record: np.dtype[np.void], spans: Sequence[Source]
) -> Path | InputError:
    path = cache_folder("windows") / _key(extractor, record, spans)
    if path.exists() and _is_whole(path, record, len(spans)):
        return path
    try:
        with atomically(path) as partial_path, partial_path.open("wb") as file:
            for number, span in enumerate(spans):
                for arrays in extractor.extract(span):
                    records = np.zeros(len(arrays["fault"]), record)
                    for name, array in (arrays | {"span": number}).items():
                        records[name] = array
                    file.write(records.tobytes())
    except InputError as error:
        return error
    return path


def _is_whole(path: Path, record: np.dtype[np.void], spans: int) -> bool:
    """Renaming is atomic, but a power cut can still leave an entry short or blank."""
    size = path.stat().st_size
    if size == 0 or size % record.itemsize:
        return False
    (last,) = np.fromfile(path, record, offset=size - record.itemsize)
    return bool(last["span"] == spans - 1 and last["stop_s"] > 0)


def _key(extractor: Extractor, record: np.dtype[np.void], sources: Sequence[Source]) -> str:
    spans = [source.recording for source in sources]
    places = [(s.rate, s.channels, s.offset, s.n_samples, s.gaps) for s in spans]
    settings = (__version__, extractor.front_end.model_dump_json(), record.descr, places)
    digest = hashlib.sha256(repr(settings).encode())
    for source in sources:
        digest.update(extractor.side_identity(source))
    for path in spans[0].files:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    if not spans[0].files:
        for span in spans:
            for block in span.blocks():
                digest.update(block.tobytes())
    return digest.hexdigest()[:40]
