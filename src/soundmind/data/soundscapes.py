"""Simulated soundscapes: clips laid over backgrounds, with the time and class of each event.

A soundscape is planned from a seed and mixed only when its samples are read.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import cycle

import numpy as np
from numpy.random import Generator

from soundmind.io.limits import BLOCK_VALUES
from soundmind.recording import Array, Recording
from soundmind.signal import noises
from soundmind.signal.degradation import active_level, diffuse_echoes, reverberate
from soundmind.signal.resampling import RunningResampler

SNR_DB = (5.0, 20.0)
"""How far a tested event's active level lies above its background."""
FRAME_S, LENGTH_S = 0.05, 60.0
_LONGEST_CLIP_S, _ACTIVE_RANGE_DB, _FADE_S = 10.0, 30.0, 0.01
_AUDIBLE_DB = (-6.0, 3.0)
_VARIED_SNR_DB, _CLEAN_SNR_DB, _MOST_SPEED_CHANGE = (0.0, 25.0), (25.0, 60.0), 0.15
_DISTRACTORS = (noises.fluctuating_noise, noises.babble, noises.knocks, noises.calls, noises.hum)


@dataclass(frozen=True, eq=False)
class Clip:
    """The part of a recording in which its event is heard."""

    recording: Recording
    labels: tuple[str, ...]
    group: str
    power: Array
    """Of each frame, as a share of the active level's."""

    @classmethod
    def of(cls, recording: Recording, labels: Sequence[str], group: str) -> "Clip | None":
        """Without the quiet at its ends, and at most 10 s around its loudest. None if silent."""
        rate, frame = 16_000, round(16_000 * FRAME_S)
        sound = _mono(recording, rate)
        power = np.pad(sound, (0, -len(sound) % frame)).reshape(-1, frame).var(axis=1)
        if not power.any():
            return None
        most = round(_LONGEST_CLIP_S / FRAME_S)
        first = int(np.clip(power.argmax() - most // 2, 0, max(len(power) - most, 0)))
        heard = power[first : first + most] > power.max() * 10 ** (-_ACTIVE_RANGE_DB / 10)
        first, last = (first + np.flatnonzero(heard)[[0, -1]]).tolist()
        level = active_level(sound[first * frame : (last + 1) * frame], rate)
        part = recording.span(first * FRAME_S, min((last + 1) * FRAME_S, recording.duration_s))
        return cls(part, tuple(labels), group, power[first : last + 1] / (level**2 or 1))


@dataclass(frozen=True)
class Placement:
    clip: Clip
    start_s: float
    snr_db: float
    speed: float = 1.0
    in_room: bool = False

    @property
    def stop_s(self) -> float:
        return self.start_s + self.clip.recording.duration_s / self.speed

    def audibility(self, start_s: Array, stop_s: Array) -> Array:
        """How clearly it is heard in each window, from 0 to 1, by its loudest 0.2 s there."""
        times = self.start_s + (np.arange(len(self.clip.power)) + 0.5) * FRAME_S / self.speed
        inside = self.clip.power * ((start_s[:, None] < times) & (times < stop_s[:, None]))
        loudest = np.sort(inside, axis=1)[:, -4:].sum(axis=1) / 4
        # What lies far below a clip's active level is its own background.
        level_db = min(self.snr_db, SNR_DB[1]) + 10 * np.log10(loudest + 1e-12)
        return np.interp(level_db, _AUDIBLE_DB, (0, 1))


@dataclass(frozen=True, eq=False)
class Soundscape:
    rate: float
    duration_s: float
    seed: int
    background: Recording | None
    """None for a synthetic one."""
    placements: tuple[Placement, ...]
    """Without any, it has distracting noises in their place."""

    def recording(self, name: str) -> Recording:
        samples = round(self.duration_s * self.rate)
        return Recording(name, "sound", self.rate, ("mono",), samples, self._fetch)

    def _fetch(self, start: int, stop: int) -> Iterator[Array]:
        sound = _mixed(self)[None, start:stop]
        yield from np.split(sound, range(BLOCK_VALUES, stop - start, BLOCK_VALUES), axis=1)


def plan_soundscapes(
    clips: Sequence[Clip],
    backgrounds: Sequence[Recording | None],
    rate: float,
    rng: Generator,
    *,
    overlapped: float = 0.4,
    varied: bool = False,
) -> Iterator[Soundscape]:
    """Soundscapes of about a minute that hold each clip once, over the backgrounds in turn.

    `overlapped` is the share of events over which one of another class is laid. `varied` ones are
    for training alone: they are denser, and have a wider range of levels, speeds and rooms.
    """
    waiting = [clips[index] for index in rng.permutation(len(clips))]
    for turn in cycle(rng.permutation(len(backgrounds))):
        if not waiting:
            return
        placements: list[Placement] = []
        now_s = rng.uniform(0, 3) if varied else rng.uniform(4, 8)
        while waiting and now_s < LENGTH_S:
            together = [_placed(waiting.pop(), now_s, rng, varied=varied)]
            labels = set(together[0].clip.labels)
            other = next((clip for clip in waiting if labels.isdisjoint(clip.labels)), None)
            if other and rng.random() < overlapped:
                waiting.remove(other)
                start_s = now_s + rng.uniform(0, 0.5) * (together[0].stop_s - now_s)
                together.append(_placed(other, start_s, rng, varied=varied))
            placements += together
            gap_s = rng.uniform(0.5, 3) if varied else rng.uniform(3, 6)
            now_s = max(each.stop_s for each in together) + gap_s
        seed = int(rng.integers(2**32))
        yield Soundscape(rate, now_s, seed, backgrounds[turn], tuple(placements))


def plan_background(background: Recording | None, rate: float, rng: Generator) -> Soundscape:
    """No event, but loud noises that come and go, so that a rise in level is not taken for one."""
    return Soundscape(rate, LENGTH_S, int(rng.integers(2**32)), background, ())


def _placed(clip: Clip, start_s: float, rng: Generator, *, varied: bool) -> Placement:
    if not varied:
        return Placement(clip, start_s, rng.uniform(*SNR_DB))
    speed = round(1 + rng.uniform(-1, 1) * _MOST_SPEED_CHANGE, 2)
    snr_db = rng.uniform(*_CLEAN_SNR_DB if rng.random() < 0.15 else _VARIED_SNR_DB)
    return Placement(clip, start_s, snr_db, speed, rng.random() < 0.25)


# The feature cache reads a soundscape twice in a row: to name it, and to extract it.
@lru_cache(maxsize=4)
def _mixed(scape: Soundscape) -> Array:
    rng, rate = np.random.default_rng(scape.seed), scape.rate
    sound = _background(scape.background, round(scape.duration_s * rate), rate, rng)
    for each in scape.placements:
        clip = _mono(each.clip.recording, rate / each.speed)
        if each.in_room:
            echoes = diffuse_echoes(rate, rng, decay_s=rng.uniform(0.2, 0.8), damping=rng.random())
            clip = reverberate(clip, echoes, direct_db=rng.uniform(0, 10))
        _add(sound, clip, each.start_s, each.snr_db, rate)
    start_s = rng.uniform(0, 3)
    while not scape.placements and start_s < scape.duration_s - 1:
        samples = round(rng.uniform(0.3, 4) * rate)
        if scape.background and rng.random() < 0.5:
            noise = _background(scape.background, samples, rate, rng)
        else:
            noise = _DISTRACTORS[rng.integers(len(_DISTRACTORS))](samples, rate, rng)
        _add(sound, noise, start_s, rng.uniform(*SNR_DB) - 3, rate)
        start_s += samples / rate + rng.uniform(0, 2)
    return sound * np.float32(0.9 / (np.abs(sound).max() or 1))


def _background(background: Recording | None, samples: int, rate: float, rng: Generator) -> Array:
    """A random stretch of a background with an RMS of 1. A short one is repeated."""
    if background is None:
        return noises.background(samples, rate, rng)
    start_s = rng.uniform(0, max(background.duration_s - samples / rate, 0))
    stop_s = min(start_s + samples / rate, background.duration_s)
    return noises.unit_rms(np.resize(_mono(background.span(start_s, stop_s), rate), samples))


def _add(sound: Array, clip: Array, start_s: float, level_db: float, rate: float) -> None:
    place = sound[round(start_s * rate) :][: len(clip)]
    steps = np.arange(1, len(clip) + 1)
    fades = np.minimum(np.minimum(steps, steps[::-1]) / (_FADE_S * rate), 1)
    gain = 10 ** (level_db / 20) / (active_level(clip, rate) or 1)
    place += (clip * fades * gain)[: len(place)]


def _mono(recording: Recording, rate: float) -> Array:
    resampler = RunningResampler(recording.rate, rate, 1, np.float32)
    blocks = (block.mean(axis=0, keepdims=True, dtype=np.float32) for block in recording.blocks())
    parts = [resampler.push(block, last=False) for block in blocks]
    sound = np.hstack([*parts, resampler.push(np.empty((1, 0), np.float32), last=True)])[0]
    return sound - sound.mean() if len(sound) else np.zeros(1, np.float32)
