"""Deciding who a probe is, against a gallery that is loaded."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from soundmind.apps.gallery.embedder import Embedder, UnusableError, trait_of
from soundmind.apps.gallery.file import Contents, Strangers, Trait
from soundmind.apps.gallery.scoring import (
    FEWEST_PEOPLE,
    Scorer,
    head_count,
    length_class,
    stranger_scores,
)
from soundmind.apps.gallery.thresholds import Threshold, check_request, threshold_for
from soundmind.errors import InputError
from soundmind.progress import one_blas_thread
from soundmind.recording import Array, Recording


@dataclass(frozen=True)
class Decision:
    """Who a probe is. It is true if somebody was accepted.

    Attributes
    ----------
    path : str
        The probe's file.
    label : str or None
        The person. It is None for a stranger, and for input that is not fit to judge.
    scores : dict
        How alike each person is, from -1 to 1, the best first.
    sure : bool
        Whether the answer can be relied on.
    reason : str or None
        Why nobody was accepted.
    traits : tuple of str
        What the best score rests on, such as "eeg" or "face".
    threshold : Threshold or None
        The score that had to be passed.
    left_out : tuple of str
        Why a part of the probe was not used.
    """

    path: str
    label: str | None
    scores: dict[str, float]
    sure: bool
    reason: str | None
    traits: tuple[Trait, ...] = ()
    threshold: Threshold | None = None
    left_out: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.label is not None


class Judge:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        embeddings = contents.embeddings
        self._embedders = {t: Embedder(embeddings[t], contents.face_encoder) for t in embeddings}
        self._scorer = cache(lambda trait: Scorer(contents.rows[trait], embeddings[trait]))
        self.threshold = cache(self._threshold)

    @cached_property
    def strangers(self) -> Strangers:
        if self.contents.strangers is None:
            return stranger_scores(self.contents.rows, self.contents.embeddings)
        return self.contents.strangers

    # The products are small, and on a busy machine BLAS threads spend their time waiting.
    @one_blas_thread(look_for_libraries=False)
    def decide(
        self,
        name: str,
        probe: Sequence[Recording | Path],
        claimed: str | None,
        *,
        given: float | None,
        aim: float,
    ) -> Decision:
        """Each person is judged on the traits that they and the probe both have."""
        check_request(given, aim)
        rows, left_out = self._rows(name, probe, claimed)
        if not rows:
            return Decision(name, None, {}, False, "; ".join(left_out))
        by_person: dict[str, dict[Trait, float]] = defaultdict(dict)
        for trait in rows:
            scores = self._scorer(trait).scores(rows[trait])
            for person in [claimed] if claimed else scores:
                by_person[person][trait] = scores[person]

        means = {person: sum(own.values()) / len(own) for person, own in by_person.items()}
        ranked = dict(sorted(means.items(), key=lambda pair: -pair[1]))
        best = next(iter(ranked))
        traits = tuple(by_person[best])
        if given is None:
            # Each set of traits has its own threshold, and so gives a stranger another chance.
            chances = len({tuple(own) for own in by_person.values()})
            length = max(length_class(len(rows[trait])) for trait in traits)
            threshold = self.threshold(traits, aim / chances, length, whole_gallery=claimed is None)
        else:
            threshold = Threshold(given)
        passed = ranked[best] > threshold.value
        reason = (
            "the score is below the threshold" if claimed else "nobody enrolled is close enough"
        )
        label, doubt = (best, None) if passed else (None, reason)
        return Decision(name, label, ranked, passed, doubt, traits, threshold, tuple(left_out))

    def _rows(
        self, name: str, probe: Sequence[Recording | Path], claimed: str | None
    ) -> tuple[dict[Trait, Array], list[str]]:
        """The rows of each trait that can be compared, and why other parts were left out."""
        held = [t for t, people in self.contents.rows.items() if not claimed or claimed in people]
        offered, holder = sorted({trait_of(part) for part in probe}), claimed or "the gallery"
        left_out = [f"{holder} has no {trait} enrolled" for trait in offered if trait not in held]
        if len(left_out) == len(offered):
            raise InputError(
                f"{name} gives {' and '.join(offered)}, but {holder} is enrolled with "
                f"{' and '.join(held) or 'nothing'}. Enrol that trait first."
            )
        rows: dict[Trait, list[Array]] = defaultdict(list)
        for part in probe:
            if (trait := trait_of(part)) in held:
                try:
                    own = self._embedders[trait].rows(part)
                except UnusableError as error:
                    left_out.append(str(error))
                else:
                    rows[trait].append(own)
        return {trait: np.vstack(rows[trait]) for trait in sorted(rows)}, left_out

    def _threshold(
        self, traits: tuple[Trait, ...], aim: float, length: int, *, whole_gallery: bool
    ) -> Threshold:
        check_request(None, aim)
        if traits not in self.strangers:
            people = set.intersection(*(set(self.contents.rows[trait]) for trait in traits))
            known = people & {p for t in traits for p in self.contents.embeddings[t].model_knows}
            raise InputError(
                f"A threshold that rejects strangers needs {FEWEST_PEOPLE} people enrolled with "
                f"{' and '.join(traits)}, and the gallery has {head_count(people - known)}"
                + (f", not counting {len(known)} whom its model was trained on" if known else "")
                + ". Enrol more people, or pass --threshold with a score of your own."
            )
        strangers = self.strangers[traits][length]
        return threshold_for(strangers, aim, whole_gallery=whole_gallery)
