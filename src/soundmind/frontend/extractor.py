"""Runs a front end: a recording in, one record of named arrays for each window out."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from soundmind.data.dataset import Item
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.source import Source
from soundmind.frontend.steps import step
from soundmind.frontend.stream import Batch, cut_recording
from soundmind.graphs import Graph
from soundmind.recording import Array, Recording

# The encoders halve time up to five times, and need something left.
_SHORTEST_ENCODED_S = 0.4


class Extractor:
    """A front end with its encoders loaded. Several threads may use it at once."""

    def __init__(
        self, front_end: FrontEnd, encoders: Mapping[str, bytes], *, threads: int = 1
    ) -> None:
        self.front_end = front_end
        self._steps = {name: step(name) for name in front_end.steps}
        self._side_steps = [step(name) for name in front_end.side_steps]
        self._graphs = {name: Graph(encoders[name], threads=threads) for name in front_end.encoders}
        self._encoders = [graph for graph in self._graphs.values() if graph.inputs == ("samples",)]

    def describe(self, windows: Array) -> dict[str, Array]:
        """What the steps and encoders make of (windows, channels, samples), in float32."""
        arrays = {
            name: module.compute(windows, self.front_end).astype(np.float32, copy=False)
            for name, module in self._steps.items()
        }
        if self._encoders:
            lacking = round(_SHORTEST_ENCODED_S * self.front_end.rate) - windows.shape[-1]
            clips = np.pad(windows[:, 0], [(0, 0), (0, max(lacking, 0))]).astype(np.float32)
            for encoder in self._encoders:
                # One at a time is no slower on a CPU, and keeps the memory small.
                outputs = [encoder({"samples": clip[None]}) for clip in clips]
                for name in encoder.outputs:
                    arrays[name] = np.concatenate([output[name] for output in outputs])
        return arrays

    def arrays(self, batch: Batch) -> dict[str, Array]:
        """`describe`, with each window's `start_s`, `stop_s`, `fault` and `spectrum`."""
        return self.describe(batch.samples) | {
            "start_s": batch.start_s,
            "stop_s": batch.start_s + batch.samples.shape[-1] / self.front_end.rate,
            "fault": batch.fault,
            "spectrum": batch.spectrum.astype(np.float32),
        }

    def extract(self, source: Source) -> Iterator[dict[str, Array]]:
        """`arrays` for batch after batch of the source's windows, with those of the side steps."""
        sides = [side.start(source, self.front_end, self._graphs) for side in self._side_steps]
        for batch in cut_recording(self.front_end, source.recording):
            arrays = self.arrays(batch)
            for side in sides:
                arrays |= side(arrays["start_s"], arrays["stop_s"])
            yield arrays

    def side_identity(self, source: Source) -> bytes:
        return repr([side.identity(source) for side in self._side_steps]).encode()

    @cached_property
    def layout(self) -> list[tuple[str, np.dtype[np.generic], tuple[int, ...]]]:
        """The name, type and shape of each array of one window."""
        front_end = self.front_end
        names = (*front_end.channels, *[""] * (front_end.channel_count or 1))
        channels = names[: front_end.channel_count or front_end.width]
        blank = np.zeros((len(channels), 16))
        recording = Recording(
            "", front_end.modality, front_end.rate, channels, 16, lambda *_: iter([blank])
        )
        arrays = next(self.extract(Item("", recording, None)))
        return [(name, array.dtype, array.shape[1:]) for name, array in arrays.items()]
