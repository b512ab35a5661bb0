"""Keeps every photograph and video on one side of a split."""

from dataclasses import replace

import numpy as np

from soundmind.frontend.windows import Windows
from soundmind.recording import Array

FACE_ARRAYS = ("face", "face_bands", "face_id")


def keep_faces_apart(train: Windows, test: Windows) -> tuple[Windows, Windows]:
    """The same windows, with the pictures that both sides had dealt out between them.

    Pictures are known by their content. Of those that a folder has on both sides, half are tested
    and half trained on; a single photograph or video is trained on. A window whose picture went to
    the other side takes another from its own folder, or else has no face.
    """
    if "face_id" not in train.arrays:
        return train, test
    ids, sets = test["face_id"], test["face_set"]
    shared = np.intersect1d(train["face_id"], ids[ids != 0])
    if not len(shared):
        return train, test
    folders = (np.intersect1d(ids[sets == folder], shared) for folder in np.unique(sets))
    tested = np.concatenate([pictures[1::2] for pictures in folders])
    return _without(train, tested), _without(test, np.setdiff1d(shared, tested))


def _without(side: Windows, barred: Array) -> Windows:
    ids, sets = side["face_id"], side["face_set"]
    wrong = np.isin(ids, barred)
    taken_from = np.arange(len(side))
    for folder in np.unique(sets[wrong]):
        own = sets == folder
        spare = np.flatnonzero(own & ~wrong & (ids != 0))
        spare = spare[np.unique(ids[spare], return_index=True)[1]] if len(spare) else np.array([-1])
        taken_from[own & wrong] = np.resize(spare, (own & wrong).sum())
    arrays = dict(side.arrays)
    for name in FACE_ARRAYS:
        arrays[name] = np.array(side.arrays[name])
        arrays[name][side.rows] = side[name][taken_from]
        arrays[name][side.rows[taken_from < 0]] = 0
    return replace(side, arrays=arrays)
