"""A probe's score for each enrolled person, and the scores that strangers would get."""

import sys
from collections.abc import Collection, Mapping
from itertools import combinations

import numpy as np

from soundmind.apps.gallery.file import Embedding, Rows, Trait
from soundmind.frontend.steps import signature
from soundmind.learn.identity.matching import Matcher, similarity, template_of
from soundmind.progress import track
from soundmind.recording import Array

FEWEST_PEOPLE = 8
"""With fewer, too little is known of how strangers score to set a threshold."""

# Short probes are noisy and score lower, strangers' too, so they have thresholds of their own.
_PROBE_ROWS = (3, 10, sys.maxsize)
_STRETCHES = [end for rows in _PROBE_ROWS for end in (slice(rows), slice(-rows, None))]
_FOLDS, _MOST_KEPT_PAIRS, _RIVALS = 10, 50, 8


class Scorer:
    """The templates of one trait. The matcher is fitted on loading, so none is stored."""

    def __init__(self, people: Mapping[str, Array], embedding: Embedding) -> None:
        self._people = list(people)
        self._matcher = Matcher.fit([*people.values()], _masks(embedding))
        self._templates = self._matcher.directions(_templates(people))
        self._usual_rows = np.median([len(rows) for rows in people.values()])

    def scores(self, rows: Array) -> dict[str, float]:
        # A mean of more rows is less noisy and scores higher against everybody. The threshold was
        # set on enrolments, so a longer probe is scored in parts of their length.
        parts = np.array_split(rows, max(round(len(rows) / self._usual_rows), 1))
        probes = self._matcher.directions(np.stack([template_of(part) for part in parts]))
        (scores,) = _leads(similarity(probes, self._templates).mean(axis=0, keepdims=True))
        return dict(zip(self._people, scores.tolist(), strict=True))


def length_class(rows: int) -> int:
    """Which of the `stranger_scores` are those of probes with this many rows."""
    return int(np.searchsorted(_PROBE_ROWS, rows))


def stranger_scores(
    rows: Rows, embeddings: Mapping[Trait, Embedding]
) -> dict[tuple[Trait, ...], Array]:
    """Each person's scores for the others, by a matcher that was fitted without that person.

    Every set of traits that enough people have gets (length classes, people, scores): the top
    score, and then the scores for up to 50 others. A score on several traits is the mean.
    """
    traits = sorted(trait for trait in rows if len(rows[trait]) >= FEWEST_PEOPLE)
    left_out = {trait: _left_out_scores(rows[trait], embeddings[trait]) for trait in traits}
    strangers = {}
    for together in (key for size in (1, 2, 3) for key in combinations(traits, size)):
        people = sorted(set.intersection(*(set(rows[trait]) for trait in together)))
        known = {person for trait in together for person in embeddings[trait].model_knows}
        unknown = np.array([n for n, person in enumerate(people) if person not in known])
        if len(unknown) < FEWEST_PEOPLE:
            continue
        scores = np.mean([_among(left_out[t], rows[t], people) for t in together], axis=0)
        others = (unknown[:, None] + np.arange(1, len(people))) % len(people)
        impostors = scores[:, unknown[:, None], others]
        firsts, lasts = impostors[::2], impostors[1::2]
        # Short EEG changes from moment to moment, and one moment each understates the top scores.
        tops = (np.maximum(firsts, lasts) if "eeg" in together else lasts).max(axis=2)
        strangers[together] = np.dstack([tops, lasts[..., :_MOST_KEPT_PAIRS]])
    return strangers


def _left_out_scores(people: Mapping[str, Array], embedding: Embedding) -> Array:
    """(stretches, people as probes, people as templates)."""
    templates, folds = _templates(people), np.arange(len(people)) % _FOLDS
    probes = [_templates(people, stretch) for stretch in _STRETCHES]
    scores = np.empty((len(probes), len(people), len(people)), np.float32)
    for fold in track(np.unique(folds), "Setting the threshold"):
        fitted = [rows for rows, own in zip(people.values(), folds, strict=True) if own != fold]
        matcher = Matcher.fit(fitted, _masks(embedding))
        enrolled = matcher.directions(templates)
        for stretch, own in enumerate(probes):
            scores[stretch, folds == fold] = similarity(
                matcher.directions(own[folds == fold]), enrolled
            )
    scores[:, np.eye(len(people), dtype=bool)] = -np.inf
    return np.stack([_leads(of_stretch) for of_stretch in scores])


def _leads(similarities: Array) -> Array:
    """Each probe's similarities, less the mean of the eight that come after its best.

    A probe that is like many people, as one with a common fault is, gains nothing by it. Rivals
    that a small gallery lacks count as zero.
    """
    rivals = -np.sort(-similarities, axis=1)[:, 1 : _RIVALS + 1]
    usual = rivals.sum(axis=1, keepdims=True, where=np.isfinite(rivals)) / _RIVALS
    return np.clip(similarities - usual, -1, 1)


def _among(scores: Array, everybody: Collection[str], people: list[str]) -> Array:
    numbers = {person: number for number, person in enumerate(everybody)}
    chosen = [numbers[person] for person in people]
    return scores[:, chosen][..., chosen]


def _templates(people: Mapping[str, Array], stretch: slice = slice(None)) -> Array:
    return np.stack([template_of(rows[stretch]) for rows in people.values()])


def _masks(embedding: Embedding) -> Array | None:
    front_end = embedding.front_end
    if front_end and "signature" in front_end.steps and not embedding.model:
        return signature.views(front_end)
    return None
