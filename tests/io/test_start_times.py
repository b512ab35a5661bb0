import struct

import numpy as np
import pytest
import soundfile

import soundmind
from soundmind.io.start_times import start_time

COMMENT = b"Recorded at 05:30:12 31/05/2024 (UTC+2) by AudioMoth 24F3190460374F1B."
MAY = "2024-05-31 05:30:12"


def chunk(name, content):
    return struct.pack("<4sI", name, len(content)) + content + bytes(len(content) % 2)


@pytest.mark.parametrize(
    ("name", "header", "expected"),
    [
        ("a.wav", chunk(b"bext", bytes(320) + b"2024-05-3105:30:12" + bytes(264)), MAY),
        ("a.wav", chunk(b"bext", bytes(320) + b"2024:05:3105-30-12" + bytes(264)), MAY),
        ("20200101_000000.WAV", chunk(b"LIST", b"INFO" + chunk(b"ICMT", COMMENT)), MAY),
        ("a.wav", chunk(b"guan", b"GUANO|Version: 1.0\nTimestamp: 2024-05-31T05:30:12+02:00"), MAY),
        ("SMA01_20240531_053012.wav", chunk(b"bext", bytes(602)), MAY),
        ("pond 2024-05-31 05.30.12.wav", b"", MAY),
        ("5B05C7F0.WAV", b"", "2018-05-23 19:58:40"),
        ("19700101_000100.WAV", b"", "None"),
        ("20241399_053012.wav", b"", "None"),
        ("1-100032-A.wav", b"", "None"),
    ],
)
def test_the_start_comes_from_the_header_or_else_the_name(tmp_path, name, header, expected):
    soundfile.write(path := tmp_path / name, np.zeros(100), 8000)
    plain = path.read_bytes()
    path.write_bytes(chunk(b"RIFF", plain[8:36] + header + plain[36:]))
    assert str(start_time(soundmind.read(path))) == expected
