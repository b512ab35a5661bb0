"""XDF, the format of Lab Streaming Layer: one stream of EEG, and the markers of the others."""

import gzip
import logging
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from soundmind.io.arrays import from_eeg
from soundmind.io.channels import Hints, microvolts_per, other_channels, pick_eeg
from soundmind.io.clocks import clock_breaks, measured_rate
from soundmind.io.marks import MARKER_NAME, mark_text, marker_events
from soundmind.io.recent import unpinned
from soundmind.io.refusals import Refusal
from soundmind.recording import Annotation, Array, Recording

# Without a handler, pyxdf's remarks on clocks would be printed among the progress bars.
logging.getLogger("pyxdf").addHandler(logging.NullHandler())


def open_file(path: Path, hints: Hints) -> Recording:
    return unpinned(_parse, path, hints)


def _parse(path: Path, hints: Hints) -> Recording:
    with path.open("rb") if path.suffix.lower() == ".xdf" else gzip.open(path) as file:
        # pyxdf would smooth the time stamps straight through any loss shorter than 500 samples.
        streams, _ = pyxdf.load_xdf(file, dejitter_timestamps=False)
    streams = [stream for stream in streams if len(stream["time_stamps"])]
    stream = _eeg_stream(streams)
    rate = _nominal_rate(stream)
    values, stamps_s = stream["time_series"].T, stream["time_stamps"]

    described = _child(_child(stream["info"], "desc"), "channels")
    channels = described.get("channel", []) if described else []
    if len(channels) != len(values):
        channels = [None] * len(values)
    labels = [_text(channel, "label") for channel in channels]
    labels = labels if any(labels) else list(hints.names(len(values)))
    typed = [i for i, channel in enumerate(channels) if _text(channel, "type").upper() == "EEG"]
    typed = typed or list(range(len(values)))
    eeg = {typed[index]: name for index, name in pick_eeg([labels[i] for i in typed]).items()}
    scales = np.array([microvolts_per(_text(channels[row], "unit")) for row in eeg])

    breaks = clock_breaks(stamps_s, measured_rate(stamps_s) or rate)
    times_s = np.concatenate([_straightened(piece) for piece in np.split(stamps_s, breaks)])
    annotations = [
        event for other in streams if other is not stream for event in _events(other, times_s, rate)
    ]
    for label, codes in zip(labels, values, strict=True):
        if MARKER_NAME.fullmatch(label):
            annotations += marker_events([codes], rate)
    return replace(
        from_eeg(values[list(eeg)] * scales[:, None], tuple(eeg.values()), rate),
        files=(path,),
        format="XDF",
        other_channels=other_channels(labels, eeg),
        gaps=tuple(zip(breaks, breaks, strict=True)),
        annotations=tuple(annotations),
    )


def _child(element: Any, tag: str) -> Any:
    """pyxdf gives XML as dictionaries of lists, and None for an empty element."""
    return element[tag][0] if isinstance(element, dict) and element.get(tag) else None


def _text(element: Any, tag: str) -> str:
    return _child(element, tag) or ""


def _nominal_rate(stream: Any) -> float:
    return float(_text(stream["info"], "nominal_srate") or 0)


def _is_text(stream: Any) -> bool:
    return _text(stream["info"], "channel_format") == "string"


def _eeg_stream(streams: list[Any]) -> Any:
    signals = [stream for stream in streams if _nominal_rate(stream) > 0 and not _is_text(stream)]
    eeg = [stream for stream in signals if "EEG" in _text(stream["info"], "type").upper()]
    if not signals:
        raise Refusal("has no stream of samples at a regular rate. Record the EEG stream too.")
    if len(eeg or signals) > 1:
        names = ", ".join(_text(stream["info"], "name") for stream in eeg or signals)
        raise Refusal(
            f"has several streams that could be the EEG: {names}. Save each in a file of its own."
        )
    return (eeg or signals)[0]


def _straightened(stamps_s: Array) -> Array:
    """The stamps of an unbroken piece, without their jitter."""
    if len(stamps_s) < 2:
        return stamps_s
    count = np.arange(len(stamps_s))
    return np.polyval(np.polyfit(count, stamps_s, 1), count)


def _events(stream: Any, times_s: Array, rate: float) -> list[Annotation]:
    """A marker stream's events while the EEG ran, timed by its samples."""
    is_markers = "marker" in _text(stream["info"], "type").lower()
    if not (is_markers or _is_text(stream)):
        return []
    events = []
    samples = np.interp(stream["time_stamps"], times_s, np.arange(len(times_s)))
    for sample, stamp_s, row in zip(
        samples, stream["time_stamps"], stream["time_series"], strict=True
    ):
        is_idle = _nominal_rate(stream) > 0 and row[0] == 0
        if times_s[0] - 1 / rate < stamp_s < times_s[-1] + 1 / rate and not is_idle:
            events.append(Annotation(float(sample / rate), float(sample / rate), mark_text(row[0])))
    return events
