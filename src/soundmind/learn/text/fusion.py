"""Adds what the text says to what the sound says, as far as inner folds show that it helps."""

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, Self

import numpy as np
from scipy.optimize import minimize

from soundmind.frontend.companions.text import TEXT, without_transcriber
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.learner import HeldOut, Learner, Scaling
from soundmind.learn.text.ngrams import text_folds
from soundmind.recording import Array
from soundmind.tasks.target import log_of

# In nats over all held-out items. Text that says nothing gains this much once in about 40 times.
_LEAST_GAIN = 2.0
# Holds the text's share near 1, its value if sound and text err independently, where items are few.
_SHARE_PENALTY = 2.0


class TextFusion(Learner):
    """The sound's log-probabilities, plus a weighted sum of the text learners'.

    Each is trained by itself. An item with no text is judged by its sound, and if there is no
    `sound` either, all classes are as likely. The learners must treat all classes as equally
    common; unless `balance`, the training shares of the classes are put back at the end.
    For a number or tags, what is added is how far the text moves the answer from the usual one.
    """

    def __init__(
        self,
        sound: Learner | None,
        texts: Mapping[str, Learner],
        *,
        folds: int,
        seed: int,
        balance: bool = True,
    ) -> None:
        self._sound, self._texts = sound, texts
        self._folds, self._seed, self._balance = folds, seed, balance
        self.fits_in_threads = all(  # type: ignore[misc]
            learner.fits_in_threads for learner in (sound, *texts.values()) if learner
        )

    def fit(self, windows: Windows) -> Self:
        windows = windows.labelled()
        self._width = windows.arrays["ngrams"].shape[1]
        target, y = windows.target, windows.one_per_item().y
        are_classes, self._usual = target.task == "classes", np.zeros(target.width)
        if not are_classes:
            self._usual += target.scores_of(y.mean(axis=0))
        self._weights: dict[str, float] = {}
        if any(text_folds(windows, self._folds, seed=self._seed)):
            self._weights = self._fit_texts(windows)

        held = [self._texts[name].held_out for name in self._weights]
        if self._sound:
            by_sound = self._sound.fit(windows).held_out
            self.trained_on_copies = self._sound.trained_on_copies
            judged, logs = by_sound.windows, target.scores_of(by_sound.outputs)
        else:
            judged = _common_rows(held) if held else windows
            logs = np.zeros((len(judged), judged.target.width))
        if held:
            said = _logs_at(judged, held, self._usual) @ list(self._weights.values())
            base = logs if self._sound else logs + self._usual
            share = _fit_weights(base, said[..., None], judged, _SHARE_PENALTY)[0][0]
            self._weights = {name: share * weight for name, weight in self._weights.items()}
            logs = logs + share * said
        if are_classes:
            shares = np.bincount(y, minlength=target.width) / len(y)
            prior = np.zeros(target.width) if self._balance else log_of(shares)
            self._scaling = Scaling(target, np.ones(target.width), prior)
        else:
            self._scaling = Scaling.fit(logs, judged)
        self.held_out = HeldOut(judged, self._scaling(logs))
        return self

    def _fit_texts(self, windows: Windows) -> dict[str, float]:
        held = [learner.fit(windows).held_out for learner in self._texts.values()]
        judged = _common_rows(held)
        logs = _logs_at(judged, held, self._usual)
        weights, gain = _fit_weights(self._usual, logs, judged, 0)
        named = zip(self._texts, weights.tolist(), strict=True)
        return {name: weight for name, weight in named if weight > 0 and gain > _LEAST_GAIN}

    def predict(self, windows: Windows) -> Array:
        target = self._scaling.target
        logits = np.zeros((len(windows), target.width))
        for name, weight in self._weights.items():
            logs = target.scores_of(self._texts[name].predict(windows)) - self._usual
            logits += weight * logs * TEXT.present(windows)[:, None]
        if self._sound:
            logits += target.scores_of(self._sound.predict(windows))
        return self._scaling(logits)

    def embed(self, windows: Windows) -> Array:
        """The sound's alone: nearly every sentence is new, and a clip may well have none."""
        return (
            self._sound.embed(windows) if self._sound else np.zeros((len(windows), 1), np.float32)
        )

    def export(self) -> bytes:
        graph, parts = GraphBuilder(), self._parts()
        highest = graph.op("ReduceMax", graph.input("ngrams", self._width), graph.integers([1]))
        nothing = graph.op("Mul", highest, 0.0)
        target, terms = self._scaling.target, [nothing]
        for name in parts:
            logs = target.export_scores(graph, f"{name}/{target.output}")
            if name in self._weights:
                weight = graph.op("Mul", graph.op("Sign", highest), self._weights[name])
                logs = graph.op("Mul", graph.op("Sub", logs, self._usual), weight)
            terms.append(logs)
        outputs = {
            **self._scaling.export(graph, graph.op("Sum", *terms)),
            "embedding": "sound/embedding" if self._sound else nothing,
        }
        return _preceded_by(graph.finish(outputs), parts)

    def needs(self, front_end: FrontEnd) -> FrontEnd:
        """If the text got no weight, transcribing new clips would be a waste."""
        front_end = self._sound.needs(front_end) if self._sound else front_end
        return front_end if any(self._weights.values()) else without_transcriber(front_end)

    def details(self) -> dict[str, Any]:
        first = self._sound or next(iter(self._parts().values()), None)
        weights = {name: float(self._weights.get(name, 0)) for name in self._texts}
        return (first.details() if first else {}) | {"text_weights": weights}

    def _parts(self) -> dict[str, Learner]:
        texts = {name: self._texts[name] for name in self._weights}
        return {"sound": self._sound, **texts} if self._sound else texts


def _common_rows(held: Sequence[HeldOut]) -> Windows:
    rows = reduce(np.intersect1d, (each.windows.rows for each in held))
    return held[0].windows.take(np.isin(held[0].windows.rows, rows))


def _logs_at(windows: Windows, held: Sequence[HeldOut], usual: Array) -> Array:
    """(windows, outputs, learners), with zeros where a learner did not hold the row out."""
    logs = np.zeros((len(windows), windows.target.width, len(held)))
    for number, each in enumerate(held):
        _, ours, theirs = np.intersect1d(windows.rows, each.windows.rows, return_indices=True)
        logs[ours, :, number] = windows.target.scores_of(each.outputs[theirs]) - usual
    return logs


def _fit_weights(
    base: Array, terms: Array, windows: Windows, penalty: float
) -> tuple[Array, float]:
    """The weights from 0 to 1 that give `base + terms @ weights` least loss, and what they save."""
    row_loss = windows.target.loss(windows.y, windows.weights())

    def loss(weights: Array) -> tuple[float, Array]:
        value, errors = row_loss(base + terms @ weights)
        gradient = np.tensordot(errors, terms, 2)
        return value + penalty * ((weights - 1) ** 2).sum(), gradient + 2 * penalty * (weights - 1)

    start = np.zeros(terms.shape[-1])
    best = minimize(loss, start, jac=True, bounds=[(0, 1)] * len(start))
    return best.x, loss(start)[0] - best.fun


def _preceded_by(last: bytes, parts: Mapping[str, Learner]) -> bytes:
    """One graph, in which `last` finds each part's outputs as `NAME/output`."""
    import onnx

    model = onnx.load_from_string(last)
    graphs = [
        onnx.compose.add_prefix_graph(
            onnx.load_from_string(part.export()).graph, f"{name}/", rename_inputs=False
        )
        for name, part in parts.items()
    ] + [model.graph]
    whole = onnx.helper.make_graph(
        [node for graph in graphs for node in graph.node],
        model.graph.name,
        list({value.name: value for graph in graphs for value in graph.input}.values()),
        model.graph.output,
        [constant for graph in graphs for constant in graph.initializer],
    )
    model.graph.CopyFrom(whole)
    return model.SerializeToString()
