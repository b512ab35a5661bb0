"""The header of an EDF or BDF file (Kemp and Olivan 2003; edfplus.info)."""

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
    record_s: float
    record_bytes: int
    is_continuous: bool
    recorded: datetime | None

    def record_position(self, record: int) -> int:
        return 256 * (len(self.signals) + 1) + record * self.record_bytes


def read_header(path: Path) -> Header:
    with path.open("rb") as file:
        fixed = file.read(256).decode("latin-1")
        if len(fixed) < 256 or fixed[0] not in "0\xff":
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
    if claimed > held:
        raise cut_short(f"{claimed:,} records", f"{held:,}")
    return Header(
        path,
        sample_bytes,
        signals,
        # A recorder that was not stopped properly leaves the count at -1 or 0.
        n_records=claimed if claimed > 0 else held,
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
        low, high, digital_low, digital_high, length = (
            _number(entry[field] or "0", f"{field} of {entry['label']}")
            for field in _SIGNAL_FIELDS
            if field.startswith(("physical", "digital", "samples"))
        )
        if length < 0:
            raise Refusal(f"has {length:g} samples of {entry['label']} a record. Export it again.")
        # Without a range there is no calibration, and the stored numbers are all there is.
        if digital_high == digital_low or high == low:
            gain, offset = 1.0, 0.0
        else:
            scale = microvolts_per(entry["unit"])
            gain = scale * (high - low) / (digital_high - digital_low)
            offset = scale * low - gain * digital_low
        signals.append(Signal(entry["label"], first, int(length), gain, offset))
        first += int(length)
    return tuple(signals)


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
