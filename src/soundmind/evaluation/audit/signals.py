"""The `quality` findings: one for each fault, however many recordings have it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.data.screening.profiles import Profile
from soundmind.evaluation.audit.naming import files_of
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Array

RAILED_SHARE = 0.01
CLIPPED_SHARE = 0.001
MAINS_SHARE = 0.5
SILENT_PEAK = 0.001
PLAUSIBLE_UV = (0.3, 2000)


def poor_signals(dataset: Dataset, profiles: Sequence[Profile]) -> Iterator[Finding]:
    yield from _lost_time(dataset.items)
    # An item that is all gap has no samples to judge, and has just been reported.
    has_samples = [bool(item.recording.stretches()) for item in dataset.items]
    items = list(compress(dataset.items, has_samples))
    if not items or not dataset.has_signals:
        return
    judge = _eeg_faults if dataset.modality == "eeg" else _sound_faults
    for affected, fault, next_step in judge(list(compress(profiles, has_samples))):
        if files := files_of(compress(items, affected.sum(axis=1))):
            where = _channels_named(affected, items, dataset.channels)
            message = f"{fault} in {counted(len(files), 'recording')} ({examples(files)}){where}."
            yield Finding("quality", message, files, next_step)


def _eeg_faults(profiles: Sequence[Profile]) -> Iterator[tuple[Array, str, str]]:
    """Each fault as a mask of (items, channels) or (items, 1), its name and its remedy."""
    live = np.array([profile.quality.live for profile in profiles])
    railed = np.array([profile.quality.railed_share >= RAILED_SHARE for profile in profiles])
    remedy = (
        "By default they are interpolated there. If that is most recordings, leave them out with "
        "--channels."
    )
    yield ~live, "Flat channels", remedy
    yield railed & live, "Railed channels, held at the amplifier's limit,", remedy
    yield (
        _mains_ridden(profiles) & live,
        "Mains hum at 50 or 60 Hz has most of the power",
        "Keep the band below the mains frequency or notch it out, and check electrode contact.",
    )
    spikes = np.array([profile.quality.spikes for profile in profiles])
    height = float(f"{max(profile.quality.spike_height.max() for profile in profiles):.2g}")
    yield (
        spikes > 0,
        f"{counted(spikes.sum(), 'spike')} of up to about {height:,.10g} µV, too steep for EEG,",
        "Check the electrode and the wireless link. By default the largest are removed, and "
        "--reject leaves out their windows instead.",
    )
    typical = np.median([profile.quality.amplitude for profile in profiles], axis=1)
    lowest, highest = PLAUSIBLE_UV
    for odd, size in ((typical > 0) & (typical < lowest), "small"), (typical > highest, "large"):
        if odd.any():
            yield (
                odd[:, None],
                f"Amplitudes of about {np.median(typical[odd]):.2g} µV, too {size} for EEG,",
                "Check the unit: headers are often wrong by a factor of 1,000 or 1,000,000.",
            )


def _sound_faults(profiles: Sequence[Profile]) -> Iterator[tuple[Array, str, str]]:
    silent = np.array([profile.quality.peak < SILENT_PEAK for profile in profiles])
    clipped = np.array([profile.quality.railed_share >= CLIPPED_SHARE for profile in profiles])
    yield silent, "Silence, with no peak above -60 dBFS,", "Listen to them, and remove the empty."
    yield (
        clipped & ~silent,
        "Clipping",
        "Record with less gain, and check that the clipping is not confined to one class.",
    )
    yield (
        _mains_ridden(profiles) & ~silent,
        "Hum at 50 or 60 Hz has most of the power",
        "Look for a ground loop, and check that the hum is not confined to one class.",
    )


def _mains_ridden(profiles: Sequence[Profile]) -> Array:
    return np.array([profile.quality.mains_share >= MAINS_SHARE for profile in profiles])


def _channels_named(affected: Array, items: Sequence[Item], channels: Sequence[str]) -> str:
    if affected.shape[1] != len(channels):
        return ""
    cases = {(items[row].path, int(column)) for row, column in np.argwhere(affected)}
    counts = Counter(sorted(column for _, column in cases))
    several = len({path for path, _ in cases}) > 1
    return ": " + ", ".join(
        channels[column] + (f" in {count:,}" if several else "")
        for column, count in counts.most_common()
    )


def _lost_time(items: Sequence[Item]) -> Iterator[Finding]:
    lost_s = np.array(
        [sum(stop - start for start, stop in i.recording.gaps) / i.recording.rate for i in items]
    )
    if not lost_s.any():
        return
    durations_s = np.array([item.recording.duration_s for item in items])
    worst = int(np.argmax(lost_s / durations_s))
    files = files_of(compress(items, lost_s))
    yield Finding(
        "quality",
        f"Gaps and stretches marked bad leave out {lost_s.sum():,.1f} s "
        f"({lost_s.sum() / durations_s.sum():.1%} of the data) in "
        f"{counted(len(files), 'recording')}. An item of {items[worst].path} loses most: "
        f"{lost_s[worst] / durations_s[worst]:.0%}.",
        files,
        "Check that no class loses much more than the others.",
    )
