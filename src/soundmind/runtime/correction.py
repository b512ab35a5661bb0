"""Works out, from a sample of a new person's windows, how to correct a learner's scores.

It knows a learner only by its outputs and its embedding.

1. Training stores how held-out scores vary within and between people, and which features best tell
   one person's classes apart.
2. The new person's offset is their mean score, less what their classes explain. Without labels, it
   is averaged over the possible mixes of classes. It is shrunk if people hardly differed.
3. A ridge regression on the stored features corrects the errors that remain. Without labels, it
   learns which features move with the model's scores in this person.
"""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import Field

from soundmind.recording import Array
from soundmind.tasks.target import Plain, Target, log_of, softmax

MOST_Z = 4.0
FEWEST_WINDOWS = 2

# A sample's variety is the spread of its labels as a share of the usual: 0 for a single class.
# The last case is the usual mix, with classes that lie closer together, as they may far off.
_VARIETIES = np.array([0, 0.25, 0.5, 0.75, 1, 1])
_CLASS_SPREADS = np.array([0, 0.25, 0.5, 0.75, 1, 0.3])
_NEAR_PRIOR, _FAR_PRIOR = np.array([[10, 2, 3, 5, 80, 1], [10, 2, 3, 5, 70, 10]])
# The further one class lies from the mean, the more it costs to take it for the usual mix. So at
# these variances of that distance, a single class is suspected so many times more readily.
_COSTLY_VARIANCES, _SUSPICIONS = (0.5, 1.5), (1, 8)
# Another microphone or site can lie much further off than the people of training did. The
# distance of its features, in standard deviations, gives the chance of that.
_FAR_DISTANCES, _FAR_CHANCES, _FAR_FACTOR = (1.0, 1.5), (0.02, 0.7), 2
# The prior on a person's own spread is worth so many windows.
_SPREAD_PRIOR = 8
# The share of the variance that belongs to one person's way of showing one class.
_OWN_MANNER = 0.25
_SELF_TRAINING = 0.75
# So many standard deviations from training, a sample must vary this much as training's people do.
# Past the last, a learner sees most of it clipped, however it varies.
_LEAST_LIKENESS = {1.25: 0.4, 2.25: 0.75, 6.0: np.inf}
_CLEAR_Z = 2.0


class ScoreVariation(Plain):
    """How held-out scores vary within and between people. See `scores_of`.

    Along each of the `axes`, one person's windows of one class have a variance of 1.
    """

    mean: tuple[float, ...]
    axes: tuple[tuple[float, ...], ...]
    class_variance: tuple[float, ...]
    """On each axis, what the usual mix of classes adds."""
    offset_variance: tuple[float, ...]
    """On each axis, that of a person's offset."""
    level_variance: tuple[float, ...]
    """On each axis, what comes of true differences between people, and so is no offset."""
    truth_mean: tuple[float, ...]
    truth_variance: float = Field(gt=0)
    """Within a person, added up over the outputs."""
    level_ratio: float = Field(ge=0)
    """For a quantity, its variance between people over that within them."""
    response: tuple[tuple[float, ...], ...]
    """The scores' regression on the truth, within a person."""
    slope: float = Field(gt=0)
    """The truth's regression on the scores."""
    explained: float = Field(ge=0, le=1)
    """The share of the truth's variance that this explains."""
    usual_share: float = Field(ge=0)
    """The share of a person's variance that lies along the features' main directions."""

    def suits(self, width: int) -> bool:
        variances = (self.class_variance, self.offset_variance, self.level_variance)
        rows = (self.mean, self.truth_mean, self.axes, self.response, *self.axes, *self.response)
        is_shaped = all(len(row) == width for row in (*rows, *variances))
        return is_shaped and min(map(min, variances)) >= 0


@dataclass(frozen=True)
class Sample:
    """Windows of the new person. Every array has a row for each."""

    scores: Array
    features: Array
    """The embedding's `Variation.columns`."""
    y: Array
    unit: Array
    """Windows with one number count as one observation."""

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array) -> "Sample":
        return Sample(self.scores[rows], self.features[rows], self.y[rows], self.unit[rows])


@dataclass(frozen=True)
class Correction:
    """What is added to the scores: a constant, and a linear function of clipped features."""

    centre: Array
    scale: Array
    coefficients: Array
    constant: Array
    variety: float = 1.0
    """Of the sample that it came from."""

    def standardised(self, features: Array) -> Array:
        return ((features - self.centre) * self.scale).clip(-MOST_Z, MOST_Z)

    def __call__(self, sample: Sample) -> Array:
        """The corrected scores."""
        added = self.standardised(sample.features) @ self.coefficients
        return sample.scores + added + self.constant


@dataclass(frozen=True)
class Variation:
    """What a model keeps of its training data for adapting: means, spreads and directions."""

    scores: ScoreVariation
    table: Array
    """A column for each feature that tells the classes apart. The rows are its place in the
    embedding, its mean, its deviation over all people and within one, its weight, and the main
    directions along which a person's features vary."""

    def suits(self, width: int) -> bool:
        """Whether it fits a learner with so many outputs. A damaged file's may not."""
        table = self.table
        if not (len(table) > 5 and table.size and np.isfinite(table).all()):
            return False
        is_placed = table[0].min() >= 0 and table[0].max() < 2**24
        return bool(is_placed and table[2:4].min() > 0) and self.scores.suits(width)

    @property
    def columns(self) -> Array:
        return self.table[0].astype(np.int64)

    def correction(self, target: Target, sample: Sample) -> Correction | None:
        """The correction for this sample's person, or None if the sample is not of their kind."""
        known = target.known(sample.y)
        labelled, unlabelled = sample.take(known), sample.take(~known)
        centre, (mean, overall, within) = sample.features.mean(axis=0), self.table[1:4]
        distance = np.sqrt(np.mean(((centre - mean) / overall) ** 2))
        if self._is_foreign(sample, distance) and not _follows_labels(target, labelled):
            return None
        far_chance = float(np.interp(distance, _FAR_DISTANCES, _FAR_CHANCES))
        offset, labelled_variety, unlabelled_variety = self._offset(
            target, labelled, unlabelled, far_chance
        )
        nothing = np.zeros((len(self.columns), target.width), np.float32)
        variety = max(labelled_variety, unlabelled_variety)
        found = Correction(centre, 1 / within, nothing, -offset, variety)
        slope = self.scores.slope
        if len(labelled) >= FEWEST_WINDOWS:
            errors = truth_of(target, labelled.y) / slope - found(labelled)
            weights = target.weights(labelled.y, labelled.unit)
            found = self._with_fit(found, labelled, labelled_variety * errors, weights)
        if len(unlabelled) >= FEWEST_WINDOWS:
            # Whatever moves with the scores in this person is likely to show their classes too,
            # and the less the model explains, the more there is to gain from it.
            scores = found(unlabelled)
            guesses = target.activate(scores) / slope
            errors = (1 - self.scores.explained) * scores + _SELF_TRAINING * (guesses - scores)
            weights = _unit_weights(unlabelled)
            found = self._with_fit(found, unlabelled, unlabelled_variety * errors, weights)
        return found

    def _is_foreign(self, sample: Sample, distance: float) -> bool:
        """Whether it lies far from training and does not vary as people do, which noise does not.

        Distance alone would not tell, because another microphone or reference lies as far off.
        """
        deviations = (sample.features - sample.features.mean(axis=0)) / self.table[3]
        share = share_along(self.table[5:], deviations)
        usual = self.scores.usual_share
        return any(distance > far and share < need * usual for far, need in _LEAST_LIKENESS.items())

    def _offset(
        self, target: Target, labelled: Sample, unlabelled: Sample, far_chance: float
    ) -> tuple[Array, float, float]:
        """The posterior mean of the person's offset, and the variety of both samples.

        The mean of an unlabelled sample is the offset plus the effect of its mix of classes. The
        narrower its scores, the likelier is a lopsided mix, and the less its mean is believed.
        Arrays here are (near or far, varieties, axes).
        """
        usual = self.scores
        axes, classes = np.array(usual.axes), np.array(usual.class_variance)
        offset = np.zeros(target.width)
        near = np.array(usual.offset_variance)
        variance = np.array([[near], [near + _FAR_FACTOR * (1 + classes)]])
        evidence = np.log([(1 - far_chance) * _NEAR_PRIOR, far_chance * _FAR_PRIOR])
        readings, variety = [], 0.0
        if len(labelled):
            mean, count, variety = self._labelled_mean(target, labelled)
            readings.append((mean, 1 / count + _OWN_MANNER * (1 - variety) * (1 + classes)))
        if len(unlabelled):
            weights = _unit_weights(unlabelled)
            count, mean = weights.sum(), np.average(unlabelled.scores, 0, weights)
            squares = weights @ ((unlabelled.scores - mean) @ axes) ** 2
            spread = 1 + _CLASS_SPREADS[:, None] * classes
            # A rare class adds little to the usual variance, but lies far from the usual mean.
            apart = (np.eye(target.width) - usual.truth_mean) @ np.array(usual.response) @ axes
            lopsided = np.maximum(classes, (apart**2).mean(axis=0)) if target.classes else classes
            evidence[:, 0] += np.log(np.interp(lopsided.max(), _COSTLY_VARIANCES, _SUSPICIONS))
            of_mix = (1 - _VARIETIES[:, None]) * lopsided + usual.level_variance
            readings.append((mean - usual.mean, spread / count + of_mix))
            # The likelihood of the squares, under an inverse-gamma prior on their variance.
            misfit = (_SPREAD_PRIOR + count - 1) * np.log(_SPREAD_PRIOR * spread + squares)
            evidence = evidence + (_SPREAD_PRIOR * np.log(spread) - misfit).sum(axis=-1) / 2
        for mean, noise in readings:
            surprise, total = mean @ axes - offset, variance + noise
            evidence = evidence - (surprise**2 / total + np.log(total)).sum(axis=-1) / 2
            offset, variance = offset + variance / total * surprise, variance * noise / total
        belief = softmax(evidence.ravel()).reshape(evidence.shape)
        expected = (belief[..., None] * offset).sum(axis=(0, 1))
        guessed = float(belief.sum(axis=0) @ _VARIETIES) if len(unlabelled) > 1 else 0.0
        return expected @ np.linalg.pinv(axes), variety, guessed

    def _labelled_mean(self, target: Target, labelled: Sample) -> tuple[Array, float, float]:
        """The scores' mean less what the labels explain, how many it is worth, and the variety."""
        usual, weights = self.scores, target.weights(labelled.y, labelled.unit)
        count = weights.sum() ** 2 / (np.bincount(labelled.unit, weights) ** 2).sum()
        truth = truth_of(target, labelled.y) - usual.truth_mean
        mean = np.average(truth, 0, weights)
        spread = np.average(((truth - mean) ** 2).sum(axis=1), 0, weights)
        variety = min(float(spread) / usual.truth_variance, 1.0)
        # A person whose values are high as a rule should be given high values.
        level = mean * usual.level_ratio / (usual.level_ratio + 1 - variety + 1 / count)
        expected = usual.mean + level + (mean - level) @ np.array(usual.response)
        return np.average(labelled.scores, 0, weights) - expected, count, variety

    def _with_fit(
        self, before: Correction, sample: Sample, errors: Array, weights: Array
    ) -> Correction:
        """With a ridge regression of the errors on the features, which averages 0 in the sample."""
        features, relevance = before.standardised(sample.features), self.table[4]
        centre, roots = np.average(features, 0, weights), np.sqrt(weights)[:, None]
        design = ((features - centre) * relevance * roots).astype(np.float32)
        gram = (design @ design.T).astype(float)
        penalty = np.trace(gram) / max(weights.sum() - 1, 1) + 1e-9
        wanted = (errors - np.average(errors, 0, weights)) * roots
        dual = np.linalg.solve(gram + penalty * np.eye(len(gram)), wanted)
        added = relevance[:, None] * (design.T @ dual.astype(np.float32))
        return replace(
            before,
            coefficients=before.coefficients + added,
            constant=before.constant - centre @ added,
        )


def scores_of(target: Target, outputs: Array) -> Array:
    """A learner's outputs on the scale on which they are corrected: centred logits, or values."""
    if target.activation == "Identity":
        return outputs.astype(float)
    logs = log_of(outputs)
    return logs - logs.mean(axis=1, keepdims=True)


def truth_of(target: Target, y: Array) -> Array:
    """(rows, outputs): what a perfect learner would give."""
    return y[:, None] if target.activation == "Identity" else np.eye(target.width)[y]


def share_along(directions: Array, rows: Array) -> float:
    return float(((rows @ directions.T) ** 2).sum() / ((rows**2).sum() + 1e-12))


def _unit_weights(sample: Sample) -> Array:
    return 1 / np.bincount(sample.unit)[sample.unit]


def _follows_labels(target: Target, labelled: Sample) -> bool:
    """Whether the scores agree with the labels by more than chance, as those of noise would not."""
    if len(labelled) < FEWEST_WINDOWS:
        return False
    truth, scores = (a - a.mean(axis=0) for a in (truth_of(target, labelled.y), labelled.scores))
    # The variance of their product when the labels are shuffled.
    variance = (truth.T @ truth * (scores.T @ scores)).sum() / (len(labelled) - 1)
    return bool((truth * scores).sum() > _CLEAR_Z * np.sqrt(variance) + 1e-9)
