"""The stages of the fatigue system that need no labels: scaling, selection and the C-RBM."""

from typing import Any

import numpy as np

from soundmind.features.fatigue import FATIGUE_FEATURES
from soundmind.frontend.windows import Windows
from soundmind.graph_builder import GraphBuilder
from soundmind.learn.crbm import ConvolutionalRBM
from soundmind.learn.fatigue.settings import FatigueSettings
from soundmind.learn.ridge.feature_maps import Standardised
from soundmind.learn.selection import PearsonPcaSelector
from soundmind.recording import Array

ARRAY = "fatigue"


class FatigueMaps:
    """From the front end's features to flat float32 maps of `shape` (planes, lines, columns)."""

    def __init__(self, windows: Windows, settings: FatigueSettings, seed: int) -> None:
        self._standardised = Standardised(windows, (ARRAY,))
        width = windows.arrays[ARRAY].shape[1]
        # The C-RBM wants each feature, not each row, to have a variance of 1.
        self._gain = np.sqrt(width)
        self._selector = PearsonPcaSelector(settings.features, per_channel=len(FATIGUE_FEATURES))
        self._columns = self._selector.fit(self._standardised(windows)).get_support(indices=True)
        self.shape = (1, width // len(FATIGUE_FEATURES), settings.features)
        self.crbm = None
        if settings.crbm_filters:
            self.crbm = ConvolutionalRBM(
                settings.crbm_filters,
                columns=settings.features,
                kernel=settings.crbm_kernel,
                epochs=settings.crbm_epochs,
                # Few windows would otherwise give too few steps to learn anything.
                batch_size=int(np.clip(len(windows) // 16, 2, 32)),
                random_state=seed,
            ).fit(self.selected(windows))
            self.shape = self.crbm.output_shape_

    def selected(self, windows: Windows) -> Array:
        """What the C-RBM takes."""
        return self._standardised(windows)[:, self._columns].astype(np.float64) * self._gain

    def __call__(self, windows: Windows) -> Array:
        selected = self.selected(windows)
        return (self.crbm.transform(selected) if self.crbm else selected).astype(np.float32)

    def export(self, graph: GraphBuilder) -> str:
        columns = graph.integers(self._columns)
        selected = graph.op("Gather", self._standardised.columns(graph), columns, axis=1)
        maps = graph.op("Mul", graph.cast(selected, np.float64), graph.doubles(self._gain))
        return graph.cast(self.crbm.export(graph, maps) if self.crbm else maps, np.float32)

    def details(self) -> dict[str, Any]:
        kept = [FATIGUE_FEATURES[number] for number in self._selector.kept_]
        return {"kept_features": kept, "crbm_errors": self.crbm.errors_ if self.crbm else None}
