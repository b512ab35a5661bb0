"""Fill a table's `text` column with Whisper."""

import os
import time
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from soundmind.data.dataset import Item
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.sheets import write_table
from soundmind.data.table import open_table
from soundmind.errors import InputError
from soundmind.frontend.transcriber import FOLDER_VARIABLE, LOCAL, SIZES
from soundmind.progress import track
from soundmind.recipes.text import named_transcriber
from soundmind.storage import atomically

_SAVE_EVERY_S = 5.0
_OPTIONAL_COLUMNS = ("subject", "session", "source", "fold", "split", "trial", "start", "stop")


@dataclass(frozen=True)
class Transcription:
    """How many of the table's rows came to their text in each way."""

    table: Path
    transcribed: int
    silent: int
    kept: int


def transcribe(
    data: Any,
    output: str | PathLike[str],
    *,
    size: str = "small",
    language: str | None = None,
    **options: Any,
) -> Transcription:
    """Write the clips of `data`, a folder or a table, to the table `output` with their text.

    Text that is there already stays, whether in `data`, in a .txt beside a clip or in `output`.
    So a second call goes on where the first stopped, and keeps corrections. `language` is a code
    such as zh; without it, Whisper guesses for each clip. `options` are those of `DataOptions`.
    """
    table = Path(output).expanduser()
    if size not in SIZES:
        raise InputError(f"--size takes {', '.join(SIZES)}, not {size!r}.")
    if table.suffix.lower() != ".csv":
        raise InputError(f"The table is written as CSV, so name it {table.stem}.csv.")
    dataset = load_dataset(data, DataOptions(**options))
    if dataset.modality != "sound" or not all(item.recording.files for item in dataset.items):
        raise InputError(f"{dataset.name} holds no sound files. Give a folder or a table of clips.")

    items = {_key(item): item for item in (*dataset.items, *_earlier_items(table))}
    waiting = [key for key, item in items.items() if item.text is None]
    name = LOCAL if os.environ.get(FOLDER_VARIABLE) else f"openai/whisper-{size}"
    mark = f"{name} {(language or '').lower()}".strip()
    transcriber, saved_at = named_transcriber(mark), time.monotonic()
    table.parent.mkdir(parents=True, exist_ok=True)
    try:
        for key in track(waiting, "Transcribing"):
            text = transcriber(items[key].recording)
            items[key] = replace(items[key], text=text, transcriber=mark)
            if time.monotonic() - saved_at > _SAVE_EVERY_S:
                _write(table, items.values())
                saved_at = time.monotonic()
    finally:
        _write(table, items.values())
    silent = sum(not items[key].text for key in waiting)
    return Transcription(table, len(waiting) - silent, silent, len(items) - len(waiting))


def _key(item: Item) -> Hashable:
    return item.recording.files[0].resolve(), item.recording.offset, item.recording.n_samples


def _earlier_items(table: Path) -> tuple[Item, ...]:
    if not table.exists():
        return ()
    if not {"path", "transcriber"} <= set(open_table(table, DataOptions()).header):
        raise InputError(
            f"{table} exists, and `soundmind transcribe` did not write it. Give -o another name."
        )
    return load_dataset(table).items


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
