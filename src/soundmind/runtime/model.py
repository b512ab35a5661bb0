"""Predicting from a model file."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import dataclass, replace
from itertools import chain, compress
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.findings import Finding
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import Fault
from soundmind.graphs import Graph
from soundmind.keywords import DataKeywords, OperatingPoint, spelled_out
from soundmind.machine import core_count
from soundmind.progress import in_parallel, track
from soundmind.recording import Array
from soundmind.runtime.model_file import (
    Manifest,
    ModelFile,
    damaged,
    model_path,
    read_model_file,
    write_model_file,
)
from soundmind.runtime.parts import Options, Part, parts_of
from soundmind.runtime.prediction import Prediction
from soundmind.runtime.sources import Sources
from soundmind.storage import output_file
from soundmind.tasks.target import Verdict, operating_point
from soundmind.tasks.trials import Trials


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


class Model:
    """A trained model, which you get from `load` or as `Run.model`.

    Several threads may use it at once, and it can be pickled.

    Parameters
    ----------
    file : ModelFile
        The contents of a model file.
    threads : int, optional
        How many threads its graphs use, by default one for each core.

    Methods
    -------
    predict, timeline
        Give the answer for whole recordings, or for each window.
    at, adapt
        Make a model for another operating point, or for another person or site.
    save
        Write the model file.

    Examples
    --------
    >>> model = soundmind.load("run/model.smind")
    >>> model.classes, model.manifest.front_end.rate
    (('calm', 'tense'), 128.0)
    """

    def __init__(self, file: ModelFile, *, threads: int | None = None) -> None:
        self._threads = threads = threads or core_count()
        self.file = file
        self.extractor = Extractor(file.manifest.front_end, file.encoders, threads=threads)
        self._learner = Graph(file.learner, threads=threads)

    @property
    def manifest(self) -> Manifest:
        """The model's description: its settings, front end, target and scores."""
        return self.file.manifest

    @property
    def classes(self) -> tuple[Any, ...]:
        """The classes, in the type that they were given in, or the tags. A regression has none."""
        return self.manifest.target.values

    @property
    def trials(self) -> Trials | None:
        """How its items are cut, if it was trained on trials."""
        return self.manifest.trials

    def __reduce__(self) -> tuple[object, ...]:
        """Loaded graphs cannot travel, so another process loads its own."""
        return Model, (self.file,)

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def save(self, path: str | PathLike[str], *, force: bool = False) -> Path:
        """Write the model file.

        Parameters
        ----------
        path : path
            Where to write. Its name usually ends in .smind.
        force : bool
            Replace a file that is there.

        Returns
        -------
        Path
            The file that was written.

        Examples
        --------
        >>> model.save("copy.smind").name
        'copy.smind'
        """
        location = Path(path).expanduser()
        with output_file(location, force=force) as partial:
            write_model_file(partial, self.file)
        return location

    @spelled_out
    def at(self, **point: Unpack[OperatingPoint]) -> Self:
        """Fit the model's answers to the place where it is used, without retraining.

        Parameters
        ----------
        **point
            The operating point.

        Returns
        -------
        Model
            A new model. This one is unchanged.

        Examples
        --------
        >>> screening = model.at(prevalence={"tense": 0.05}, sensitivity={"tense": 0.9})
        >>> screening.predict("new.edf").label
        'tense'
        """
        calibration = self.manifest.calibration
        for name in "false_alarms", "background":
            if point.get(name) is not None and not self.manifest.detects:
                option = name.replace("_", "-")
                raise InputError(f"--{option} is for a model that was trained with --detect.")
        if (site := point.pop("background", None)) is not None:
            from soundmind.runtime.events import at_site

            calibration = at_site(self, site)
        calibration = calibration.at(self.manifest.classes, point)
        moved = copy(self)
        moved.file = replace(
            self.file, manifest=self.manifest.model_copy(update={"calibration": calibration})
        )
        return moved

    @spelled_out
    def adapt(
        self,
        data: Any,
        *,
        labels: Iterable[object] | None = None,
        subjects: Iterable[object] | None = None,
        ignore_labels: bool = False,
        **options: Unpack[DataKeywords],
    ) -> "Model":
        """Fit the model to a new person, session, microphone or site.

        About 15 items in the usual mix of classes help, and one labelled item for each class helps
        more.

        Parameters
        ----------
        data : path, array, list, MNE Raw or Epochs, or DataFrame
            A sample of theirs, in any form that `train` takes.
        labels : iterable, shape (items,), optional
            For data in memory: each item's label, or None where it is not known.
        subjects : iterable, shape (items,), optional
            For data in memory: each item's person.
        ignore_labels : bool
            Take every item as unlabelled.
        **options
            How to find, read and label the data.

        Returns
        -------
        Model
            A new model. This one is unchanged.

        Raises
        ------
        InputError
            If the sample is faulty or seems to be noise.

        Examples
        --------
        >>> adapted = model.adapt("new-site/study.csv")
        >>> adapted.predict("new.edf").label
        'tense'
        """
        from soundmind.runtime.adaptation import adapt

        return adapt(self, data, labels, subjects, {**options}, ignore_labels=ignore_labels)

    def with_learner(self, file: ModelFile) -> Self:
        """The model of a file that has this one's front end, without loading its encoders again."""
        twin = copy(self)
        twin.file, twin._learner = file, Graph(file.learner, threads=self._threads)
        return twin

    @spelled_out
    def predict(
        self,
        source: Any,
        *,
        columns: Mapping[str, str] | None = None,
        on_failure: OnFailure = None,
        **options: Unpack[Options],
    ) -> Prediction | list[Prediction]:
        """Give the model's answer for one recording or many.

        Parameters
        ----------
        source : path, array, list, or MNE Raw or Epochs
            A recording, a folder, a table or a list of sources. An array is (samples,), (channels,
            samples) or (trials, channels, samples), with EEG in microvolts and sound with full
            scale at 1. A model of sound or of one unnamed channel also takes (items, samples).
        columns : dict, optional
            For a table: our name for a column, and the name that it has there.
        on_failure : callable, optional
            Is called with the InputError of each file that cannot be used, and the others are
            predicted. Without it, one error lists all such files.
        **options
            How to read the recordings, and the operating point.

        Returns
        -------
        Prediction or list of Prediction
            One recording gives one prediction. A folder, a table, a list or a source of many trials
            gives a list. So does a recording whose events the model cuts epochs around, and any
            call with `on_failure`.

        Examples
        --------
        >>> model.predict("new.edf").label
        'tense'
        >>> [one.label for one in model.predict(signals[:2], rate=128, channel_names=names)]
        ['calm', 'tense']
        """
        front_end = self.manifest.front_end
        # Two rows of sound are stereo.
        most_rows = 2 if front_end.modality == "sound" else 1
        has_rows = isinstance(source, np.ndarray) and source.ndim == 2 and len(source) > most_rows
        if has_rows and (front_end.modality == "sound" or front_end.channel_count == 1):
            source = list(source)
        sources = Sources(source, self.manifest, columns, **options)
        parts = list(chain.from_iterable(sources.open(on_failure)))
        predictions = load(self, **operating_point(options)).predict_parts(parts, on_failure)
        is_list = isinstance(source, list | tuple) or sources.has_listing or on_failure is not None
        return predictions if is_list or not parts[0].is_whole else predictions[0]

    @spelled_out
    def timeline(
        self,
        source: Any,
        *,
        columns: Mapping[str, str] | None = None,
        on_failure: OnFailure = None,
        **options: Unpack[Options],
    ) -> Iterator[Prediction]:
        """Give a prediction for each window in turn, in memory that does not grow with length.

        Parameters
        ----------
        source, columns, on_failure
            As for `predict`.
        **options
            How to read the recordings, and the operating point.

        Returns
        -------
        iterator of Prediction
            Each has the `start` and `stop` of its window, in seconds.

        Examples
        --------
        >>> first, *_, last = model.timeline("long.edf")
        >>> (first.start, first.label), (last.stop, last.label)
        ((0.0, 'calm'), (60.0, 'tense'))
        """
        opened = Sources(source, self.manifest, columns, **options).open(on_failure)
        model = load(self, **operating_point(options))
        return model.windows_of(list(chain.from_iterable(opened)), on_failure)

    def windows_of(
        self, parts: Sequence[Part], on_failure: OnFailure = None
    ) -> Iterator[Prediction]:
        for part in parts:
            try:
                for outputs in self._run(part, show_progress=True):
                    yield from self.by_window(outputs, part)
            except InputError as error:
                all_or_raise([error], on_failure)

    def open(self, sources: Sequence[Any], **options: Unpack[Options]) -> list[Part]:
        """The items in these sources. One error lists all that do not suit the model."""
        opening = attempting(lambda source: parts_of(source, self.manifest, **options))
        return [part for parts in all_or_raise(map(opening, sources)) for part in parts]

    def predict_parts(
        self, parts: Sequence[Part], on_failure: OnFailure = None
    ) -> list[Prediction]:
        return [
            self._prediction(verdict, part, part.start, part.stop)
            for part, verdict in self.verdicts(parts, on_failure)
        ]

    def verdicts(
        self, parts: Sequence[Part], on_failure: OnFailure = None
    ) -> list[tuple[Part, Verdict]]:
        @attempting
        def judge(part: Part) -> tuple[Part, Verdict]:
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
        lost = np.any([batch.interpolated.any(axis=0) for batch in batches], axis=0)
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
        verdicts, part = self.window_verdicts(outputs), self._noted(part, [outputs])
        spans_s = (part.start or 0.0) + np.column_stack([outputs.start_s, outputs.stop_s])
        for verdict, (start_s, stop_s) in zip(verdicts, spans_s.tolist(), strict=True):
            yield self._prediction(verdict, part, round(start_s, 6), round(stop_s, 6))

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


@spelled_out
def load(path: str | PathLike[str] | Model, **point: Unpack[OperatingPoint]) -> Model:
    """Open a saved model.

    Parameters
    ----------
    path : path or Model
        A model file, or the folder of a run. A Model is returned as it is.
    **point
        The operating point, as for `Model.at`.

    Returns
    -------
    Model
        The model, ready to predict.

    Raises
    ------
    ModelFileError
        If the file is damaged, or newer than this version can read.

    Examples
    --------
    >>> soundmind.load("run/model.smind").predict("new.edf").label
    'tense'
    """
    model = path if isinstance(path, Model) else _opened(model_path(path))
    return model.at(**point) if any(value is not None for value in point.values()) else model


def _opened(path: Path) -> Model:
    file = read_model_file(path)
    try:
        return Model(file)
    except Exception as error:  # onnxruntime's errors share no narrower base.
        raise damaged(path, "a graph in it does not load") from error
