"""Ridge regressions on several views of a window, weighted by how they do on unseen groups."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.learner import HeldOut, Learner
from soundmind.learn.ridge.feature_maps import Landmarks, Standardised, table
from soundmind.learn.ridge.screening import screened_paths
from soundmind.learn.ridge.solver import kernel_paths, ridge_paths
from soundmind.recording import Array
from soundmind.rows import mean_by

# Pulls the members' weights towards each other, which few groups could not tell apart.
_WEIGHT_PENALTY = 3.0
_OFFSET_PENALTY = 0.5
# A member gets no weight unless it lowers the loss by so many standard errors of mere luck.
_LEAST_EVIDENCE = 0.25
# A view with a smaller share of the weight is not worth computing for every prediction.
_LEAST_SHARE = 0.04
_LEAST_WEIGHT = 1e-3


@dataclass(frozen=True)
class View:
    """Some of the front end's arrays. Each penalty makes one member of the ensemble."""

    arrays: tuple[str, ...]
    penalties: tuple[float, ...]
    """Relative to rows of length 1 and items of weight 1."""
    gamma: float | None = None
    """Of a Gaussian kernel, or None for a linear model."""
    landmarks: int = 600
    screened: bool = False
    """Whether a linear model should favour the columns that vary most with the target."""
    neighbours: int = 0
    """How many columns on each side are screened together with one, as in a waveform."""

    @property
    def name(self) -> str:
        kind = "screened" if self.screened else "linear" if self.gamma is None else "kernel"
        return f"{'+'.join(self.arrays)} ({kind})"


class RidgeEnsemble(Learner):
    """Its inner folds leave out one group at a time, at the cost of a single fit.

    Views that get no weight are dropped. Unfamiliar input is recognised by the arrays of the
    remaining views that are not screened, and by the `watched` arrays whatever their weight.
    """

    def __init__(
        self, views: Sequence[View], *, watched: Sequence[str] = (), seed: int = 0
    ) -> None:
        self._views = views
        self._watched = watched
        self._seed = seed

    def fit(self, windows: Windows) -> Self:
        rng, self._target = np.random.default_rng(self._seed), windows.target
        maps = [_fit_map(view, windows, rng) for view in self._views]
        paths = [_fit_members(*pair, windows) for pair in zip(self._views, maps, strict=True)]
        scores = np.concatenate([held_out for _, held_out in paths], axis=-1)
        owners = np.repeat(range(len(maps)), [len(view.penalties) for view in self._views])
        has_kernel = any(view.gamma is not None for view in self._views)
        weights, offsets, self._shares = _blend(scores, owners, windows, with_offsets=has_kernel)
        blended = scores @ weights + offsets
        factor, offset = self._target.fit_scaling(blended, windows.y, windows.weights())
        self.held_out = HeldOut(windows, self._target.activate(blended * factor + offset))

        kept = np.flatnonzero(self._shares).tolist()
        solutions = [(paths[n][0] @ weights[owners == n] * factor).astype(np.float32) for n in kept]
        self._members = [(maps[n], own[:-1]) for n, own in zip(kept, solutions, strict=True)]
        self._intercept = offsets * factor + offset + sum(solution[-1] for solution in solutions)

        views = [self._views[n] for n in kept]
        # Most columns of a screened view are noise, which looks alike in any input.
        embedded = [*self._watched, *_arrays_of(view for view in views if not view.screened)]
        self._embedded = {n: windows.arrays[n].shape[1] for n in embedded or _arrays_of(views)}
        self._unused = {*_arrays_of(self._views)} - {*_arrays_of(views), *self._embedded}
        return self

    def predict(self, windows: Windows) -> Array:
        logits = [
            sum(feature_map(batch) @ coefficients for feature_map, coefficients in self._members)
            for batch in windows.batches()
        ]
        return self._target.activate(np.vstack(logits) + self._intercept)

    def embed(self, windows: Windows) -> Array:
        return table(windows, list(self._embedded))

    def export(self) -> bytes:
        graph = GraphBuilder()
        logits = [
            feature_map.export(graph, coefficients) for feature_map, coefficients in self._members
        ]
        outputs = graph.op(self._target.activation, graph.op("Sum", *logits, self._intercept))
        inputs = [graph.input(name, width) for name, width in self._embedded.items()]
        embedding = graph.op("Concat", *inputs, axis=1)
        return graph.finish({self._target.output: outputs, "embedding": embedding})

    def needs(self, front_end: FrontEnd) -> FrontEnd:
        steps = {name: n for name, n in front_end.steps.items() if name not in self._unused}
        return front_end.model_copy(update={"steps": steps})

    def details(self) -> dict[str, Any]:
        names = (view.name for view in self._views)
        return {"view_weights": dict(zip(names, self._shares.tolist(), strict=True))}


def _arrays_of(views: Iterable[View]) -> list[str]:
    return [name for view in views for name in view.arrays]


def _fit_map(view: View, windows: Windows, rng: np.random.Generator) -> Standardised | Landmarks:
    if view.gamma is None:
        return Standardised(windows, view.arrays)
    return Landmarks(windows, view.arrays, gamma=view.gamma, count=view.landmarks, rng=rng)


def _fit_members(
    view: View, feature_map: Standardised | Landmarks, windows: Windows
) -> tuple[Array, Array]:
    """Coefficients, whose last row is the intercept, and held-out scores: see `ridge_paths`."""
    roots = np.sqrt(windows.weights()).astype(np.float32)[:, None]
    targets = windows.target.regressands(windows.y)
    if isinstance(feature_map, Landmarks) and feature_map.are_all_rows:
        # The 1 stands for the intercept's column.
        kernel = feature_map.overlap + 1
        kernel *= roots
        kernel *= roots.T
        duals, held_out = kernel_paths(kernel, targets * roots, windows.group, view.penalties)
        duals *= roots[..., None]
        return np.vstack([duals, duals.sum(axis=0, keepdims=True)]), held_out / roots[..., None]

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

    problem = design, targets * roots, windows.group, view.penalties
    coefficients, held_out = (
        screened_paths(*problem, view.neighbours) if view.screened else ridge_paths(*problem, basis)
    )
    return coefficients, held_out / roots[..., None]


def _blend(
    scores: Array, owners: Array, windows: Windows, *, with_offsets: bool
) -> tuple[Array, Array, Array]:
    """Each member's weight and each output's offset, for the least pooled loss; each view's share.

    `owners` is each member's view. A kernel finds a new group further from the training rows than
    they are from each other, which favours the class whose windows vary most. Offsets undo that.
    """
    pooled = mean_by(windows.item, scores)
    spreads = pooled.std(axis=(0, 1)) + 1e-9
    pooled /= spreads
    _, outputs, members = pooled.shape
    items = windows.one_per_item()
    item_loss = items.target.loss(items.y, items.weights())
    pulls = -np.einsum("io,iom->im", item_loss(np.zeros(pooled.shape[:2]))[1], pooled)
    tolls = np.repeat(
        [_LEAST_EVIDENCE * np.sqrt((pulls**2).sum() / members), 0], [members, outputs]
    )
    penalties = np.repeat([_WEIGHT_PENALTY, _OFFSET_PENALTY], [members, outputs])
    flat = pooled.reshape(-1, members)

    def loss(both: Array) -> tuple[float, Array]:
        value, errors = item_loss((flat @ both[:members]).reshape(-1, outputs) + both[members:])
        gradient = np.concatenate([errors.ravel() @ flat, errors.sum(axis=0)])
        return value + (tolls + penalties * both) @ both, gradient + tolls + 2 * penalties * both

    reach = np.inf if with_offsets else 0
    bounds = np.repeat([(0, np.inf), (-reach, reach)], [members, outputs], axis=0)
    both = np.repeat([1 / members, 0], [members, outputs])
    while True:
        both = minimize(loss, both, jac=True, bounds=bounds).x
        weights, offsets = both[:members], both[members:]
        if weights.sum() < _LEAST_WEIGHT:
            # Where all are worthless, the best of them still gives a ranking.
            weights = _LEAST_WEIGHT * (np.arange(members) == pulls.sum(axis=0).argmax())
        shares = np.bincount(owners, weights) / weights.sum()
        is_slight = shares < min(_LEAST_SHARE, shares.max())
        if not shares[is_slight].any():
            return weights / spreads, offsets, shares
        bounds[:members][is_slight[owners]] = 0
        both = both.clip(*bounds.T)
