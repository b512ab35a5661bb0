"""Ridge regressions on several views of a window, weighted by how they do on unseen groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.learner import HeldOut, Learner
from soundmind.learn.ridge.feature_maps import Landmarks, Standardised, table
from soundmind.learn.ridge.solver import ridge_paths
from soundmind.recording import Array
from soundmind.rows import mean_by

# Pulls the members' weights towards each other, which few groups could not tell apart.
_WEIGHT_PENALTY = 3.0
_OFFSET_PENALTY = 0.5


@dataclass(frozen=True)
class View:
    """Some of the front end's arrays. Each penalty makes one member of the ensemble."""

    arrays: tuple[str, ...]
    penalties: tuple[float, ...]
    """Relative to rows of length 1 and items of weight 1."""
    gamma: float | None = None
    """Of a Gaussian kernel, or None for a linear model."""
    landmarks: int = 600

    @property
    def name(self) -> str:
        return f"{'+'.join(self.arrays)} ({'linear' if self.gamma is None else 'kernel'})"


class RidgeEnsemble(Learner):
    """Its inner folds leave out one group at a time, at the cost of a single fit."""

    def __init__(self, views: Sequence[View], *, seed: int = 0) -> None:
        self._views = views
        self._seed = seed
        self._arrays = list(dict.fromkeys(name for view in views for name in view.arrays))

    def fit(self, windows: Windows) -> Self:
        rng, self._target = np.random.default_rng(self._seed), windows.target
        self._widths = {name: windows.arrays[name].shape[1] for name in self._arrays}
        self._maps = [_fit_map(view, windows, rng) for view in self._views]
        paths = [
            _fit_members(feature_map, windows, view.penalties)
            for view, feature_map in zip(self._views, self._maps, strict=True)
        ]
        scores = np.concatenate([held_out for _, held_out in paths], axis=-1)
        has_kernel = any(view.gamma is not None for view in self._views)
        weights, offsets = _blend(scores, windows, with_offsets=has_kernel)
        blended = scores @ weights + offsets
        factor, offset = self._target.fit_scaling(blended, windows.y, windows.weights())

        ends = np.cumsum([len(view.penalties) for view in self._views])
        self._weights = np.split(weights, ends[:-1])
        solutions = [
            (coefficients @ share * factor).astype(np.float32)
            for (coefficients, _), share in zip(paths, self._weights, strict=True)
        ]
        self._coefficients = [solution[:-1] for solution in solutions]
        self._intercept = offsets * factor + offset + sum(solution[-1] for solution in solutions)
        self.held_out = HeldOut(windows, self._target.activate(blended * factor + offset))
        return self

    def predict(self, windows: Windows) -> Array:
        members = list(zip(self._maps, self._coefficients, strict=True))
        logits = [
            sum(feature_map(batch) @ coefficients for feature_map, coefficients in members)
            for batch in windows.batches()
        ]
        return self._target.activate(np.vstack(logits) + self._intercept)

    def embed(self, windows: Windows) -> Array:
        return table(windows, self._arrays)

    def export(self) -> bytes:
        graph = GraphBuilder()
        logits = [
            feature_map.export(graph, coefficients)
            for feature_map, coefficients in zip(self._maps, self._coefficients, strict=True)
        ]
        outputs = graph.op(self._target.activation, graph.op("Sum", *logits, self._intercept))
        inputs = [graph.input(name, width) for name, width in self._widths.items()]
        embedding = graph.op("Concat", *inputs, axis=1)
        return graph.finish({self._target.output: outputs, "embedding": embedding})

    def details(self) -> dict[str, Any]:
        total = np.concatenate(self._weights).sum()
        shares = (float(weights.sum() / total) for weights in self._weights)
        return {"view_weights": dict(zip((view.name for view in self._views), shares, strict=True))}


def _fit_map(view: View, windows: Windows, rng: np.random.Generator) -> Standardised | Landmarks:
    if view.gamma is None:
        return Standardised(windows, view.arrays)
    return Landmarks(windows, view.arrays, gamma=view.gamma, count=view.landmarks, rng=rng)


def _fit_members(
    feature_map: Standardised | Landmarks, windows: Windows, penalties: Sequence[float]
) -> tuple[Array, Array]:
    """Coefficients, whose last row is the intercept, and held-out scores: see `ridge_paths`."""
    roots = np.sqrt(windows.weights()).astype(np.float32)[:, None]
    targets = windows.target.regressands(windows.y)
    columns = feature_map.width + 1
    mapped, basis = feature_map.__call__, None
    if isinstance(feature_map, Landmarks):
        # Left in the model, a group's own landmarks push its held-out scores the wrong way.
        mapped, basis = feature_map.of_training, feature_map.basis(columns)

    def design(rows: Array) -> Array:
        block, done = np.ones((len(rows), columns), np.float32), 0
        for batch in windows.take(rows).batches():
            block[done : done + len(batch), :-1] = mapped(batch)
            done += len(batch)
        block *= roots[rows]
        return block

    coefficients, held_out = ridge_paths(design, targets * roots, windows.group, penalties, basis)
    return coefficients, held_out / roots[..., None]


def _blend(scores: Array, windows: Windows, *, with_offsets: bool) -> tuple[Array, Array]:
    """Each member's positive weight and each output's offset, for the least pooled loss.

    A kernel finds a new group further from the training rows than they are from each other, which
    favours the class whose windows vary most. The offsets undo that.
    """
    pooled = mean_by(windows.item, scores)
    spreads = pooled.std(axis=(0, 1)) + 1e-9
    pooled /= spreads
    items = windows.one_per_item()
    item_loss = items.target.loss(items.y, items.weights())
    counts = [len(spreads), windows.target.width]
    penalties = np.repeat([_WEIGHT_PENALTY, _OFFSET_PENALTY], counts)

    def loss(both: Array) -> tuple[float, Array]:
        weights, offsets = np.split(both, counts[:1])
        value, errors = item_loss(pooled @ weights + offsets)
        gradient = np.concatenate([np.tensordot(errors, pooled, 2), errors.sum(axis=0)])
        return value + penalties @ both**2, gradient + 2 * penalties * both

    start = np.repeat([1 / len(spreads), 0], counts)
    reach = np.inf if with_offsets else 0
    bounds = np.repeat([(1e-3, np.inf), (-reach, reach)], counts, axis=0)
    weights, offsets = np.split(minimize(loss, start, jac=True, bounds=bounds).x, counts[:1])
    return weights / spreads, offsets
