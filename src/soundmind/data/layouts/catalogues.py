"""UrbanSound8K and ESC-50: clips in one tree, and a catalogue of them in another."""

from pathlib import Path

from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import Sheet, read_sheet
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io import is_recording
from soundmind.phrases import counted, examples

_COLUMNS = {
    "UrbanSound8K": {"path": "slicefilename", "label": "class", "source": "fsid", "fold": "fold"},
    "ESC-50": {"path": "filename", "label": "category", "source": "srcfile", "fold": "fold"},
}
_FILE_NAMES = ("urbansound8k.csv", "esc50.csv")
_KNOWN = {key for columns in _COLUMNS.values() for key in columns.values()}


def catalogue_root(file: Path, encoding: str | None) -> Path | None:
    """The folder of the data set, if the file is its catalogue."""
    if not _read_catalogue(file, encoding):
        return None
    folder = file.absolute().parent
    return folder.parent if folder.name in ("meta", "metadata") else folder


def list_catalogue(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
    """List the clips that are present. People often keep only some folds or classes."""
    for catalogue in files.values():
        if found := _read_catalogue(catalogue, options.encoding):
            break
    else:
        return
    name, sheet = found
    clips = {file.stem: path for path, file in reversed(files.items()) if is_recording(file)}
    absent = []
    for number, cells in sheet.records().items():
        cells |= {ours: cells[theirs] for ours, theirs in _COLUMNS[name].items()}
        # UrbanSound8K's start is where the clip lay in its source, not a time in the clip.
        cells.pop("start", None)
        if path := clips.get(cells["path"].rsplit(".", 1)[0]):
            listing.rows.append(Row(path, files[path], cells, f"{sheet.name}, row {number}"))
        else:
            absent.append(cells["path"])
    if not listing.rows:
        raise InputError(
            f"{catalogue} lists {counted(len(absent), 'clip')}, and none was found. "
            f"Give the folder that holds both the table and the audio of {name}."
        )
    del listing.unlisted[catalogue]
    listing.note("layout", f"Recognised {name}, with its sources and official folds.")
    if absent:
        listing.note(
            "skipped",
            f"Found {len(listing.rows):,} of the {counted(len(sheet.rows), 'clip')} that "
            f"{catalogue.name} lists. The other {len(absent):,} are left out: {examples(absent)}.",
            absent,
            "Scores on a part of the set cannot be compared with published ones.",
        )


def _read_catalogue(file: Path, encoding: str | None) -> tuple[str, Sheet] | None:
    if file.name.lower() not in _FILE_NAMES:
        return None
    sheet = read_sheet(file, lambda name: column_key(name) in _KNOWN, encoding)
    keys = set(sheet.keys)
    return next(
        ((n, sheet) for n, columns in _COLUMNS.items() if keys >= {*columns.values()}), None
    )
