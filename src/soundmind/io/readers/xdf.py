"""XDF, the format of Lab Streaming Layer: one stream of EEG, and the markers of the others."""

import gzip
import logging
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pyxdf

from soundmind.findings import Finding
from soundmind.io.arrays import from_eeg
from soundmind.io.channels import (
    Hints,
    is_marker_kind,
    microvolts_per_lsl,
    other_channels,
    pick_eeg,
)
from soundmind.io.marks import MARKER_NAME, Undecoded, breaks_at, mark_text, marker_events
from soundmind.io.recent import on_demand
from soundmind.io.refusals import Refusal
from soundmind.io.tables.clocks import LIKELY_LOSS, Clock, clock_breaks, read_clock
from soundmind.phrases import counted
from soundmind.recording import Annotation, Array, Recording

# Without a handler, pyxdf's remarks on clocks would be printed among the progress bars.
logging.getLogger("pyxdf").addHandler(logging.NullHandler())

# Amplifiers' clocks are off by far less.
_RATE_TOLERANCE = 0.02
_FEW_MARKERS = 8
_NOT_UTF8 = (
    "has markers that are not UTF-8 text, which XDF requires and --encoding cannot change. "
    "Give the events in a label table instead."
)


def open_file(path: Path, hints: Hints) -> Recording:
    return on_demand(_parse, path, hints)


def _parse(path: Path, hints: Hints) -> Recording:
    with path.open("rb") if path.suffix.lower() == ".xdf" else gzip.open(path) as file:
        # pyxdf would smooth the time stamps straight through any loss shorter than 500 samples.
        streams, _ = pyxdf.load_xdf(file, dejitter_timestamps=False)
    streams = [stream for stream in streams if len(stream["time_stamps"])]
    stream = _eeg_stream(streams, hints.stream)
    values, stamps_s = stream["time_series"].T, stream["time_stamps"]
    clock = read_clock(stamps_s)
    rate, findings = _rate(_nominal_rate(stream), clock, hints)

    described = _child(_child(stream["info"], "desc"), "channels")
    channels = described.get("channel", []) if described else []
    if len(channels) != len(values):
        channels = [None] * len(values)
    labels = [_text(channel, "label") for channel in channels]
    labels = labels if any(labels) else list(hints.names(len(values)))
    kinds = [_text(channel, "type") for channel in channels]
    # Where no channel is typed as EEG, the types are in words that we do not know.
    eeg = pick_eeg(labels, hints.channels, kinds if "EEG" in map(str.upper, kinds) else ())
    scales = np.array([microvolts_per_lsl(_text(channels[row], "unit")) for row in eeg])

    breaks = clock_breaks(stamps_s, clock.rate if clock else rate)
    times_s = np.concatenate([_straightened(piece) for piece in np.split(stamps_s, breaks)])
    annotations = []
    for other in streams:
        if other is not stream:
            events, remarks = _events(other, times_s, rate)
            annotations += events
            findings += remarks
    for label, kind, codes in zip(labels, kinds, values, strict=True):
        if MARKER_NAME.fullmatch(label) or is_marker_kind(kind):
            annotations += marker_events([codes], rate)
    # pyxdf replaces what is not UTF-8, which would make two names one.
    is_garbled = any("\ufffd" in mark.text for mark in annotations)
    return replace(
        from_eeg(values[list(eeg)] * scales[:, None], tuple(eeg.values()), rate),
        format="XDF",
        other_channels=other_channels(labels, eeg),
        gaps=breaks_at(breaks),
        annotations=Undecoded(_NOT_UTF8) if is_garbled else annotations,
        findings=tuple(findings),
    )


def _rate(nominal: float, clock: Clock | None, hints: Hints) -> tuple[float, list[Finding]]:
    """The header's rate, unless the stamps contradict it. Then `--rate` may side with either."""
    if clock is None:
        return hints.rate_or(nominal or None), []
    measured = clock.rate
    if abs(measured - nominal) < _RATE_TOLERANCE * nominal:
        return nominal, []
    is_loss = clock.suggests_losses and (1 - LIKELY_LOSS) * nominal < measured < nominal
    rate = nominal if is_loss else measured
    if hints.rate and any(abs(hints.rate - each) < 0.1 * each for each in (nominal, measured)):
        rate = hints.rate
    stated = f"states {nominal:g} Hz" if nominal else "states no rate"
    message = f"{stated}, but its time stamps show {measured:g} Hz. It was read at {rate:g} Hz."
    next_step = None if rate == hints.rate else "If that is wrong, pass the right one as --rate."
    return rate, [Finding("repaired", message, next_step=next_step)]


def _child(element: Any, tag: str) -> Any:
    """pyxdf gives XML as dictionaries of lists, and None for an empty element."""
    return element[tag][0] if isinstance(element, dict) and element.get(tag) else None


def _text(element: Any, tag: str) -> str:
    return _child(element, tag) or ""


def _nominal_rate(stream: Any) -> float:
    return float(_text(stream["info"], "nominal_srate") or 0)


def _is_text(stream: Any) -> bool:
    return _text(stream["info"], "channel_format") == "string"


def _eeg_stream(streams: list[Any], wanted: str | None) -> Any:
    """The stream of that name or number, or else the only one that could be the EEG."""
    numeric = [stream for stream in streams if not _is_text(stream)]
    regular = [stream for stream in numeric if _nominal_rate(stream) > 0]
    eeg = [stream for stream in numeric if "EEG" in _text(stream["info"], "type").upper()]
    fitting = [stream for stream in eeg if _nominal_rate(stream) > 0] or eeg or regular
    if wanted:
        fitting = [each for each in numeric if _name(each).casefold() == wanted.casefold()]
        fitting = fitting or [each for each in numeric if str(_number(each)) == wanted]
    if len(fitting) == 1:
        return fitting[0]
    if not (fitting or (wanted and numeric)):
        raise Refusal("has no stream of samples at a regular rate. Record the EEG stream too.")
    names = [_name(stream) for stream in fitting or numeric]
    if len(set(names)) < len(names):
        names = [f"{_number(stream)} ({_name(stream)})" for stream in fitting or numeric]
    cause = "several streams that could be the EEG" if fitting else f"no stream {wanted} of samples"
    raise Refusal(f"has {cause}. Choose one with --stream: {', '.join(names)}.")


def _name(stream: Any) -> str:
    return _text(stream["info"], "name")


def _number(stream: Any) -> int:
    return stream["info"]["stream_id"]


def _straightened(stamps_s: Array) -> Array:
    """The stamps of an unbroken piece, without their jitter."""
    if len(stamps_s) < 2:
        return stamps_s
    count = np.arange(len(stamps_s))
    return np.polyval(np.polyfit(count, stamps_s, 1), count)


def _events(stream: Any, times_s: Array, rate: float) -> tuple[list[Annotation], list[Finding]]:
    """A marker stream's events while the EEG ran, timed by its samples."""
    if not (is_marker_kind(_text(stream["info"], "type")) or _is_text(stream)):
        return [], []
    stamps_s, texts = _markers(stream)
    samples = np.interp(stamps_s, times_s, np.arange(len(times_s)))
    is_inside = (times_s[0] - 1 / rate < stamps_s) & (stamps_s < times_s[-1] + 1 / rate)
    events = [
        Annotation(float(sample / rate), float(sample / rate), text)
        for sample, text in compress(zip(samples, texts, strict=True), is_inside)
    ]
    if len(events) == len(texts):
        return events, []
    outside = f"has {counted(len(texts) - len(events), 'marker')} in {_name(stream)} outside"
    if events:
        return events, [Finding("skipped", f"{outside} the time of the EEG, which were left out.")]
    message = (
        f"{outside} the EEG's clock: they start at {stamps_s[0]:,.0f} s and the EEG at "
        f"{times_s[0]:,.0f} s, so none can be placed."
    )
    next_step = "Stamp markers with LSL's local_clock(), or give their times in a label table."
    return [], [Finding("skipped", message, next_step=next_step)]


def _markers(stream: Any) -> tuple[Array, list[str]]:
    """Each marker's time stamp, and its channels joined as tags are: `cue/left`."""
    stamps_s, rows = stream["time_stamps"], stream["time_series"]
    if _nominal_rate(stream) > 0 and not _is_text(stream):
        # A regular stream holds each code for a while, and rests at 0.
        changes = np.concatenate([[True], np.any(rows[1:] != rows[:-1], axis=1)])
        is_new = changes & rows.any(axis=1)
        stamps_s, rows = stamps_s[is_new], rows[is_new]
    columns = [[mark_text(cell) for cell in column] for column in zip(*rows, strict=True)]
    # A further channel that never repeats is a clock or a counter, and says nothing of the class.
    columns[1:] = [c for c in columns[1:] if len(c) <= _FEW_MARKERS or len(set(c)) < len(c)]
    return stamps_s, ["/".join(filter(None, row)) for row in zip(*columns, strict=True)]
