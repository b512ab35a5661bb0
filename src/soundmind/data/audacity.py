"""Audacity label tracks, exported to a `.txt` file named like the recording."""

from pathlib import Path

from soundmind.data.cells import read_numbers
from soundmind.data.files import text_beside
from soundmind.data.listing import Listing, Row
from soundmind.errors import InputError
from soundmind.io.delimited import read_rows
from soundmind.phrases import examples
from soundmind.recording import Annotation


def attach_label_track(row: Row, listing: Listing) -> None:
    if not isinstance(row.origin, Path) or "label" in row.cells:
        return
    if not (beside := text_beside(row.origin)):
        return
    try:
        track = read_label_track(beside)
    except InputError as error:
        listing.reject(row, str(error))
        return
    if track:
        row.events = track
        listing.unlisted.pop(beside, None)


def read_label_track(path: Path, encoding: str | None = None) -> tuple[Annotation, ...]:
    """The lines of start, stop and label. Empty if the file has no such line."""
    lines = {
        number: [*cells, "", ""]
        for number, cells in enumerate(read_rows(path, encoding), 1)
        # A backslash starts the frequency range of the label above it.
        if cells[0] != "\\"
    }
    seconds = read_numbers(cell for cells in lines.values() for cell in cells[:2])
    marks, bad_lines = [], []
    for number, (start, stop, *words) in lines.items():
        if start in seconds and stop in seconds and seconds[start] <= seconds[stop]:
            marks.append(Annotation(seconds[start], seconds[stop], " ".join(filter(None, words))))
        elif marks or start in seconds or stop in seconds:
            bad_lines.append(str(number))
    if marks and bad_lines:
        raise InputError(
            f"{path}, line {examples(bad_lines, 10)} is not a start, a later stop and a label. "
            "Mend it, or export the labels from Audacity again."
        )
    return tuple(marks)
