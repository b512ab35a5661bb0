"""Fetches published weights from huggingface.co: a whole file, or only some of its tensors."""

import json
import os
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from itertools import accumulate
from pathlib import Path

from soundmind.progress import in_parallel
from soundmind.runtime.model_file import Credit

FILE = "model.safetensors"
_LENGTH_BYTES = 8
_TIMEOUT_S = 30


def download(weights: Credit, prefixes: tuple[str, ...] = ()) -> Path | bytes:
    """The file in the hub's cache, or the content of one with the tensors that start so.

    A fifth of Whisper-small's 967 MB is all that its embedding needs.
    """
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub as hub

    name, revision = weights.name, weights.revision
    if prefixes and not isinstance(hub.try_to_load_from_cache(name, FILE, revision=revision), str):
        # Whatever goes wrong, the hub's own download may do better: it retries and resumes.
        with suppress(Exception):
            return _excerpt(hub.hf_hub_url(name, FILE, revision=revision), prefixes)
    return Path(hub.hf_hub_download(name, FILE, revision=revision))


def _excerpt(url: str, prefixes: tuple[str, ...]) -> bytes:
    """A safetensors file is its header's length, the header in JSON, and the tensors' bytes."""
    read = partial(_read, url)
    start = _LENGTH_BYTES + int.from_bytes(read((0, _LENGTH_BYTES)), "little")
    listed = json.loads(read((_LENGTH_BYTES, start)))
    entries = {name: entry for name, entry in listed.items() if name.startswith(prefixes)}
    offsets = (entry["data_offsets"] for entry in entries.values())
    spans = [(start + first, start + last) for first, last in offsets]
    contents = list(in_parallel(read, spans, "Downloading"))

    ends = accumulate(map(len, contents))
    for entry, content, end in zip(entries.values(), contents, ends, strict=True):
        entry["data_offsets"] = end - len(content), end
    header = json.dumps(entries).encode()
    return b"".join([len(header).to_bytes(_LENGTH_BYTES, "little"), header, *contents])


def _read(url: str, span: tuple[int, int]) -> bytes:
    from huggingface_hub import get_session

    start, stop = span
    headers = {"Range": f"bytes={start}-{stop - 1}"}
    response = get_session().get(url, headers=headers, timeout=_TIMEOUT_S)
    if response.status_code != HTTPStatus.PARTIAL_CONTENT or len(response.content) != stop - start:
        raise OSError(f"{url} was not served in part.")
    return response.content
