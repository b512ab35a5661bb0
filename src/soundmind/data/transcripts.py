"""Transcripts in a `.txt` file named like the clip."""

from os import PathLike
from pathlib import Path

from soundmind.data.audacity import read_label_track
from soundmind.data.files import text_beside
from soundmind.data.listing import Listing
from soundmind.errors import InputError
from soundmind.io.delimited import ENCODING
from soundmind.phrases import counted
from soundmind.recording import Recording


def is_transcript(source: object) -> bool:
    return isinstance(source, str | PathLike) and Path(source).suffix.lower() == ".txt"


def read_transcript(path: Path) -> str:
    try:
        return " ".join(path.read_text(encoding=ENCODING).split())
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error


def transcript_beside(recording: Recording) -> str | None:
    """None if there is no such file, or if it is an Audacity label track."""
    if recording.modality != "sound" or not recording.files:
        return None
    if not (beside := text_beside(recording.files[0])):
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
            if beside := text_beside(row.origin):
                listing.unlisted.pop(beside, None)
            found += 1
    listing.raise_problems()
    if found:
        listing.note("layout", f"The .txt files beside {counted(found, 'clip')} give their text.")
