"""Long recordings to events, and those to tables, labels for Audacity and Raven, and a page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import astuple, dataclass, field
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from soundmind.data.discovery.sheets import write_table
from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.io.start_times import start_time
from soundmind.jobs.checkpoints import (
    Checkpoints,
    Record,
    digest_of,
    remembered,
    resumable,
    source_digest,
)
from soundmind.keywords import spelled_out
from soundmind.progress import announce
from soundmind.runtime.events import Event, OnWindow, Stretches, Track, find_events, outside
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Options, Part
from soundmind.runtime.sources import Sources
from soundmind.storage import output_file, require_free
from soundmind.tasks.target import operating_point

TABLE, UNSURE, PAGE = "events.csv", "unsure.csv", "timeline.html"
_RAVEN_HEADER = (
    "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)\t"
    "Confidence\tAnnotation\n"
)
_LEVEL_COLUMNS = {"sound": "level_dbfs", "eeg": "level_uv"}


@dataclass(frozen=True)
class Timeline:
    """What `monitor` found.

    Attributes
    ----------
    tracks : list of Track
        One for each recording, or for each row of a table.
    manifest : Manifest
        The description of the model that was used.

    Examples
    --------
    >>> timeline = soundmind.monitor(model, "long.edf")
    >>> [(track.name, track.duration_s, len(track.events)) for track in timeline.tracks]
    [('long.edf', 60.0, 2)]
    """

    tracks: list[Track]
    manifest: Manifest = field(repr=False)

    @property
    def events(self) -> list[Event]:
        """The events of all the recordings."""
        return [event for track in self.tracks for event in track.events]

    @property
    def page(self) -> str:
        """The text of timeline.html."""
        from soundmind.report.timeline import render_timeline

        return render_timeline(self.tracks, self.manifest)


@spelled_out
def monitor(
    model: Model | str | PathLike[str],
    source: Any,
    output: str | PathLike[str] | None = None,
    *,
    hop_s: float | None = None,
    force: bool = False,
    on_event: Callable[[Event], object] | None = None,
    on_window: OnWindow | None = None,
    columns: Mapping[str, str] | None = None,
    on_failure: OnFailure = None,
    **options: Unpack[Options],
) -> Timeline:
    """Find the events in long recordings, with their times.

    A run over several files that is stopped goes on from the last finished one.

    Parameters
    ----------
    model : Model or path
        A detector or a classifier, its file, or the folder of its run.
    source : path, array, list or MNE Raw
        One recording or many, as for `Model.predict`.
    output : path, optional
        The folder for events.csv, timeline.html, and labels for Audacity and Raven.
    hop_s : float, optional
        The time between windows in seconds. By default a detector goes at its own pace, and a
        classifier judges every quarter of a window.
    force : bool
        Replace earlier events in `output`.
    on_event : callable, optional
        Is called with each `Event` as soon as it ends.
    on_window : callable, optional
        Is called with each window's `Prediction`.
    columns, on_failure
        As for `Model.predict`.
    **options
        How to read the recordings, and the operating point.

    Returns
    -------
    Timeline
        The events of each recording.

    Examples
    --------
    >>> timeline = soundmind.monitor("run/model.smind", "long.edf", "events")
    >>> [event.label for event in timeline.events]
    ['calm', 'tense']
    """
    model = load(model, **operating_point(options))
    if not model.manifest.front_end.reads_signal:
        raise InputError("A model of text alone has no timeline. Leave out --timeline.")
    if not model.manifest.classes:
        raise InputError("A number has no events. For its value over time, add --json without -o.")
    if isinstance(source, list | tuple) and not source:
        raise InputError("There is no recording to look for events in. Give one or more.")
    opened = Sources(source, model.manifest, columns, **options).open(on_failure)
    stems = _stems([parts[0].recording.name for parts in opened])
    folder = None if output is None else Path(output).expanduser()
    if folder:
        for name in chain(_tables(model.manifest), [PAGE], *map(_label_files, stems)):
            require_free(folder / name, force=force)

    @attempting
    def followed(job: tuple[Sequence[Part], Path | None, str]) -> Track:
        return _track(model, *job, hop_s=hop_s, on_event=on_event, on_window=on_window)

    # Windows are not kept, so a caller who wants them gets every recording anew.
    resumes = folder and len(opened) > 1 and not (on_window or model.manifest.front_end.side_steps)
    with resumable() if resumes else nullcontext() as checkpoints:
        run = _digest(model, hop_s) if checkpoints else ""
        paths = [_checkpoint(checkpoints, run, parts) for parts in opened]
        if checkpoints and checkpoints.resumed:
            announce(f"Resuming: {checkpoints.resumed} of {len(opened)} recordings are finished.")
        places = [f" ({n} of {len(opened)})" * (len(opened) > 1) for n in range(1, len(opened) + 1)]
        jobs = zip(opened, paths, places, strict=True)
        tracks = list(map(followed, jobs))
        timeline = Timeline(all_or_raise(tracks, on_failure), model.manifest)
        if folder and timeline.tracks:
            pairs = zip(stems, tracks, strict=True)
            _write(timeline, folder, [stem for stem, own in pairs if isinstance(own, Track)], force)
    return timeline


def _checkpoint(checkpoints: Checkpoints | None, run: str, parts: Sequence[Part]) -> Path | None:
    """Named by the files' sizes and dates, as reading a season's recordings for a hash is slow."""
    recordings = [part.recording for part in parts]
    if not (checkpoints and recordings[0].origin):
        return None
    places = [(r.name, r.files, r.origin, r.channels, r.offset, r.n_samples) for r in recordings]
    return checkpoints.path(digest_of(run, places))


def _digest(model: Model, hop_s: float | None) -> str:
    learner = np.frombuffer(model.file.learner, np.uint8)
    return digest_of(source_digest(), model.manifest.model_dump_json(), learner, hop_s)


def _track(
    model: Model,
    parts: Sequence[Part],
    checkpoint: Path | None,
    place: str,
    *,
    hop_s: float | None,
    on_event: Callable[[Event], object] | None,
    on_window: OnWindow | None,
) -> Track:
    events: list[Event] = []

    def note(found: Iterable[Event]) -> None:
        for event in found:
            events.append(event)
            if on_event:
                on_event(event)

    def work() -> Record:
        unsure: Stretches = []
        asked: dict[str, Any] = {"hop_s": hop_s, "on_window": on_window, "unsure": unsure}
        for part in parts:
            note(find_events(model.predictor, part, description=f"Finding events{place}", **asked))
        return {"events": list(map(astuple, events)), "unsure": unsure}

    record = remembered(work, checkpoint)
    # Those of a recording that an earlier run finished.
    note(Event(*fields) for fields in record["events"][len(events) :])
    events.sort(key=lambda event: event.start)
    last = parts[-1].recording
    return Track(
        last.name,
        (last.offset + last.n_samples) / last.rate,
        events,
        outside(sorted(record["unsure"]), events),
        start_time(last),
        min(last.rate, model.manifest.front_end.rate) / 2,
    )


def _stems(names: Sequence[str]) -> list[str]:
    stems = [Path(name).stem for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        return [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return stems


def _label_files(stem: str) -> tuple[str, str]:
    """Audacity's and Raven's. Beside a recording, their usual names would pass for true labels."""
    return f"{stem}.events.txt", f"events-{stem}.selections.txt"


def _tables(manifest: Manifest) -> list[str]:
    return [TABLE] if manifest.detects else [TABLE, UNSURE]


def _write(timeline: Timeline, folder: Path, stems: Sequence[str], force: bool) -> None:
    level, tracks = _LEVEL_COLUMNS[timeline.manifest.front_end.modality], timeline.tracks
    header = ["path", "start", "stop", "label", "confidence", level]
    header += ["clock"] * any(track.started for track in tracks)
    rows: dict[str, Iterable[Iterable[Any]]] = {
        TABLE: (astuple(event)[: len(header)] for event in timeline.events),
        UNSURE: ((track.name, *stretch) for track in tracks for stretch in track.unsure),
    }
    for name in _tables(timeline.manifest):
        with output_file(folder / name, force=force) as path:
            write_table(path, header if name == TABLE else header[:3], rows[name])
    texts = {PAGE: timeline.page}
    for stem, track in zip(stems, tracks, strict=True):
        labels = _audacity_labels(track), _raven_table(track)
        texts.update(zip(_label_files(stem), labels, strict=True))
    for name, text in texts.items():
        with output_file(folder / name, force=force) as path:
            path.write_text(text, encoding="utf-8")


def _one_line(label: str) -> str:
    # A tab or a line break in a class's name would start another label.
    return " ".join(label.split())


def _audacity_labels(track: Track) -> str:
    return "".join(f"{e.start:.3f}\t{e.stop:.3f}\t{_one_line(e.label)}\n" for e in track.events)


def _raven_table(track: Track) -> str:
    rows = (
        f"{number}\tSpectrogram 1\t1\t{event.start:.3f}\t{event.stop:.3f}\t0\t{track.top_hz:g}\t"
        f"{event.confidence}\t{_one_line(event.label)}\n"
        for number, event in enumerate(track.events, 1)
    )
    return _RAVEN_HEADER + "".join(rows)
