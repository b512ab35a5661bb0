"""Class averages of EEG trials over time and frequency, and where the classes differ.

They describe the recordings, as filtered for the model. No model is fitted or chosen by them.
"""

from collections.abc import Sequence
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy.special import betaincinv

from soundmind.evaluation.experiment import Experiment
from soundmind.frontend.stream import cut_together
from soundmind.progress import working_ahead
from soundmind.recording import Array
from soundmind.rows import mean_by, rows_by

_MOST_TRIALS, _MOST_SAMPLES = 1200, 10**7
_FEWEST_IN_A_CLASS = 3
_MOST_POINTS = 256
_MOST_CURVES, _CURVE_CHANNELS, _MAP_CHANNELS = 6, 3, 16
# One blink or loose electrode would outweigh hundreds of trials in a mean.
_WILDEST_SWING = 4


def trial_averages(experiment: Experiment, items: Array) -> dict[str, Any] | None:
    """Of a seeded sample of these items. None unless they are short EEG trials.

    `time` is in microvolts, less the mean before the event or else of the trial. `spectrum` is in
    decibels of µV²/Hz. Each is as `_contrast` gives it.
    """
    dataset, front_end = experiment.plan.dataset, experiment.extractor.front_end
    trials = dataset.trials
    if not (trials and trials.whole and dataset.modality == "eeg"):
        return None
    if not (read := _read(experiment, items, trials.length_s)):
        return None
    items, samples = np.array(list(read)), np.array(list(read.values()), float)
    swings = np.ptp(samples, axis=-1).max(axis=-1)
    calm = swings <= _WILDEST_SWING * np.median(swings)
    y = experiment.plan.y[items]
    kept = calm & (np.bincount(y, calm)[y] >= _FEWEST_IN_A_CLASS)
    labels, y, counts = np.unique(y[kept], return_inverse=True, return_counts=True)
    if len(labels) < 2:
        return None
    samples, length = samples[kept], samples.shape[-1]
    subjects = [dataset.items[item].subject or "" for item in items[kept]]
    _, people = np.unique(subjects, return_inverse=True)

    times_s = trials.start_s + np.arange(length) / front_end.rate
    before = samples[..., times_s < 0] if trials.start_s < 0 else samples
    waves = samples - before.mean(axis=-1, keepdims=True)
    # Runs of samples are averaged, down to as many points as a chart can show.
    starts = np.arange(0, length, -(-length // _MOST_POINTS))
    waves = np.add.reduceat(waves, starts, axis=-1) / np.diff(starts, append=length)
    times_s = np.add.reduceat(times_s, starts) / np.diff(starts, append=length)

    taper = np.hanning(length + 2)[1:-1]
    spectra = np.fft.rfft((samples - samples.mean(axis=-1, keepdims=True)) * taper)
    power = 2 * np.abs(spectra) ** 2 / (front_end.rate * taper @ taper)
    frequencies_hz = np.fft.rfftfreq(length, 1 / front_end.rate)
    low, high = front_end.band_hz or (0, front_end.rate / 2)
    passed = (frequencies_hz >= max(low, 1)) & (frequencies_hz <= high)
    decibels = 10 * np.log10(power[..., passed] + 1e-30)
    if min(len(times_s), passed.sum()) < 2:
        return None
    return {
        "classes": [dataset.classes[label] for label in labels],
        "trials": counts.tolist(),
        "left_out": int((~calm).sum()),
        "time": _contrast(waves, times_s, y, people, front_end.channels),
        "spectrum": _contrast(decibels, frequencies_hz[passed], y, people, front_end.channels),
    }


def _read(experiment: Experiment, items: Array, length_s: float) -> dict[int, Array]:
    """Some of the items, as many of each class, with their (channels, samples)."""
    whole = {"window_s": length_s, "hop_s": length_s}
    front_end = experiment.extractor.front_end.model_copy(update=whole)
    # Rejected trials have no window that counts.
    items = items[np.isin(items, experiment.windows.item)]
    items = np.random.default_rng(experiment.seed).permutation(items)
    classes = rows_by(experiment.plan.y[items])
    most = min(_MOST_TRIALS, _MOST_SAMPLES // (front_end.width * front_end.window_samples))
    each = max(most // len(classes), _FEWEST_IN_A_CLASS)
    chosen = np.sort(np.concatenate([items[rows[:each]] for rows in classes]))
    bundles = experiment.extractor.bundled([experiment.plan.dataset.items[i] for i in chosen])
    recordings = ([item.recording for item in bundle] for bundle in bundles)
    cut = working_ahead(partial(cut_together, front_end), recordings)
    found = {}
    for item, (first, *_) in zip(chosen, chain.from_iterable(cut), strict=True):
        # After a gap, the samples no longer line up with the event.
        if first.start_s[0] == 0 and first.samples.shape[-1] >= 0.9 * front_end.window_samples:
            found[int(item)] = first.samples[0]
    length = min((own.shape[-1] for own in found.values()), default=0)
    return {item: own[:, :length] for item, own in found.items()}


def _contrast(
    values: Array, axis: Array, y: Array, people: Array, channels: Sequence[str]
) -> dict[str, Any]:
    """Compare the classes' (trials, channels, points) values.

    `r2` is (channels, points): the share of the trials' variance that the class explains, in the
    `channels` where it peaks highest, in their usual order. `r2_by_chance` is what independent
    trials of noise pass anywhere in at most one study of twenty. `curves` has the classes' means
    and standard errors in the best few channels.
    """
    classes, offsets = rows_by(y), 0
    # People differ more than their trials do. Where each has one class, that is all there is.
    if all(len(set(y[own])) > 1 for own in rows_by(people)):
        values = values - mean_by(people, values)[people] + values.mean(axis=0)
        offsets = people.max()
    means, grand = mean_by(y, values), values.mean(axis=0)
    between = np.tensordot(np.bincount(y), (means - grand) ** 2, 1)
    # A flat channel varies by rounding alone.
    total = ((values - grand) ** 2).sum(axis=0)
    r2 = between / np.maximum(total, 1e-12 * total.max() + 1e-300)
    freedom = len(classes) - 1, max(len(y) - len(classes) - offsets, 1)
    by_chance = betaincinv(freedom[0] / 2, freedom[1] / 2, 1 - 0.05 / r2.size)
    errors = np.array([values[own].std(axis=0, ddof=1) / len(own) ** 0.5 for own in classes])
    ranked = np.argsort(-r2.max(axis=1), kind="stable")
    mapped = np.sort(ranked[:_MAP_CHANNELS])
    return {
        "axis": axis.round(4).tolist(),
        "channels": [channels[number] for number in mapped],
        "r2": r2[mapped].round(4).tolist(),
        "r2_by_chance": float(by_chance),
        "curves": [
            {
                "channel": channels[number],
                "means": _rounded(means[:_MOST_CURVES, number]),
                "errors": _rounded(errors[:_MOST_CURVES, number]),
            }
            for number in ranked[:_CURVE_CHANNELS]
        ],
    }


def _rounded(rows: Array) -> list[list[float]]:
    """To four significant digits, since the unit may be wrong by any factor."""
    return [[float(f"{value:.4g}") for value in row] for row in rows.tolist()]
