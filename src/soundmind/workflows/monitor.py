"""Long recordings to events, and those to a table, Audacity labels and a page."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

from soundmind.data.sheets import write_table
from soundmind.errors import InputError
from soundmind.frontend.extractor import takes_text_alone
from soundmind.runtime.decisions import operating_point
from soundmind.runtime.events import Event, OnWindow, Track, find_events
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest
from soundmind.runtime.parts import Options, Part
from soundmind.storage import atomically

TABLE, PAGE = "events.csv", "timeline.html"
_LEVEL_COLUMNS = {"sound": "level_dbfs", "eeg": "level_uv"}


@dataclass(frozen=True)
class Timeline:
    """What `monitor` found."""

    tracks: list[Track]
    """One for each source."""
    manifest: Manifest = field(repr=False)

    @property
    def events(self) -> list[Event]:
        return [event for track in self.tracks for event in track.events]

    @property
    def page(self) -> str:
        """The text of timeline.html."""
        from soundmind.report.timeline import render_timeline

        return render_timeline(self.tracks, self.manifest)


def monitor(
    model: Model | str | PathLike[str],
    source: Any,
    output: str | PathLike[str] | None = None,
    *,
    hop_s: float | None = None,
    force: bool = False,
    on_event: Callable[[Event], object] | None = None,
    on_window: OnWindow | None = None,
    **options: Unpack[Options],
) -> Timeline:
    """Find the events in a recording or a list of them, and write them to the folder `output`.

    The model judges a window every `hop_s`, by default a quarter of a window. `on_event` is called
    with each event as soon as it ends, and `on_window` with each prediction of `Model.timeline`.
    `source` and `options` are as for `Model.predict`.
    """
    model = load(model, **operating_point(options))
    if takes_text_alone(model.manifest.front_end):
        raise InputError("A model of text alone has no timeline. Leave out --timeline.")
    sources = source if isinstance(source, list | tuple) else [source]
    if not sources:
        raise InputError("There is no recording to look for events in. Give one or more.")
    opened = [model.open([one], **options) for one in sources]
    label_files = _label_files([parts[0].recording.name for parts in opened])
    folder = None if output is None else Path(output).expanduser()
    if folder:
        _make_room(folder, [TABLE, PAGE, *label_files], force=force)
    find = partial(find_events, model, hop_s=hop_s, on_window=on_window)
    timeline = Timeline([_track(find, parts, on_event) for parts in opened], model.manifest)
    if folder:
        _write(timeline, folder, label_files)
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


def _make_room(folder: Path, names: Sequence[str], *, force: bool) -> None:
    """Before the long work, so that none is lost."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give -o the name of a folder.")
    if not force and (taken := [name for name in names if (folder / name).exists()]):
        raise InputError(
            f"{folder} holds {taken[0]} already. Give -o another folder, or pass --force."
        )
    folder.mkdir(parents=True, exist_ok=True)


def _write(timeline: Timeline, folder: Path, label_files: Sequence[str]) -> None:
    level = _LEVEL_COLUMNS[timeline.manifest.front_end.modality]
    with atomically(folder / TABLE) as path:
        header = ("path", "start", "stop", "label", "confidence", level)
        write_table(path, header, map(astuple, timeline.events))
    texts = dict(zip(label_files, map(_audacity_labels, timeline.tracks), strict=True))
    for name, text in (texts | {PAGE: timeline.page}).items():
        with atomically(folder / name) as path:
            path.write_text(text, encoding="utf-8")


def _audacity_labels(track: Track) -> str:
    # A tab or a line break in a class's name would start another label.
    return "".join(
        f"{event.start:.3f}\t{event.stop:.3f}\t{' '.join(event.label.split())}\n"
        for event in track.events
    )
