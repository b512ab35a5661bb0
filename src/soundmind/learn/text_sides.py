"""Inner folds for text: neither a group nor a sentence is on both sides."""

from collections.abc import Iterator

import numpy as np

from soundmind.frontend.sentences import has_text, without_sentences_of
from soundmind.frontend.windows import Windows
from soundmind.learn.network import Sides, inner_sides


def text_sides(windows: Windows, folds: int, *, seed: int) -> Iterator[Sides]:
    """`inner_sides`, of the rows with text, less the training rows whose sentence is judged.

    Those left with nothing to tell apart are passed over, so scripted speech may have none.
    """
    for train, validation in inner_sides(windows, folds, seed=seed):
        unseen = train.take(has_text(without_sentences_of(train, validation)))
        judged = validation.take(has_text(validation))
        if len(judged) and len(np.unique(unseen.label)) > 1:
            yield unseen.one_per_item(), judged
