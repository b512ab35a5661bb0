"""Keeping a learner from the sentences on which it is judged."""

from dataclasses import replace

import numpy as np

from soundmind.features.sentences import repeats
from soundmind.frontend.steps.text import ARRAYS
from soundmind.frontend.windows import Windows
from soundmind.recording import Array


def has_text(windows: Windows) -> Array:
    return windows.arrays["units"][windows.rows, 0] != 0


def without_sentences_of(train: Windows, judged: Windows) -> Windows:
    """`train`, with no text in the rows whose sentence is in `judged`. Their sound stays."""
    if "units" not in train.arrays:
        return train
    sentences = train["units"]
    repeated = repeats(sentences, judged.one_per_item()["units"])
    # A badly misheard copy may be like another copy, and yet unlike those that are judged.
    hidden = train.rows[repeats(sentences, np.unique(sentences[repeated], axis=0))]
    blanked = {name: np.array(train.arrays[name]) for name in ARRAYS if name in train.arrays}
    for array in blanked.values():
        array[hidden] = 0
    return replace(train, arrays={**train.arrays, **blanked})
