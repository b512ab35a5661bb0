"""How large a recording may be, and how much of it is handled at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from soundmind.io.refusals import Refusal

MAX_CHANNELS = 1024
MAX_RATE_HZ = 1_000_000
MAX_DURATION_S = 31 * 24 * 3600
MAX_WHOLE_BYTES = 2 * 10**9
"""For formats that cannot be read a part at a time."""
BLOCK_VALUES = 2**18
"""2 MB of EEG."""

_further_check: ContextVar[Callable[[int, int, float], None]] = ContextVar("further_check")


@contextmanager
def also_checking(check: Callable[[int, int, float], None]) -> Iterator[None]:
    """Have `check_size` call this too, which stops a decoder as soon as it passes a lower limit."""
    token = _further_check.set(check)
    try:
        yield
    finally:
        _further_check.reset(token)


def check_size(n_channels: int, n_samples: int, rate: float) -> None:
    """Refuse a recording that is empty or past the limits."""
    if n_samples <= 0:
        raise Refusal("holds no samples. Record or export it again, or leave it out.")
    if not 0 < rate <= MAX_RATE_HZ:
        raise Refusal(
            f"has a sampling rate of {rate:g} Hz; it must be above 0 and at most "
            f"{MAX_RATE_HZ:,} Hz. Correct --rate, or export the file again."
        )
    if n_channels > MAX_CHANNELS:
        raise Refusal(
            f"has {n_channels:,} channels of {n_samples:,} samples; the limit is "
            f"{MAX_CHANNELS:,} channels. If the two are swapped, transpose it."
        )
    if n_samples / rate > MAX_DURATION_S:
        raise Refusal(
            f"lasts {n_samples / rate / 86400:,.0f} days at {rate:g} Hz; the limit is "
            f"{MAX_DURATION_S // 86400} days. Check the rate, or split the recording."
        )
    if check := _further_check.get(None):
        check(n_channels, n_samples, rate)


def check_whole(n_bytes: int) -> None:
    """Refuse what would have to be held in memory at once and is too large for that."""
    if n_bytes > MAX_WHOLE_BYTES:
        raise Refusal(
            f"takes {n_bytes / 1e9:.1f} GB in a format that must be read whole; the limit is "
            f"{MAX_WHOLE_BYTES / 1e9:g} GB. Split it, or save it as EDF, FIF, .npy or WAV."
        )


def block_ranges(start: int, stop: int, n_channels: int) -> Iterator[tuple[int, int]]:
    """Cut samples `start` to `stop` into ranges of one block each."""
    step = max(1, BLOCK_VALUES // max(1, n_channels))
    for low in range(start, stop, step):
        yield low, min(low + step, stop)


def trial_ranges(
    start: int, stop: int, length: int, n_channels: int
) -> Iterator[tuple[int, int, int]]:
    """The same for trials of `length` samples laid end to end: the trial, and a range in it."""
    for trial in range(start // length, (stop - 1) // length + 1):
        first, last = max(start - trial * length, 0), min(stop - trial * length, length)
        for low, high in block_ranges(first, last, n_channels):
            yield trial, low, high
