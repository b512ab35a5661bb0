"""A stretch of a recording as a picture: traces for EEG, a spectrogram for sound."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from soundmind.features.mel import log_mel, mel_edges_hz, spectrogram
from soundmind.recording import Array, Recording
from soundmind.report.colours import LOUDNESS
from soundmind.report.svg import WIDTH, element, picture, round_ticks
from soundmind.signal.resampling import RunningResampler

_LEFT, _TOP, _HEIGHT, _FOOT = 40, 4, 150, 20
_PLOT_WIDTH = WIDTH - _LEFT - 4
_LONGEST_S = 10
_MOST_TRACES, _TRACE_POINTS = 8, 512
_SOUND_RATE, _MEL_BANDS, _FRAMES, _RANGE_DB = 16_000, 64, 200, 70


def excerpt(
    recording: Recording, window_s: Sequence[float], front_end: Mapping[str, Any]
) -> Markup:
    start_s = window_s[0]
    stop_s = min(window_s[1], start_s + _LONGEST_S, recording.duration_s)
    samples = recording.span(start_s, stop_s).data
    if recording.modality == "sound":
        description, parts = "Spectrogram", _spectrogram(samples, recording.rate)
    else:
        names = front_end["channels"]
        shown = np.linspace(0, len(names) - 1, min(len(names), _MOST_TRACES)).round().astype(int)
        names = [names[number] for number in shown]
        picked = samples[[recording.channels.index(name) for name in names]]
        top_hz = front_end["band_hz"][1] if front_end["band_hz"] else recording.rate / 2
        description, parts = "EEG traces", _traces(_smoothed(picked, recording.rate, top_hz), names)
    foot = _TOP + _HEIGHT + 15
    parts.append(element("text", f"{round(start_s, 2):g} s", x=_LEFT, y=foot))
    parts.append(
        element("text", f"{round(stop_s, 2):g} s", x=_LEFT + _PLOT_WIDTH, y=foot, text_anchor="end")
    )
    return picture(description, WIDTH, _TOP + _HEIGHT + _FOOT, parts)


def _smoothed(samples: Array, rate: float, top_hz: float) -> Array:
    """Without drift or what lies above `top_hz`, in `_TRACE_POINTS` points."""
    length = samples.shape[-1]
    # Level ends keep the transform from ringing.
    level = samples - np.linspace(samples[:, 0], samples[:, -1], length, axis=1)
    spectra = np.fft.rfft(level) * (np.fft.rfftfreq(length, 1 / rate) <= top_hz)
    spectra[:, 0] = 0
    return np.fft.irfft(spectra, _TRACE_POINTS) * _TRACE_POINTS / length


def _traces(samples: Array, names: Sequence[str]) -> list[Markup]:
    lane = _HEIGHT / len(names)
    lane_uv = round_ticks(0, 20 * float(np.median(samples.std(axis=1))), least_step=1e-6)[1]
    lane_uv *= 2 if len(names) < 3 else 1
    parts = []
    for number, (name, trace) in enumerate(zip(names, samples, strict=True)):
        middle = _TOP + (number + 0.5) * lane
        # A wild channel is cut off, or it would hide the others.
        heights = (middle - lane * (trace / lane_uv).clip(-0.7, 0.7)).clip(0, _TOP + _HEIGHT)
        # Whole steps in tenths of a unit take a third of the bytes of coordinates.
        tenths = (10 * heights).round().astype(int)
        path = f"M0 {tenths[0]}l1 " + " 1 ".join(map(str, np.diff(tenths).tolist()))
        placed = f"translate({_LEFT}) scale({_PLOT_WIDTH / (len(trace) - 1):.4f} .1)"
        parts.append(element("path", d=path, transform=placed, class_="trace"))
        short = name if len(name) <= 6 else name[:5] + "…"
        parts.append(element("text", short, x=_LEFT - 4, y=middle + 3, class_="lane"))
    scale, at = f"{lane_uv:g} µV between lines", _LEFT + _PLOT_WIDTH / 2
    if len(names) == 1:
        scale = f"{lane_uv:g} µV from top to bottom"
    return [*parts, element("text", scale, x=at, y=_TOP + _HEIGHT + 15, text_anchor="middle")]


def _spectrogram(samples: Array, rate: float) -> list[Markup]:
    mono = samples.mean(axis=0, keepdims=True, dtype=np.float32)
    clip = RunningResampler(rate, _SOUND_RATE, 1, np.float32).push(mono, last=True)[0]
    power = spectrogram(clip, hop=max(len(clip) // _FRAMES, 32))
    decibels = log_mel(power, _SOUND_RATE, bands=_MEL_BANDS, range_db=_RANGE_DB)
    # Silence stays dark, where scaling to its own peak would light it up.
    levels = 1 + (decibels - max(decibels.max(), -30)) / _RANGE_DB
    address = LOUDNESS.png_address((levels[::-1] * 32).round() / 32)
    box = {"x": _LEFT, "y": _TOP, "width": _PLOT_WIDTH, "height": _HEIGHT}
    parts = [element("image", href=address, preserveAspectRatio="none", **box)]
    edges = mel_edges_hz(_SOUND_RATE, _MEL_BANDS)
    for khz in (0.5, 1, 2, 4):
        y = _TOP + _HEIGHT * float(np.interp(1000 * khz, edges, np.linspace(1, 0, len(edges))))
        parts.append(element("text", f"{khz:g} kHz", x=_LEFT - 4, y=y + 3, class_="lane"))
    return parts
