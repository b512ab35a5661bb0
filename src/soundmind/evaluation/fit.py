"""One fit and all that is asked of it, in a form that can be done anywhere and stored."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from pydantic import TypeAdapter

from soundmind.evaluation.experiment import Experiment
from soundmind.frontend.augmentation import CONDITIONS
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import Windows
from soundmind.jobs.checkpoints import Record
from soundmind.learn.calibration import CalibratedLearner, fit_with_decider
from soundmind.learn.learner import Learner
from soundmind.learn.variation import measure_variation
from soundmind.recipes.recipe import Recipe
from soundmind.recording import Array
from soundmind.runtime.correction import ScoreVariation, Variation
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.novelty import Novelty
from soundmind.tasks import StoredDecider
from soundmind.tasks.target import Decider

FEWEST_ITEMS_TO_ADAPT = 8
"""With fewer in a group, there are not enough both to adapt to and to test on."""
_ABLATED, _DEGRADED = "ablated:", "degraded:"
_MOST_ADAPTED_ROWS = 6000


@dataclass(frozen=True, eq=False)
class Fit:
    recipe: Recipe
    front_end: FrontEnd
    seed: int
    train: Windows
    test: Windows | None
    """Without its labels."""
    calibrates: bool = True
    """Whether to measure novelty too, which `sure` needs."""
    exports: bool = False
    ablations: Mapping[str, Mapping[str, Array]] = field(default_factory=dict)
    """Further ways to show the test windows, each with one row in place of all of some arrays."""
    probes: Windows | None = None
    """More windows to predict, which are not scored."""

    @classmethod
    def of(
        cls, experiment: Experiment, train: Windows, test: Windows | None = None, **asked: Any
    ) -> Self:
        unlabelled = None if test is None else test.without_labels()
        return cls(
            experiment.recipe,
            experiment.extractor.front_end,
            experiment.seed,
            train,
            unlabelled,
            **asked,
        )

    def run(self) -> Record:
        """What `Fitted` reads. The learner itself is dropped, and its memory with it."""
        learner, test = self.recipe.learner(self.front_end, self.seed), self.test
        if not self.calibrates:
            decider = fit_with_decider(learner, self.train)
            fitted = {"decider": decider.model_dump(), "details": json.dumps(learner.details())}
            return fitted if test is None else {**fitted, "outputs": learner.predict(test)}
        calibrated = CalibratedLearner.fit(learner, self.train)
        record: Record = {
            "calibration": calibrated.calibration.model_dump(),
            "details": json.dumps(learner.details()),
        }
        if test is not None:
            record["outputs"], record["novelties"] = calibrated.predict(test)
            for name, rows in self.ablations.items():
                record[_ABLATED + name] = learner.predict(_showing(test, rows))
            for condition in CONDITIONS:
                if copies := test.copied(condition):
                    record[_DEGRADED + condition] = learner.predict(copies)
        if test is None or np.bincount(test.one_per_item().group).max() >= FEWEST_ITEMS_TO_ADAPT:
            record |= _variation(learner, self.train, test)
        if self.probes:
            record["probed"], record["probed_novelties"] = calibrated.predict(self.probes)
        if self.exports:
            record["graph"] = np.frombuffer(calibrated.export(self.train), np.uint8)
            record["novelty"] = calibrated.novelty.table
            record["front_end"] = learner.needs(self.front_end).model_dump_json()
        return record


@dataclass(frozen=True)
class Fitted:
    """The outcome of a `Fit`. It has only the parts that were asked for."""

    record: Record

    @property
    def outputs(self) -> Array:
        """Of each test window."""
        return self.record["outputs"]

    @property
    def novelties(self) -> Array:
        return self.record["novelties"]

    @property
    def probed(self) -> Array:
        """The outputs for `Fit.probes`."""
        return self.record["probed"]

    @property
    def probed_novelties(self) -> Array:
        return self.record["probed_novelties"]

    @property
    def ablated(self) -> dict[str, Array]:
        """The outputs under each of `Fit.ablations`."""
        names = (name for name in self.record if name.startswith(_ABLATED))
        return {name.removeprefix(_ABLATED): self.record[name] for name in names}

    def degraded(self, condition: str) -> Array:
        """The outputs for the test windows' copies of that kind."""
        return self.record[_DEGRADED + condition]

    @property
    def calibration(self) -> Calibration:
        return Calibration(**self.record["calibration"])

    @property
    def decider(self) -> Decider:
        """Of a fit that does not calibrate."""
        return TypeAdapter(StoredDecider).validate_python(self.record["decider"])

    @property
    def details(self) -> dict[str, Any]:
        return json.loads(self.record["details"])

    @property
    def front_end(self) -> FrontEnd:
        """What the graph needs."""
        return FrontEnd.model_validate_json(self.record["front_end"])

    @property
    def variation(self) -> Variation | None:
        if "variation" not in self.record:
            return None
        return Variation(ScoreVariation(**self.record["variation"]), self.record["table"])

    @property
    def test_features(self) -> tuple[Array, Array]:
        """Some or all row numbers of the test windows, and their `Variation.columns`."""
        return self.record["feature_rows"], self.record["features"]

    @property
    def graph(self) -> bytes:
        return self.record["graph"].tobytes()

    @property
    def novelty(self) -> Novelty:
        return Novelty(self.record["novelty"])


def _variation(learner: Learner, train: Windows, test: Windows | None) -> Record:
    variation = measure_variation(learner, train)
    if variation is None:
        return {}
    record: Record = {"variation": variation.scores.model_dump(), "table": variation.table}
    if test is not None:
        rows = np.sort(np.random.default_rng(0).permutation(len(test))[:_MOST_ADAPTED_ROWS])
        features = [learner.embed(b)[:, variation.columns] for b in test.take(rows).batches()]
        record |= {"feature_rows": rows, "features": np.vstack(features)}
    return record


def _showing(windows: Windows, rows: Mapping[str, Array]) -> Windows:
    fixed = {name: np.broadcast_to(row, windows.arrays[name].shape) for name, row in rows.items()}
    return replace(windows, arrays={**windows.arrays, **fixed})
