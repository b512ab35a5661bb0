"""Transcripts in a `.txt` file named like the clip."""

from os import PathLike
from pathlib import Path

from soundmind.data.audacity import read_label_track
from soundmind.data.listing import Listing, counted
from soundmind.errors import InputError
from soundmind.recording import Recording


def is_transcript(source: object) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".txt"


def read_transcript(path: Path) -> str:
    try:
        return " ".join(path.read_text(encoding="utf-8-sig").split())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def transcript_beside(recording: Recording) -> str | None:
    """None if there is no such file, or if it is an Audacity label track."""
    if recording.modality != "sound" or not recording.files:
        return None
    beside = recording.files[0].with_suffix(".txt")
    if beside in recording.files or not beside.is_file():
        return None
    text = read_transcript(beside)
    return None if text[:1].isdigit() and read_label_track(beside) else text


def attach_transcripts(listing: Listing) -> None:
    """Give one to each row that is a whole file and has no text of its own."""
    found = 0
    for row in listing.rows:
        if not isinstance(row.origin, Path) or any(
            map(row.cells.get, ("text", "transcriber", "trial", "start", "stop"))
        ):
            continue
        try:
            text = transcript_beside(listing.opened[row.path])
        except InputError as error:
            listing.reject(row, str(error))
            continue
        if text:
            row.cells["text"] = text
            listing.unlisted.pop(row.origin.with_suffix(".txt"), None)
            found += 1
    listing.raise_problems()
    if found:
        listing.note("layout", f"The .txt files beside {counted(found, 'clip')} give their text.")
