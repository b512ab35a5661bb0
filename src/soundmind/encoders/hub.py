"""Fetches published weights from huggingface.co: a whole file, or only some of its tensors."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from http import HTTPStatus
from itertools import accumulate
from pathlib import Path

from soundmind.cache import download_options, downloaded, hub_client
from soundmind.progress import announce, in_parallel
from soundmind.runtime.model_file import Credit
from soundmind.storage import file_digest

FILE = "model.safetensors"
# The hub states the SHA-256 of whole files only. These are the starts of those of `_excerpt`, by
# the weights' name and the number of prefixes. Any other choice of tensors takes the whole file.
EXCERPT_DIGESTS: dict[tuple[str, int], str] = {
    ("openai/whisper-tiny", 5): "803492be8b953b425151abb0dd253985",
    ("openai/whisper-tiny", 8): "a070d9af71e4ef0a6a062e548f9ea311",
    ("openai/whisper-tiny", 11): "a070d9af71e4ef0a6a062e548f9ea311",
    ("openai/whisper-base", 5): "884a61a62de21dce9808bdb222b02d4a",
    ("openai/whisper-base", 8): "94c5f825e7bb01163c0154fe8e629b1f",
    ("openai/whisper-base", 11): "94c5f825e7bb01163c0154fe8e629b1f",
    ("openai/whisper-small", 5): "c0f29d70d0e897f2011014a18225cb21",
    ("openai/whisper-small", 8): "f96637bef2c0fca1f8c0b9fb63aa38ee",
    ("openai/whisper-small", 11): "b1944ec87511ffcb54f1ea86333a35e7",
}
_LENGTH_BYTES = 8
_MOST_HEADER_BYTES = 2**24
_TIMEOUT_S = 30
_PAUSES_S = (0, 0.5, 1, 4)
_MOST_EXCERPTS = 2


class _NotServed(Exception):
    """The server gives no ranges, or goes on failing."""


def download(weights: Credit, prefixes: tuple[str, ...], scratch: Path) -> Path:
    """The file in the hub's cache, or one in `scratch` with only the tensors that start so.

    A fifth of Whisper-small's 967 MB is all that its embedding needs.
    """
    hub, name, revision = hub_client(), weights.name, weights.revision
    if folder := downloaded(name, revision, FILE):
        return folder / FILE
    if digest := EXCERPT_DIGESTS.get((name, len(prefixes))):
        if _fetch(hub.hf_hub_url(name, FILE, revision=revision), prefixes, digest, scratch / FILE):
            return scratch / FILE
        announce(f"The part of {name} that is needed could not be had. Trying the whole file.")
    return Path(hub.hf_hub_download(name, FILE, revision=revision, **download_options()))


def _fetch(url: str, prefixes: tuple[str, ...], digest: str, path: Path) -> bool:
    """Whether the excerpt was written, and is the right one."""
    with suppress(_NotServed):
        for _ in range(_MOST_EXCERPTS):
            # A damaged header can fail in any of these ways.
            with suppress(ValueError, LookupError, TypeError, AttributeError):
                with path.open("wb") as file:
                    file.writelines(_excerpt(url, prefixes))
                if file_digest(path).hex().startswith(digest):
                    return True
    return False


def _excerpt(url: str, prefixes: tuple[str, ...]) -> Iterator[bytes]:
    """A safetensors file is its header's length, the header in JSON, and the tensors' bytes."""
    read = partial(_read, url)
    start = _LENGTH_BYTES + int.from_bytes(read((0, _LENGTH_BYTES)), "little")
    if start > _MOST_HEADER_BYTES:
        raise ValueError("the header's length is damaged")
    listed = json.loads(read((_LENGTH_BYTES, start)))
    entries = {name: entry for name, entry in listed.items() if name.startswith(prefixes)}
    offsets = (entry["data_offsets"] for entry in entries.values())
    spans = [(start + first, start + last) for first, last in offsets]
    ends = accumulate(last - first for first, last in spans)
    for entry, (first, last), end in zip(entries.values(), spans, ends, strict=True):
        entry["data_offsets"] = end - (last - first), end
    header = json.dumps(entries).encode()
    yield len(header).to_bytes(_LENGTH_BYTES, "little") + header
    yield from in_parallel(read, spans, "Downloading")


def _read(url: str, span: tuple[int, int]) -> bytes:
    """A range is asked for again if the server is busy or the connection breaks."""
    start, stop = span
    headers = {"Range": f"bytes={start}-{stop - 1}"}
    for pause_s in _PAUSES_S:
        time.sleep(pause_s)
        try:
            response = hub_client().get_session().get(url, headers=headers, timeout=_TIMEOUT_S)
        except Exception:  # Its HTTP client's errors share no narrower base.
            continue
        status = response.status_code
        if status == HTTPStatus.PARTIAL_CONTENT:
            if len(response.content) == stop - start:
                return response.content
        elif status < HTTPStatus.INTERNAL_SERVER_ERROR and status != HTTPStatus.TOO_MANY_REQUESTS:
            break
    raise _NotServed
