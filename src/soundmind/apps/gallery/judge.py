"""Deciding who a probe is, against a gallery that is loaded."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from soundmind.apps.gallery.file import Contents, Trait
from soundmind.apps.gallery.scoring import FEWEST_PEOPLE, Scorer, length_class
from soundmind.apps.gallery.senses import Sense, UnusableError
from soundmind.apps.gallery.thresholds import Threshold, check_request, threshold_for
from soundmind.errors import InputError
from soundmind.recording import Recording


@dataclass(frozen=True)
class Decision:
    """True if somebody was accepted."""

    path: str
    label: str | None
    """None for a stranger, and for input that is not fit to judge."""
    scores: dict[str, float]
    """From -1 to 1, the best first."""
    sure: bool
    reason: str | None
    """Why nobody was accepted."""
    traits: tuple[Trait, ...] = ()
    """What the best score rests on."""
    threshold: Threshold | None = None
    left_out: tuple[str, ...] = ()
    """Why a part of the probe was not used."""

    def __bool__(self) -> bool:
        return self.label is not None


class Judge:
    def __init__(self, contents: Contents) -> None:
        self.contents = contents
        embeddings = contents.embeddings
        self._senses = {t: Sense(embeddings[t], contents.face_encoder) for t in embeddings}
        self._scorer = cache(lambda trait: Scorer(contents.rows[trait], embeddings[trait]))
        self.threshold = cache(self._threshold)

    def decide(
        self,
        name: str,
        probe: Mapping[Trait, Recording | Path],
        claimed: str | None,
        *,
        given: float | None,
        aim: float,
    ) -> Decision:
        """Each person is judged on the traits that they and the probe both have."""
        check_request(given, aim)
        by_person: dict[str, dict[Trait, float]] = defaultdict(dict)
        left_out, length = [], 0
        for trait in self._comparable(name, probe, claimed):
            try:
                rows = self._senses[trait].rows(probe[trait])
            except UnusableError as error:
                left_out.append(str(error))
                continue
            scores, length = self._scorer(trait).scores(rows), max(length, length_class(len(rows)))
            for person in [claimed] if claimed else scores:
                by_person[person][trait] = scores[person]
        if not by_person:
            return Decision(name, None, {}, False, "; ".join(left_out))

        means = {person: sum(own.values()) / len(own) for person, own in by_person.items()}
        ranked = dict(sorted(means.items(), key=lambda pair: -pair[1]))
        best = next(iter(ranked))
        traits = tuple(by_person[best])
        if given is None:
            # Each set of traits has its own threshold, and so gives a stranger another chance.
            chances = len({tuple(own) for own in by_person.values()})
            threshold = self.threshold(traits, aim / chances, length, whole_gallery=claimed is None)
        else:
            threshold = Threshold(given)
        passed = ranked[best] > threshold.value
        reason = (
            "the score is below the threshold" if claimed else "nobody enrolled is close enough"
        )
        label, doubt = (best, None) if passed else (None, reason)
        return Decision(name, label, ranked, passed, doubt, traits, threshold, tuple(left_out))

    def _comparable(
        self, name: str, probe: Mapping[Trait, object], claimed: str | None
    ) -> list[Trait]:
        held = [t for t, people in self.contents.rows.items() if not claimed or claimed in people]
        if not (common := sorted(probe.keys() & held)):
            raise InputError(
                f"{name} gives {' and '.join(probe)}, but {claimed or 'the gallery'} is enrolled "
                f"with {' and '.join(held) or 'nothing'}. Enrol that trait first."
            )
        return common

    def _threshold(
        self, traits: tuple[Trait, ...], aim: float, length: int, *, whole_gallery: bool
    ) -> Threshold:
        check_request(None, aim)
        if traits not in self.contents.strangers:
            people = set.intersection(*(set(self.contents.rows[trait]) for trait in traits))
            known = people & {p for t in traits for p in self.contents.embeddings[t].model_knows}
            raise InputError(
                f"A threshold that rejects strangers needs {FEWEST_PEOPLE} people enrolled with "
                f"{' and '.join(traits)}, and the gallery has {len(people - known)}"
                + (f", not counting {len(known)} whom its model was trained on" if known else "")
                + ". Enrol more people, or pass --threshold with a score of your own."
            )
        strangers = self.contents.strangers[traits][length]
        return threshold_for(strangers, aim, whole_gallery=whole_gallery)
