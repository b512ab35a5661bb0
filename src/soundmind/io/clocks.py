"""What time stamps and packet counters tell: the rate, and where samples were lost.

Wireless headsets stamp samples as they arrive, in bunches, so one long step between stamps is no
loss. A loss is a delay that is never made up.
"""

import numpy as np

from soundmind.recording import Array

_COMMON_RATES_HZ = (100, 125, 128, 160, 200, 220, 250, 256, 500, 512, 1000, 1024, 2000, 2048)
_LONGEST_BUNCH_S = 2.0
_WITHIN_A_BUNCH_S = 2e-4
_MORE_THAN_A_BUNCH = 1024
_LASTING_DELAY_S = 0.1


def is_unix_time(time_s: float) -> bool:
    """Whether this many seconds after 1970 is a date on which EEG may have been saved."""
    return 9e8 < time_s < 4e9


def measured_rate(times_s: Array) -> float | None:
    """The rate that the stamps show, rounded to a common one if that is within their precision."""
    if len(times_s) < 2:
        return None
    steps = np.diff(times_s)
    period_s = float(np.median(steps))
    is_even = period_s > _WITHIN_A_BUNCH_S and _is_even(steps, period_s)
    if not is_even:
        reach = min(max(1, len(times_s) // 8), _MORE_THAN_A_BUNCH)
        period_s = float(np.median(times_s[reach:] - times_s[:-reach])) / reach
    # A better period finds the losses better, and they in turn give a better period.
    for _ in range(2):
        if period_s > 0:
            period_s = _common_slope(np.split(times_s, clock_breaks(times_s, 1 / period_s)))
    if not period_s > 0:
        return None
    rate = 1 / period_s
    common = min(_COMMON_RATES_HZ, key=lambda each: abs(each / rate - 1))
    return float(common if abs(common / rate - 1) < (0.005 if is_even else 0.03) else f"{rate:.5g}")


def clock_breaks(times_s: Array, rate: float) -> list[int]:
    """The samples before which some were lost, or the clock was set."""
    steps = np.diff(times_s)
    if _is_even(steps, 1 / rate):
        return (np.flatnonzero(abs(steps * rate - 1) > 0.75) + 1).tolist()
    # The least delay in each stretch is that of a sample which did not wait for its bunch.
    size = max(2, round(_LONGEST_BUNCH_S * rate))
    starts = np.arange(0, max(len(times_s) - size, 0) + 1, size)
    delays_s = times_s - np.arange(len(times_s)) / rate
    shifts_s = np.diff(np.minimum.reduceat(delays_s, starts))
    drift_s = np.median(shifts_s) if len(shifts_s) > 4 else 0.0
    breaks = set(np.flatnonzero(abs(steps) > _LONGEST_BUNCH_S + 2 / rate) + 1)
    for index in np.flatnonzero(abs(shifts_s - drift_s) > _LASTING_DELAY_S):
        nearby = steps[starts[index] : starts[index] + 2 * size]
        breaks.add(starts[index] + np.argmax(abs(nearby)) + 1)
    return sorted(map(int, breaks))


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
