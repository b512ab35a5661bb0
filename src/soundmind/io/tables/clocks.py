"""What time stamps and packet counters tell: the rate, and where samples were lost.

Wireless headsets stamp samples as they arrive, in bunches, so one long step between stamps is no
loss. A loss is a delay that is never made up.
"""

from typing import NamedTuple

import numpy as np

from soundmind.recording import Array

_COMMON_RATES_HZ = (100, 125, 128, 160, 200, 220, 250, 256, 300, 500, 512, 1000, 1024, 2000, 2048)
LIKELY_LOSS = 0.15
"""The largest share of its samples that a wireless headset is expected to lose."""
_LONGEST_BUNCH_S = 2.0
_WITHIN_A_BUNCH_S = 2e-4
_MORE_THAN_A_BUNCH = 1024
_LASTING_DELAY_S = 0.1
_MOST_PACKETS_LOST_IN_A_ROW = 8
_LONGEST_TICK_S = 0.017
"""Windows' clock moves 64 times a second, and packets that come less often seem to miss beats."""


class Clock(NamedTuple):
    rate: float
    is_exact: bool
    """False if the stamps tell only how fast samples arrived, which every loss drags down."""
    suggests_losses: bool = False
    """Whether such stamps fall behind by fits and starts, or fit `rate` only when rounded."""


class _Packets(NamedTuple):
    rate: float
    breaks: list[int]


def is_unix_time(time_s: float) -> bool:
    """Whether this many seconds after 1970 is a date on which EEG may have been saved."""
    return 9e8 < time_s < 4e9


def is_common(rate: float) -> bool:
    return rate in _COMMON_RATES_HZ


def next_common(rate: float) -> float:
    """The lowest common rate above this one, or infinity."""
    return min((each for each in _COMMON_RATES_HZ if each > rate), default=np.inf)


def read_clock(times_s: Array, counter: Array | None = None) -> Clock | None:
    """The rate that the stamps show, rounded to a common one if that is within their precision.

    Lost samples do not count where the stamps or a `counter` show which they are.
    """
    if len(times_s) < 2:
        return None
    steps = np.diff(times_s)
    period_s = float(np.median(steps))
    is_even = period_s > _WITHIN_A_BUNCH_S and _is_even(steps, period_s)
    if not is_even:
        if counter is not None and (places := _places(counter)) is not None:
            return read_clock(np.interp(np.arange(places[-1] + 1), places, times_s))
        if packets := _packets(times_s):
            return Clock(packets.rate, True)
        period_s = _rough_period(times_s)
    # A better period finds the losses better, and they in turn give a better period.
    for _ in range(2):
        if period_s > 0:
            period_s = _common_slope(np.split(times_s, clock_breaks(times_s, 1 / period_s)))
    if not period_s > 0:
        return None
    if is_even:
        return Clock(_rounded(1 / period_s), is_exact=True)
    rate = _rounded(1 / period_s, below=0.03, above=0.02)
    shifts_s = _delay_shifts(times_s, rate)
    wanders = len(shifts_s) > 1 and np.quantile(abs(shifts_s), 0.75) > _LONGEST_TICK_S
    return Clock(rate, False, bool(wanders or rate != _rounded(1 / period_s)))


def measured_rate(times_s: Array) -> float | None:
    clock = read_clock(times_s)
    return clock.rate if clock else None


def is_coarse(times_s: Array) -> bool:
    """Whether the stamps span so few bunches that they hardly tell the rate."""
    steps = np.diff(times_s)
    steps = steps[abs(steps) <= _LONGEST_BUNCH_S]
    return bool(steps.sum() < 12 * steps.max(initial=0))


def lost_share(times_s: Array, rate: float) -> float:
    """The share of samples that never came, leaving out pauses and what a late bunch explains."""
    steps = np.diff(times_s)
    steps = steps[abs(steps) <= _LONGEST_BUNCH_S]
    span_s = float(steps.sum())
    lost_s = span_s - len(steps) / rate
    return lost_s / span_s if lost_s > steps.max(initial=0) and span_s > 0 else 0.0


def clock_breaks(times_s: Array, rate: float) -> list[int]:
    """The samples before which some were lost, or the clock was set."""
    steps = np.diff(times_s)
    if _is_even(steps, 1 / rate):
        return (np.flatnonzero(abs(steps * rate - 1) > 0.75) + 1).tolist()
    if packets := _packets(times_s):
        return packets.breaks
    size = _stretch_samples(rate)
    breaks = set(np.flatnonzero(abs(steps) > _LONGEST_BUNCH_S + 2 / rate) + 1)
    for start in size * np.flatnonzero(abs(_delay_shifts(times_s, rate)) > _LASTING_DELAY_S):
        breaks.add(start + np.argmax(abs(steps[start : start + 2 * size])) + 1)
    return sorted(map(int, breaks))


def _stretch_samples(rate: float) -> int:
    return max(2, round(_LONGEST_BUNCH_S * rate))


def _delay_shifts(times_s: Array, rate: float) -> Array:
    """How much later the samples come in each stretch than in the last, less any steady drift."""
    size = _stretch_samples(rate)
    starts = np.arange(0, max(len(times_s) - size, 0) + 1, size)
    delays_s = times_s - np.arange(len(times_s)) / rate
    # The least delay in a stretch is that of a sample which did not wait for its bunch.
    shifts_s = np.diff(np.minimum.reduceat(delays_s, starts))
    return shifts_s - np.median(shifts_s) if len(shifts_s) > 4 else shifts_s


def counter_breaks(counter: Array) -> list[int] | None:
    """The samples before which a wrapping counter skips, or None if this does not count."""
    steps = np.diff(counter)
    if len(steps) == 0:
        return None
    step = np.median(steps)
    if not step > 0 or np.mean(steps == step) < 0.8:
        return None
    # Some firmware wraps a step early now and then.
    wraps = (counter[:-1] >= counter.max() - step) & (counter[1:] <= counter.min() + step)
    return (np.flatnonzero((steps != step) & ~wraps) + 1).tolist()


def _places(counter: Array) -> Array | None:
    """Each sample's number, counting the lost ones too; None unless the counter shows a loss."""
    breaks = np.array(counter_breaks(counter) or [], int)
    if len(breaks) == 0 or not np.isfinite(counter).all():
        return None
    step = np.median(np.diff(counter))
    advances = np.ones(len(counter))
    advances[breaks] = (counter[breaks] - counter[breaks - 1]) % (np.ptp(counter) + step) / step
    places = np.cumsum(advances) - 1
    return places if places[-1] < 2 * len(counter) else None


def _packets(times_s: Array) -> _Packets | None:
    """What the stamps show if packets of one size come on a steady beat, and some beats are missed.

    A short loss is no break here: one in each second would leave no stretch as long as a window.
    """
    if len(times_s) < 32:
        return None
    starts = np.flatnonzero(abs(np.diff(times_s)) > _rough_period(times_s) / 2) + 1
    if len(starts) < 32:
        return None
    sizes, waits_s = np.diff(starts), np.diff(times_s[starts])
    size, beat_s = np.median(sizes), np.median(waits_s)
    # Stamps that are rounded to milliseconds make a beat of their own.
    if beat_s < 1.5e-3 or np.mean(sizes % size == 0) < 0.98:
        return None
    beats = np.round(waits_s / beat_s)
    is_short = (beats >= 0) & (beats <= _MOST_PACKETS_LOST_IN_A_ROW)
    off_beat = np.quantile(np.where(is_short, abs(waits_s / beat_s - beats), 1), 0.9)
    if off_beat > 0.35:
        return None
    missed = beats - sizes / size
    share = missed[is_short].sum() / beats[is_short].sum()
    rate = _rounded(size * beats[is_short].sum() / waits_s[is_short].sum())
    # A coarse clock skips beats too, but so regularly that the delay stays within one of them.
    wanders = np.ptp(np.cumsum(missed[is_short] - missed[is_short].mean())) > 2
    if is_common(rate):
        is_loss = wanders or not is_common(_rounded(rate * (1 - share)))
    else:
        is_loss = wanders and off_beat < 0.05
    if not (is_loss and 0 < share < (0.4 if beat_s > _LONGEST_TICK_S else 0.2)):
        return None
    backlog = np.cumsum([0, *np.where(is_short, missed, 0)])
    never_made_up = np.diff(np.minimum.accumulate(backlog[::-1])[::-1])
    is_break = ~is_short | (never_made_up * beat_s > _LASTING_DELAY_S)
    return _Packets(rate, starts[1:][is_break].tolist())


def _rounded(rate: float, below: float = 0.005, above: float = 0.005) -> float:
    """The common rate that this is just below or above, if there is one."""
    common = min(_COMMON_RATES_HZ, key=lambda each: abs(each / rate - 1))
    return float(common if -below < rate / common - 1 < above else f"{rate:.5g}")


def _rough_period(times_s: Array) -> float:
    reach = min(max(1, len(times_s) // 8), _MORE_THAN_A_BUNCH)
    return float(np.median(times_s[reach:] - times_s[:-reach])) / reach


def _common_slope(pieces: list[Array]) -> float:
    """The least-squares step from one value to the next, each piece having its own start."""
    covariance = variance = 0.0
    for piece in pieces:
        count = np.arange(len(piece)) - (len(piece) - 1) / 2
        covariance += float(count @ (piece - piece[0]))
        variance += float(count @ count)
    return covariance / variance if variance else 0.0


def _is_even(steps: Array, period: float) -> bool:
    """Whether each sample has its own stamp: nearly all steps are one period."""
    return len(steps) > 0 and period > 0 and bool(np.mean(abs(steps / period - 1) < 0.5) > 0.98)
