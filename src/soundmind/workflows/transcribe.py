"""Fill a table's `text` column with Whisper."""

import os
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from soundmind.data.dataset import Item
from soundmind.data.discovery.sheets import write_table
from soundmind.data.discovery.table import open_table
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.profiles import screen_readable
from soundmind.errors import InputError
from soundmind.frontend.companions.transcriber import SIZES, VARIABLE, Transcriber, is_automatic
from soundmind.keywords import DataKeywords, spelled_out
from soundmind.progress import announce, track
from soundmind.storage import atomically

_SAVE_EVERY_S = 5.0
_OPTIONAL_COLUMNS = ("subject", "session", "source", "fold", "split", "trial", "start", "stop")


@dataclass(frozen=True)
class Transcription:
    """How the rows of the table that `transcribe` wrote came to their text.

    Attributes
    ----------
    table : Path
        The CSV file.
    transcribed, silent, kept : int
        How many rows Whisper filled, how many hold no speech, and how many had text already.
    """

    table: Path
    transcribed: int
    silent: int
    kept: int


@spelled_out
def transcribe(
    data: Any,
    output: str | PathLike[str],
    *,
    size: str | None = None,
    whisper: str | PathLike[str] | None = None,
    language: str | None = None,
    **options: Unpack[DataKeywords],
) -> Transcription:
    """Write a table of clips with what is said in each, by Whisper.

    Text that is there already stays, whether in `data`, in a .txt beside a clip or in `output`. So
    a second call goes on where the first stopped, and keeps your corrections.

    Parameters
    ----------
    data : path
        A folder or a table of sound files.
    output : path
        The CSV file to write, or to go on with.
    size : {"tiny", "base", "small"}, optional
        Whisper's size, by default small. Its weights are downloaded once.
    whisper : str or path, optional
        Any other checkpoint: a folder, or a name on huggingface.co, which is downloaded.
    language : str, optional
        A code such as "zh". Without it, Whisper guesses for each clip.
    **options
        How to find, read and label the data.

    Returns
    -------
    Transcription
        The table's path, and how many rows were transcribed, silent or kept as they were.

    References
    ----------
    Radford et al. (2022). Robust speech recognition via large-scale weak supervision.

    Examples
    --------
    >>> done = soundmind.transcribe("clips", "clips.csv", size="tiny", language="en")
    >>> done.transcribed, done.silent, done.kept
    (2, 0, 0)
    """
    table = Path(output).expanduser()
    if size and whisper:
        raise InputError("--size and --whisper both choose the Whisper. Leave one out.")
    if size and size not in SIZES:
        raise InputError(f"--size takes {', '.join(SIZES)}, not {size!r}.")
    if table.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so name it {table.stem}.csv.")
    dataset = load_dataset(data, DataOptions.of(options))
    if dataset.modality != "sound" or not all(item.recording.files for item in dataset.items):
        raise InputError(f"{dataset.name} holds no sound files. Give a folder or a table of clips.")

    if dataset.skip_unreadable:
        dataset, _ = screen_readable(dataset)
    for finding in dataset.findings:
        if finding.kind in ("merged", "unreadable"):
            announce(finding.message)
    sheet = _Sheet(table, dataset.items)
    waiting = [key for key, item in sheet.items.items() if not _is_done(item)]
    checkpoint = str(whisper or os.environ.get(VARIABLE) or f"openai/whisper-{size or 'small'}")
    saved_at = time.monotonic()
    table.parent.mkdir(parents=True, exist_ok=True)
    try:
        for key in track(waiting, "Transcribing"):
            if not _is_done(item := sheet.items[key]):
                transcriber = Transcriber.chosen(checkpoint, (language or "").lower())
                text = transcriber(item.recording)
                sheet.items[key] = replace(item, text=text, transcriber=transcriber.mark)
            if time.monotonic() - saved_at > _SAVE_EVERY_S:
                sheet.save()
                saved_at = time.monotonic()
    finally:
        sheet.save()
    silent = sum(not sheet.items[key].text for key in waiting)
    return Transcription(table, len(waiting) - silent, silent, len(sheet.items) - len(waiting))


class _Sheet:
    """The table's rows. Cells in the file win over ours, even if they are saved while we run."""

    def __init__(self, path: Path, items: Iterable[Item]) -> None:
        self._path = path
        self._known: bytes | None = None
        self.items = {_key(item): item for item in items}
        self._take_in_edits()

    def save(self) -> None:
        self._take_in_edits()
        _write(self._path, self.items.values())
        self._known = self._path.read_bytes()

    def _take_in_edits(self) -> None:
        if self._path.exists() and (content := self._path.read_bytes()) != self._known:
            for saved in _saved_items(self._path):
                self.items[_key(saved)] = _filled(saved, self.items.get(_key(saved), saved))
            self._known = content


def _is_done(item: Item) -> bool:
    return bool(item.text) or is_automatic(item)


def _filled(saved: Item, ours: Item) -> Item:
    empty = [name for name in ("label", "face", *_OPTIONAL_COLUMNS) if getattr(saved, name) is None]
    empty += [] if _is_done(saved) else ["text", "transcriber"]
    others = {**ours.other_columns, **{k: cell for k, cell in saved.other_columns.items() if cell}}
    filled = replace(saved, **{name: getattr(ours, name) for name in empty})
    return replace(filled, other_columns={**saved.other_columns, **others})


def _key(item: Item) -> Hashable:
    return item.recording.files[0].resolve(), item.recording.offset, item.recording.n_samples


def _saved_items(table: Path) -> tuple[Item, ...]:
    sheet = open_table(table, DataOptions())
    if not {"path", "transcriber"} <= set(sheet.header):
        raise InputError(
            f"{table} exists, and `soundmind transcribe` did not write it. Give -o another name."
        )
    items = load_dataset(table).items
    if len(set(map(_key, items))) < len(sheet.rows):
        raise InputError(
            f"{table} lists a clip twice, and a row would be lost. Keep one row for it, or give "
            "each its own start and stop."
        )
    return items


def _write(table: Path, items: Iterable[Item]) -> None:
    rows = [
        {
            "path": _seen_from(table, item.recording.files[0]),
            "label": item.label,
            **{column: getattr(item, column) for column in _OPTIONAL_COLUMNS},
            "face": item.face and _seen_from(table, item.face),
            **item.other_columns,
        }
        | {"text": item.text, "transcriber": item.transcriber}
        for item in items
    ]
    filled = {column for row in rows for column, cell in row.items() if cell is not None}
    wanted = filled | {"label", "text", "transcriber"}
    header = list(dict.fromkeys(column for row in rows for column in row if column in wanted))
    with atomically(table) as partial:
        write_table(partial, header, (map(row.get, header) for row in rows))


def _seen_from(table: Path, file: Path) -> str:
    # A file that is a link keeps its own name, which may say whose it is.
    place, folder = file.parent.resolve() / file.name, table.parent.resolve()
    same_drive = place.anchor == folder.anchor
    return Path(os.path.relpath(place, folder) if same_drive else place).as_posix()
