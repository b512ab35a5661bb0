"""A simulated EEG study, to see a whole run without any data or download."""

from os import PathLike

import numpy as np

from soundmind.recording import Array
from soundmind.workflows.run import Run
from soundmind.workflows.train import train

CHANNELS = ("Fp1", "Fp2", "Fz", "C3", "C4", "Pz", "O1", "O2")
RATE = 128
_PEOPLE, _DURATION_S = 40, 40
_THETA_TOPOGRAPHY = np.array([0.7, 0.7, 1.0, 0.4, 0.4, 0.2, 0.1, 0.1])[:, None]
_ALPHA_TOPOGRAPHY = np.array([0.1, 0.1, 0.2, 0.4, 0.4, 0.8, 1.0, 1.0])[:, None]


def demo(output: str | PathLike[str] | None = None, *, seed: int = 0, force: bool = False) -> Run:
    """Train on a simulated EEG study, to see a whole run without any data or download.

    Of its 40 people, the drowsy half has more frontal theta on average. People differ in much else,
    so a random split of windows claims far more than is true.

    Parameters
    ----------
    output : path, optional
        The folder to write, as for `train`.
    seed : int
        The seed of the simulation and of the folds.
    force : bool
        Replace a finished run in `output`.

    Returns
    -------
    Run
        As from `train`. Its figures say nothing about real people.

    Examples
    --------
    >>> soundmind.demo().model.classes
    ('alert', 'drowsy')
    """
    rng = np.random.default_rng(seed)
    drowsy = np.arange(_PEOPLE) % 2 == 1
    return train(
        [_simulate_person(rng, is_drowsy) for is_drowsy in drowsy],
        output,
        labels=["drowsy" if is_drowsy else "alert" for is_drowsy in drowsy],
        subjects=[f"simulated-{number + 1:02}" for number in range(_PEOPLE)],
        name="simulated EEG",
        rate=RATE,
        channel_names=CHANNELS,
        seed=seed,
        force=force,
        command=f"soundmind demo --seed {seed}",
    )


def _simulate_person(rng: np.random.Generator, drowsy: bool) -> Array:
    frequencies = np.fft.rfftfreq(_DURATION_S * RATE, 1 / RATE)

    def noise(amplitudes: Array, rows: int = 1) -> Array:
        spectra = np.fft.rfft(rng.standard_normal((rows, _DURATION_S * RATE))) * amplitudes
        signals = np.fft.irfft(spectra)
        return signals / signals.std()

    def rhythm(peak_hz: float) -> Array:
        return noise(np.exp(-((frequencies - peak_hz) ** 2)))

    mixing = np.eye(len(CHANNELS)) + 0.2 * rng.standard_normal((len(CHANNELS), len(CHANNELS)))
    background = mixing @ noise((frequencies + 1) ** -rng.uniform(0.6, 0.9), len(CHANNELS))
    theta = rng.lognormal(-0.3 if drowsy else -1.0, 0.3) * _THETA_TOPOGRAPHY * rhythm(6)
    alpha = rng.lognormal(0, 0.3) * _ALPHA_TOPOGRAPHY * rhythm(rng.uniform(9, 11))
    return 10 * (background + theta + alpha)
