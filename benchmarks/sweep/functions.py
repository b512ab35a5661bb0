"""The functions of `soundmind.features` and `soundmind.signal`."""

from functools import cache, partial

import antropy
import emd as peer_emd
import EntropyHub
import librosa
import neurokit2
import numpy as np
import pywt
import scipy.signal
import soxr
from pyriemann.geometry.base import logm
from scipy.special import entr
from scipy.stats import zscore
from sklearn.decomposition import FastICA

from soundmind import features, signal

from . import by_hand
from .causes import sampled, timed
from .race import Race, row

RATE, SOUND_RATE = 128, 16_000
BANDS_HZ = ((0.5, 4), (4, 8), (8, 13), (13, 30))
WAVELET = {"wavelet": "db4", "mode": "periodization"}
# A processor would learn the branches of one small signal by heart.
_SMALL_SIGNALS, _SMALL_VALUES = 16, 2000


def add_row(name, peer, shapes, ours, theirs, *, before=np.asarray, parts=None, **more):
    """`shapes` are the small and the large one. `before` makes the input out of noise.

    `parts` are pieces of our work, as functions of the input. `more` are fields of the `Race`.
    """

    @row(name, "Python", peer)
    def call(inputs, large):
        shape = list(shapes[large])
        if large:
            longest = shape.index(max(shape)) if shape[0] < 100 else 0
            shape[longest] = inputs.about(shape[longest])
        count = _SMALL_SIGNALS if np.prod(shape) < _SMALL_VALUES else 1
        signals = [before(x) for x in inputs.noise(count, *shape)]
        sides = [partial(_each, side, signals) for side in (ours, theirs)]
        label = " x ".join(f"{size:,}" for size in signals[0].shape)
        own = {what: partial(_each, part, signals) for what, part in (parts or {}).items()}
        return Race(label, *sides, calls=count, **({"cause": timed(own)} if own else {}), **more)


def _each(function, signals):
    return [function(x) for x in signals]


def by_row(function):
    """For a peer that takes one signal at a time."""
    return lambda x: function(x) if x.ndim == 1 else np.apply_along_axis(function, -1, x)


def fuzzy_agrees(ours, theirs):
    """NeuroKit2 weighs a pair by another function, so EntropyHub is the judge."""
    x = zscore(scipy.signal.lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=501)))
    return abs(features.fuzzy_entropy(x) - EntropyHub.FuzzEn(x)[0][-1]) < 1e-5


def pywt_entropy(x):
    levels = pywt.wavedec(x - x.mean(-1, keepdims=True), **WAVELET)
    energies = np.array([np.vecdot(level, level) for level in levels])
    return entr(energies / energies.sum(axis=0)).sum(axis=0)


def pywt_energies(x):
    tree = pywt.WaveletPacket(x - x.mean(-1, keepdims=True), maxlevel=6, **WAVELET)
    leaves = np.stack([np.vecdot(leaf.data, leaf.data) for leaf in tree.get_level(6, "freq")], -1)
    leaves[..., 0] /= 2
    return np.stack([leaves[..., int(low) : high].sum(-1) for low, high in BANDS_HZ], -1)


def antropy_hjorth(x):
    return x.var(axis=-1), *antropy.hjorth_params(x, axis=-1)


def summed_bands(density):
    return np.stack([density[..., int(np.ceil(low)) : high].sum(-1) for low, high in BANDS_HZ], -1)


def covariances(x):
    matrices = x @ x.mT
    return matrices / np.trace(matrices, axis1=-2, axis2=-1)[..., None, None] * x.shape[-2]


def riemann_logarithm(matrices):
    size = matrices.shape[-1]
    return logm(matrices + 0.01 * np.eye(size))[..., *np.triu_indices(size)]


def librosa_mel(power):
    return librosa.power_to_db(librosa.feature.melspectrogram(S=power, sr=SOUND_RATE, n_mels=64))


@cache
def butterworth():
    return scipy.signal.butter(4, (1, 45), "bandpass", fs=RATE, output="sos")


def slow(x):
    """Resamplers differ in how they treat the top of the band and the ends of the signal."""
    narrow = scipy.signal.sosfilt(scipy.signal.butter(12, 0.25, output="sos"), x)
    taper = np.hanning(x.shape[-1])
    return (narrow - np.average(narrow, -1, taper, keepdims=True)) * taper


def mixed(x):
    return np.random.default_rng(0).normal(size=(len(x), len(x))) @ x**3


def same_sources(ours, theirs):
    """Two unmixing matrices agree if their product with the other's inverse is a permutation."""
    products = np.abs(np.array(ours) @ np.linalg.inv(theirs))
    return np.median(products.max(axis=-1) / np.linalg.norm(products, axis=-1)) > 0.95


def peer_cleaning(x):
    """Only the two decompositions, without judging or removing anything."""
    ica = FastICA(fun="exp", max_iter=20, whiten_solver="eigh", random_state=0)
    sources = ica.fit(x[:, : 30 * RATE].T).transform(x.T).T
    return [peer_emd.sift.sift(source, max_imfs=5) for source in sources]


def copied_windows(x):
    return by_hand.cut(x, 512, 4).copy()


def our_cleaning(x):
    return signal.calibrate(x[:, : 30 * RATE], RATE)(signal.cut_windows(x, 4 * RATE))


WINDOWS, EPOCHS = ((128,), (2000, 512)), ((19, 512), (500, 19, 512))
RECORDINGS, SOUNDS = ((19, 1250), (19, 200_000)), ((16_000,), (2_000_000,))
single = partial(np.asarray, dtype=np.float32)
sum_bands = partial(features.band_powers, np.arange(65.0), bands_hz=BANDS_HZ)
IN_FFTS = sampled({"in FFTs": ["_pocketfft"]})
IN_TRANSFORM = sampled({"in the transform": ["wavelets.py:<lambda>"]})

for ours, theirs in [
    (features.sample_entropy, antropy.sample_entropy),
    (features.approximate_entropy, antropy.app_entropy),
]:
    for name, shapes in ("", ((128,), (300, 512))), (" long", ((4096,), (30_000,))):
        add_row(ours.__name__ + name, "antropy", shapes, ours, by_row(theirs), tolerance=1e-9)
for name, shapes in ("", ((128,), (100, 512))), (" long", ((512,), (4096,))):
    add_row(
        f"fuzzy_entropy{name}",
        "NeuroKit2",
        shapes,
        features.fuzzy_entropy,
        by_row(lambda x: neurokit2.entropy_fuzzy(x)[0]),
        agree=fuzzy_agrees,
    )
add_row(
    "wavelet_entropy",
    "PyWavelets",
    WINDOWS,
    features.wavelet_entropy,
    pywt_entropy,
    tolerance=1e-9,
    cause=IN_TRANSFORM,
)
add_row(
    "wavelet_packet_energies",
    "PyWavelets",
    WINDOWS,
    partial(features.wavelet_packet_energies, rate=RATE),
    pywt_energies,
    tolerance=1e-9,
    cause=IN_TRANSFORM,
)
add_row(
    "hjorth",
    "antropy",
    EPOCHS,
    features.hjorth,
    antropy_hjorth,
    tolerance=1e-9,
    parts={"the fixed cost of a call": lambda x: features.hjorth(x.flat[:4])},
)
add_row(
    "fatigue_features",
    "mne-features",
    ((1, 4, 512), (100, 4, 512)),
    partial(features.fatigue_features, rate=RATE),
    by_hand.mne_features,
)
add_row(
    "welch",
    "SciPy",
    EPOCHS,
    lambda x: features.welch(x, RATE)[1],
    lambda x: scipy.signal.welch(x, RATE, nperseg=RATE)[1],
    tolerance=1e-9,
    cause=IN_FFTS,
)
add_row(
    "band_powers",
    "NumPy",
    ((19, 65), (2000, 19, 65)),
    sum_bands,
    summed_bands,
    tolerance=1e-9,
    parts={
        "the fixed cost of a call": lambda x: sum_bands(x.flat[:65]),
        "one matrix product": lambda x: x.reshape(-1, 65) @ np.ones((4, 65)).T,
    },
)
add_row(
    "log_euclidean",
    "pyRiemann",
    ((19, 64), (2000, 19, 64)),
    features.log_euclidean,
    riemann_logarithm,
    before=covariances,
    tolerance=1e-9,
    parts={"LAPACK's eigenvalues, as in the peer": np.linalg.eigh},
)
add_row(
    "spectrogram",
    "librosa",
    SOUNDS,
    features.spectrogram,
    lambda x: np.abs(librosa.stft(x, n_fft=512, hop_length=160)) ** 2,
    before=single,
    tolerance=1e-5,
    cause=IN_FFTS,
)
add_row(
    "log_mel",
    "librosa",
    SOUNDS,
    partial(features.log_mel, rate=SOUND_RATE),
    librosa_mel,
    before=features.spectrogram,
    tolerance=1e-5,
    parts={"one pass over the input": np.max},
)
add_row(
    "mfcc",
    "librosa",
    ((64, 100), (64, 12_000)),
    features.mfcc,
    lambda x: librosa.feature.mfcc(S=x),
    before=single,
    tolerance=1e-5,
    parts={"one matrix product": lambda x: x[:20, :64] @ x},
)
add_row(
    "band_pass",
    "SciPy",
    RECORDINGS,
    partial(signal.band_pass, rate=RATE, band_hz=(1, 45)),
    lambda x: scipy.signal.sosfilt(butterworth(), x - x[:, :1]),
    tolerance=1e-9,
    cause=sampled({"in the filter's matrix products": ["filters.py:_advance"]}),
)
add_row(
    "resample EEG",
    "soxr",
    RECORDINGS,
    partial(signal.resample, rate=250, new_rate=RATE),
    lambda x: soxr.resample(x.T, 250, RATE).T,
    before=slow,
    tolerance=1e-3,
    cause=sampled({"in the sinc filter's products": ["resampling.py:_runs"]}),
)
add_row(
    "resample sound",
    "soxr",
    SOUNDS,
    partial(signal.resample, rate=32_000, new_rate=22_050),
    lambda x: soxr.resample(x, 32_000, 22_050),
    before=slow,
    tolerance=1e-3,
    cause=sampled({"inside soxr": ["soxr/"]}),
)
add_row(
    "cut_windows",
    "NumPy",
    RECORDINGS,
    partial(signal.cut_windows, length=512, hop=128),
    copied_windows,
    agree=lambda ours, theirs: np.array_equal(ours[0][: len(theirs[0])], theirs[0]),
    parts={"the same copy": copied_windows},
)
add_row("emd", "emd", ((128,), (30_000,)), signal.emd, peer_emd.sift.sift)
add_row(
    "fast_ica",
    "scikit-learn",
    ((4, 2000), (32, 30_000)),
    lambda x: signal.fast_ica(x)[0],
    lambda x: (
        FastICA(fun="exp", tol=1e-6, whiten_solver="eigh", random_state=0).fit(x.T).components_
    ),
    before=mixed,
    agree=same_sources,
    cause=sampled({"in the same products and exponentials": ["ica.py:_pull"]}),
)
add_row(
    "calibrate and clean",
    "scikit-learn, emd",
    ((4, 3840), (19, 20_000)),
    our_cleaning,
    peer_cleaning,
)
