"""Fits a saved model to a new person, session, microphone or site. See docs/how-to/adapting.md."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from soundmind.cells import read_numbers, spelling_key
from soundmind.data.dataset import Item
from soundmind.data.screening.profiles import screen_readable, short_digest
from soundmind.errors import InputError, all_or_raise, attempting
from soundmind.frontend.faults import Fault
from soundmind.graph_builder import GraphBuilder, rename, schema
from soundmind.phrases import examples
from soundmind.progress import announce, in_parallel
from soundmind.recording import Array
from soundmind.rows import mean_by
from soundmind.runtime.correction import (
    FEWEST_WINDOWS,
    MOST_Z,
    Correction,
    Sample,
    Variation,
    scores_of,
)
from soundmind.runtime.datasets import load_as_trained
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.model_file import Adaptation, ModelFile, damaged
from soundmind.runtime.novelty import Novelty
from soundmind.runtime.predictor import Outputs, Predictor
from soundmind.runtime.remembered import KnownIds
from soundmind.tasks.target import Target

MOST_WINDOWS = 2000
FEWEST_PEOPLE = 6
_NOVELTY_FOLDS, _NOVELTY_COVERAGE = 3, 0.95


@dataclass(frozen=True)
class Observed:
    """What a model makes of some windows. Every array has a row for each."""

    outputs: Array
    features: Array
    embedding: Array
    """Thinned, as `Novelty` takes it."""
    fault: Array

    @classmethod
    def of(cls, predictor: Predictor, outputs: Outputs, embedding: Array) -> Self:
        columns = require_adaptable(predictor.file).columns
        if columns.max() >= embedding.shape[1]:
            raise damaged("The model", "its statistics for adapting do not fit its learner")
        thinned = Novelty.thinned(embedding).copy()
        return cls(outputs.learner, embedding[:, columns], thinned, outputs.fault)

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def __len__(self) -> int:
        return len(self.fault)

    def take(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))


def require_adaptable(file: ModelFile) -> Variation:
    if file.variation is None:
        raise InputError(
            "This model cannot be adapted. That takes a model of a number or of up to 100 classes, "
            "whose training had six or more windows to hold out. If it is from an earlier release "
            "of soundmind, train it again."
        )
    return file.variation


def adapt(
    predictor: Predictor,
    data: Any,
    labels: Iterable[object] | None,
    subjects: Iterable[object] | None,
    options: dict[str, Any],
    *,
    ignore_labels: bool,
) -> ModelFile:
    """See `Model.adapt`."""
    require_adaptable(predictor.file)
    manifest = predictor.manifest
    # As for `predict`, an array may be one recording.
    if isinstance(data, np.ndarray):
        is_montage = manifest.front_end.modality == "eeg" and manifest.front_end.width > 1
        data = [data] if data.ndim == 1 + is_montage else data
    # Numbers are read as written too, since a sample may have no labels, or a folder's name.
    options = options | {"task": "classes"}
    dataset, profiles = screen_readable(load_as_trained(manifest, data, options, labels, subjects))
    for finding in dataset.findings:
        if finding.kind == "skipped":
            announce(finding.message)
    items = dataset.items
    # Where nothing else labels them, items are labelled by their person.
    is_unlabelled = ignore_labels or (labels is None and all(i.label == i.subject for i in items))
    given = [None if is_unlabelled else item.label for item in items]
    y = _encoded(manifest.target, given, is_stated=labels is not None)
    people = np.unique([i.subject or i.source or i.path for i in items], return_inverse=True)[1]
    if manifest.one_label_each and people.max() + 1 < FEWEST_PEOPLE:
        raise InputError(
            "Each person of this model's training had one label, so what sets a person apart is "
            f"what it predicts. Adapt it to a site or a device, with {FEWEST_PEOPLE} or more "
            f"people; {dataset.name} has {people.max() + 1}."
        )

    observed, item = _observe(predictor, items)
    unit = people[item] if manifest.one_label_each else None
    file = adapted_file(predictor.file, observed, y[item], item, unit)
    *earlier, latest = file.manifest.adaptations
    digests = " ".join(sorted(set(map(short_digest, profiles))))
    changes = {"adaptations": (*earlier, latest.model_copy(update={"digests": digests}))}
    # Having seen these people's labels, or their mean, it cannot be tested on them.
    ids = (KnownIds.of(items, digests),) if manifest.one_label_each else ()
    remembered = file.manifest.model_copy(update=changes | {"people": (*manifest.people, *ids)})
    return replace(file, manifest=remembered)


def adapted_file(
    file: ModelFile, observed: Observed, y: Array, item: Array, unit: Array | None = None
) -> ModelFile:
    """`y`, `item` and `unit` are of each window. By default, each window is a unit by itself."""
    variation, manifest, target = require_adaptable(file), file.manifest, file.manifest.target
    good = np.flatnonzero(np.isin(observed.fault, [Fault.NONE, Fault.INTERPOLATED]))
    if len(good) < max(FEWEST_WINDOWS, len(observed) / 2):
        raise InputError(
            f"Adapting needs {FEWEST_WINDOWS} or more windows, most of them good. The sample has "
            f"{len(observed):,}, of which {len(observed) - len(good):,} are silent, clipped, white "
            "noise or otherwise faulty. Record more, and check the signal."
        )
    observed, y, item = observed.take(good), y[good], item[good]
    unit = np.arange(len(good)) if unit is None else unit[good]
    sample = Sample(scores_of(target, observed.outputs), observed.features, y, unit)
    correction = variation.correction(target, sample)
    if correction is None:
        raise InputError(
            "The sample is far from the training data and does not vary as that did, so it may be "
            "noise or another kind of signal. Check it. If it is right, give a few labelled items "
            "of each class, or train on it."
        )
    record = Adaptation(
        items=len(np.unique(item)),
        labelled=len(np.unique(item[target.known(y)])),
        windows=len(good),
        variety=round(correction.variety, 2),
    )
    changes = {
        "calibration": _widened(manifest.calibration, file.novelty, observed.embedding, item),
        "adaptations": (*manifest.adaptations, record),
    }
    prefix = f"adaptation{len(manifest.adaptations)}/"
    return replace(
        file,
        manifest=manifest.model_copy(update=changes),
        learner=_corrected(file.learner, target, variation.columns, correction, prefix),
        novelty=file.novelty.knowing(observed.embedding),
    )


def _encoded(target: Target, labels: Sequence[str | None], *, is_stated: bool) -> Array:
    """A folder's name that is no class, such as the person's, leaves its items unlabelled."""
    given = list(dict.fromkeys(filter(None, labels)))
    names = {spelling_key(name): name for name in target.classes}
    meant = {text: names[key] for text in given if (key := spelling_key(text)) in names}
    if not names:
        meant = {text: str(number) for text, number in read_numbers(given).items()}
    if others := [text for text in given if text not in meant]:
        known = f"knows {examples(target.classes, 10)}" if names else "predicts a number"
        message = f"The model {known}, and not {examples(others)}."
        if is_stated:
            raise InputError(f"{message} Give None for an item without a label.")
        announce(f"{message} Those items count as unlabelled.")
    return target.encode([meant.get(text or "") for text in labels])


def _observe(predictor: Predictor, items: Sequence[Item]) -> tuple[Observed, Array]:
    """The windows, and the item of each. Of very many, some that are spread over all."""
    order = np.random.default_rng(0).permutation(len(items))
    numbers, hop_s = np.sort(order[:MOST_WINDOWS]), predictor.manifest.front_end.hop_s
    counts = [max(items[number].recording.duration_s // hop_s, 1) for number in numbers]
    stride = math.ceil(sum(counts) / MOST_WINDOWS)

    @attempting
    def observe(item: Item) -> Observed:
        batches = predictor.extractor.extract_batches(item, hops_s=[stride * hop_s])
        parts = [Observed.of(predictor, *predictor.embedded(arrays)) for _, arrays in batches]
        return Observed.joined(parts)

    parts = all_or_raise(in_parallel(observe, [items[n] for n in numbers], "Adapting"))
    return Observed.joined(parts), np.repeat(numbers, list(map(len, parts)))


def _widened(
    calibration: Calibration, novelty: Novelty, embedding: Array, item: Array
) -> Calibration:
    """With limits of novelty that the new person's further windows should stay within."""
    folds = np.arange(len(embedding)) * _NOVELTY_FOLDS // len(embedding)
    novelties = np.empty(len(embedding))
    for own in (folds == fold for fold in np.unique(folds)):
        novelties[own] = novelty.knowing(embedding[~own])(embedding[own])
    levels = {"item_novelty": mean_by(item, novelties), "window_novelty": novelties}
    limits = {
        name: max(getattr(calibration, name), float(np.quantile(own, _NOVELTY_COVERAGE)))
        for name, own in levels.items()
    }
    return calibration.model_copy(update=limits)


def _corrected(
    learner: bytes, target: Target, columns: Array, correction: Correction, prefix: str
) -> bytes:
    """The learner's graph, with the correction between its outputs and their name."""
    builder = GraphBuilder()
    scores = "uncorrected"
    if target.activation == "Softmax":
        scores = target.export_scores(builder, scores)
    features = builder.op("Gather", "embedding", builder.integers(columns), axis=1)
    scaled = builder.op("Mul", builder.op("Sub", features, correction.centre), correction.scale)
    clipped = builder.op("Clip", scaled, -MOST_Z, MOST_Z)
    added = builder.op("Gemm", clipped, correction.coefficients, correction.constant)
    outputs = builder.op(target.activation, builder.op("Add", scores, added))
    tail = schema().ModelProto.FromString(builder.finish({target.output: outputs})).graph

    model = schema().ModelProto.FromString(learner)
    rename(model.graph, lambda name: f"{prefix}uncorrected" if name == target.output else name)
    rename(tail, lambda name: name if name in ("embedding", target.output) else prefix + name)
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    return model.SerializeToString()
