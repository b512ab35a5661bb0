"""Public data sets that keep their labels in files of their own, recognised as downloaded."""

import re
from pathlib import Path

import numpy as np

from soundmind.cells import as_text, spelling_key
from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import Sheet, read_sheet
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io import is_recording, read
from soundmind.io.readers.deap import BASELINE_S, RATINGS, ratings
from soundmind.phrases import counted, examples
from soundmind.recording import Array

_CATALOGUE_COLUMNS = {
    "UrbanSound8K": {"path": "slicefilename", "label": "class", "source": "fsid", "fold": "fold"},
    "ESC-50": {"path": "filename", "label": "category", "source": "srcfile", "fold": "fold"},
}
_CATALOGUE_NAMES = ("urbansound8k.csv", "esc50.csv")
_CATALOGUE_KEYS = {key for columns in _CATALOGUE_COLUMNS.values() for key in columns.values()}
_DEAP_ORDER = ("participantid", "trial", "experimentid")
_DRESDEN_HZ = 256
_DRESDEN_GROUPS = ("control", "subtype1", "subtype2")


def catalogue_root(file: Path, encoding: str | None) -> Path | None:
    """The folder of the data set, if the file is its catalogue."""
    if not _read_catalogue(file, encoding):
        return None
    folder = file.absolute().parent
    return folder.parent if folder.name in ("meta", "metadata") else folder


def list_catalogue(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
    """UrbanSound8K or ESC-50: those clips that are present, since people often keep only some."""
    for catalogue in files.values():
        if found := _read_catalogue(catalogue, options.encoding):
            break
    else:
        return
    name, sheet = found
    clips = {file.stem: path for path, file in reversed(files.items()) if is_recording(file)}
    absent = []
    for number, cells in sheet.records().items():
        cells |= {ours: cells[theirs] for ours, theirs in _CATALOGUE_COLUMNS[name].items()}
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
    if file.name.lower() not in _CATALOGUE_NAMES:
        return None
    sheet = read_sheet(file, lambda name: column_key(name) in _CATALOGUE_KEYS, encoding)
    for name, columns in _CATALOGUE_COLUMNS.items():
        if set(sheet.keys) >= set(columns.values()):
            return name, sheet
    return None


def list_deap(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
    """DEAP (Koelstra et al. 2012): `s01.dat` or `s01.mat` holds one person's rated trials."""
    # Where both editions were downloaded they hold the same trials, so one is enough.
    people = {
        file.stem: path
        for path, file in sorted(files.items(), key=lambda entry: entry[1].suffix == ".dat")
        if re.fullmatch(r"s[0-9]{2}\.(dat|mat)", file.name)
    }
    rated, failed = {}, {}
    for person, path in people.items():
        try:
            rated[person] = ratings(files[path])
        except InputError as error:
            failed[path] = error
    if not rated:
        return  # s01.mat is a common name.
    for path, problem in failed.items():
        listing.reject(Row(path, files[path]), str(problem))
    videos = _face_videos(files, options, listing)
    for person, trials in sorted(rated.items()):
        for trial, scores in enumerate(trials, 1):
            cells = dict(zip(RATINGS, map(as_text, scores), strict=True))
            cells |= {"label": person, "subject": person, "trial": str(trial)}
            cells["start"] = str(BASELINE_S)
            cells["face"] = videos.get((person, str(trial)), "")
            listing.rows.append(Row(people[person], files[people[person]], cells))
    listing.note(
        "layout",
        f"Recognised DEAP. Each trial is read without its {BASELINE_S:g} s of baseline."
        + ("" if options.label else " The classes are the people."),
        next_step=None if options.label else "For emotion, pass --label valence --cut 5.",
    )


def _face_videos(
    files: dict[str, Path], options: DataOptions, listing: Listing
) -> dict[tuple[str, str], str]:
    """By person and trial. Videos are numbered as they were shown, trials by `Experiment_id`."""
    by_stem = {file.stem: file for file in files.values()}
    order = by_stem.get("participant_ratings")
    if order is None:
        return {}
    sheet = read_sheet(order, lambda name: column_key(name) in _DEAP_ORDER, options.encoding)
    if not set(sheet.keys) >= set(_DEAP_ORDER):
        raise InputError(
            f"{order} lacks one of the columns Participant_id, Trial and Experiment_id, which "
            "match the videos to the trials. Download it again."
        )
    del listing.unlisted[order]
    videos = {}
    for cells in sheet.records().values():
        person, shown, trial = (spelling_key(cells[key]) for key in _DEAP_ORDER)
        if video := by_stem.get(f"s{person:0>2}_trial{shown:0>2}"):
            videos[f"s{person:0>2}", trial.lstrip("0")] = str(video)
            listing.unlisted.pop(video, None)
    return videos


def list_dresden(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
    """The Dresden ADHD set (osf.io/6594x): trials in `d1.mat` to `d7.mat`, and `y_stim.mat`."""
    key = next((file for file in files.values() if file.name == "y_stim.mat"), None)
    parts = {path: file for path, file in files.items() if re.fullmatch(r"d\d\.mat", file.name)}
    if key is None or not parts:
        return
    for path, file in parts.items():
        try:
            listing.opened[path] = read(file, rate=_DRESDEN_HZ, channel_names=options.channel_names)
        except InputError as error:
            listing.reject(Row(path, file), str(error))
    listing.raise_problems()
    trials = [(path, n + 1) for path in parts for n in range(len(listing.opened[path].trials))]
    children = _read_dresden_key(key)
    if len(children) != len(trials):
        raise InputError(
            f"{key} describes {len(children):,} trials, but {', '.join(parts)} hold "
            f"{len(trials):,}. They are matched by order, so all of d1.mat to d7.mat are needed."
        )
    for (path, trial), child in zip(trials, children, strict=True):
        group = _DRESDEN_GROUPS[child[1:].argmax()]
        # The children are numbered anew in each group.
        cells = {"label": group, "subject": f"{group}-{child[0]:02.0f}", "trial": str(trial)}
        listing.rows.append(Row(path, parts[path], cells))
    del listing.unlisted[key]
    listing.note("layout", "Recognised the Dresden ADHD set, with its children and their groups.")


def _read_dresden_key(path: Path) -> Array:
    """(trials, 4): the child's number, then the one-hot group."""
    from pymatreader import read_mat

    advice = "It should hold y_stim, with four numbers for each trial. Download it again."
    try:
        table = np.asarray(read_mat(path)["y_stim"], dtype=float)
    except Exception as error:  # SciPy and HDF5 raise many kinds for a damaged file.
        raise InputError(f"{path} cannot be read ({error}). {advice}") from error
    if table.ndim != 2 or 4 not in table.shape:
        raise InputError(f"{path} has shape {table.shape}. {advice}")
    return table if table.shape[1] == 4 else table.T
