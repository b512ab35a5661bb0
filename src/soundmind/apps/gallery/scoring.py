"""A probe's score for each enrolled person, and the scores that strangers would get."""

import sys
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from soundmind.apps.gallery.file import Embedding, Rows, Trait
from soundmind.data.names.people import id_key
from soundmind.frontend.steps import signature
from soundmind.learn.matching import Matcher, Prior, similarity, template_of
from soundmind.progress import in_parallel
from soundmind.recording import Array

FEWEST_PEOPLE = 8
"""With fewer, too little is known of how strangers score to set a threshold."""

# Short probes are noisy and score lower, strangers' too, so they have thresholds of their own.
_PROBE_ROWS = (1, 3, 10, 30, sys.maxsize)
_FOLDS, _MOST_KEPT_PAIRS, _COHORT = 10, 50, 8


class Scorer:
    """The templates of one trait. The matcher is fitted on loading, so none is stored."""

    def __init__(self, people: Mapping[str, Array], embedding: Embedding) -> None:
        self._people = list(people)
        self._matcher = _fitter(embedding)([*people.values()])
        self._templates = self._matcher.directions(_templates(people))
        self._usual_rows = np.median([len(rows) for rows in people.values()])

    def scores(self, rows: Array) -> dict[str, float]:
        # A mean of more rows is less noisy and scores higher against everybody. The threshold was
        # set on enrolments, so a longer probe is scored in parts of their length.
        parts = np.array_split(rows, max(round(len(rows) / self._usual_rows), 1))
        probes = self._matcher.directions(np.stack([template_of(part) for part in parts]))
        scores = _cohort_normalised(similarity(probes, self._templates, open_set=True).mean(axis=0))
        return dict(zip(self._people, scores.tolist(), strict=True))


def head_count(names: Iterable[str]) -> int:
    """How many people these names are, if all spellings of a name are one."""
    return len({id_key(name) for name in names})


def length_class(rows: int) -> int:
    """Which of the `stranger_scores` are those of probes with this many rows."""
    return int(np.searchsorted(_PROBE_ROWS, rows))


def stranger_scores(
    rows: Rows, embeddings: Mapping[Trait, Embedding]
) -> dict[tuple[Trait, ...], Array]:
    """Each person's scores for the others, by a matcher that was fitted without that person.

    Every set of traits that enough people have gets (length classes, people, scores): the top
    score, and then the scores for up to 50 others, or -inf for those who were left out with them.
    A score on several traits is the mean.
    """
    traits = sorted(trait for trait in rows if head_count(rows[trait]) >= FEWEST_PEOPLE)
    left_out = {trait: _left_out_scores(rows[trait], embeddings[trait]) for trait in traits}
    strangers = {}
    for together in (key for size in (1, 2, 3) for key in combinations(traits, size)):
        people = sorted(set.intersection(*(set(rows[trait]) for trait in together)))
        known = {person for trait in together for person in embeddings[trait].model_knows}
        unknown = np.array([n for n, person in enumerate(people) if person not in known])
        if head_count(people[number] for number in unknown) < FEWEST_PEOPLE:
            continue
        scores = np.mean([_among(left_out[t], rows[t], people) for t in together], axis=0)
        others = (unknown[:, None] + np.arange(1, len(people))) % len(people)
        impostors = scores[:, unknown[:, None], others]
        strangers[together] = np.dstack([impostors.max(axis=2), impostors[..., :_MOST_KEPT_PAIRS]])
    return strangers


def _left_out_scores(people: Mapping[str, Array], embedding: Embedding) -> Array:
    """(length classes, people as probes, people as templates)."""
    # An old gallery may hold two spellings of one name. Neither is a stranger to the other.
    folds = np.unique([id_key(name) for name in people], return_inverse=True)[1] % _FOLDS
    templates, fit = _templates(people), _fitter(embedding)
    probes = np.stack([_templates(people, slice(-rows, None)) for rows in _PROBE_ROWS])

    def scores_of(held: Array) -> Array:
        fitted = [rows for rows, is_held in zip(people.values(), held, strict=True) if not is_held]
        matcher = fit(fitted)
        own = matcher.directions(probes[:, held].reshape(-1, templates.shape[1]))
        similarities = similarity(own, matcher.directions(templates), open_set=True)
        # Two people who are both new to the matcher look more alike than a stranger and a member.
        similarities[:, held] = -np.inf
        return _cohort_normalised(similarities).reshape(len(probes), -1, len(people))

    scores = np.empty((len(probes), len(people), len(people)), np.float32)
    held_out = [folds == fold for fold in np.unique(folds)]
    results = in_parallel(scores_of, held_out, "Setting the threshold")
    for held, result in zip(held_out, results, strict=True):
        scores[:, held] = result
    return scores


def _cohort_normalised(similarities: Array) -> Array:
    """Each probe's similarities, less the mean of the eight that come after its best.

    A probe that is like many people, as one with a common fault is, gains nothing by it. Members
    of this cohort that a small gallery lacks count as zero.
    """
    cohort = -np.sort(-similarities)[..., 1 : _COHORT + 1]
    usual = cohort.sum(axis=-1, keepdims=True, where=np.isfinite(cohort)) / _COHORT
    return np.where(np.isfinite(similarities), np.clip(similarities - usual, -1, 1), -np.inf)


def _among(scores: Array, everybody: Collection[str], people: list[str]) -> Array:
    """The rows and columns of `_left_out_scores` that belong to these people."""
    numbers = {person: number for number, person in enumerate(everybody)}
    chosen = [numbers[person] for person in people]
    return scores[:, chosen][..., chosen]


def _templates(people: Mapping[str, Array], stretch: slice = slice(None)) -> Array:
    return np.stack([template_of(rows[stretch]) for rows in people.values()])


def _fitter(embedding: Embedding) -> Callable[[Sequence[Array]], Matcher]:
    front_end = embedding.front_end
    if front_end and "signature" in front_end.steps and not embedding.model:
        # EEG changes from day to day in ways that the windows of one day do not show.
        prior = Prior(0.2, 0.5, signature.muscle_tone(front_end))
        return partial(Matcher.fit, masks=signature.views(front_end), prior=prior)
    return Matcher.fit
