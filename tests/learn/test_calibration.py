import numpy as np

from soundmind.frontend.windows import Windows
from soundmind.learn.calibration import CalibratedLearner
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.tasks.classes.target import Classes


def alternating(rows, seed):
    """Items of one window each, whose two classes take turns."""
    each = np.arange(rows)
    x = np.random.default_rng(seed).standard_normal((rows, 20), np.float32)
    x[:, :5] += 6 * (each[:, None] % 2)
    arrays = {"x": x, "fault": np.zeros(rows, int)}
    return Windows(arrays, each, each, each // 50, each % 2, Classes.numbered(2))


def test_both_classes_are_familiar_when_they_take_turns_in_a_large_data_set():
    fitted = CalibratedLearner.fit(RidgeEnsemble([View(("x",), (0.2,))]), alternating(1500, 0))
    new = alternating(400, 1)
    is_familiar = fitted.predict(new)[1] <= fitted.calibration.item_novelty
    assert min(is_familiar[new.y == label].mean() for label in (0, 1)) > 0.85
