"""Checks the feature kernels against their peers, then times both.

The peers are no dependencies of ours, so give them an environment of their own:

    python -m venv peers
    peers/bin/pip install antropy EntropyHub neurokit2 emd mne-features PyWavelets
    PYTHONPATH=src SOUNDMIND_DATA=FOLDER peers/bin/python benchmarks/entropy_and_emd.py

Without SOUNDMIND_DATA the last table, on the ADHD recordings, is left out.
"""

import os
import time
import tracemalloc
import warnings
from functools import partial
from pathlib import Path

import antropy
import emd as peer_emd
import EntropyHub
import neurokit2
import numpy as np
import pywt
from mne_features.feature_extraction import extract_features
from scipy.io import loadmat
from scipy.signal import lfilter
from scipy.stats import entropy, zscore
from threadpoolctl import threadpool_limits

from soundmind.features.entropy import approximate_entropy, fuzzy_entropy, sample_entropy
from soundmind.features.fatigue import fatigue_features
from soundmind.features.wavelets import wavelet_entropy, wavelet_packet_energies
from soundmind.progress import core_count
from soundmind.signal.sifting import emd

RATE = 128
WAVELET = {"wavelet": "db4", "mode": "periodization"}
# Ours, the fastest peer, and the longest signal to give it: NeuroKit2 holds every distance at once.
RACES = {
    "sample entropy": (sample_entropy, antropy.sample_entropy, 30_000),
    "approximate entropy": (approximate_entropy, antropy.app_entropy, 30_000),
    "fuzzy entropy": (fuzzy_entropy, neurokit2.entropy_fuzzy, 4096),
    "EMD": (emd, peer_emd.sift.sift, 30_000),
}
MNE_FEATURES = [
    "variance",
    "hjorth_mobility",
    "hjorth_complexity",
    "pow_freq_bands",
    "energy_freq_bands",
    "wavelet_coef_energy",
    "app_entropy",
    "samp_entropy",
]


def noise(*shape):
    """Noise with a falling spectrum, as EEG has."""
    return lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=shape))


def seconds(call, clock=time.process_time):
    """The least time of up to five calls, or of as many as fit in a second."""
    times = []
    while len(times) < 5 and sum(times) < 1:
        start = clock()
        call()
        times.append(clock() - start)
    return min(times)


def seconds_per_call(kernel, signals):
    # The signals differ, or the processor would learn the branches of the one by heart.
    return seconds(lambda: [kernel(x) for x in signals]) / len(signals)


def print_row(*cells):
    print("|", " | ".join(cells), "|", flush=True)


def print_header(title, *cells):
    print(f"\n{title}\n")
    print_row(*cells)
    print("|---" * len(cells) + "|")


def pywt_entropy(x):
    return entropy([level @ level for level in pywt.wavedec(x - x.mean(), **WAVELET)])


def pywt_alpha_energy(x):
    leaves = pywt.WaveletPacket(x - x.mean(), maxlevel=6, **WAVELET).get_level(6, "freq")
    return sum(leaf.data @ leaf.data for leaf in leaves[8:13])


def check_values():
    def alpha_energy(x):
        return wavelet_packet_energies(x, RATE)[2]

    print_header("Agreement, 128 to 2,048 samples", "Feature", "Peer", "Largest difference")
    for ours, peer, reference, limit in [
        (sample_entropy, "antropy", antropy.sample_entropy, 1e-9),
        (sample_entropy, "EntropyHub", lambda x: EntropyHub.SampEn(x)[0][-1], 1e-9),
        (approximate_entropy, "antropy", antropy.app_entropy, 1e-9),
        (approximate_entropy, "EntropyHub", lambda x: EntropyHub.ApEn(x)[0][-1], 1e-9),
        (fuzzy_entropy, "EntropyHub", lambda x: EntropyHub.FuzzEn(zscore(x))[0][-1], 1e-5),
        (wavelet_entropy, "PyWavelets", pywt_entropy, 1e-9),
        (alpha_energy, "PyWavelets", pywt_alpha_energy, 1e-9),
    ]:
        difference = max(abs(ours(x) - reference(x)) for x in map(noise, (128, 501, 512, 2048)))
        print_row(ours.__name__.replace("_", " "), peer, f"{difference:.0e}")
        if not difference <= limit:
            raise SystemExit(f"That is more than {limit}.")


def time_lengths(when, lengths):
    title = f"CPU time of one call in µs, ours / the peer's, {when}"
    print_header(title, "Samples", *(f"{n:,}" for n in lengths))
    for name, (ours, peer, longest) in RACES.items():
        ours(noise(128)), peer(noise(128))
        cells = []
        for length in lengths:
            signals = noise(max(20_000 // length, 1), length)
            our_s = seconds_per_call(ours, signals)
            cells.append(f"{1e6 * our_s:,.0f}")
            if length <= longest:
                peer_s = seconds_per_call(peer, signals)
                cells[-1] += f" / {1e6 * peer_s:,.0f} = **{peer_s / our_s:.0f}x**"
        print_row(name, *cells)


def time_batches():
    sizes = (1, 100, 10_000, 100_000)
    print_header(
        "Wall time for each signal of 128 samples in µs, and memory beside input and result",
        "Batch",
        *(f"{n:,}" for n in sizes),
        "Memory",
    )
    signals = noise(sizes[-1], 128)
    for name, (ours, _, _) in RACES.items():
        times = [seconds(partial(ours, signals[:n]), time.perf_counter) / n for n in sizes]
        tracemalloc.start()
        result_bytes = ours(signals).nbytes
        scratch_mb = (tracemalloc.get_traced_memory()[1] - result_bytes) / 1e6
        tracemalloc.stop()
        print_row(name, *(f"{1e6 * each_s:.1f}" for each_s in times), f"{scratch_mb:.0f} MB")


def time_feature_sets(folder):
    recordings = [loadmat(path)[path.stem] for path in sorted(folder.glob("*/*.mat"))[:20]]
    windows = np.concatenate([x[:5120].reshape(10, 512, -1).mT for x in recordings], dtype=float)
    bands_hz = np.array([0.5, 4, 8, 13, 30])
    peer = partial(
        extract_features,
        sfreq=RATE,
        selected_funcs=MNE_FEATURES,
        funcs_params={f"{kind}_freq_bands__freq_bands": bands_hz for kind in ("pow", "energy")},
        n_jobs=core_count(),
    )
    print_header(f"ADHD windows of shape {windows.shape}", "Features", "Wall time in s")
    for name, extract in [
        ("ours, all 13", partial(fatigue_features, rate=RATE)),
        (f"mne-features, 8, with {core_count()} jobs", peer),
    ]:
        extract(windows[:8])
        print_row(name, f"{seconds(partial(extract, windows), time.perf_counter):.2f}")


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="emd")
    # Idle BLAS threads spin, which would count against the peers.
    with threadpool_limits(1):
        # Once it has freed a large array, glibc keeps its pages, which speeds NeuroKit2 up a lot.
        time_lengths("in a new process", [512])
        check_values()
        time_lengths("after work on large arrays", [128, 512, 4096, 30_000])
        time_batches()
        if "SOUNDMIND_DATA" in os.environ:
            time_feature_sets(Path(os.environ["SOUNDMIND_DATA"], "adhd"))
