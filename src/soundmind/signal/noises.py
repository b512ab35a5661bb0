"""Synthetic background noise. Each function gives `samples` float32 values with an RMS of 1.

Nothing here is made from a recording, so no noise can carry one group's sound into another's.
"""

from typing import Any

import numpy as np
from numpy.random import Generator

from soundmind.recording import Array

# Below it the spectrum is level, or inaudible rumble would take all the power.
_LOWEST_HZ = 40.0
_VOWEL_FORMANTS_HZ = ((280, 850), (850, 2300), (2300, 3100), (3300, 4200))


def background(samples: int, rate: float, rng: Generator) -> Array:
    """A random place: a bed of noise, and perhaps voices, knocks, calls and a machine over it.

    >>> background(16_000, 16_000, np.random.default_rng(0)).shape
    (16000,)
    """
    mixed = fluctuating_noise(samples, rate, rng)
    for layer, share, most_db in (
        (babble, 0.5, 15),
        (knocks, 0.3, 3),
        (calls, 0.25, 6),
        (hum, 0.2, 3),
    ):
        if rng.random() < share:
            mixed += layer(samples, rate, rng) * 10 ** (rng.uniform(most_db - 15, most_db) / 20)
    return unit_rms(mixed)


def coloured_noise(samples: int, rate: float, rng: Generator, *, slope_db: float = -3) -> Array:
    """Steady noise whose power changes by `slope_db` an octave: 0 is white, -3 pink, -6 brown."""
    octaves = _octaves(fast_length(samples), rate)
    return _shaped(slope_db * octaves, rng)[:samples]


def fluctuating_noise(samples: int, rate: float, rng: Generator) -> Array:
    """Two noises of random, uneven colour, which swell and fade apart, as wind and traffic do."""
    octaves = _octaves(fast_length(samples), rate)
    mixed = np.zeros(samples, np.float32)
    for _ in range(2):
        knots = np.arange(0, octaves[-1] + 1)
        # Distance and walls take more from each higher octave.
        steps_db = rng.uniform(-6, 1) + rng.normal(0, 4, len(knots)) - rng.uniform(0, 0.7) * knots
        steps_db[:3] += rng.uniform(0, 9)
        noise = _shaped(np.interp(octaves, knots, np.cumsum(steps_db)), rng)[:samples]
        turns = int(samples / rate * _log_uniform(rng, 0.3, 8)) + 2
        swell = 10 ** (rng.normal(0, rng.uniform(0, 5), turns) / 20)
        places = np.arange(samples) * ((turns - 1) / samples)
        mixed += noise * np.interp(places, np.arange(turns), swell).astype(np.float32)
    return unit_rms(mixed)


def babble(samples: int, rate: float, rng: Generator) -> Array:
    """Several voices at once. A syllable is a gliding buzz through the formants of some vowel."""
    count = int(samples / rate * _log_uniform(rng, 5, 40)) + 1
    times = _times(rng.uniform(0.18, 0.35), rate)
    pitches = rng.choice(_log_uniform(rng, 90, 320, 6), (count, 1)) * _draw(rng, 0.85, 1.2, count)
    buzzes = _cycles(pitches, _draw(rng, -0.7, 0.7, count), times) % 1 - 0.5
    hz = np.fft.rfftfreq(len(times), 1 / rate).astype(np.float32)
    formants = sum(
        (1 + number) / (1 + ((hz - _draw(rng, low, high, count)) / (70 + 30 * number)) ** 2)
        for number, (low, high) in enumerate(_VOWEL_FORMANTS_HZ)
    )
    syllables = np.fft.irfft(np.fft.rfft(buzzes) * formants, len(times))
    return _scattered(syllables * np.sin(np.pi * times / times[-1]), samples, rng)


def knocks(samples: int, rate: float, rng: Generator) -> Array:
    """Steps, doors and dishes: bursts that ring at some pitch and die away."""
    count = int(samples / rate * _log_uniform(rng, 0.5, 6)) + 1
    times = _times(0.25, rate)
    pitches = _log_uniform(rng, 80, min(7000, rate / 2), (count, 1)).astype(np.float32)
    hiss = rng.standard_normal((count, len(times)), np.float32) * _draw(rng, 0, 1, count)
    bursts = np.sin(2 * np.pi * pitches * times) + hiss
    return _scattered(bursts * np.exp(-times / _draw(rng, 0.004, 0.05, count)), samples, rng)


def calls(samples: int, rate: float, rng: Generator) -> Array:
    """Birds, insects and beeps: short tones near one pitch, which glide and trill."""
    count = int(samples / rate * _log_uniform(rng, 1, 8)) + 1
    times = _times(_log_uniform(rng, 0.05, 0.4), rate)
    pitches = _log_uniform(rng, rate / 40, rate / 3) * _draw(rng, 0.8, 1.2, count)
    tones = np.sin(2 * np.pi * _cycles(pitches, _draw(rng, -0.2, 0.2, count) / times[-1], times))
    trill = 1 + rng.random() * np.sin(2 * np.pi * rng.uniform(10, 60) * times)
    return _scattered(tones * trill * np.sin(np.pi * times / times[-1]), samples, rng)


def hum(samples: int, rate: float, rng: Generator) -> Array:
    """A motor or the mains: one steady pitch with uneven harmonics."""
    period = max(round(rate / _log_uniform(rng, 45, 400)), 4)
    harmonics = np.arange(period // 2 + 1)
    levels_db = rng.normal(0, 6, len(harmonics)) - rng.uniform(5, 12) * np.log2(harmonics + 1)
    return np.resize(_shaped(levels_db, rng), samples)


def unit_rms(sound: Array) -> Array:
    """The sound in float32 with an RMS of 1, unless it is silent."""
    sound = np.asarray(sound, np.float32)
    return sound / (float(np.sqrt(np.mean(np.square(sound, dtype=float)))) or 1)


def fast_length(samples: int) -> int:
    """An even length, at most a quarter more, whose Fourier transform is quick."""
    unit = 2 ** max(samples.bit_length() - 3, 1)
    return -(-samples // unit) * unit


def _shaped(levels_db: Array, rng: Generator) -> Array:
    """Noise with this level in each bin of its spectrum."""
    spectrum = rng.standard_normal(2 * len(levels_db), np.float32).view(np.complex64)
    spectrum *= np.exp(
        (levels_db - levels_db.max()).astype(np.float32) * np.float32(np.log(10) / 20)
    )
    spectrum[0] = 0
    return unit_rms(np.fft.irfft(spectrum))


def _scattered(grains: Array, samples: int, rng: Generator) -> Array:
    """The rows at random times and levels."""
    length = grains.shape[1]
    sound = np.zeros(samples + 2 * length, np.float32)
    for grain in grains:
        start = rng.integers(length // 2, samples + length // 2)
        sound[start : start + length] += grain * 10 ** (rng.normal(0, 4) / 20)
    return unit_rms(sound[length:-length])


def _cycles(pitches_hz: Array, glides: Array, times: Array) -> Array:
    """The phase of tones whose pitch rises by the share `glides` in a second."""
    return (pitches_hz * times * (1 + glides * times / 2)).astype(np.float32)


def _octaves(length: int, rate: float) -> Array:
    return np.log2(np.maximum(np.fft.rfftfreq(length, 1 / rate) / _LOWEST_HZ, 1))


def _times(duration_s: float, rate: float) -> Array:
    return np.arange(fast_length(int(duration_s * rate)), dtype=np.float32) / np.float32(rate)


def _draw(rng: Generator, low: float, high: float, count: int) -> Array:
    return rng.uniform(low, high, (count, 1)).astype(np.float32)


def _log_uniform(rng: Generator, low: float, high: float, size: Any = None) -> Any:
    return np.exp(rng.uniform(np.log(low), np.log(high), size))
