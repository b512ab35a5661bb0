"""The CPU time and the memory of streaming a 24-hour EDF and a 10-hour WAV.

    python benchmarks/long_files.py

It needs Linux, and 3.2 GB of temporary disk.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import edfio
import numpy as np
import soundfile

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
    for name, write in {"24h.edf": write_day_of_eeg, "10h.wav": write_ten_hours_of_sound}.items():
        with tempfile.TemporaryDirectory() as folder:
            write(path := Path(folder, name))
            print(f"{name}: ", end="", flush=True)
            subprocess.run([sys.executable, "-c", STREAM, path], check=True)


if __name__ == "__main__":
    main()
