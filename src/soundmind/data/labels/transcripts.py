"""Transcripts in a `.txt` file named like the clip."""

from os import PathLike
from pathlib import Path

from soundmind.data.discovery.files import text_beside
from soundmind.data.discovery.listing import Listing
from soundmind.data.labels.label_formats import is_selection_table, read_label_track
from soundmind.errors import InputError
from soundmind.io.refusals import naming
from soundmind.io.tables.delimited import decoding
from soundmind.phrases import counted
from soundmind.recording import Recording


def is_transcript(source: object) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".txt"


def read_transcript(path: Path, encoding: str | None = None) -> str:
    with naming(str(path)), decoding(encoding) as codec:
        text = path.read_text(codec)
        if "\0" in text:
            raise UnicodeError("UTF-16 decodes as UTF-8 or cp1252 too, with NULs between letters")
    return " ".join(text.split())


def transcript_beside(recording: Recording, encoding: str | None = None) -> str | None:
    """None if there is no such file, or if it holds Audacity's or Raven's labels."""
    if recording.modality != "sound" or not recording.files:
        return None
    if not (beside := text_beside(recording.files[0])) or is_selection_table(beside):
        return None
    text = read_transcript(beside, encoding)
    return None if text[:1].isdigit() and read_label_track(beside, encoding) else text


def attach_transcripts(listing: Listing, encoding: str | None = None) -> None:
    """Give one to each row that is a whole file and has no text of its own."""
    found = 0
    for row in listing.rows:
        if not isinstance(row.origin, Path) or any(
            map(row.cells.get, ("text", "transcriber", "trial", "start", "stop"))
        ):
            continue
        try:
            text = transcript_beside(listing.opened[row.path], encoding)
        except InputError as error:
            listing.reject(row, str(error))
            continue
        if text:
            row.cells["text"] = text
            if beside := text_beside(row.origin):
                listing.unlisted.pop(beside, None)
            found += 1
    listing.raise_problems()
    if found:
        listing.note("layout", f"The .txt files beside {counted(found, 'clip')} give their text.")
