"""What happens to a sound outside the studio: noise, a room, and a poor channel.

Sounds are one-dimensional arrays. Each function keeps their length.
"""

import numpy as np
from numpy.random import Generator

from soundmind.recording import Array
from soundmind.signal.noises import background, coloured_noise, fast_length, unit_rms
from soundmind.signal.resampling import resample

PHONE_RATE = 8000
_FRAME_S, _ACTIVE_RANGE_DB = 0.02, 25
_PLACES = (
    *("noise", "channel", "room", "noise", "room noise"),
    *("noise", "channel", "room", "noise", "noise channel"),
)


def active_level(sound: Array, rate: float) -> float:
    """The RMS of the 20 ms frames within 25 dB of the loudest, which pauses do not lower."""
    frame = min(max(round(_FRAME_S * rate), 1), len(sound))
    frames = (sound - sound.mean())[: len(sound) // frame * frame].reshape(-1, frame)
    powers = np.mean(np.square(frames, dtype=float), axis=1)
    return float(np.sqrt(powers[powers >= powers.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)].mean()))


def mix(sound: Array, noise: Array, rate: float, *, snr_db: float) -> Array:
    """The sound, over a noise of its length whose RMS lies `snr_db` below its `active_level`.

    >>> tone = np.sin(np.arange(16_000))
    >>> noisy = mix(tone, background(16_000, 16_000, np.random.default_rng(0)), 16_000, snr_db=20)
    >>> round(float((noisy - tone).std() / tone.std()), 2)
    0.1
    """
    return sound + unit_rms(noise - noise.mean()) * (
        active_level(sound, rate) / 10 ** (snr_db / 20)
    )


def excerpt(noise: Array, samples: int, rng: Generator) -> Array:
    """A random stretch of a noise, which is repeated if it is too short."""
    spare = len(noise) - samples
    start = rng.integers(spare + 1 if spare >= 0 else len(noise))
    return noise.take(np.arange(start, start + samples), mode="wrap")


def reverberate(sound: Array, echoes: Array, *, direct_db: float) -> Array:
    """The sound with its echoes. Their response gets `direct_db` less energy than the sound."""
    response = unit_rms(echoes) / (len(echoes) ** 0.5 * 10 ** (direct_db / 20))
    length = fast_length(len(sound) + len(response))
    spectrum = np.fft.rfft(sound, length) * np.fft.rfft(response, length)
    return sound + np.fft.irfft(spectrum, length)[: len(sound)]


def diffuse_echoes(rate: float, rng: Generator, *, decay_s: float, damping: float = 0) -> Array:
    """A room's response as noise that falls by 60 dB in `decay_s`.

    With a `damping` of 1, what lies above 2 kHz dies away twice as fast.
    """
    times = np.arange(fast_length(int(decay_s * rate)), dtype=np.float32) / np.float32(rate)
    noise = rng.standard_normal(len(times), np.float32)
    low = band_limit(noise, rate, (0, 2000), order=1)
    decay = 10 ** (-3 * times / decay_s)
    return (low + (noise - low) * decay**damping) * decay * (times > rng.uniform(0.001, 0.015))


def band_limit(sound: Array, rate: float, band_hz: tuple[float, float], *, order: float) -> Array:
    """Keep a band, with the slopes of a Butterworth filter of that order and no delay."""
    length, (low, high) = fast_length(len(sound)), band_hz
    hz = np.fft.rfftfreq(length, 1 / rate).clip(1)
    gains = ((1 + (low / hz) ** (2 * order)) * (1 + (hz / high) ** (2 * order))) ** -0.5
    return np.fft.irfft(np.fft.rfft(sound, length) * gains.astype(np.float32), length)[: len(sound)]


def is_narrowed(turn: int) -> bool:
    """Whether `degrade` sends the sound of that turn through a narrow channel."""
    return "channel" in _PLACES[turn % len(_PLACES)]


def degrade(
    sound: Array, rate: float, rng: Generator, *, turn: int, noise: Array | None = None
) -> Array:
    """The sound with a random room, noise or narrow channel, or with two of them.

    Which it gets goes round with `turn`, so that any few consecutive turns have some of each. A
    `noise` of the sound's length takes the place of a synthetic one.
    """
    place = _PLACES[turn % len(_PLACES)]
    if "room" in place:
        echoes = diffuse_echoes(rate, rng, decay_s=rng.uniform(0.25, 1), damping=rng.random() ** 2)
        sound = reverberate(sound, echoes, direct_db=rng.uniform(-6, 6))
    if "noise" in place:
        noise = background(len(sound), rate, rng) if noise is None else noise
        sound = mix(sound, noise, rate, snr_db=rng.uniform(2, 18) + 6 * (place != "noise"))
    if is_narrowed(turn):
        top_hz = rng.uniform(2800, 4000) if rng.random() < 0.75 else rng.uniform(4000, 7500)
        sound = band_limit(sound, rate, (rng.uniform(100, 450), top_hz), order=rng.uniform(2, 9))
        if rng.random() < 0.5:
            # A lower sampling rate leaves nothing at all above the band.
            sound = band_limit(sound, rate, (0, 1.1 * top_hz), order=40)
    return sound.astype(np.float32)


# The tests of a model. Each is made by other means than those of `degrade`, on which it trains.


def in_noise(sound: Array, rate: float, rng: Generator, noise: Array | None = None) -> Array:
    """The sound 10 dB above a `noise`, or else above a steady one between pink and brown."""
    if noise is None:
        noise = coloured_noise(len(sound), rate, rng, slope_db=rng.uniform(-6, -3))
    return mix(sound, noise, rate, snr_db=10)


def in_a_room(sound: Array, rate: float, rng: Generator) -> Array:
    """The sound with single reflections, ever denser, that are as strong as it and last 0.6 s."""
    times = np.arange(1, round(0.6 * rate)) / rate
    # Their number in a second grows with the square of the time, as a room's mirror images do.
    shares = np.minimum((200 + 4e5 * times**2) / rate, 1)
    signs = rng.choice([-1, 1], len(times)) * (rng.random(len(times)) < shares)
    return reverberate(sound, signs / np.sqrt(shares) * 10 ** (-3 * times / 0.6), direct_db=0)


def over_a_phone(sound: Array, rate: float) -> Array:
    """The sound from 300 to 3,400 Hz, through 8 kHz and the 8 bits of a telephone's mu-law."""
    # The tail lets the shortest sound be resampled, and keeps the filter from wrapping round.
    narrow = resample(np.pad(sound, (0, round(0.02 * rate))), rate, PHONE_RATE)
    hz = np.fft.rfftfreq(length := fast_length(len(narrow)), 1 / PHONE_RATE)
    gains = 10 ** (np.interp(hz, [0, 200, 300, 3400, 4000], [-50, -18, 0, 0, -25]) / 20)
    narrow = np.fft.irfft(np.fft.rfft(narrow, length) * gains, length)
    peak = np.abs(narrow).max() or 1
    codes = np.round(127 * np.log1p(255 * np.abs(narrow) / peak) / np.log(256))
    decoded = np.sign(narrow) * peak * (256 ** (codes / 127) - 1) / 255
    return resample(decoded, PHONE_RATE, rate)[: len(sound)]
