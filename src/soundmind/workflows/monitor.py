"""Long recordings to events, and those to a table, Audacity labels and a page."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from soundmind.data.discovery.sheets import write_table
from soundmind.errors import InputError, OnFailure, all_or_raise, attempting
from soundmind.frontend.extractor import takes_text_alone
from soundmind.phrases import encodable
from soundmind.runtime.events import Event, OnWindow, Track, find_events
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Options, Part
from soundmind.runtime.sources import Sources
from soundmind.storage import output_file, require_free
from soundmind.tasks.target import operating_point

TABLE, PAGE = "events.csv", "timeline.html"
_LEVEL_COLUMNS = {"sound": "level_dbfs", "eeg": "level_uv"}


@dataclass(frozen=True)
class Timeline:
    """What `monitor` found."""

    tracks: list[Track]
    """One for each recording, or for each row of a table."""
    manifest: Manifest = field(repr=False)

    @property
    def events(self) -> list[Event]:
        return [event for track in self.tracks for event in track.events]

    @property
    def page(self) -> str:
        """The text of timeline.html."""
        from soundmind.report.timeline import render_timeline

        return encodable(render_timeline(self.tracks, self.manifest))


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
    """Find the events in one recording or many, and write them to the folder `output`.

    The model judges a window every `hop_s`, by default a quarter of a window. `on_event` is called
    with each event as soon as it ends, and `on_window` with each prediction of `Model.timeline`.
    `source`, `columns`, `on_failure` and `options` are as for `Model.predict`.
    """
    model = load(model, **operating_point(options))
    if takes_text_alone(model.manifest.front_end):
        raise InputError("A model of text alone has no timeline. Leave out --timeline.")
    if isinstance(source, list | tuple) and not source:
        raise InputError("There is no recording to look for events in. Give one or more.")
    opened = Sources(source, model.manifest, columns, **options).open(on_failure)
    label_files = _label_files([parts[0].recording.name for parts in opened])
    folder = None if output is None else Path(output).expanduser()
    if folder:
        for name in TABLE, PAGE, *label_files:
            require_free(folder / name, force=force)
    find = partial(find_events, model, hop_s=hop_s, on_window=on_window)
    tracks = list(map(attempting(partial(_track, find, on_event=on_event)), opened))
    timeline = Timeline(all_or_raise(tracks, on_failure), model.manifest)
    if folder and timeline.tracks:
        pairs = zip(label_files, tracks, strict=True)
        names = [name for name, track in pairs if isinstance(track, Track)]
        _write(timeline, folder, names, force=force)
    return timeline


def _track(
    find: Callable[[Part], Iterable[Event]],
    parts: Sequence[Part],
    on_event: Callable[[Event], object] | None,
) -> Track:
    events = []
    for part in parts:
        for event in find(part):
            events.append(event)
            if on_event:
                on_event(event)
    last = parts[-1].recording
    return Track(last.name, (last.offset + last.n_samples) / last.rate, events)


def _label_files(names: Sequence[str]) -> list[str]:
    """Never NAME.txt, which beside a recording would be read as its true labels."""
    stems = [Path(name).stem for name in names]
    if len({stem.casefold() for stem in stems}) < len(stems):
        stems = [f"{number}-{stem}" for number, stem in enumerate(stems, 1)]
    return [f"{stem}.events.txt" for stem in stems]


def _write(timeline: Timeline, folder: Path, label_files: Sequence[str], *, force: bool) -> None:
    level = _LEVEL_COLUMNS[timeline.manifest.front_end.modality]
    with output_file(folder / TABLE, force=force) as path:
        header = ("path", "start", "stop", "label", "confidence", level)
        write_table(path, header, map(astuple, timeline.events))
    texts = dict(zip(label_files, map(_audacity_labels, timeline.tracks), strict=True))
    for name, text in (texts | {PAGE: timeline.page}).items():
        with output_file(folder / name, force=force) as path:
            path.write_text(text, encoding="utf-8")


def _audacity_labels(track: Track) -> str:
    # A tab or a line break in a class's name would start another label.
    return "".join(
        f"{event.start:.3f}\t{event.stop:.3f}\t{' '.join(event.label.split())}\n"
        for event in track.events
    )
