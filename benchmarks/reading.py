"""How fast recordings are read, beside the library that reads the same file, and in what memory.

    python benchmarks/reading.py            # time for each format
    python benchmarks/reading.py --long     # also a 24-hour EDF and a 10-hour WAV; needs 3.2 GB

Times are CPU seconds, the least of several runs, from opening the file to its last sample.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import av
import edfio
import h5py
import mne
import numpy as np
import pandas as pd
import soundfile
from scipy.io import loadmat, savemat

from soundmind.io import read

RUNS = 7
EEG_HZ = 256
SOUND_HZ = 44100
rng = np.random.default_rng(0)

STREAM = """
import re, sys, time
from soundmind.io import read
samples = sum(block.shape[1] for block in read(sys.argv[1]).blocks())
peak_kb = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(f"{samples:,} samples in {time.process_time():.1f} s, peak {int(peak_kb) / 1000:.0f} MB")
"""


def with_edfio(path: Path) -> object:
    file = edfio.read_bdf(path) if path.suffix == ".bdf" else edfio.read_edf(path)
    return [signal.data for signal in file.signals], file.annotations


def with_mne(path: Path) -> object:
    return mne.io.read_raw(path, verbose="error").get_data()


def with_av(path: Path) -> object:
    with av.open(str(path)) as container:
        return [frame.to_ndarray() for frame in container.decode(audio=0)]


def with_h5py(path: Path) -> object:
    with h5py.File(path) as file:
        return file["data"][()]


def cases(folder: Path) -> Iterator[tuple[Path, str, Callable[[Path], object]]]:
    """Ten minutes of 32-channel EEG or one of stereo sound, in each format, with its library."""
    eeg = rng.normal(0, 30, (32, 600 * EEG_HZ))
    edfio.Edf([edfio.EdfSignal(row, EEG_HZ) for row in eeg], annotations=[]).write(folder / "a.edf")
    edfio.Bdf([edfio.BdfSignal(row, EEG_HZ) for row in eeg]).write(folder / "a.bdf")
    yield folder / "a.edf", "edfio", with_edfio
    yield folder / "a.bdf", "edfio", with_edfio
    raw = mne.io.RawArray(eeg / 1e6, mne.create_info(32, EEG_HZ, "eeg"), verbose="error")
    raw.save(folder / "a.fif", verbose="error")
    yield folder / "a.fif", "MNE", with_mne
    savemat(folder / "a.mat", {"data": eeg.T}, do_compression=True)
    yield folder / "a.mat", "SciPy", loadmat
    with h5py.File(folder / "v73.mat", "w", userblock_size=512) as file:
        file.create_dataset("data", data=eeg.T, compression="gzip")
    yield folder / "v73.mat", "h5py", with_h5py
    np.save(folder / "a.npy", eeg)
    yield folder / "a.npy", "NumPy", np.load
    np.savetxt(folder / "a.csv", eeg.T, "%.3f", ",")
    yield folder / "a.csv", "pandas", partial(pd.read_csv, header=None)

    sound = rng.normal(0, 0.1, (60 * SOUND_HZ, 2))
    for suffix in ".wav", ".flac", ".ogg", ".mp3":
        path = folder / f"a{suffix}"
        with soundfile.SoundFile(path, "w", SOUND_HZ, 2) as file:
            for second in np.split(sound, 60):
                file.write(second)
        if suffix == ".mp3":
            yield path, "PyAV", with_av
        else:
            yield path, "soundfile", partial(soundfile.read, dtype="float32")


def with_soundmind(path: Path) -> None:
    for _ in read(path, rate=EEG_HZ).blocks():
        pass


def least_times_s(path: Path, *readers: Callable[[Path], object]) -> list[float]:
    times_s = np.empty((RUNS, len(readers)))
    for run in range(RUNS):
        # A new date keeps us from answering out of the recently parsed files.
        os.utime(path, (run, run))
        for column, reader in enumerate(readers):
            start = time.process_time()
            reader(path)
            times_s[run, column] = time.process_time() - start
    return times_s.min(axis=0).tolist()


def write_day_of_eeg(path: Path) -> None:
    signals = [edfio.EdfSignal(row, EEG_HZ) for row in rng.normal(0, 30, (64, 60 * EEG_HZ))]
    minute = edfio.Edf(signals, annotations=[])
    content, size = minute.to_bytes(), minute.bytes_in_header_record
    with path.open("wb") as file:
        file.write(content[:236] + b"86400   " + content[244:size])
        file.writelines([content[size:]] * 24 * 60)


def write_ten_hours_of_sound(path: Path) -> None:
    minute = rng.integers(-3000, 3000, 60 * SOUND_HZ, np.int16)
    with soundfile.SoundFile(path, "w", SOUND_HZ, 1) as file:
        for _ in range(600):
            file.write(minute)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--long", action="store_true", help="also stream very long files (Linux)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print(f"{'file':9}{'library':10}{'theirs':>9}{'ours':>9}{'ratio':>7}")
        for path, library, reader in cases(folder):
            theirs, ours = least_times_s(path, reader, with_soundmind)
            print(f"{path.name:9}{library:10}{theirs:9.4f}{ours:9.4f}{ours / theirs:7.2f}")
        long_files = {"24h.edf": write_day_of_eeg, "10h.wav": write_ten_hours_of_sound}
        for file, write in long_files.items() if options.long else ():
            write(folder / file)
            print(f"{file}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", STREAM, folder / file], check=True)
            (folder / file).unlink()


if __name__ == "__main__":
    main()
