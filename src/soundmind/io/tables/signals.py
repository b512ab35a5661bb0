"""Text tables with a row for each sample, and the headset exports that are such tables."""

import re
from collections.abc import Callable, Container, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from soundmind.findings import Finding
from soundmind.io.arrays import from_eeg
from soundmind.io.channels import Hints, microvolts_per, numbered, other_channels, pick_eeg
from soundmind.io.limits import check_size
from soundmind.io.marks import (
    LABEL_NAME,
    MARKER_NAME,
    breaks_at,
    label_stretches,
    marker_events,
    runs,
)
from soundmind.io.recent import on_demand
from soundmind.io.refusals import Refusal
from soundmind.io.tables.clocks import counter_breaks
from soundmind.io.tables.columns import (
    holds_numbers,
    is_numeric,
    labels,
    numbers,
    read_columns,
    seconds,
)
from soundmind.io.tables.delimited import decoding, first_lines
from soundmind.io.tables.header import (
    BRAINFLOW,
    PLAIN,
    UNNAMED,
    TableHeader,
    headsets_own,
    read_table_header,
)
from soundmind.io.tables.rates import Timing, settle_timing
from soundmind.recording import Annotation, Array, Recording
from soundmind.signal.electrodes import canonical, is_electrode

_TIME = re.compile(
    r"(t|(date|unix)?_?time_?(stamp|delta)?(s|ms)?|seconds|secs?)([\s_:(\[].*)?", re.I
)
_COUNTER = re.compile(r"(eeg\.)?(counter|index|(sample|packet)[\s_]?(index|number|id)?)", re.I)
_INTERPOLATED = re.compile(r"(eeg\.)?interpolated", re.I)
_NOT_SIGNALS = (_TIME, _COUNTER, _INTERPOLATED, MARKER_NAME, LABEL_NAME)
_LONGEST_PULSE_S = 0.1


def open_file(path: Path, hints: Hints) -> Recording:
    return on_demand(_parse, path, hints)


def _parse(path: Path, hints: Hints) -> Recording:
    with decoding(hints.encoding) as codec:
        header = read_table_header(first_lines(path, codec))
        table, names, label = _named_columns(path, codec, header, hints)
    decimal = header.dialect.decimal
    eeg = _eeg_columns(header, names, hints, hints.names)
    if not eeg:
        raise Refusal(
            f"has no column of raw EEG, only {', '.join(names[:8])}. Export the raw signal, with "
            "the electrodes' names in the header, or name its columns with --channels."
        )
    findings = []
    if _is_cut_off(table, list(eeg), _matching(MARKER_NAME, names)):
        table = table.iloc[:-1]
        findings.append(Finding("repaired", "ends in the middle of a row, which was left out."))
    markers = table[[column for column in _matching(MARKER_NAME, names) if column not in eeg]]
    is_sample = _sample_rows(table, list(eeg), markers)
    table = table if is_sample.all() else table[is_sample]

    samples = np.empty((len(eeg), len(table)))
    for row, column in zip(samples, eeg, strict=True):
        unit = re.search(r"[(\[](\w+)[)\]]$", names[column])
        scale = microvolts_per(unit[1] if unit else "")
        np.multiply(numbers(table[column], eeg[column], decimal), scale, out=row)

    timing = _timing(header, hints, table, names)
    rate = timing.rate
    check_size(len(eeg), len(table), rate)
    stretches = [] if label is None else label_stretches(labels(table[label]), rate)
    if label in markers.columns:
        # A marker column that is named as the label gives events or stretches, but not both.
        if _are_pulses(stretches):
            stretches = []
        else:
            markers = markers.drop(columns=[label])
    used = {*eeg, *_not_signals(names), *([] if label is None else [label])}
    return replace(
        from_eeg(samples, tuple(eeg.values()), rate),
        format=header.format,
        other_channels=other_channels(names, used),
        recorded=timing.recorded,
        gaps=(*breaks_at(timing.breaks), *_lost_rows(header, table, names, samples)),
        annotations=(*_events(markers, is_sample, rate), *stretches),
        findings=(*findings, *timing.findings),
    )


def _timing(header: TableHeader, hints: Hints, table: pd.DataFrame, names: list[str]) -> Timing:
    decimal = header.dialect.decimal
    clocks = (seconds(table[column], names[column], decimal) for column in _matching(_TIME, names))
    times_s, is_certain = next(filter(None, clocks), (np.zeros(1), False))
    counters = [
        numbers(table[column], names[column], decimal)
        for column in _matching(_COUNTER, names)
        if holds_numbers(table[column])
    ]
    return settle_timing(header, hints, times_s, counters, unit_is_certain=is_certain)


def _matching(pattern: re.Pattern[str], names: list[str]) -> list[int]:
    return [column for column, name in enumerate(names) if pattern.fullmatch(name)]


def _not_signals(names: list[str]) -> set[int]:
    return {column for pattern in _NOT_SIGNALS for column in _matching(pattern, names)}


def _called(wanted: Iterable[str], names: list[str]) -> list[int]:
    """The columns that the user names, in any letter case and spacing."""

    def key(name: str) -> str:
        return re.sub(r"[\s_]", "", canonical(name).casefold())

    keys = set(map(key, wanted))
    return [column for column, name in enumerate(names) if keys and key(name) in keys]


def _label_column(names: list[str], hints: Hints, eeg: Container[int]) -> int | None:
    if hints.label_column is None:
        return next((column for column in _matching(LABEL_NAME, names) if column not in eeg), None)
    if columns := _called([hints.label_column], names):
        return columns[0]
    if UNNAMED in names:
        raise Refusal(
            f"has no column {hints.label_column!r} to take labels from. Name each of its "
            f"{len(names)} columns, in a header row or with --channel-names."
        )
    raise Refusal(
        f"has no column {hints.label_column!r} to take labels from. Give --label one of: "
        f"{', '.join(names[-12:])}."
    )


def _named_columns(
    path: Path, codec: str, header: TableHeader, hints: Hints
) -> tuple[pd.DataFrame, list[str], int | None]:
    """The columns that matter, for every column a name that says what it is, and the label's."""
    names = list(header.names)
    has_no_names = UNNAMED in names or header.format == BRAINFLOW
    if has_no_names and len(hints.channel_names or ()) == len(names):
        names = list(hints.names(len(names)))
    elif header.format == BRAINFLOW and UNNAMED not in names:
        raise Refusal(
            f"looks like a BrainFlow file, but its {len(names)} columns do not tell the board. "
            "Name each column, in a header row or with --channel-names, such as "
            "counter,Fp1,Fp2,aux,time,marker."
        )
    signals = list(_eeg_columns(header, names, hints, numbered))
    # A table with a row for each channel is refused before the slow part.
    check_size(len(signals), len(header.dialect.opening), rate=1)
    label = _label_column(names, hints, signals)
    as_text = [] if label is None else [label]
    table = read_columns(
        path, codec, header, {0, *signals, *_not_signals(names), *as_text}, as_text
    )
    named = _called(hints.channels or (), names)
    if header.format == PLAIN and len(signals) > 1:
        for column in signals:
            name = names[column]
            if not (column in named or is_electrode(name) or re.search(r"\d", name)):
                is_outer = column in (signals[0], signals[-1])
                names[column] = _name_by_values(table[column], is_outer) or name
    return table, names, _label_column(names, hints, named) if label is None else label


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


def _eeg_columns(
    header: TableHeader, names: list[str], hints: Hints, give_names: Callable[[int], Iterable[str]]
) -> dict[int, str]:
    """Each channel's column and name. What the user says of a column wins over its name."""
    unnamed = iter(give_names(names.count(UNNAMED)) if UNNAMED in names else ())
    others = _not_signals(names) | headsets_own(header, names)
    if hints.label_column is not None:
        others |= set(_called([hints.label_column], names))
    names = [next(unnamed) if name == UNNAMED else name for name in names]
    named = _called(hints.channels or (), names)
    columns = [column for column in range(len(names)) if column in named or column not in others]
    picked = pick_eeg([names[column] for column in columns], [names[column] for column in named])
    return {columns[index]: name for index, name in picked.items()}


def _is_cut_off(table: pd.DataFrame, eeg: list[int], markers: list[int]) -> bool:
    """Whether the recorder was stopped before it had written the last row's channels."""
    last = table.iloc[-1].to_dict()
    lacking = [pd.isna(last[column]) or last[column] == "-" for column in eeg]
    is_event = all(lacking) and any(pd.notna(last[column]) for column in markers)
    return any(lacking) and not is_event


def _sample_rows(table: pd.DataFrame, eeg: list[int], markers: pd.DataFrame) -> Array:
    """Mind Monitor and others give an event a row of its own, which is no sample."""
    is_sample = np.array(markers.isna().all(axis=1))
    if not is_sample.all():
        is_sample[~is_sample] = table.loc[~is_sample, eeg].notna().any(axis=1)
    return is_sample


def _are_pulses(stretches: list[Annotation]) -> bool:
    """Whether a column's codes mark moments, with 0 between them, and not stretches."""
    return all(
        each.stop_s - each.start_s < _LONGEST_PULSE_S for each in stretches if each.text != "0"
    )


def _lost_rows(
    header: TableHeader, table: pd.DataFrame, names: list[str], samples: Array
) -> list[tuple[int, int]]:
    """Where a headset's software filled in for packets that never came."""
    lost = np.zeros(len(table), bool)
    if header.format != PLAIN:
        # A single channel passes through 0 all the time.
        is_zero = (samples == 0) & (len(samples) > 1)
        lost |= np.all(is_zero | np.isnan(samples), axis=0)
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
