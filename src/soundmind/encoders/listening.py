"""What the sound encoders share: a spectrogram before the network, and pooling after it."""

import math

import numpy as np

from soundmind.features.mel import mel_filters
from soundmind.features.spectra import fourier_factors, hann
from soundmind.graph_builder import GraphBuilder
from soundmind.graph_layers import Value

RATE = 16_000
_HOP = 160
_RANGE_BELS = 8


def log_mel(*, frame: int, bands: int) -> Value:
    """Starts a graph. Its input `samples`, as (1, samples), gives (frames, bands) in bels.

    The frames are centred and 10 ms apart, and their length is a square number. The bels are
    floored 80 dB below their peak.
    """
    graph = GraphBuilder()
    samples = Value(graph, graph.input("samples", "samples", rows=1))
    # A microphone's gain says nothing of the sound.
    centred = samples - samples.reduce("Mean")
    frames = _frames(centred / centred.op("Abs").reduce("Max").op("Max", 1e-9), frame)

    # One step of Cooley and Tukey, since onnxruntime's own transform is several times slower.
    radix = math.isqrt(frame)
    first, second = fourier_factors(frame, radix)
    highs = second.shape[-1] // 2
    rows = frames.constant(first) @ (frames * hann(frame)).reshape(0, radix, radix)
    parts = rows.reshape(0, radix, 2 * radix).transpose(1, 0, 2) @ second
    squares = parts * parts
    power = (squares.slice(2, 0, highs) + squares.slice(2, highs)).transpose(1, 0, 2).reshape(0, -1)
    # The filters are put into the order in which the bins come out.
    filters = np.zeros((highs * radix, bands))
    filters[: frame // 2 + 1] = mel_filters(RATE, frame, bands).T
    filters = filters.reshape(highs, radix, bands).swapaxes(0, 1).reshape(-1, bands)
    bels = _log10((power @ filters).op("Max", 1e-10))
    return bels.op("Max", bels.reduce("Max") - _RANGE_BELS)


def _frames(samples: Value, frame: int) -> Value:
    """(frames, frame), gathered in whole blocks, which is far quicker than sample by sample."""
    integers, block = samples.graph.integers, math.gcd(frame, _HOP)
    blocks = samples.op("Size") / integers(block)
    padded = samples.op("Pad", integers([0, frame // 2] * 2), mode="reflect")
    whole = padded.slice(1, 0, blocks * integers([block]) + integers(frame))
    starts = samples.constant(0, np.int64).op(
        "Range", blocks + integers(1), integers(_HOP // block)
    )
    places = starts.reshape(-1, 1) + integers(np.arange(frame // block))
    return whole.reshape(-1, block).op("Gather", places).reshape(0, frame)


def above_silence(bels: Value) -> Value:
    """(1, 1, frames): 0 for silence, and 1 for all else.

    A detector pools by this. By `audible`, the end of one sound would fill a window, and a loud
    sound would hide a quieter one.
    """
    peaks = bels.reduce("Max", 1).reshape(1, 1, -1)
    return (peaks - peaks.reduce("Max") + 5).op("Clip", 0, 1)


def audible(bels: Value) -> Value:
    """(1, 1, frames): 0 for silence and for mere background, and 1 for the sound itself.

    It fades out from 40 to 50 dB below the loudest frame, and from 12 to 4 dB above the quietest
    0.15 s. A steady sound is its own background, so the loudest 8 dB always count.
    """
    level = _log10((bels * math.log(10)).op("Exp").reduce("Sum", 1)).reshape(1, 1, -1)
    floor = level.op("AveragePool", kernel_shape=[15]).reduce("Min")
    level = level.op("MaxPool", kernel_shape=[5], pads=[2, 2])
    least = (floor + 0.4).op("Min", level.reduce("Max") - 0.8)
    return above_silence(bels) * ((level - least) / 0.8).op("Clip", 0, 1)


def shares(audible: Value) -> Value:
    """(1, frames): weights over time under which padding does not dilute a short sound."""
    # Striding may have skipped every audible frame.
    weights = audible.op("Max", 1e-6).reshape(1, -1)
    return weights / weights.reduce("Sum")


def _log10(power: Value) -> Value:
    return power.op("Log") / math.log(10)
