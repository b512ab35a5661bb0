"""Bare arrays as recordings: which axis is which, and whether they are EEG or sound."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from soundmind.io.channels import Hints, other_channels, pick_eeg
from soundmind.io.limits import block_ranges, check_size, trial_ranges
from soundmind.io.marks import end_to_end
from soundmind.io.refusals import Refusal
from soundmind.recording import Array, Recording

SOUND_FROM_HZ = 4000
# A short trial of a dense cap may have more channels than samples.
_MOST_USUAL_CHANNELS = 129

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


def from_stored(take: Slicer, shape: tuple[int, ...], hints: Hints) -> Recording:
    """An array from a file, where the axes come in any of the usual orders."""
    return from_slices(take, shape, _axes(shape, hints.channel_names), hints)


def from_eeg(microvolts: Array, channels: tuple[str, ...], rate: float) -> Recording:
    """(channels, samples) that are known to be EEG and already have their names."""

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for low, high in block_ranges(start, stop, len(channels)):
            yield microvolts[:, low:high].copy()

    return Recording("", "eeg", rate, channels, microvolts.shape[1], fetch)


def from_slices(
    take: Slicer, shape: tuple[int, ...], axes: Sequence[int], hints: Hints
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
    modality = hints.modality or ("sound" if rate >= SOUND_FROM_HZ and not has_trials else "eeg")
    names = hints.names(n_channels)
    picks = pick_eeg(names) if modality == "eeg" else dict(enumerate(names))
    rows = list(picks)

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for trial, low, high in trial_ranges(start, stop, length, n_channels):
            wanted = (slice(trial, trial + 1), slice(None), slice(low, high))[-len(shape) :]
            part = take(tuple(wanted[axes.index(axis)] for axis in range(len(shape))))
            # Picking rows copies, so no block is a view of a cache or a mapped file.
            block = np.asarray(part).transpose(axes).reshape(n_channels, -1)[rows]
            yield _full_scale(block) if modality == "sound" else block

    trials = end_to_end([""] * n_trials, length, rate) if has_trials else ()
    channels, others = tuple(picks.values()), other_channels(names, picks)
    return Recording(
        "", modality, rate, channels, n_trials * length, fetch, other_channels=others, trials=trials
    )


def _axes(shape: tuple[int, ...], names: Sequence[str] | None) -> Sequence[int]:
    if len(shape) == 2:
        orders = [(0, 1), (1, 0)] if shape[0] <= shape[1] else [(1, 0), (0, 1)]
        return next((o for o in orders if names and shape[o[0]] == len(names)), orders[0])
    if len(shape) != 3:
        return range(len(shape))
    # MNE's order, EEGLAB's and Keras's.
    for order in (0, 1, 2), (2, 0, 1), (0, 2, 1):
        if names and shape[order[1]] == len(names):
            return order
    if shape[1] > shape[2]:
        raise Refusal(
            f"has the shape {shape}, which does not look like (trials, channels, samples). "
            "Save it in that order, or pass --channel-names to show which axis holds the channels."
        )
    return 0, 1, 2


def _full_scale(block: Array) -> Array:
    """Integer sound, as a WAV file would hold it, with full scale at 1."""
    if block.dtype.kind == "f":
        return block
    half = 2.0 ** (8 * block.dtype.itemsize - 1)
    return block / half - (block.dtype.kind == "u")
