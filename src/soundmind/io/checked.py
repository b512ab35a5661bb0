"""The promises that hold for a recording of any format, kept in one place."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from soundmind.io.limits import check_size
from soundmind.io.marks import merge_gaps
from soundmind.io.refusals import Refusal, cut_short, naming
from soundmind.recording import Array, Recording

# What anonymisers and unset clocks write: the first day of EDF, of Unix and of the century.
_PLACEHOLDER_DAYS = {(1985, 1, 1), (1970, 1, 1), (2000, 1, 1)}


def checked(recording: Recording, name: str) -> Recording:
    """A reader's recording, within the limits, with its gaps complete and its samples watched."""
    rate = recording.rate
    check_size(len(recording.channels), recording.n_samples, rate)
    joins = [round(trial.start_s * rate) for trial in recording.trials]
    recording = replace(
        recording,
        name=name,
        recorded=_real_date(recording.recorded),
        gaps=merge_gaps([*recording.gaps, *zip(joins, joins, strict=True)], recording.n_samples),
        annotations=tuple(sorted(recording.annotations, key=lambda mark: mark.start_s)),
    )
    return replace(recording, fetch=partial(_fetch, recording))


def _real_date(date: datetime | None) -> datetime | None:
    # BIDS anonymises by moving dates to 1925 or before.
    if date is None or date.year <= 1925 or date.timetuple()[:3] in _PLACEHOLDER_DAYS:
        return None
    # Most formats know no time zone, and dates with and without one cannot be compared.
    return date.replace(tzinfo=None)


def _fetch(recording: Recording, start: int, stop: int) -> Iterator[Array]:
    if not 0 <= start <= stop <= recording.n_samples:
        raise IndexError(f"samples {start} to {stop} of {recording.n_samples}")
    if start == stop:
        return
    dtype = np.float64 if recording.modality == "eeg" else np.float32
    with naming(recording.name):
        for block in recording.fetch(start, stop):
            block = block.astype(dtype, copy=False)
            yield block if np.isfinite(block).all() else _zero_gaps(recording, block, start)
            start += block.shape[1]
        if start < stop:
            raise cut_short(f"{recording.duration_s:g} s", f"{start / recording.rate:g} s")


def _zero_gaps(recording: Recording, block: Array, start: int) -> Array:
    """Missing values become 0 inside a gap, and are refused anywhere else."""
    missing = ~np.isfinite(block)
    zeroed = np.where(missing, 0, block)
    for low, high in recording.gaps:
        missing[:, max(low - start, 0) : max(high - start, 0)] = False
    if missing.any():
        sample, channel = np.argwhere(missing.T)[0]
        kind = "a missing value (NaN)" if np.isnan(block[channel, sample]) else "an infinite value"
        raise Refusal(
            f"has {kind} in channel {recording.channels[channel]} at "
            f"{(start + sample) / recording.rate:.3f} s. Fill it in, cut it out, or annotate "
            "the stretch as bad."
        )
    return zeroed
