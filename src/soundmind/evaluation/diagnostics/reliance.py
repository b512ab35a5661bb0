"""What each fold's model loses when one channel or band of a held-out window is another's."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from soundmind.evaluation.diagnostics.association import passed_bands
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import OutOfFold
from soundmind.frontend.stream import cut_recording
from soundmind.frontend.windows import Windows
from soundmind.graphs import Graph
from soundmind.progress import in_parallel
from soundmind.recording import Array
from soundmind.tasks.intervals import item_weights

Swap: TypeAlias = Callable[[Array, Array], Array]

_MOST_WINDOWS = 500
# A frozen encoder takes about a hundred times as long as features do.
_MOST_ENCODED_WINDOWS = 60
_MOST_SAMPLES = 2 * 10**7
_FEWEST_IN_A_FOLD = 4


def swap_reliance(experiment: Experiment, outcome: OutOfFold) -> dict[str, Any]:
    """The fall in the probability of the right class, with all classes counting alike.

    The folds must have been exported.
    """
    front_end, rng = experiment.extractor.front_end, np.random.default_rng(experiment.seed)
    bands = list(passed_bands(experiment).values())
    channels = front_end.channels if front_end.width > 1 else ()
    swaps: list[Swap] = [
        lambda own, _: own,
        *(partial(_swap_band, band, front_end.rate) for band in bands),
        *(partial(_swap_channel, number) for number in range(len(channels))),
    ]
    budget = _MOST_ENCODED_WINDOWS if front_end.encoders else _MOST_WINDOWS
    budget = min(budget, _MOST_SAMPLES // (front_end.width * front_end.window_samples))
    each = max(budget // len(outcome.folds), _FEWEST_IN_A_FOLD)
    drawn = np.sort(rng.permutation(len(outcome.folds))[: max(budget // each, 2)])
    results = [outcome.folds[number] for number in drawn]
    graphs = [Graph(result.fitted.graph) for result in results]
    tests = [_spread_sample(result.test, each, rng) for result in results]
    signals = list(in_parallel(partial(_samples, experiment), tests, "Reading held-out windows"))
    # A fold of one class has no donor that could mislead, so it borrows from all folds.
    everything = [window for fold in signals for window in fold]
    donors = [
        _other_windows(own, own if len(set(test.y)) > 1 else everything, rng)
        for test, own in zip(tests, signals, strict=True)
    ]

    def right_probabilities(swap: Swap) -> Array:
        folds = zip(graphs, tests, signals, donors, strict=True)
        return np.concatenate(
            [
                _right_probability(experiment, graph, test, list(map(swap, own, others)))
                for graph, test, own, others in folds
            ]
        )

    labels = np.concatenate([test.y for test in tests])
    swapped = list(in_parallel(right_probabilities, swaps, "Swapping channels and bands"))
    intact, *others = np.array(swapped) @ item_weights(labels)
    falls = (intact - np.array(others)).round(4).tolist()
    return {
        "windows": len(labels),
        "intact": float(intact),
        "bands_hz": bands,
        "by_band": falls[: len(bands)],
        "channels": list(channels),
        "by_channel": falls[len(bands) :],
    }


def _spread_sample(test: Windows, count: int, rng: np.random.Generator) -> Windows:
    """At most `count` windows, taken from the classes in turn, in the order of their rows."""
    turns = np.empty(len(test))
    for label in np.unique(test.y):
        own = test.y == label
        turns[own] = rng.permutation(own.sum()) + rng.random()
    return test.take(np.sort(np.argsort(turns)[:count]))


def _samples(experiment: Experiment, test: Windows) -> list[Array]:
    """Each window's conditioned samples, which the cache does not hold."""
    starts_s, found = test["start_s"], {}
    for item in np.unique(test.item):
        wanted = {starts_s[row]: int(row) for row in np.flatnonzero(test.item == item)}
        for start_s, samples in _windows_of(experiment, item):
            if start_s in wanted:
                found[wanted.pop(start_s)] = samples.copy()
            if not wanted:
                break
    return [found[row] for row in range(len(test))]


def _windows_of(experiment: Experiment, item: int) -> Iterator[tuple[float, Array]]:
    for batch in cut_recording(
        experiment.extractor.front_end, experiment.plan.dataset.items[item].recording
    ):
        yield from zip(batch.start_s, batch.samples, strict=True)


def _other_windows(own: list[Array], pool: list[Array], rng: np.random.Generator) -> list[Array]:
    """A donor for each window, repeated or cut to its length."""
    donors = []
    for window in own:
        others = [other for other in pool if other is not window] or pool
        donor = others[rng.integers(len(others))]
        donors.append(donor.take(np.arange(window.shape[-1]), axis=-1, mode="wrap"))
    return donors


def _swap_channel(channel: int, own: Array, donor: Array) -> Array:
    swapped = own.copy()
    swapped[channel] = donor[channel]
    return swapped


def _swap_band(band_hz: tuple[float, float], rate: float, own: Array, donor: Array) -> Array:
    frequencies = np.fft.rfftfreq(own.shape[-1], 1 / rate)
    inside = (frequencies >= band_hz[0]) & (frequencies < band_hz[1])
    return own + np.fft.irfft(np.fft.rfft(donor - own) * inside, own.shape[-1]).astype(own.dtype)


def _right_probability(
    experiment: Experiment, graph: Graph, test: Windows, signals: list[Array]
) -> Array:
    # What does not come from the samples, such as a face or a text, stays the window's own.
    arrays = {name: test[name] for name in test.arrays}
    lengths = np.array([signal.shape[-1] for signal in signals])
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        for name, array in experiment.extractor.describe(
            np.stack([signals[r] for r in rows])
        ).items():
            arrays[name][rows] = array
    # One window at a time, as a network's activations for all would not fit in memory.
    shown = ({name: arrays[name][[row]] for name in graph.inputs} for row in range(len(test)))
    probabilities = np.vstack([graph(one)["probabilities"] for one in shown])
    return probabilities[np.arange(len(test)), test.y]
