import numpy as np
import pytest
import soundfile
from edfio import Edf, EdfAnnotation, EdfSignal

EEG_RATE = 100


@pytest.fixture
def write(tmp_path):
    """Writes text to a path under the test's folder."""

    def write_text(path, text):
        file = tmp_path / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(text.encode())
        return file

    return write_text


@pytest.fixture
def clips(tmp_path, write):
    """Writes a WAV file at each path, and returns the test's folder."""

    def write_clips(*paths, seconds=0.05):
        for path in paths:
            samples = np.sin(np.arange(round(8000 * seconds))) / 2
            soundfile.write(write(path, ""), samples, 8000, format="WAV")
        return tmp_path

    return write_clips


@pytest.fixture
def eeg(tmp_path, write):
    """Writes 20 s of EDF+ at each path, and returns the test's folder. A sample is its own time."""

    def write_eeg(*paths, channels=("C3", "C4"), events=()):
        ramp = np.arange(20 * EEG_RATE) / EEG_RATE
        signals = [
            EdfSignal(ramp, EEG_RATE, label=name, physical_dimension="uV") for name in channels
        ]
        for path in paths:
            annotations = [EdfAnnotation(*event) for event in events]
            Edf(signals, annotations=annotations).write(write(path, ""))
        return tmp_path

    return write_eeg
