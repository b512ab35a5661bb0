"""Runs a front end: a recording in, one record of named arrays for each window out."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

import numpy as np

from soundmind.data.dataset import Item
from soundmind.errors import InputError
from soundmind.frontend.analysis import Analysis
from soundmind.frontend.companions import Source, companions_of
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.faults import SURVEY_BANDS_HZ
from soundmind.frontend.steps import step
from soundmind.frontend.stream import Batch, cut_recording, cut_together
from soundmind.graphs import Graph
from soundmind.progress import working_ahead
from soundmind.recording import Array, Recording

# The encoders halve time up to five times, and need something left.
SHORTEST_ENCODED_S = 0.4
_BUNDLE_VALUES = 2**16

AnySource = TypeVar("AnySource", bound=Source)


class Extractor:
    """A front end with its encoders loaded. Several threads may use it at once."""

    def __init__(
        self, front_end: FrontEnd, encoders: Mapping[str, bytes], *, threads: int = 1
    ) -> None:
        self.front_end = front_end
        self._serialised = encoders
        self._steps = {name: step(name) for name in front_end.steps}
        self._sharing = {name for name in self._steps if hasattr(step(name), "TAKES_ANALYSIS")}
        self._companions = companions_of(front_end).values()
        self._graphs = {name: Graph(encoders[name], threads=threads) for name in front_end.encoders}
        self._encoders = [graph for graph in self._graphs.values() if graph.inputs == ("samples",)]

    def __reduce__(self) -> tuple[object, ...]:
        """Loaded graphs cannot travel, so another machine loads its own."""
        return type(self), (self.front_end, dict(self._serialised))

    def describe(self, windows: Array) -> dict[str, Array]:
        """What the steps and encoders make of (windows, channels, samples), in float32."""
        analysis = Analysis(windows, self.front_end) if self._sharing else None
        arrays = {}
        for name, module in self._steps.items():
            shared = [analysis] if name in self._sharing else []
            array = module.compute(windows, self.front_end, *shared)
            arrays[name] = array.astype(np.float32, copy=False)
        if self._encoders:
            lacking = round(SHORTEST_ENCODED_S * self.front_end.rate) - windows.shape[-1]
            clips = np.pad(windows[:, 0], [(0, 0), (0, max(lacking, 0))]).astype(np.float32)
            for encoder in self._encoders:
                # One at a time is no slower on a CPU, and keeps the memory small.
                outputs = [encoder({"samples": clip[None]}) for clip in clips]
                for name in encoder.outputs:
                    arrays[name] = np.concatenate([output[name] for output in outputs])
        return arrays

    def arrays(self, batch: Batch) -> dict[str, Array]:
        """`describe`, with each window's `start_s`, `stop_s`, `fault` and so on."""
        return self.describe(batch.samples) | self._about(batch)

    def _about(self, batch: Batch) -> dict[str, Array]:
        return {
            "start_s": batch.start_s,
            "stop_s": batch.start_s + batch.samples.shape[-1] / self.front_end.rate,
            "fault": batch.fault,
            "interpolated": batch.interpolated,
            "spectrum": batch.spectrum.astype(np.float32),
        }

    def extract(self, source: Source) -> Iterator[dict[str, Array]]:
        """`arrays` for batch after batch of the source's windows, with those of the companions."""
        return (arrays for _, arrays in self.extract_batches(source))

    def bundled(self, sources: Sequence[AnySource]) -> list[Sequence[AnySource]]:
        """The sources in order, with short ones in bundles that `extract_bundle` does quickly.

        For a single trial, the steps spend most of their time in being called.
        """
        if self.front_end.encoders or self._companions:
            return [[source] for source in sources]
        bundles: list[list[AnySource]] = []
        room = 0.0
        for source in sources:
            values = source.recording.duration_s * self.front_end.rate * self.front_end.width
            if values > room:
                bundles.append([])
                room = _BUNDLE_VALUES
            bundles[-1].append(source)
            room -= values
        return list(bundles)

    def extract_bundle(self, sources: Sequence[Source]) -> list[list[dict[str, Array]]]:
        """What `extract` gives for each source of one of the `bundled`."""
        if len(sources) == 1 or any(source.recording.is_blank for source in sources):
            return [list(self.extract(source)) for source in sources]
        cut = cut_together(self.front_end, [source.recording for source in sources])
        extracted = [[self._about(batch) for batch in batches] for batches in cut]
        by_length = defaultdict(list)
        for batch, arrays in zip(chain(*cut), chain(*extracted), strict=True):
            by_length[batch.samples.shape[-1]].append((batch.samples, arrays))
        for alike in by_length.values():
            described, done = self.describe(np.concatenate([own for own, _ in alike])), 0
            for own, arrays in alike:
                arrays |= {name: array[done : done + len(own)] for name, array in described.items()}
                done += len(own)
        return extracted

    def extract_batches(
        self, source: Source, *, hops_s: Sequence[float] = ()
    ) -> Iterator[tuple[Batch, dict[str, Array]]]:
        """`extract`, with the windows themselves, and at other hops if any are given."""
        readers = [each.reader(source, self.front_end, self._graphs) for each in self._companions]
        batches = self._cut(source.recording, hops_s)
        for batch, arrays in working_ahead(lambda batch: (batch, self.arrays(batch)), batches):
            for reader in readers:
                arrays |= reader(arrays["start_s"], arrays["stop_s"])
            yield batch, arrays

    def _cut(self, recording: Recording, hops_s: Sequence[float]) -> Iterator[Batch]:
        if not self.front_end.reads_signal:
            # One window stands for the item, and what its sound is like does not matter.
            samples = np.broadcast_to(
                0.0, (1, 1, math.ceil(recording.duration_s * self.front_end.rate))
            )
            spectrum = np.zeros((1, 1, len(SURVEY_BANDS_HZ["sound"])))
            hops = np.ones((1, len(hops_s) or 1), bool)
            faults, interpolated = np.zeros(1, np.int8), np.zeros((1, 1), bool)
            return iter([Batch(np.zeros(1), samples, faults, spectrum, hops, interpolated)])
        if recording.is_blank:
            raise InputError(
                "The table has text and no path column, and this model needs recordings. Add the "
                "column, or train on the text with --model auto or --model speech-text."
            )
        return cut_recording(self.front_end, recording, hops_s)

    def companion_identity(self, source: Source) -> bytes:
        return repr([each.identity(source) for each in self._companions]).encode()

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
