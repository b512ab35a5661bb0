"""A trained model, as users hold it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np

from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.frontend.extractor import Extractor
from soundmind.keywords import DataKeywords, OperatingPoint, spelled_out
from soundmind.machine import core_count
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
from soundmind.runtime.predictor import Predictor
from soundmind.runtime.sources import Sources
from soundmind.storage import output_file
from soundmind.tasks.target import operating_point
from soundmind.tasks.trials import Trials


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
        self.predictor = Predictor(file, threads or core_count())

    @property
    def file(self) -> ModelFile:
        """The contents of its model file."""
        return self.predictor.file

    @property
    def extractor(self) -> Extractor:
        """Its front end, whose `extract` gives the arrays that an exported graph takes."""
        return self.predictor.extractor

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

    def _with_file(self, file: ModelFile) -> Self:
        twin = object.__new__(type(self))
        twin.predictor = self.predictor.with_file(file)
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

            calibration = at_site(self.predictor, site)
        calibration = calibration.at(self.manifest.classes, point)
        manifest = self.manifest.model_copy(update={"calibration": calibration})
        return self._with_file(replace(self.file, manifest=manifest))

    @spelled_out
    def adapt(
        self,
        data: Any,
        *,
        labels: Iterable[object] | None = None,
        subjects: Iterable[object] | None = None,
        ignore_labels: bool = False,
        **options: Unpack[DataKeywords],
    ) -> Self:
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

        return self._with_file(
            adapt(self.predictor, data, labels, subjects, {**options}, ignore_labels=ignore_labels)
        )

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
        predictions = load(self, **operating_point(options)).predictor.predict(parts, on_failure)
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
        return model.predictor.timeline(list(chain.from_iterable(opened)), on_failure)

    def open(self, sources: Sequence[Any], **options: Unpack[Options]) -> list[Part]:
        """The items in these sources, for `extractor`. One error lists all that do not suit."""
        opening = attempting(lambda source: parts_of(source, self.manifest, **options))
        return [part for parts in all_or_raise(map(opening, sources)) for part in parts]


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
