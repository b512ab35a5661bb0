"""The `shortcut` findings: the label can be told without looking at the signal."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np

from soundmind.data.screening.profiles import Profile
from soundmind.data.splitting.plan import SplitPlan
from soundmind.data.splitting.splits import FoldAssignment
from soundmind.evaluation.audit.association import (
    Association,
    audited_classes,
    by_category,
    by_quantity,
    independent_units,
)
from soundmind.evaluation.audit.naming import files_of
from soundmind.findings import Finding
from soundmind.phrases import examples

FALSE_ALARM_RATE = 0.03
"""For all the properties together. It is shared among those that vary."""

_EPOCH = datetime(1970, 1, 1)
_NEXT_STEPS = {
    "duration": "Cut the recordings to one length with start and stop columns, and see whether "
    "the score holds.",
    "recording date": "Check what else changed between those dates, such as the device, room or "
    "operator. In new recordings, interleave the classes.",
    "sampling rate": "Resampling does not hide a device. Record every class with the same "
    "equipment, or keep only the recordings that share a rate.",
    "file format": "Converting does not hide a codec or a device. Get every class from the same "
    "source, or keep only the recordings that share a format.",
    "set of live channels": "Use --channels to keep only those that are live in every class.",
}


def shortcuts(
    plan: SplitPlan, split: FoldAssignment, profiles: Sequence[Profile]
) -> Iterator[Finding]:
    dataset, (labels, classes, ordered) = plan.dataset, audited_classes(plan)
    units = independent_units(plan, split)
    recordings = [item.recording for item in dataset.items]
    days = [(r.recorded - _EPOCH).days if r.recorded else np.nan for r in recordings]
    quantities: dict[str, tuple[Sequence[float], Callable[[float], str]]] = {
        # Rounded, since spans of one length differ by a sample.
        "duration": ([round(r.duration_s + 1e-4, 1) for r in recordings], "{:g} s".format),
        "recording date": (days, lambda day: f"{_EPOCH + timedelta(day):%Y-%m-%d}"),
    }
    categories = {
        "sampling rate": [f"{r.rate:.0f} Hz" for r in recordings],
        "file format": [r.format for r in recordings],
        "set of live channels": [_dead_channels(dataset.channels, each) for each in profiles],
    }
    varying = sum(len(set(values)) > 1 for values in categories.values())
    varying += sum(len(set(values)) > 1 for values, _ in quantities.values())
    level = FALSE_ALARM_RATE / max(varying, 1)

    def finding(name: str, found: Association, detail: str) -> Finding:
        message = (
            f"The {name} alone tells the label ({found.effect}, p = {found.p_value:.2g}): "
            f"{detail}. A model may learn what goes with that instead of the label."
        )
        files = files_of(dataset.items[index] for index in found.items)
        return Finding("shortcut", message, files, _NEXT_STEPS[name])

    for name, (numbers, shown) in quantities.items():
        values = np.array(numbers, dtype=float)
        found = by_quantity(values, labels, units, ordered=ordered)
        if found and found.p_value <= level:
            ours = np.median(values[found.items])
            theirs = np.nanmedian(values[(labels >= 0) & (labels != found.label)])
            label = classes[found.label]
            detail = f"the median is {shown(ours)} for {label} and {shown(theirs)} for the rest"
            yield finding(name, found, detail)
    for name, texts in categories.items():
        if (found := by_category(texts, labels, units)) and found.p_value <= level:
            share = len(found.items) / np.sum(labels == found.label)
            typical = {texts[index] for index in found.items}
            others = np.flatnonzero((labels >= 0) & (labels != found.label))
            elsewhere = np.mean([texts[index] in typical for index in others])
            detail = (
                f"{examples(sorted(typical))} in {share:.0%} of {classes[found.label]} "
                f"and {elsewhere:.0%} of the rest"
            )
            yield finding(name, found, detail)


def _dead_channels(channels: Sequence[str], profile: Profile) -> str:
    live = set(profile.live_channels)
    return f"{'+'.join(name for name in channels if name not in live) or 'no channel'} flat"
