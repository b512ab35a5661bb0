import sys

import av
import numpy as np
import pytest
import soundfile

from soundmind.errors import InputError
from soundmind.io import read
from soundmind.io.readers import ffmpeg


def chirp(seconds=1.0, rate=16000, channels=2):
    times = np.arange(round(seconds * rate)) / rate
    sweep = np.sin(2 * np.pi * (200 + 300 * times / seconds) * times)
    return (np.linspace(0.5, 0.2, channels)[:, None] * sweep).astype(np.float32)


def encode(path, codec, samples, rate=16000, with_video=False):
    layout = "stereo" if len(samples) == 2 else "mono"
    with av.open(str(path), "w") as container:
        sound = container.add_stream(codec, rate, layout=layout) if codec else None
        if with_video:
            video = container.add_stream("mpeg4", 10, width=32, height=32)
            picture = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            container.mux([*video.encode(picture), *video.encode()])
        if sound:
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*sound.encode(frame), *sound.encode()])
    return path


@pytest.mark.parametrize(
    ("name", "subtype", "tolerance"),
    [
        *(("a.wav", subtype, 1e-4) for subtype in ("PCM_16", "PCM_24", "PCM_32", "DOUBLE")),
        *(("a.wav", subtype, 0.03) for subtype in ("PCM_U8", "ULAW", "ALAW")),
        ("a.wav", "IMA_ADPCM", 0.3),
        ("a.rf64", "FLOAT", 0),
        ("a.aiff", "PCM_16", 1e-4),
        ("a.FLAC", "PCM_24", 1e-6),
        ("a.ogg", "VORBIS", 0.1),
    ],
)
def test_encodings(tmp_path, name, subtype, tolerance):
    soundfile.write(tmp_path / name, chirp().T, 16000, subtype)
    recording = read(tmp_path / name, rate=1)
    assert (recording.modality, recording.rate) == ("sound", 16000)
    assert (recording.channels, recording.data.dtype) == (("ch1", "ch2"), np.float32)
    np.testing.assert_allclose(recording.data[:, :16000], chirp(), atol=tolerance)
    np.testing.assert_allclose(recording.span(0.5, 0.9).data, recording.data[:, 8000:14400])


def test_an_encoding_that_libsndfile_cannot_seek_in(tmp_path):
    soundfile.write(tmp_path / "a.wav", chirp(rate=8000)[0], 8000, "GSM610")
    data = read(tmp_path / "a.wav").span(0.5, 1).data
    assert np.corrcoef(data[0], chirp(rate=8000)[0, 4000:])[0, 1] > 0.95


CODECS = [("a.mp3", "mp3"), ("a.m4a", "aac"), ("a.opus", "libopus"), ("a.webm", "libopus")]


@pytest.mark.parametrize(("name", "codec"), [*CODECS, ("video.mp4", "aac")])
def test_compressed_sound_and_video(tmp_path, name, codec):
    samples = chirp(rate=48000)
    recording = read(encode(tmp_path / name, codec, samples, 48000, "video" in name))
    assert recording.rate == 48000
    assert recording.duration_s == pytest.approx(1, abs=0.03)
    assert recording.data.shape == (2, recording.n_samples)
    assert np.abs(recording.data[:, :48000] - samples).mean() < 0.015


@pytest.mark.parametrize(("name", "codec"), CODECS)
def test_a_long_compressed_file_is_entered_at_the_right_sample(tmp_path, monkeypatch, name, codec):
    monkeypatch.setattr(ffmpeg, "_KEEP_VALUES", 0)
    monkeypatch.setattr(ffmpeg, "_LANDMARK_EVERY_S", 1)
    recording = read(encode(tmp_path / name, codec, chirp(5, channels=1)))
    assert recording.data.shape == (1, recording.n_samples)
    for start_s in 0.5, 2.2, 4.1:
        span = recording.span(start_s, start_s + 0.5)
        expected = recording.data[:, span.offset : span.offset + span.n_samples]
        np.testing.assert_allclose(span.data, expected, atol=0.003)


def test_a_misnamed_file_is_read_by_its_content(tmp_path):
    path = encode(tmp_path / "a.m4a", "aac", chirp()).rename(tmp_path / "a.wav")
    assert read(path).duration_s == pytest.approx(1, abs=0.1)


def test_rubbish_may_follow_the_sound_but_not_interrupt_it(tmp_path):
    path = encode(tmp_path / "a.mp3", "mp3", chirp(3))
    content = path.read_bytes()
    path.write_bytes(content + b"APETAGEX" + bytes(range(200)) * 3)
    assert read(path).duration_s == pytest.approx(3, abs=0.1)
    middle = len(content) // 2
    path.write_bytes(content[:middle] + bytes(range(200)) * 3 + content[middle:])
    with pytest.raises(InputError, match=r"damaged at 1\.\d s"):
        read(path)


def test_a_video_without_sound(tmp_path):
    with pytest.raises(InputError, match="no sound track"):
        read(encode(tmp_path / "a.mp4", None, chirp(), with_video=True))


def write_half(path):
    soundfile.write(path, chirp(2).T, 16000)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    return path


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.rf64", "a.w64"])
def test_half_a_file_is_read_with_a_finding(tmp_path, name):
    recording = read(write_half(tmp_path / name))
    assert recording.data.shape[1] == pytest.approx(16000, abs=50)
    assert "where its header claims" in recording.findings[0].message


def test_half_a_flac_is_refused(tmp_path):
    with pytest.raises(InputError, match="cut short"):
        read(write_half(tmp_path / "a.flac"))


@pytest.mark.parametrize("name", ["a.wav", "a.aiff", "a.rf64"])
def test_samples_past_a_stale_header_are_read(tmp_path, name):
    path, samples = tmp_path / name, chirp(3)
    soundfile.write(path, samples.T[:8000], 16000, "PCM_24")
    header = path.read_bytes()[: -8000 * 6]
    soundfile.write(path, samples.T, 16000, "PCM_24")
    path.write_bytes(header + path.read_bytes()[len(header) :])
    recording = read(path)
    np.testing.assert_allclose(recording.span(2).data, samples[:, 32000:], atol=1e-6)
    assert "holds 3 s where its header claims 0.5 s" in recording.findings[0].message


@pytest.mark.parametrize(
    "tail", [b"LIST\x10\x27\0\0" + b"x" * 10000, b"ID3" + b"x" * 10000, bytes(10000)], ids=len
)
def test_tags_and_padding_are_not_sound(tmp_path, tail):
    path = tmp_path / "a.wav"
    soundfile.write(path, chirp().T, 16000)
    path.write_bytes(path.read_bytes() + tail)
    assert (read(path).duration_s, read(path).findings) == (1, ())


def test_channels_that_would_cancel_are_put_in_phase(tmp_path):
    voice = np.concatenate([np.zeros(8000), chirp()[0]])
    soundfile.write(tmp_path / "a.wav", np.stack([voice, -voice]).T, 16000, "FLOAT")
    recording = read(tmp_path / "a.wav")
    np.testing.assert_allclose(recording.data.mean(axis=0), voice)
    assert "opposite phase" in recording.findings[0].message
    unrelated = np.random.default_rng(0).normal(0, 0.1, (2, 16000)).astype(np.float32)
    np.testing.assert_array_equal(read(unrelated, rate=16000).data, unrelated)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems have no such names")
def test_a_name_that_is_not_utf8(tmp_path):
    soundfile.write(tmp_path / "a.wav", chirp().T, 16000)
    assert read((tmp_path / "a.wav").rename(tmp_path / "caf\udce9.wav")).data.shape == (2, 16000)


@pytest.mark.parametrize("length", [b"\xff" * 4, bytes(4)])
def test_a_wav_whose_length_was_never_filled_in(tmp_path, length):
    path = tmp_path / "a.wav"
    soundfile.write(path, chirp().T, 16000)
    content = path.read_bytes()
    path.write_bytes(content[:40] + length + content[44:])
    assert read(path).duration_s == 1


def test_no_samples(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(0), 16000)
    with pytest.raises(InputError, match="no samples"):
        read(tmp_path / "a.wav")
