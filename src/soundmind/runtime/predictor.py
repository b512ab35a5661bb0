"""A model file's loaded graphs: from the windows of a part to outputs, verdicts and predictions."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, compress
from typing import Self

import numpy as np

from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.findings import Finding
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import Fault
from soundmind.graphs import Graph
from soundmind.progress import in_parallel, one_blas_thread, track
from soundmind.recording import Array
from soundmind.runtime.model_file import Manifest, ModelFile, damaged
from soundmind.runtime.parts import Part
from soundmind.runtime.prediction import Prediction
from soundmind.tasks.target import Verdict


@dataclass(frozen=True)
class Outputs:
    """What the model makes of some windows."""

    learner: Array
    """(windows, outputs). Probabilities of classes take all as equally common."""
    novelty: Array
    fault: Array
    start_s: Array
    stop_s: Array
    interpolated: Array
    """(windows, channels)"""


class Predictor:
    """What a `Model`, a stream and the service all predict with. Threads may share one."""

    def __init__(self, file: ModelFile, threads: int) -> None:
        self.file, self._threads = file, threads
        self.extractor = Extractor(file.manifest.front_end, file.encoders, threads=threads)
        self._learner = Graph(file.learner, threads=threads)

    @property
    def manifest(self) -> Manifest:
        return self.file.manifest

    def with_file(self, file: ModelFile) -> Self:
        """For a file with the same front end. Only a learner that has changed is loaded."""
        twin = copy(self)
        twin.file = file
        if file.learner is not self.file.learner:
            twin._learner = Graph(file.learner, threads=self._threads)
        return twin

    def timeline(self, parts: Sequence[Part], on_failure: OnFailure = None) -> Iterator[Prediction]:
        for part in parts:
            try:
                for outputs in self._run(part, show_progress=True):
                    yield from self.by_window(outputs, part)
            except InputError as error:
                all_or_raise([error], on_failure)

    def predict(self, parts: Sequence[Part], on_failure: OnFailure = None) -> list[Prediction]:
        return [
            self._prediction(verdict, part, part.start, part.stop)
            for part, verdict in self.verdicts(parts, on_failure)
        ]

    def verdicts(
        self, parts: Sequence[Part], on_failure: OnFailure = None
    ) -> list[tuple[Part, Verdict]]:
        @attempting
        def judge(part: Part) -> tuple[Part, Verdict]:
            # On matrices this small, further threads only spin.
            with one_blas_thread(look_for_libraries=False):
                batches = list(self._run(part, show_progress=len(parts) == 1))
            return self._noted(part, batches), self._pooled(batches)

        def judge_bundle(bundle: Sequence[Part]) -> list[tuple[Part, Verdict] | InputError]:
            # If one of them fails, they are done again one by one, so that only it is lost.
            with suppress(InputError):
                if len(bundle) > 1:
                    each = (
                        [*map(self.outputs, own)] for own in self.extractor.extract_bundle(bundle)
                    )
                    pairs = zip(bundle, each, strict=True)
                    return [(self._noted(part, own), self._pooled(own)) for part, own in pairs]
            return list(map(judge, bundle))

        bundles = self.extractor.bundled(parts)
        is_one = len(bundles) <= 1
        done = (
            map(judge_bundle, bundles)
            if is_one
            else in_parallel(judge_bundle, bundles, "Predicting")
        )
        return all_or_raise(chain.from_iterable(done), on_failure)

    def outputs(self, arrays: Mapping[str, Array]) -> Outputs:
        """Run the learner on what `extractor` gives."""
        return self.embedded(arrays)[0]

    def embedded(self, arrays: Mapping[str, Array]) -> tuple[Outputs, Array]:
        """`outputs`, and the (windows, features) embedding."""
        results = self._learner(arrays)
        count, target = len(arrays["fault"]), self.manifest.target
        embedding = results.get("embedding", np.empty(0))
        is_shaped = np.shape(results.get(target.output, ())) == (count, target.width)
        if not (is_shaped and self.file.novelty.fits(embedding) and len(embedding) == count):
            raise damaged("The model", "its learner does not fit its manifest")
        if not np.isfinite(results[target.output]).all():
            raise InputError(
                "The model gives no answer for this signal, whose values may be too large "
                "to compute with. Give EEG in microvolts, and sound with full scale at 1."
            )
        calibration, interpolated = self.manifest.calibration, arrays["interpolated"]
        faults, novelty = calibration.faults(arrays["fault"]), self.file.novelty(embedding)
        if interpolated.any():
            tolerance, channels = calibration.tolerance, self.manifest.front_end.channels
            allowed = tolerance.allows(interpolated, channels)
            faults = np.where(allowed | (faults != Fault.NONE), faults, Fault.INTERPOLATED)
            # A flat or missing channel may be the recording's reference, which changes all the
            # others. So the rest must look typical, and not merely possible.
            margin = max(calibration.novelty_margin - tolerance.novelty, 0)
            novelty += margin * tolerance.lost(interpolated, channels).any(axis=1)
        outputs = Outputs(
            results[target.output],
            novelty,
            faults,
            arrays["start_s"],
            arrays["stop_s"],
            interpolated,
        )
        return outputs, embedding

    def pooled(self, batches: Sequence[Outputs], part: Part) -> Prediction:
        """The prediction for a part, from all of its windows."""
        noted = self._noted(part, batches)
        return self._prediction(self._pooled(batches), noted, part.start, part.stop)

    def _noted(self, part: Part, batches: Sequence[Outputs]) -> Part:
        """The part, with a finding if channels of it were interpolated."""
        return self._lacking(part, np.vstack([b.interpolated for b in batches]).max(axis=0))

    def _lacking(self, part: Part, lost: Array) -> Part:
        if not lost.any():
            return part
        names = ", ".join(compress(self.manifest.front_end.channels, lost))
        message = f"has channels that are missing, dead or railed, and were interpolated: {names}."
        findings = (*part.recording.findings, Finding("channels", message))
        return replace(part, recording=replace(part.recording, findings=findings))

    def _pooled(self, batches: Sequence[Outputs]) -> Verdict:
        outputs, novelties, faults = (
            np.concatenate([getattr(batch, name) for batch in batches])
            for name in ("learner", "novelty", "fault")
        )
        return self.manifest.calibration.decide(self.manifest.classes, outputs, novelties, faults)

    def window_verdicts(self, outputs: Outputs) -> Iterator[Verdict]:
        return self.manifest.calibration.decide_each(
            self.manifest.classes, outputs.learner, outputs.novelty, outputs.fault
        )

    def by_window(self, outputs: Outputs, part: Part) -> Iterator[Prediction]:
        spans_s = (part.start or 0.0) + np.column_stack([outputs.start_s, outputs.stop_s])
        windows = self.window_verdicts(outputs), outputs.interpolated, spans_s.tolist()
        for verdict, lost, (start_s, stop_s) in zip(*windows, strict=True):
            own = self._lacking(part, lost)
            yield self._prediction(verdict, own, round(start_s, 6), round(stop_s, 6))

    def _run(self, part: Part, *, show_progress: bool) -> Iterator[Outputs]:
        batches = map(self.outputs, self.extractor.extract(part))
        if not show_progress:
            return batches
        total_s = round(part.recording.duration_s)
        return track(batches, "Predicting", total=total_s, position=lambda done: done.stop_s[-1])

    def _prediction(
        self, verdict: Verdict, part: Part, start: float | None, stop: float | None
    ) -> Prediction:
        name = part.recording.name
        return Prediction(
            name,
            **self.manifest.target.fields(verdict),
            sure=verdict.reason is None,
            reason=verdict.reason,
            trial=part.trial,
            start=start,
            stop=stop,
            findings=tuple(
                replace(finding, message=f"{name} {finding.message}", files=(name,))
                for finding in part.recording.findings
            ),
        )
