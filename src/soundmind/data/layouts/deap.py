"""DEAP (Koelstra et al. 2012): `s01.dat` or `s01.mat` holds one person's rated trials."""

import re
from pathlib import Path

from soundmind.cells import as_text, spelling_key
from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.listing import Listing, Row
from soundmind.data.discovery.sheets import read_sheet
from soundmind.data.options import DataOptions
from soundmind.errors import InputError
from soundmind.io.readers.deap import BASELINE_S, RATINGS, ratings

_ORDER_COLUMNS = ("participantid", "trial", "experimentid")


def list_deap(files: dict[str, Path], options: DataOptions, listing: Listing) -> None:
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
    sheet = read_sheet(order, lambda name: column_key(name) in _ORDER_COLUMNS, options.encoding)
    if not set(sheet.keys) >= set(_ORDER_COLUMNS):
        raise InputError(
            f"{order} lacks one of the columns Participant_id, Trial and Experiment_id, which "
            "match the videos to the trials. Download it again."
        )
    del listing.unlisted[order]
    videos = {}
    for cells in sheet.records().values():
        person, shown, trial = (spelling_key(cells[key]) for key in _ORDER_COLUMNS)
        if video := by_stem.get(f"s{person:0>2}_trial{shown:0>2}"):
            videos[f"s{person:0>2}", trial.lstrip("0")] = str(video)
            listing.unlisted.pop(video, None)
    return videos
