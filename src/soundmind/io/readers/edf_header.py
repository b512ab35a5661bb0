"""The header of an EDF or BDF file: its signals, their calibration and where its records lie."""

import math
import re
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from soundmind.io.channels import microvolts_per
from soundmind.io.refusals import Refusal, cut_short

_SIGNAL_FIELDS = {
    "label": 16,
    "transducer": 80,
    "unit": 8,
    "physical minimum": 8,
    "physical maximum": 8,
    "digital minimum": 8,
    "digital maximum": 8,
    "filters": 80,
    "samples in a record": 8,
    "reserved": 32,
}


@dataclass(frozen=True)
class Signal:
    label: str
    first: int
    """Where its samples start in a record."""
    length: int
    """How many samples it has in a record."""
    gain_uv: float
    offset_uv: float
    is_calibrated: bool
    """If not, the gain is 1 and the offset 0."""

    @property
    def is_annotations(self) -> bool:
        return self.label in ("EDF Annotations", "BDF Annotations")


@dataclass(frozen=True)
class Header:
    path: Path
    sample_bytes: int
    """2 in EDF and 3 in BDF."""
    signals: tuple[Signal, ...]
    n_records: int
    """How many whole ones the file holds."""
    claimed_records: int
    record_s: float
    record_bytes: int
    is_continuous: bool
    recorded: datetime | None

    def record_position(self, record: int) -> int:
        return 256 * (len(self.signals) + 1) + record * self.record_bytes


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        fixed = file.read(256).decode("latin-1")
        # Emotiv writes a date in place of the version, but the header's length still fits.
        size, signals_text = fixed[184:192].strip(), fixed[252:256].strip()
        fits = signals_text.isdecimal() and size == str(256 * (int(signals_text) + 1))
        if len(fixed) < 256 or not (fixed[0] in "0\xff" or fits):
            raise Refusal("does not start as an EDF or BDF file does. Copy or export it again.")
        count = int(_number(fixed[252:256], "number of signals"))
        table = file.read(256 * max(count, 0)).decode("latin-1")
    if len(table) != 256 * count or count == 0:
        raise cut_short(f"{count} signals", f"the headers of {len(table) // 256}")

    signals = _signals(table, count)
    sample_bytes = 3 if fixed[0] == "\xff" else 2
    record_bytes = sample_bytes * sum(signal.length for signal in signals)
    held = (path.stat().st_size - 256 * (count + 1)) // max(record_bytes, 1)
    claimed = int(_number(fixed[236:244], "number of records"))
    if claimed > 0 and not held:
        raise cut_short(f"{claimed:,} records", "none")
    if 0 < claimed < held:
        with path.open("rb") as file:
            file.seek(256 * (count + 1) + claimed * record_bytes)
            # A recorder that was not stopped leaves samples here, and one that pads leaves zeros.
            held = held if file.read(record_bytes).strip(b"\0") else claimed
    return Header(
        path,
        sample_bytes,
        signals,
        n_records=held,
        claimed_records=claimed,
        record_s=_number(fixed[244:252], "length of a record"),
        record_bytes=record_bytes,
        is_continuous=fixed[195:197] != "+D",
        recorded=_start(fixed),
    )


def _signals(table: str, count: int) -> tuple[Signal, ...]:
    entries: list[dict[str, str]] = [{} for _ in range(count)]
    position = 0
    for field, width in _SIGNAL_FIELDS.items():
        for entry in entries:
            entry[field] = table[position : position + width].strip(" \0")
            position += width

    signals, first = [], 0
    for entry in entries:
        length = _number(entry["samples in a record"] or "0", f"length of {entry['label']}")
        if length < 0:
            raise Refusal(f"has {length:g} samples of {entry['label']} a record. Export it again.")
        calibration = _calibration(entry)
        gain, offset = calibration or (1.0, 0.0)
        signals.append(Signal(entry["label"], first, int(length), gain, offset, bool(calibration)))
        first += int(length)
    return tuple(signals)


def _calibration(entry: dict[str, str]) -> tuple[float, float] | None:
    """The gain and offset to microvolts, if the signal's ranges give any."""
    try:
        low, high, digital_low, digital_high = (
            float((entry[f"{kind} {end}"] or "0").replace(",", "."))
            for kind in ("physical", "digital")
            for end in ("minimum", "maximum")
        )
        scale = microvolts_per(entry["unit"])
        gain = scale * (high - low) / (digital_high - digital_low)
    except (ValueError, ZeroDivisionError):
        return None
    return (gain, scale * low - gain * digital_low) if gain and math.isfinite(gain) else None


def _number(text: str, meaning: str) -> float:
    text = text.strip(" \0")
    try:
        return float(text.replace(",", "."))
    except ValueError:
        raise Refusal(
            f"has a damaged header: the {meaning} is {text!r}. Copy or export it again."
        ) from None


def _start(fixed: str) -> datetime | None:
    if fixed[88:168].startswith("Startdate X"):
        return None
    try:
        day, month, year, hour, minute, second = (
            int(part) for start in (168, 176) for part in re.split(r"\D", fixed[start : start + 8])
        )
        return datetime(year + (1900 if year >= 85 else 2000), month, day, hour, minute, second)
    except ValueError:
        return None
