"""Text tables with a row for each sample, and the headset exports that are such tables."""

import re
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from soundmind.io.arrays import from_eeg
from soundmind.io.channels import Hints, microvolts_per, other_channels, pick_eeg
from soundmind.io.clocks import clock_breaks, counter_breaks, is_unix_time, measured_rate
from soundmind.io.delimited import decoding, first_lines
from soundmind.io.limits import check_size
from soundmind.io.marks import LABEL_NAME, MARKER_NAME, label_stretches, marker_events, runs
from soundmind.io.recent import unpinned
from soundmind.io.refusals import Refusal
from soundmind.io.table_columns import (
    holds_numbers,
    is_numeric,
    labels,
    numbers,
    read_columns,
    seconds,
)
from soundmind.io.table_header import PLAIN, UNNAMED, TableHeader, read_table_header
from soundmind.recording import Annotation, Array, Recording
from soundmind.signal.electrodes import eeg_indices, is_electrode

_TIME = re.compile(r"(t|(date|unix)?_?time_?(stamp)?s?|seconds|secs?)([\s_:(\[].*)?", re.I)
_COUNTER = re.compile(r"(eeg\.)?(counter|index|(sample|packet)[\s_]?(index|number|id)?)", re.I)
_INTERPOLATED = re.compile(r"(eeg\.)?interpolated", re.I)
_NOT_SIGNALS = (_TIME, _COUNTER, _INTERPOLATED, MARKER_NAME, LABEL_NAME)
_SLOWEST_RAW_HZ = 16


def open_file(path: Path, hints: Hints) -> Recording:
    return unpinned(_parse, path, hints)


def _parse(path: Path, hints: Hints) -> Recording:
    with decoding(hints.encoding) as codec:
        header = read_table_header(first_lines(path, codec))
        table, names = _named_columns(path, codec, header, hints)
    decimal = header.dialect.decimal
    eeg = _eeg_columns(names, hints)
    if not eeg:
        raise Refusal(
            f"has no column of raw EEG, only {', '.join(names[:8])}. Export the raw signal, with "
            "the electrodes' names in the header."
        )
    markers = table[_matching(MARKER_NAME, names)]
    is_sample = _sample_rows(header, table, list(eeg), markers)
    table = table if is_sample.all() else table[is_sample]

    samples = np.empty((len(eeg), len(table)))
    for row, column in zip(samples, eeg, strict=True):
        unit = re.search(r"[(\[](\w+)[)\]]$", names[column])
        scale = microvolts_per(unit[1] if unit else "")
        np.multiply(numbers(table[column], eeg[column], decimal), scale, out=row)

    clocks = (seconds(table[column], names[column], decimal) for column in _matching(_TIME, names))
    times_s, is_certain = next(filter(None, clocks), (np.zeros(1), False))
    measured = measured_rate(times_s)
    rate = _rate(header, hints, measured, is_certain)
    check_size(len(eeg), len(table), rate)

    breaks = clock_breaks(times_s, measured) if measured else []
    for column in _matching(_COUNTER, names):
        if holds_numbers(table[column]):
            breaks += counter_breaks(numbers(table[column], names[column], decimal)) or []
    annotations = _events(markers, is_sample, rate)
    for column in _matching(LABEL_NAME, names)[:1]:
        annotations += label_stretches(labels(table[column]), rate)
    return replace(
        from_eeg(samples, tuple(eeg.values()), rate),
        files=(path,),
        format=header.format,
        other_channels=other_channels(names, {*eeg, *_not_signals(names)}),
        recorded=datetime.fromtimestamp(times_s[0], UTC) if is_unix_time(times_s[0]) else None,
        gaps=(*zip(breaks, breaks, strict=True), *_lost_rows(header, table, names, samples)),
        annotations=tuple(annotations),
    )


def _matching(pattern: re.Pattern[str], names: list[str]) -> list[int]:
    return [column for column, name in enumerate(names) if pattern.fullmatch(name)]


def _not_signals(names: list[str]) -> set[int]:
    return {column for pattern in _NOT_SIGNALS for column in _matching(pattern, names)}


def _named_columns(
    path: Path, codec: str, header: TableHeader, hints: Hints
) -> tuple[pd.DataFrame, list[str]]:
    """The columns that matter, and for every column a name that says what it is."""
    names = list(header.names or [UNNAMED] * header.width)
    if set(names) == {UNNAMED} and len(hints.channel_names or ()) == len(names):
        names = list(hints.names(len(names)))
    signals = eeg_indices(names)
    # A table with a row for each channel is refused before the slow part.
    check_size(len(signals), len(header.dialect.opening), rate=1)
    others = _not_signals(names)
    table = read_columns(path, codec, header, {0, *signals, *others}, _matching(LABEL_NAME, names))
    if header.format == PLAIN:
        for column in signals:
            says_nothing = not (is_electrode(names[column]) or re.search(r"\d", names[column]))
            if says_nothing and column not in others and len(signals) > 1:
                is_outer = column in (signals[0], signals[-1])
                names[column] = _name_by_values(table[column], is_outer) or names[column]
    return table, names


def _name_by_values(column: pd.Series, is_outer: bool) -> str | None:
    """What a column is, if its values cannot be EEG."""
    if not holds_numbers(column):
        return "Time" if seconds(column, "of times", ".") else "Label"
    if not is_numeric(column):
        return None
    values = column.to_numpy()
    # Most columns show at once that they are neither whole numbers nor a clock.
    opening = values[:64]
    if np.any(opening != np.round(opening)) and np.any(opening[1:] < opening[:-1]):
        return None
    values = values[np.isfinite(values)]
    if len(values) < 8:
        return None
    steps = np.diff(values)
    is_whole = bool(np.all(values == np.round(values)))
    if is_whole and np.median(steps) == 1 and counter_breaks(values) is not None:
        return "Counter"
    if np.all(steps >= 0) and (np.mean(steps > 0) > 0.5 or (values[-1] > max(1e9, values[0]))):
        return "Time"
    # In the middle of the table, a column that hardly changes is more likely a dead channel.
    if is_outer and is_whole and abs(values).max() < 1000 and np.mean(steps != 0) < 0.1:
        return "Label"
    return None


def _eeg_columns(names: list[str], hints: Hints) -> dict[int, str]:
    unnamed = iter(hints.names(names.count(UNNAMED)) if UNNAMED in names else ())
    others = _not_signals(names)
    candidates = {
        column: next(unnamed) if name == UNNAMED else name
        for column, name in enumerate(names)
        if column not in others
    }
    columns = list(candidates)
    return {columns[index]: name for index, name in pick_eeg(list(candidates.values())).items()}


def _sample_rows(
    header: TableHeader, table: pd.DataFrame, eeg: list[int], markers: pd.DataFrame
) -> Array:
    """Mind Monitor and others give an event a row of its own, which is no sample."""
    is_sample = np.array(markers.isna().all(axis=1))
    if not is_sample.all():
        is_sample[~is_sample] = table.loc[~is_sample, eeg].notna().any(axis=1)
    if header.format != PLAIN and table[eeg].iloc[-1].isna().any():
        # The recorder was stopped in the middle of a row.
        is_sample[-1] = False
    return is_sample


def _rate(header: TableHeader, hints: Hints, measured: float | None, is_certain: bool) -> float:
    """A stated rate wins over time stamps; so does a suggested one, unless they contradict it."""
    if header.rate is not None:
        return header.rate
    suggested = [rate for rate in (header.usual_rate, hints.rate) if rate is not None]
    if measured is None or not is_certain:
        return suggested[0] if suggested else hints.rate_or(measured if _is_raw(measured) else None)
    if not _is_raw(measured):
        raise Refusal(
            f"has a row every {1 / measured:.2g} s, which is not raw EEG. Export every sample; "
            "in Mind Monitor, set the recording interval to Constant."
        )
    nearest = min(suggested, key=lambda rate: abs(rate - measured), default=measured)
    return nearest if abs(nearest - measured) < 0.1 * measured else measured


def _is_raw(rate: float | None) -> bool:
    return rate is not None and rate >= _SLOWEST_RAW_HZ


def _lost_rows(
    header: TableHeader, table: pd.DataFrame, names: list[str], samples: Array
) -> list[tuple[int, int]]:
    """Where a headset's software filled in for packets that never came."""
    lost = np.zeros(len(table), bool)
    if header.format != PLAIN:
        lost |= np.all((samples == 0) | np.isnan(samples), axis=0)
    for column in _matching(_INTERPOLATED, names):
        lost |= numbers(table[column], names[column], header.dialect.decimal) > 0
    return [(start, stop) for start, stop in runs(lost) if lost[start]]


def _events(markers: pd.DataFrame, is_sample: Array, rate: float) -> list[Annotation]:
    """Each marker at its own sample, or at the next one if it has a row to itself."""
    times_s = (np.cumsum(is_sample) - is_sample) / rate
    events = []
    for _, column in markers.items():
        codes = column.to_numpy() if is_numeric(column) else labels(column)
        for event in marker_events([codes], rate=1):
            time_s = float(times_s[int(event.start_s)])
            events.append(Annotation(time_s, time_s, event.text))
    return events
