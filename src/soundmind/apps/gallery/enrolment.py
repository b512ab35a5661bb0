"""Adding people to a gallery's contents, and taking them out."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from soundmind.apps.gallery.embedder import Embedder, UnusableError, default_front_end
from soundmind.apps.gallery.file import Contents, Embedding, Rows, Trait
from soundmind.apps.gallery.samples import Sample
from soundmind.apps.gallery.scoring import stranger_scores
from soundmind.data.dataset import Dataset, Item
from soundmind.data.names.people import id_key
from soundmind.data.screening.profiles import screen, short_digest
from soundmind.encoders.encoder import Weights, frozen_encoder
from soundmind.encoders.mobilenet import MOBILENET
from soundmind.errors import InputError, attempting, raise_together
from soundmind.learn.matching import thinned
from soundmind.progress import in_parallel
from soundmind.recording import Array
from soundmind.runtime.model_file import read_model_file
from soundmind.storage import file_digest

_MOST_ROWS = 64


@dataclass(frozen=True)
class Choices:
    """How to enrol. The first enrolment of a trait fixes all but `skip_unreadable`."""

    channels: Sequence[str] = ()
    model: Path | None = None
    mobilenet: str = MOBILENET.default
    find_faces: bool = True
    skip_unreadable: bool = False


def with_samples(
    contents: Contents, samples: Sequence[Sample], choices: Choices
) -> tuple[Contents, list[Sample], list[str]]:
    """The new contents, the samples that went in, and why the others did not."""
    contents = _with_embeddings(contents, samples, choices)
    embedders = {
        trait: Embedder(e, contents.face_encoder) for trait, e in contents.embeddings.items()
    }

    @attempting
    def rows_of(sample: Sample) -> Array:
        return thinned(embedders[sample.trait].rows(sample.source), _MOST_ROWS)

    gathered: dict[Trait, dict[str, list[Array]]] = defaultdict(lambda: defaultdict(list))
    taken, refusals, problems = [], list[str](), list[str]()
    for sample, result in zip(samples, in_parallel(rows_of, samples, "Enrolling"), strict=True):
        if isinstance(result, UnusableError):
            refusals.append(f"{sample.person}: {result}.")
        elif isinstance(result, InputError):
            (refusals if choices.skip_unreadable else problems).append(str(result))
        else:
            gathered[sample.trait][sample.person].append(result)
            taken.append(sample)
    raise_together(problems)
    if not taken:
        raise InputError("\n  ".join(["Nobody was enrolled. Record them again.", *refusals]))

    rows = {trait: dict(people) for trait, people in contents.rows.items()}
    for trait, people in gathered.items():
        own = rows.setdefault(trait, {})
        for person, parts in people.items():
            own[person] = _joined([own[person], *parts] if person in own else parts)
    embeddings = {
        trait: _with_known_people(embedding, [sample for sample in taken if sample.trait == trait])
        for trait, embedding in contents.embeddings.items()
    }
    return _recalibrated(contents, rows, embeddings), taken, refusals


def without_people(contents: Contents, names: Collection[str]) -> Contents:
    """Contents that are the same as if they had never been enrolled."""
    rows = {
        trait: {name: own for name, own in people.items() if name not in names}
        for trait, people in contents.rows.items()
    }
    embeddings = {
        trait: e.model_copy(
            update={"model_knows": tuple(n for n in e.model_knows if n not in names)}
        )
        for trait, e in contents.embeddings.items()
    }
    return _recalibrated(contents, rows, embeddings)


def _recalibrated(
    contents: Contents, rows: Rows, embeddings: Mapping[Trait, Embedding]
) -> Contents:
    """In an order that does not depend on who came first, and with thresholds set anew."""
    rows = {trait: dict(sorted(rows[trait].items())) for trait in sorted(rows) if rows[trait]}
    embeddings = {trait: embeddings[trait] for trait in rows}
    encoder = contents.face_encoder if "face" in rows else None
    return Contents(embeddings, rows, stranger_scores(rows, embeddings), encoder)


def _joined(parts: Sequence[Array]) -> Array:
    """A file that is enrolled twice counts once."""
    distinct = {row.tobytes(): row for part in parts for row in part}
    return thinned(np.stack([*distinct.values()]), _MOST_ROWS)


def _with_embeddings(contents: Contents, samples: Sequence[Sample], choices: Choices) -> Contents:
    embeddings, encoder = dict(contents.embeddings), contents.face_encoder
    traits = {sample.trait for sample in samples}
    for trait in traits - embeddings.keys():
        if trait == "face":
            weights = Weights(choices.mobilenet, "mobilenet", option="--mobilenet ")
            encoder = frozen_encoder(MOBILENET, weights)
            embeddings[trait] = Embedding(weights=weights.credit(), find_faces=choices.find_faces)
        else:
            embeddings[trait] = Embedding(front_end=default_front_end(trait, choices.channels))
    if choices.model:
        front_end = read_model_file(choices.model).manifest.front_end
        trait = "eeg" if front_end.modality == "eeg" else "voice"
        if trait not in traits:
            raise InputError(
                f"{choices.model} takes {front_end.modality}, and the data has none. Leave out "
                "--model."
            )
        digest = file_digest(choices.model).hex()
        if trait in contents.embeddings and embeddings[trait].model_sha256 != digest:
            raise InputError(
                f"The gallery's {trait} was enrolled with another embedding, and the two cannot be "
                "compared. Leave out --model, or enrol everybody in a new gallery."
            )
        update = {"model": str(choices.model.resolve()), "model_sha256": digest}
        embeddings[trait] = embeddings[trait].model_copy(update=update)
    return replace(contents, embeddings=embeddings, face_encoder=encoder)


def _with_known_people(embedding: Embedding, samples: Sequence[Sample]) -> Embedding:
    """Note the people who are classes of the model, or whose recordings it was trained on."""
    if not embedding.model or not samples:
        return embedding
    manifest = read_model_file(Path(embedding.model)).manifest
    items = [Item(s.person, s.source, s.person) for s in samples if not isinstance(s.source, Path)]
    profiles = screen(Dataset("", tuple(items), channels=manifest.front_end.channels))
    classes, digests = set(map(id_key, manifest.classes)), manifest.training_digests.split()
    known = {
        item.path
        for item, profile in zip(items, profiles, strict=True)
        if id_key(item.path) in classes or short_digest(profile) in digests
    }
    return embedding.model_copy(
        update={"model_knows": (*sorted({*embedding.model_knows, *known}),)}
    )
