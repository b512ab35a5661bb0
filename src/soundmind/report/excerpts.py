"""Items as a reader can judge them: a link to the file, a picture, and a player for sound."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
from markupsafe import Markup

from soundmind.data.dataset import Dataset, Item
from soundmind.features.mel import log_mel, mel_edges_hz, spectrogram
from soundmind.recording import Array, Recording
from soundmind.report.colours import LOUDNESS
from soundmind.report.relevance import channel_importance
from soundmind.report.svg import WIDTH, breakable, element, picture, round_ticks
from soundmind.report.wording import Results, short_names
from soundmind.signal.resampling import RunningResampler

Case: TypeAlias = Mapping[str, Any]
"""An entry of the results' `mistakes`, `suspects`, `typical` or `largest_errors`."""

_LEFT, _TOP, _HEIGHT, _FOOT = 40, 4, 150, 20
_PLOT_WIDTH = WIDTH - _LEFT - 4
_LONGEST_DRAWN_S, _LONGEST_PLAYED_S = 10, 30
_LONGEST_QUOTE = 200
_MOST_TRACES, _TRACE_POINTS = 6, 512
_SOUND_RATE, _MEL_BANDS, _FRAMES, _RANGE_DB = 16_000, 64, 200, 70
_PLAYABLE = {".wav", ".flac", ".mp3", ".ogg", ".oga", ".opus", ".m4a", ".aac", ".mp4", ".webm"}


@dataclass(frozen=True)
class Excerpts:
    """Shows a run's items. Paths lead from `folder`, where the page lies, to their files."""

    results: Results
    dataset: Dataset
    folder: Path

    def beside_typical(self, case: Case) -> list[Case | None]:
        """A mistake, a typical item of its label, and one of the class that it was taken for."""
        return [case, *(self.results["typical"].get(case[key]) for key in ("label", "predicted"))]

    def pictures(self, cases: Sequence[Case | None]) -> list[Markup]:
        """One for each case. EEG is drawn with the same channels and scale in all."""
        pictures = [Markup()] * len(cases)
        if not self.dataset.has_signals:
            return pictures
        spans = {n: self._drawn(case) for n, case in enumerate(cases) if case}
        if self.dataset.modality == "eeg":
            description, drawn = "EEG traces", self._eeg([span for span, _ in spans.values()])
        else:
            description = "Spectrogram"
            drawn = [_spectrogram(span.data, span.rate) for span, _ in spans.values()]
        for (number, (span, start_s)), parts in zip(spans.items(), drawn, strict=True):
            clock = _clock(start_s, start_s + span.duration_s)
            pictures[number] = picture(description, WIDTH, _TOP + _HEIGHT + _FOOT, parts + clock)
        return pictures

    def place(self, case: Case) -> Markup:
        """The file, as a link, and where in it the case lies."""
        item, (start_s, stop_s) = self._item(case), self._played_s(case)
        shown, address = self._path(item)
        where = "" if item.trial is None else f", trial {item.trial}"
        if not item.recording.is_blank:
            where += f", {_seconds(start_s)} to {_seconds(stop_s)} s"
        if item.path not in case["group"] and case["group"] not in item.path:
            where += f" (group {case['group']})"
        name = breakable(shown)
        return (element("a", name, href=address) if address else name) + where

    def player(self, case: Case) -> Markup:
        """It holds no sound, and opens the file only when it is played."""
        item = self._item(case)
        shown, address = self._path(item)
        is_playable = Path(shown).suffix.lower() in _PLAYABLE and item.trial is None
        if not (address and is_playable and self.dataset.modality == "sound"):
            return Markup()
        source = f"{address}#t={','.join(map(_seconds, self._played_s(case)))}"
        return element("audio", src=source, controls="", preload="none", aria_label=shown)

    def words(self, case: Case) -> Markup:
        """What is said in it, if the model reads that."""
        text = self._item(case).text
        if not (text and "text" in self.results["front_end"]["side_steps"]):
            return Markup()
        return element("p", element("q", text[:_LONGEST_QUOTE]))

    def _item(self, case: Case) -> Item:
        return self.dataset.items[case["item"]]

    def _path(self, item: Item) -> tuple[str, str | None]:
        """As text and as an address. An array in memory has a name alone."""
        if not item.recording.files:
            return item.path, None
        # A file that is itself a link keeps its name.
        file = item.recording.files[0].parent.resolve() / item.recording.files[0].name
        if file.anchor != self.folder.resolve().anchor:
            return str(file), file.as_uri()
        relative = Path(os.path.relpath(file, self.folder.resolve())).as_posix()
        return relative, quote(os.fsencode(relative))

    def _played_s(self, case: Case) -> tuple[float, float]:
        """On the file's clock: the whole of a short sound, or else the window."""
        item = self._item(case)
        start_s, stop_s = case["window_s"]
        if self.dataset.modality == "sound" and item.recording.duration_s <= _LONGEST_PLAYED_S:
            start_s, stop_s = 0, item.recording.duration_s
        return _origin_s(item) + start_s, _origin_s(item) + min(stop_s, item.recording.duration_s)

    def _drawn(self, case: Case) -> tuple[Recording, float]:
        """The start of the case's window, and its time on the file's clock."""
        item, (start_s, stop_s) = self._item(case), case["window_s"]
        stop_s = min(stop_s, start_s + _LONGEST_DRAWN_S, item.recording.duration_s)
        return item.recording.span(start_s, stop_s), _origin_s(item) + start_s

    def _eeg(self, spans: Sequence[Recording]) -> list[list[Markup]]:
        names, band_hz = (self.results["front_end"][key] for key in ("channels", "band_hz"))
        top_hz = band_hz[1] if band_hz else np.inf
        traces = [_smoothed(span.pick(names).data, span.rate, top_hz) for span in spans]
        # An artefact can mislead the model from any channel, so the wildest one is always shown.
        wildest = int(np.ptp(traces[0], axis=1).argmax())
        shown = sorted(list(dict.fromkeys([wildest, *self._ranked_channels]))[:_MOST_TRACES])
        spread = float(np.median([own[shown].std(axis=1) for own in traces]))
        return [_traces(own[shown], [names[n] for n in shown], spread) for own in traces]

    @cached_property
    def _ranked_channels(self) -> list[int]:
        return np.argsort(-channel_importance(self.results), kind="stable").tolist()


def _origin_s(item: Item) -> float:
    """Where the item starts in its file or, in a file of many trials, in its trial."""
    if item.trial is not None:
        return item.start or 0
    return item.recording.offset / item.recording.rate


def _seconds(time_s: float) -> str:
    return np.format_float_positional(time_s, 2, trim="-")


def _clock(start_s: float, stop_s: float) -> list[Markup]:
    foot = _TOP + _HEIGHT + 15
    return [
        element("text", f"{_seconds(start_s)} s", x=_LEFT, y=foot),
        element("text", f"{_seconds(stop_s)} s", x=_LEFT + _PLOT_WIDTH, y=foot, text_anchor="end"),
    ]


def _smoothed(samples: Array, rate: float, top_hz: float) -> Array:
    """Without drift or what lies above `top_hz`, in `_TRACE_POINTS` points."""
    length = samples.shape[-1]
    # Level ends keep the transform from ringing.
    level = samples - np.linspace(samples[:, 0], samples[:, -1], length, axis=1)
    spectra = np.fft.rfft(level) * (np.fft.rfftfreq(length, 1 / rate) <= top_hz)
    spectra[:, 0] = 0
    return np.fft.irfft(spectra, _TRACE_POINTS) * _TRACE_POINTS / length


def _traces(samples: Array, names: Sequence[str], spread_uv: float) -> list[Markup]:
    lane = _HEIGHT / len(names)
    lane_uv = round_ticks(0, 20 * spread_uv, least_step=1e-6)[1]
    lane_uv *= 2 if len(names) < 3 else 1
    parts = []
    for number, (name, trace) in enumerate(zip(short_names(names, 6), samples, strict=True)):
        middle = _TOP + (number + 0.5) * lane
        # A wild channel is cut off, or it would hide the others.
        heights = (middle - lane * (trace / lane_uv).clip(-0.7, 0.7)).clip(0, _TOP + _HEIGHT)
        # Whole steps in tenths of a unit take a third of the bytes of coordinates.
        tenths = (10 * heights).round().astype(int)
        path = f"M0 {tenths[0]}l1 " + " 1 ".join(map(str, np.diff(tenths).tolist()))
        placed = f"translate({_LEFT}) scale({_PLOT_WIDTH / (len(trace) - 1):.4f} .1)"
        parts.append(element("path", d=path, transform=placed, class_="trace"))
        parts.append(element("text", name, x=_LEFT - 4, y=middle + 3, class_="lane"))
    scale, at = f"{lane_uv:g} µV between lines", _LEFT + _PLOT_WIDTH / 2
    if len(names) == 1:
        scale = f"{lane_uv:g} µV from top to bottom"
    return [*parts, element("text", scale, x=at, y=_TOP + _HEIGHT + 15, text_anchor="middle")]


def _spectrogram(samples: Array, rate: float) -> list[Markup]:
    mono = samples.mean(axis=0, keepdims=True, dtype=np.float32)
    clip = RunningResampler(rate, _SOUND_RATE, 1, np.float32).push(mono, last=True)[0]
    power = spectrogram(clip, hop=max(len(clip) // _FRAMES, 32))
    decibels = log_mel(power, _SOUND_RATE, bands=_MEL_BANDS, range_db=_RANGE_DB)
    # Silence stays dark, where scaling to its own peak would light it up.
    levels = 1 + (decibels - max(decibels.max(), -30)) / _RANGE_DB
    address = LOUDNESS.png_address((levels[::-1] * 32).round() / 32)
    box = {"x": _LEFT, "y": _TOP, "width": _PLOT_WIDTH, "height": _HEIGHT}
    parts = [element("image", href=address, preserveAspectRatio="none", **box)]
    edges = mel_edges_hz(_SOUND_RATE, _MEL_BANDS)
    for khz in (0.5, 1, 2, 4):
        y = _TOP + _HEIGHT * float(np.interp(1000 * khz, edges, np.linspace(1, 0, len(edges))))
        parts.append(element("text", f"{khz:g} kHz", x=_LEFT - 4, y=y + 3, class_="lane"))
    return parts
