"""A signal table's rate, where its header, its time stamps and `--rate` may each give another."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import NamedTuple

from soundmind.findings import Finding
from soundmind.io.channels import Hints
from soundmind.io.refusals import Refusal
from soundmind.io.tables import clocks
from soundmind.io.tables.clocks import LIKELY_LOSS, Clock, is_common, is_unix_time, next_common
from soundmind.io.tables.header import TableHeader
from soundmind.recording import Array

_SLOWEST_RAW_HZ = 16
_SAME_RATE = 0.1
"""How far the stamps may be from a rate that they still confirm."""


class Timing(NamedTuple):
    rate: float
    breaks: list[int]
    recorded: datetime | None
    findings: list[Finding]


def settle_timing(
    header: TableHeader,
    hints: Hints,
    times_s: Array,
    counters: Sequence[Array],
    *,
    unit_is_certain: bool,
) -> Timing:
    clock = clocks.read_clock(times_s, counters[-1] if counters else None)
    known = header.rate or hints.rate or next(iter(header.usual_rates), None)
    if clock and not unit_is_certain:
        # Stamps that are only probably milliseconds count unless another rate speaks against it.
        unit_is_certain = _confirms(clock, known) if known else clock.rate >= _SLOWEST_RAW_HZ
    if clock and unit_is_certain and not (header.rate and clocks.is_coarse(times_s)):
        rate = _rate_by_the_clock(header, hints, clock)
        findings = _rate_findings(header, hints, clock, rate, times_s)
    else:
        rate, findings = hints.rate_or(known), []
    breaks = clocks.clock_breaks(times_s, clock.rate) if clock else []
    for counter in counters:
        breaks += clocks.counter_breaks(counter) or []
    recorded = datetime.fromtimestamp(times_s[0], UTC) if is_unix_time(times_s[0]) else None
    return Timing(rate, breaks, recorded, findings)


def _confirms(clock: Clock, rate: float) -> bool:
    """Whether the stamps fit a rate, allowing for losses where they cannot show them."""
    hides_losses = clock.suggests_losses or not (clock.is_exact or is_common(clock.rate))
    return -(LIKELY_LOSS if hides_losses else _SAME_RATE) < clock.rate / rate - 1 < _SAME_RATE


def _rate_by_the_clock(header: TableHeader, hints: Hints, clock: Clock) -> float:
    """The rate where there are time stamps. The user settles what the file leaves in doubt."""
    is_clear = clock.is_exact or is_common(clock.rate)
    if header.rate is not None:
        is_confirmed = _confirms(clock, header.rate)
        is_close = abs(clock.rate / header.rate - 1) < 0.01
        if hints.rate and not is_close and (not is_confirmed or _confirms(clock, hints.rate)):
            return hints.rate
        if is_confirmed:
            return header.rate
        if is_clear and clock.rate >= _SLOWEST_RAW_HZ:
            return clock.rate
        raise Refusal(
            f"states a rate of {header.rate:g} Hz, but its time stamps show {clock.rate:g} Hz. "
            "Pass the true rate with --rate."
        )
    if clock.rate < _SLOWEST_RAW_HZ:
        raise Refusal(
            f"has a row every {1 / clock.rate:.2g} s, which is not raw EEG. Export every sample; "
            "in Mind Monitor, set the recording interval to Constant."
        )
    if hints.rate and not is_clear and hints.rate > clock.rate:
        return hints.rate
    suggested = [rate for rate in (hints.rate, *header.usual_rates) if rate]
    if fitting := [rate for rate in suggested if _confirms(clock, rate)]:
        return float(clock.rate if clock.rate in fitting else fitting[0])
    if not is_clear and _confirms(clock, likely := next_common(clock.rate)):
        raise Refusal(
            f"has {clock.rate:.0f} samples a second by its uneven time stamps, which may be "
            f"{likely:g} Hz with lost packets. Pass the true rate with --rate."
        )
    return clock.rate


def _rate_findings(
    header: TableHeader, hints: Hints, clock: Clock, rate: float, times_s: Array
) -> list[Finding]:
    findings = []
    claims = {"its header": header.rate, "its time stamps": clock.rate, "--rate": hints.rate}
    if not clock.is_exact and _confirms(clock, rate):
        del claims["its time stamps"]
    if others := [
        f"the {claim:g} Hz of {source}"
        for source, claim in claims.items()
        if claim and abs(claim / rate - 1) > 0.01
    ]:
        message = f"was read at {rate:g} Hz, not at {' or '.join(others)}."
        findings.append(Finding("repaired", message, next_step="Check the headset's rate."))
    share = clocks.lost_share(times_s, clock.rate if clock.is_exact else rate)
    if share > 0.02 and (clock.is_exact or _confirms(clock, rate)):
        message = f"has lost {share:.0%} of its samples, and was read at {rate:g} Hz."
        findings.append(Finding("repaired", message))
    likely = next_common(rate)
    # Software that evens out the stamps spreads a loss over all samples.
    is_evened = not is_common(rate) and rate < 0.99 * likely and is_unix_time(times_s[0])
    is_guessed = not (header.rate or hints.rate or rate == max(header.usual_rates, default=0))
    if is_guessed and (is_evened or clock.suggests_losses) and rate > (1 - LIKELY_LOSS) * likely:
        message = f"was read at {rate:g} Hz, which may be {likely:g} Hz with lost packets."
        findings.append(Finding("repaired", message, next_step="If so, pass --rate."))
    return findings
