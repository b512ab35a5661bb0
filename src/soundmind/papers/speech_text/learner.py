"""The learner of a network that reads text alone, and the word vectors that it starts from."""

import codecs
import gzip
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Self

import numpy as np

from soundmind.errors import InputError, import_extra
from soundmind.features.text import clean, token_number
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.learn.networks.learner import NetworkLearner
from soundmind.learn.text.ngrams import text_folds
from soundmind.recording import Array

_ENOUGH_HELD_OUT = 1000
_SMALL_DATA, _FEW_FOLDS = 4000, 4
_FEWEST_SHOWN, _MOST_TIMES_LONGER = 3000, 4
# Small beside the steps of training, so that the labels can still move them.
_SPREAD = 0.1
_FEWEST_USES, _EPOCHS = 2, 8


class TextLearner(NetworkLearner):
    """A small data set gets more epochs, and more members, so that more of it is held out."""

    def fit(self, windows: Windows) -> Self:
        training = self._trainer.training
        candidates: Iterable[FoldWindows] = ()
        if len(windows) < _SMALL_DATA:
            # All of it will be held out in turn, which takes a member for each fold.
            candidates = list(text_folds(windows, _FEW_FOLDS, seed=self._seed))
        folds: list[FoldWindows] = []
        for pair in candidates or text_folds(windows, training.inner_fold_count, seed=self._seed):
            folds.append(pair)
            held_out = sum(len(validation) for _, validation in folds)
            if len(folds) >= training.members and held_out >= _ENOUGH_HELD_OUT:
                break
        shown = training.epochs * len(folds[0][0])
        epochs = training.epochs * min(max(_FEWEST_SHOWN // shown, 1), _MOST_TIMES_LONGER)
        longer = training.model_copy(update={"epochs": epochs})
        self._trainer = replace(self._trainer, training=longer)
        return self.fit_on(folds)


@dataclass(frozen=True)
class Vocabulary:
    numbers: Array
    """The tokens' hashes in rising order, after a 0 for the padding."""
    vectors: Array

    @classmethod
    def of(cls, numbers: Array, vectors: Array) -> Self:
        """Of a token that comes twice, the first vector is kept."""
        kept, rows = np.unique(numbers, return_index=True)
        scaled = vectors[rows].astype(np.float32)
        if len(rows) > 1:
            scaled -= scaled.mean(axis=0)
            scaled *= _SPREAD / (scaled.std() + 1e-12)
        return cls(np.pad(kept.astype(np.int64), (1, 0)), np.pad(scaled, [(1, 0), (0, 0)]))


def train_vectors(sentences: Array, width: int, *, seed: int) -> Vocabulary:
    """Skip-gram vectors of the tokens in (sentences, tokens) hashes that occur more than once."""
    _, uses = np.unique(sentences[sentences != 0], return_counts=True)
    if not (uses >= _FEWEST_USES).any():
        return Vocabulary.of(np.empty(0), np.empty((0, width)))
    corpus = [list(map(str, row[row != 0].tolist())) for row in sentences]
    # More workers would make the result depend on their timing.
    trained = import_extra("gensim.models", "speech").Word2Vec(
        corpus,
        vector_size=width,
        min_count=_FEWEST_USES,
        sg=1,
        epochs=_EPOCHS,
        workers=1,
        seed=seed,
    )
    return Vocabulary.of(np.array(list(map(int, trained.wv.index_to_key))), trained.wv.vectors)


def read_vectors(path: Path, most: int) -> Vocabulary:
    """The first `most` words of a file in word2vec's text or binary format, gzipped or not."""
    if not path.is_file():
        raise InputError(f"There is no file {path}. Give vectors= a file of word2vec's.")
    return _read(path.resolve(), path.stat().st_mtime_ns, most)


@lru_cache(maxsize=1)
def _read(path: Path, _changed_ns: int, most: int) -> Vocabulary:
    load = import_extra("gensim.models", "speech").KeyedVectors.load_word2vec_format
    try:
        read = load(str(path), binary=_is_binary(path), limit=most, unicode_errors="replace")
        if not (read.vectors.size and np.isfinite(read.vectors).all()):
            raise ValueError("it has no vectors, or some hold NaN or infinity")
    except (ValueError, EOFError, OSError) as error:
        raise InputError(
            f"{path} is not in word2vec's text or binary format ({str(error)[:80]}). Its first "
            "line must give the number of words and their width, as in `50000 300`."
        ) from error
    # gensim leaves None where a word came twice.
    words = [clean(word or "") for word in read.index_to_key]
    return Vocabulary.of(np.array(list(map(token_number, words))), read.vectors)


def _is_binary(path: Path) -> bool:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rb") as file:
        opening = file.read(4096)
    try:
        codecs.getincrementaldecoder("utf-8")().decode(opening)
    except UnicodeDecodeError:
        return True
    return b"\0" in opening
