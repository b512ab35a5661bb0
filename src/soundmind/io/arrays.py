"""Bare arrays as recordings: which axis is which, and whether they are EEG or sound."""

from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial

import numpy as np

from soundmind.findings import Finding
from soundmind.io.channels import Hints, other_channels, pick_eeg
from soundmind.io.limits import block_ranges, check_size, trial_ranges
from soundmind.io.marks import MARKER_NAME, end_to_end, marker_events
from soundmind.io.refusals import Refusal
from soundmind.recording import Annotation, Array, Recording

_SOUND_FROM_HZ = 4000
# A short trial of a dense cap may have more channels than samples.
_MOST_USUAL_CHANNELS = 129
# Where the trials, channels and samples lie: in MNE, in EEGLAB, in Keras, and the rest.
_ORDERS = ((0, 1, 2), (2, 0, 1), (0, 2, 1), (2, 1, 0), (1, 0, 2), (1, 2, 0))
_GLIMPSE_SAMPLES = 1024

Slicer = Callable[[tuple[slice, ...]], Array]
"""Gives a part of an array that may be on disk, for one slice on each of its axes."""


def from_array(array: Array, hints: Hints) -> Recording:
    """An array in memory: (samples,), (channels, samples) or (trials, channels, samples)."""
    if array.dtype.kind not in "iuf":
        raise Refusal(f"holds {array.dtype} values. Give real numbers.")
    if hints.rate is None:
        raise Refusal("has no sampling rate. Pass one, for example rate=128.")
    named = array.ndim > 1 and len(hints.channel_names or ()) == array.shape[-2]
    if (
        array.ndim > 1
        and array.shape[-2] > max(array.shape[-1], _MOST_USUAL_CHANNELS)
        and not named
    ):
        raise Refusal(
            f"has {array.shape[-2]} channels of only {array.shape[-1]} samples. Put time on the "
            "last axis: transpose it, with array.swapaxes(-1, -2)."
        )
    return from_slices(array.__getitem__, array.shape, range(array.ndim), hints)


def from_stored(
    take: Slicer, shape: tuple[int, ...], hints: Hints, label_counts: Collection[int] = ()
) -> Recording:
    """An array from a file, whose axes are told by their sizes, its names and its labels."""
    return from_slices(take, shape, _axes(shape, hints.channel_names, label_counts), hints)


def from_eeg(microvolts: Array, channels: tuple[str, ...], rate: float) -> Recording:
    """(channels, samples) that are known to be EEG and already have their names."""

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for low, high in block_ranges(start, stop, len(channels)):
            yield microvolts[:, low:high].copy()

    return Recording("", "eeg", rate, channels, microvolts.shape[1], fetch)


def from_slices(
    take: Slicer,
    shape: tuple[int, ...],
    axes: Sequence[int],
    hints: Hints,
    kinds: Sequence[str] = (),
) -> Recording:
    """`axes` says where the trials and the channels are, if there are any, and the samples."""
    if not 1 <= len(shape) <= 3:
        raise Refusal(
            f"has the shape {shape}. Give (samples,), (channels, samples) "
            "or (trials, channels, samples)."
        )
    n_trials, n_channels, length = (1, 1, *(shape[axis] for axis in axes))[-3:]
    rate = hints.rate_or(None)
    check_size(n_channels, n_trials * length if n_channels else 0, rate)
    has_trials = len(shape) == 3
    modality = hints.modality or ("sound" if rate >= _SOUND_FROM_HZ and not has_trials else "eeg")
    names = hints.names(n_channels)

    def blocks(rows: list[int], start: int, stop: int) -> Iterator[Array]:
        for trial, low, high in trial_ranges(start, stop, length, n_channels):
            wanted = (slice(trial, trial + 1), slice(None), slice(low, high))[-len(shape) :]
            part = take(tuple(wanted[axes.index(axis)] for axis in range(len(shape))))
            # Picking rows copies, so no block is a view of a cache or a mapped file.
            block = np.asarray(part).transpose(axes).reshape(n_channels, -1)[rows]
            yield _full_scale(block) if modality == "sound" else block

    picks = pick_eeg(names, hints.channels, kinds) if modality == "eeg" else dict(enumerate(names))
    events: list[Annotation] = []
    findings = []
    if modality == "eeg" and not has_trials:
        triggers = [row for row, name in enumerate(names) if MARKER_NAME.fullmatch(name.strip())]
        if hints.channel_names is None and n_channels > 1:
            rows = _unnamed_triggers(partial(blocks, start=0), n_channels, length)
            triggers = [row for row in rows if names[row] not in (hints.channels or ())]
            for row in triggers:
                del picks[row]
                message = f"has event codes in {names[row]}, which is read as markers, not as EEG."
                next_step = "If it is EEG, name it in --channels."
                findings.append(Finding("channels", message, next_step=next_step))
        for row in triggers:
            events += marker_events((block[0] for block in blocks([row], 0, length)), rate)
    return Recording(
        "",
        modality,
        rate,
        tuple(picks.values()),
        n_trials * length,
        partial(blocks, list(picks)),
        other_channels=other_channels(names, picks) if hints.channel_names else (),
        annotations=events,
        trials=end_to_end([""] * n_trials, length, rate) if has_trials else (),
        findings=tuple(findings),
    )


def _unnamed_triggers(
    blocks: Callable[..., Iterator[Array]], n_channels: int, length: int
) -> list[int]:
    """The first or last row, if it holds codes where the others hold a signal.

    Left among the channels, it would give a model the answers.
    """

    def holds_codes(row: int) -> bool:
        n_zeros = 0
        for (values,) in blocks([row], stop=length):
            if values.min() < 0 or (len(values) > _GLIMPSE_SAMPLES and not _is_stepped(values)):
                return False
            n_zeros += int(np.count_nonzero(values == 0))
        return 0 < n_zeros < length

    glimpse = next(blocks(list(range(n_channels)), stop=min(length, _GLIMPSE_SAMPLES)))
    if glimpse.shape[1] < 2:
        return []
    outer = [row for row in (0, n_channels - 1) if _is_stepped(glimpse[row])]
    if not outer or 2 * sum(map(_is_stepped, glimpse)) > n_channels:
        return []
    return list(filter(holds_codes, outer))


def _is_stepped(row: Array) -> bool:
    """Whether it holds whole numbers that seldom change."""
    is_steady = np.count_nonzero(row[1:] != row[:-1]) < 0.1 * (len(row) - 1)
    return bool(is_steady and np.all(row == np.round(row)))


def _axes(
    shape: tuple[int, ...], names: Sequence[str] | None, label_counts: Collection[int]
) -> Sequence[int]:
    if len(shape) == 2:
        pairs = [(0, 1), (1, 0)] if shape[0] <= shape[1] else [(1, 0), (0, 1)]
        return next((o for o in pairs if names and shape[o[0]] == len(names)), pairs[0])
    if len(shape) != 3:
        return range(len(shape))
    labelled = [order for order in _ORDERS if shape[order[0]] in label_counts]
    for order in labelled or _ORDERS:
        if names and shape[order[1]] == len(names):
            return order
    for order in labelled or _ORDERS[:1]:
        # A short trial of a dense cap looks like the same trial in a rarer order.
        if shape[order[2]] >= shape[order[1]] * (1 if order in _ORDERS[:2] else 2):
            return order
    raise Refusal(
        f"has the shape {shape}, which does not look like (trials, channels, samples). "
        "Save it in that order, or pass --channel-names to show which axis holds the channels."
    )


def _full_scale(block: Array) -> Array:
    """Integer sound, as a WAV file would hold it, with full scale at 1."""
    if block.dtype.kind == "f":
        return block
    half = 2.0 ** (8 * block.dtype.itemsize - 1)
    return block / half - (block.dtype.kind == "u")
