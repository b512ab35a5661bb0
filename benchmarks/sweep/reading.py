"""`read`, from opening a file to holding its last sample, beside the library for that format."""

import os
import time
from collections import deque
from functools import partial

import av
import edfio
import h5py
import mne
import numpy as np
import pandas as pd
import soundfile
from scipy.io import loadmat, savemat

import soundmind

from .causes import sampled, timed
from .inputs import RATES
from .race import Race, row

EEG_HZ, SOUND_HZ = RATES["eeg"], RATES["sound"]
# The libraries that we call too, and where. PyAV's own functions leave no trace on the stack.
DECODERS = {
    "MNE": ["/mne/"],
    "SciPy": ["scipy/io/"],
    "h5py": ["/h5py/"],
    "pandas": ["/pandas/"],
    "soundfile": ["soundfile.py"],
    "PyAV": ["ffmpeg.py:_frames", "ffmpeg.py:open_container"],
}


def write_edf(path, eeg):
    kinds = (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    kinds[0]([kinds[1](channel, EEG_HZ) for channel in eeg], annotations=[]).write(path)


def write_fif(path, eeg):
    info = mne.create_info(len(eeg), EEG_HZ, "eeg")
    mne.io.RawArray(eeg / 1e6, info, verbose="error").save(path, verbose="error")


def write_mat(path, eeg):
    savemat(path, {"data": eeg.T}, do_compression=True)


def write_hdf5(path, eeg):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("data", data=eeg.T, compression="gzip")


def write_sound(path, sound):
    with soundfile.SoundFile(path, "w", SOUND_HZ, len(sound)) as file:
        # libsndfile's Vorbis encoder crashes on long blocks.
        for block in np.array_split(sound.T, sound.shape[1] // SOUND_HZ):
            file.write(block)


def with_edfio(path):
    file = edfio.read_bdf(path) if path.suffix == ".bdf" else edfio.read_edf(path)
    file.annotations  # noqa: B018 (they are parsed on demand, and we parse them too)
    return [signal.data for signal in file.signals]


def with_mne(path):
    return mne.io.read_raw(path, verbose="error").get_data(units="uV")


def with_h5py(path):
    with h5py.File(path) as file:
        return file["data"][()].T


def with_av(path):
    with av.open(str(path)) as container:
        return np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])


def with_soundfile(path):
    return soundfile.read(path, dtype="float32")[0].T


def add_row(name, suffix, write, peer, read):
    @row(f"read {name}", "Python", peer)
    def read_file(inputs, large):
        is_sound = write is write_sound
        channels, rate, scale = (2, SOUND_HZ, 0.05) if is_sound else (32, EEG_HZ, 20)
        seconds = inputs.about(((3, 60) if is_sound else (10, 600))[large])
        path = inputs.made(
            f"{name}-{seconds}{suffix}",
            lambda path: write(path, scale * inputs.noise(channels, seconds * rate)),
        )
        ours, theirs = lambda: soundmind.read(path, rate=rate).data, partial(read, path)
        if peer in DECODERS:
            cause = sampled({f"inside {peer}": DECODERS[peer]})
        else:
            opening = partial(soundmind.read, path, rate=rate)
            opened = opening()
            cause = timed(
                {
                    "the header": opening,
                    "decoding and checking, block by block": lambda: deque(opened.blocks(), 0),
                    "joining the blocks": opened.data.copy,
                }
            )
        return Race(
            f"{channels} x {seconds} s",
            ours,
            theirs,
            tolerance=1e-6,
            # A new date keeps us from answering out of the recently parsed files.
            reset=lambda: os.utime(path, ns=(0, time.time_ns())),
            cause=cause,
        )


add_row("EDF", ".edf", write_edf, "edfio", with_edfio)
add_row("BDF", ".bdf", write_edf, "edfio", with_edfio)
add_row("FIF", ".fif", write_fif, "MNE", with_mne)
add_row("MATLAB 7", ".mat", write_mat, "SciPy", lambda path: loadmat(path)["data"].T)
add_row("MATLAB 7.3", ".mat", write_hdf5, "h5py", with_h5py)
add_row("NPY", ".npy", np.save, "NumPy", np.load)
add_row(
    "CSV",
    ".csv",
    lambda path, eeg: np.savetxt(path, eeg.T, "%.3f", ","),
    "pandas",
    lambda path: pd.read_csv(path, header=None).to_numpy().T,
)
for name in "WAV", "FLAC", "Ogg":
    add_row(name, f".{name.lower()}", write_sound, "soundfile", with_soundfile)
add_row("MP3", ".mp3", write_sound, "PyAV", with_av)
