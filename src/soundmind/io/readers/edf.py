"""EDF, EDF+ and BDF (Kemp and Olivan 2003; edfplus.info), streamed record by record.

This is the one binary format that we decode ourselves. edfio loads a BDF file whole and keeps an
EDF file mapped; MNE takes three times as long to start, and joins the pieces of a discontinuous
file without a mark. The tests compare us with both.
"""

import re
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path

import numpy as np

from soundmind.findings import Finding
from soundmind.io.channels import Hints, other_channels, pick_eeg
from soundmind.io.limits import BLOCK_VALUES, block_ranges, check_size
from soundmind.io.marks import (
    MARKER_NAME,
    Undecoded,
    annotated_gaps,
    biosemi_events,
    breaks_at,
    decoded,
    marker_events,
)
from soundmind.io.readers.edf_header import Header, Signal, read_header
from soundmind.io.refusals import Refusal, cut_short, naming, other_length
from soundmind.recording import Annotation, Array, Recording

_SLOWEST_EEG_HZ = 50
# A time-stamped annotation list: onset, perhaps a duration, then texts that each end in 0x14.
_ANNOTATION_LIST = re.compile(rb"([+-]\d+\.?\d*)(?:\x15(\d*\.?\d*))?\x14([^\0]*)")
_SAMPLED_BYTES = 2**22


def open_file(path: Path, hints: Hints) -> Recording:
    header = read_header(path)
    signals = _sampled(header)
    if not signals:
        raise Refusal(
            "holds annotations and no signal. Give the recording that they belong to instead."
        )
    if not header.record_s > 0:
        raise Refusal(f"has records of {header.record_s:g} s, so it has no rate. Export it again.")
    labels = [signal.label for signal in signals]
    picks = pick_eeg(labels, hints.channels)
    length = max(signals[index].length for index in picks or range(len(signals)))
    slowest = min(length, _SLOWEST_EEG_HZ * header.record_s)
    eeg = {index: name for index, name in picks.items() if signals[index].length >= slowest}
    # A record's length has eight characters, so 1/3 s is not exact and nor would the rate be.
    rate = float(f"{length / header.record_s:.6g}")
    check_size(len(eeg), header.n_records * length, rate)

    kept, findings = _calibrated([signals[index] for index in eeg])

    marks, resumptions = _annotations(header, rate)
    breaks = [record * length for record in resumptions]
    bad = list(annotated_gaps(marks, rate))
    for signal in signals:
        if MARKER_NAME.fullmatch(signal.label):
            events, resumed = _triggers(header, signal, rate * signal.length / length)
            marks += events
            breaks += [sample * length // signal.length for sample in resumed]
    return Recording(
        name=path.name,
        modality="eeg",
        rate=rate,
        channels=tuple(eeg.values()),
        n_samples=header.n_records * length,
        fetch=partial(_fetch, header, kept, length),
        format="BDF" if header.sample_bytes == 3 else "EDF",
        recorded=header.recorded,
        other_channels=other_channels(labels, eeg),
        gaps=(*bad, *breaks_at(breaks)),
        annotations=decoded(marks, hints.encoding),
        findings=(*_check_length(header), *findings),
    )


def holds_only_annotations(path: Path) -> bool:
    """Whether this is an EDF+ or BDF+ file with no signal, such as a hypnogram."""
    try:
        return path.suffix.lower() in (".edf", ".bdf") and not _sampled(read_header(path))
    except (Refusal, OSError):
        # What is wrong with it is for the reader to say.
        return False


def read_annotations(
    path: Path, encoding: str | None = None
) -> tuple[list[Annotation], datetime | None]:
    """The annotations of a file with no signal, and the start from which their times count."""
    with naming(str(path)):
        header = replace(read_header(path), is_continuous=True)
        _check_length(header)
        marks = decoded(_annotations(header, rate=1)[0], encoding)
        if isinstance(marks, Undecoded):
            raise Refusal(marks.refusal)
        return list(marks), header.recorded


def _sampled(header: Header) -> list[Signal]:
    return [signal for signal in header.signals if signal.length and not signal.is_annotations]


def _calibrated(signals: list[Signal]) -> tuple[list[Signal], list[Finding]]:
    """The signals with those that lack a calibration made flat, unless all of them lack one."""
    lacking = [signal.label for signal in signals if not signal.is_calibrated]
    if not lacking:
        return signals, []
    outcome = "the stored numbers are taken as microvolts"
    if len(lacking) < len(signals):
        # Raw counts beside microvolts would pass for a strong signal.
        signals = [each if each.is_calibrated else replace(each, gain_uv=0) for each in signals]
        outcome = "it is read as flat" if len(lacking) == 1 else "they are read as flat"
    message = f"has no valid range to calibrate {', '.join(lacking)}, so {outcome}."
    return signals, [Finding("quality", message, next_step="Export the file again.")]


def _check_length(header: Header) -> list[Finding]:
    """Say where the file's size and its header disagree, or refuse if the records have slipped."""
    excess = header.path.stat().st_size - header.record_position(header.claimed_records)
    if not excess:
        return []
    if _has_slipped(header, excess):
        raise Refusal(
            "is damaged: its size does not fit its header, and bytes were added or lost among its "
            "samples, as when line endings are converted. Copy it again in binary mode; in Git, "
            "mark it as binary in .gitattributes."
        )
    if header.claimed_records <= 0:
        # The standard's way to say that the count is unknown.
        return []
    if header.claimed_records != header.n_records:
        claimed_s, held_s = (
            n * header.record_s for n in (header.claimed_records, header.n_records)
        )
        return [other_length(claimed_s, held_s)]
    return [Finding("skipped", f"has {excess:,} bytes after its last record, which were not read.")]


def _has_slipped(header: Header, excess: int) -> bool:
    """Whether the records no longer start where they should, in a file of an unexpected size."""
    with header.path.open("rb") as file:
        file.seek(header.record_position(0))
        opening = file.read(_SAMPLED_BYTES)
        if clock := next((signal for signal in header.signals if signal.is_annotations), None):
            # In EDF+, every record's annotations begin with its time.
            position = clock.first * header.sample_bytes
            file.seek(header.record_position(header.n_records - 1) + position)
            if _ANNOTATION_LIST.match(opening, position):
                return not _ANNOTATION_LIST.match(file.read(clock.length * header.sample_bytes))
    returns, feeds, pairs = (opening.count(part) for part in (b"\r", b"\n", b"\r\n"))
    if excess > 0:
        return pairs == feeds > 0
    # Going the other way leaves no pair, and costs a byte for each that chance had put there.
    by_chance = returns * feeds / len(opening) ** 2 * header.n_records * header.record_bytes
    return pairs == 0 and -excess <= 2 + 4 * by_chance


def _fetch(
    header: Header, signals: Sequence[Signal], length: int, start: int, stop: int
) -> Iterator[Array]:
    step = max(1, BLOCK_VALUES * header.sample_bytes // header.record_bytes)
    end = -(-stop // length)
    gains = np.array([signal.gain_uv for signal in signals])[:, None]
    offsets = np.array([signal.offset_uv for signal in signals])[:, None]
    for first in range(start // length, end, step):
        records = _records(header, first, min(step, end - first))
        samples = np.empty((len(signals), len(records), length))
        for row, signal in zip(samples, signals, strict=True):
            digital = records[:, signal.first : signal.first + signal.length]
            if signal.length < length:
                # A slower channel holds each value until its next.
                digital = digital[:, np.arange(length) * signal.length // length]
            row[:] = digital
        block = samples.reshape(len(signals), len(records) * length)
        block *= gains
        block += offsets
        low, high = max(start - first * length, 0), min(stop - first * length, block.shape[1])
        # A single record can be longer than a block.
        for part in block_ranges(low, high, len(signals)):
            yield block[:, slice(*part)]


def _records(header: Header, first: int, count: int) -> Array:
    """The stored integers, as (records, samples of all signals)."""
    with header.path.open("rb") as file:
        file.seek(header.record_position(first))
        raw = file.read(count * header.record_bytes)
    if len(raw) < count * header.record_bytes:
        held = first + len(raw) // header.record_bytes
        raise cut_short(f"{header.n_records:,} records", f"{held:,}")
    return _integers(raw, header.sample_bytes).reshape(count, -1)


def _integers(raw: bytes, sample_bytes: int) -> Array:
    if sample_bytes == 2:
        return np.frombuffer(raw, "<i2")
    # Each 24-bit sample is read with the byte before it, which the shift drops, keeping the sign.
    return np.ndarray(len(raw) // 3, "<i4", b"\0" + raw, strides=3) >> 8


def _bytes_by_record(header: Header, signal: Signal) -> Iterator[bytes]:
    """One signal's part of each record, without reading the others'."""
    with header.path.open("rb", buffering=0) as file:
        for record in range(header.n_records):
            file.seek(header.record_position(record) + signal.first * header.sample_bytes)
            yield file.read(signal.length * header.sample_bytes)


def _triggers(header: Header, signal: Signal, rate: float) -> tuple[list[Annotation], list[int]]:
    """A marker channel's events, and those of its samples that follow a pause."""
    digital = (_integers(raw, header.sample_bytes) for raw in _bytes_by_record(header, signal))
    if header.sample_bytes == 3 and signal.label.lower() == "status":
        return biosemi_events(digital, header.n_records * signal.length, rate)
    codes = (np.rint(part * signal.gain_uv + signal.offset_uv).astype(int) for part in digital)
    return marker_events(codes, rate), []


def _annotations(header: Header, rate: float) -> tuple[list[Annotation], list[int]]:
    """The annotations, timed by the samples that are there, and the records that follow a pause.

    The texts are not yet `decoded`.
    """
    marks = []
    # Each piece of the recording: its first record, and that record's time on the file's clock.
    records, clock_s = [0], [0.0]
    signals = [signal for signal in header.signals if signal.is_annotations]
    for signal in signals:
        for record, raw in enumerate(_bytes_by_record(header, signal)):
            for place, (onset, duration, texts) in enumerate(_ANNOTATION_LIST.findall(raw)):
                onset_s = float(onset)
                # A record's first list has an empty first text, and gives the record's own time.
                if place == 0 and signal is signals[0] and texts.startswith(b"\x14"):
                    due_s = clock_s[-1] + (record - records[-1]) * header.record_s
                    if record == 0:
                        clock_s[0] = onset_s
                    elif not header.is_continuous and abs(onset_s - due_s) > 1 / rate:
                        records.append(record)
                        clock_s.append(onset_s)
                marks += [(onset_s, duration, text) for text in texts.split(b"\x14") if text]

    def without_pauses(time_s: float) -> float:
        piece = max(bisect_right(clock_s, time_s) - 1, 0)
        time_s += records[piece] * header.record_s - clock_s[piece]
        is_last = piece + 1 == len(records)
        return time_s if is_last else min(time_s, records[piece + 1] * header.record_s)

    annotations = [
        Annotation(
            without_pauses(onset_s),
            without_pauses(onset_s + float(duration or 0)),
            text.decode("latin-1").lstrip(" "),
        )
        for onset_s, duration, text in marks
    ]
    return annotations, records[1:]
