import io
import json
import re
import signal
import socket
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor

import deployed
import h5py
import httpx2
import identities
import numpy as np
import pytest
import simulated
import soundfile
from deployed import TOKEN
from fastapi.testclient import TestClient
from scipy.io import savemat
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

import soundmind
from soundmind.apps.gallery.gallery import Gallery
from soundmind.apps.server import guard
from soundmind.apps.server.access import Access
from soundmind.apps.server.app import create_app
from soundmind.apps.server.limits import Limits
from soundmind.apps.server.serving import serve
from soundmind.io import recent
from soundmind.io.readers import ffmpeg
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import write_model_file

EEG = deployed.eeg_of(("calm", 4))
HINTS = {"rate": 128, "channel_names": ",".join(simulated.CHANNELS)}
BEARER = {"authorization": f"Bearer {TOKEN}"}
LIMITS = Limits(upload_mb=1, duration_s=10)


def client_of(file, access=None):
    return TestClient(create_app(Model(file), access, LIMITS), base_url="http://localhost")


@pytest.fixture(scope="module")
def eeg():
    return client_of(deployed.eeg_file())


@pytest.fixture(scope="module")
def sound():
    return client_of(deployed.sound_file())


@pytest.fixture(scope="module")
def address():
    with deployed.serving(deployed.eeg_file(), token=TOKEN, limits=LIMITS) as address:
        yield address


def encoded(write, *arguments, **options):
    write(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def wav(samples, rate=16_000, kind="WAV", subtype=None):
    return encoded(soundfile.write, samples, rate, subtype, format=kind)


def post(client, name, content, **query):
    return client.post("/predict", files={"file": (name, content)}, params=query)


def assert_refused(response, status, cause):
    assert (response.status_code, cause in response.json()["detail"]) == (status, True), (
        response.text
    )
    assert tempfile.gettempdir() not in response.text


def test_a_request_may_pick_a_channel_of_stereo():
    stereo = np.random.default_rng(0).standard_normal((20_000, 2)) * [0.2, 0]
    files = {"file": ("a.wav", encoded(soundfile.write, stereo, 16_000, format="WAV"))}
    with client_of(deployed.sound_file()) as client:
        left, right = (
            client.post("/predict", files=files, params={"channels": name}).json()["reason"]
            for name in ("ch1", "ch2")
        )
    assert left != right == "the signal is silent or flat"


def test_an_upload_gives_what_predict_gives_and_leaves_nothing(eeg, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    expected = Model(deployed.eeg_file()).predict(EEG, rate=128, channel_names=simulated.CHANNELS)
    for name, content in {
        "a.npy": encoded(np.save, EEG),
        "a.MAT": encoded(savemat, {"eeg": EEG.T, "n": 1.0}, do_compression=True),
        "b.mat": encoded(savemat, {"eeg": EEG.T}),
        "a.csv": encoded(np.savetxt, EEG.T, delimiter=","),
    }.items():
        result = post(eeg, f"../../{name}", content, **HINTS).json()
        assert result.pop("probabilities") == pytest.approx(expected.probabilities)
        assert result == {"path": name, "label": "calm", "sure": True, "reason": None}
    assert not list(tmp_path.iterdir())
    assert not [key for key in recent._entries if tmp_path in key[1].parents]


def test_trials_give_a_list_and_the_outline_spans_the_signal(eeg):
    trials = np.stack([EEG, deployed.eeg_of(("tense", 4))])
    results = post(eeg, "a.npy", encoded(np.save, trials), signal=True, **HINTS).json()
    assert [(result["trial"], result["label"]) for result in results] == [(1, "calm"), (2, "tense")]
    np.testing.assert_allclose(np.max(results[0]["signal"]["high"], axis=1), EEG.max(axis=1))


def test_a_channel_that_is_interpolated_is_left_out_of_the_outline():
    names = ("Fp1", "Fp2", "F3", "F4", "C3", "C4", "O1", "O2")
    study = simulated.study("eeg", 4, seconds=4)
    study |= {"data": [np.vstack([own, own[::-1] + 1]) for own in study["data"]]}
    run = soundmind.train(**study | {"channel_names": names}, model="classic")
    hints = {"rate": 128, "channel_names": ",".join(names[1:]), "signal": True}
    upload = encoded(np.save, study["data"][0][1:])
    result = post(client_of(run.model.file), "a.npy", upload, **hints).json()
    assert result["signal"]["channels"] == list(names[1:])


def test_a_model_of_text_takes_a_transcript_and_refuses_to_stream():
    client, said = client_of(deployed.text_file()), "a calm sentence"
    expected = Model(deployed.text_file()).predict(None, text=said)
    result = post(client, "a.txt", said.encode(), signal=True).json()
    assert result["probabilities"] == expected.probabilities
    alone = client.post("/predict", data={"text": said}).json()
    assert alone["probabilities"] == expected.probabilities
    assert_refused(client.post("/predict"), 422, "no file")
    with client.websocket_connect("ws://localhost/stream") as stream:
        stream.send_json({"rate": 16_000})
        assert "cannot stream" in stream.receive_json()["message"]


def test_an_upload_is_read_in_the_encoding_that_is_named(eeg):
    header = ",".join(simulated.CHANNELS)
    table = encoded(np.savetxt, EEG.T, delimiter=",", header=header, comments="").decode()
    assert_refused(post(eeg, "a.csv", table.encode("utf-16"), rate=128), 422, "encoding")
    result = post(eeg, "a.csv", table.encode("utf-16"), rate=128, encoding="utf-16")
    assert result.json()["label"] == "calm"
    (finding,) = post(eeg, "a.csv", table.encode(), rate=128, stream="amp").json()["findings"]
    assert finding.startswith("a.csv has no streams")


def test_a_gallery_identifies_and_verifies_behind_the_token_and_the_limits(tmp_path):
    gallery, people = Gallery(tmp_path / "gallery"), [f"p{number}" for number in range(10)]
    gallery.enroll([identities.eeg(n) for n in range(10)], people=people, **identities.READING)
    app = create_app(None, Access(token=TOKEN), Limits(1, 100), gallery)
    client = TestClient(app, base_url="http://localhost", headers=BEARER)
    probe = identities.write(tmp_path / "a.edf", 3, take=1)

    def ask(route, name="a.edf", content=probe.read_bytes(), person=None, voice=None, **query):  # noqa: B008
        files = {"file": (name, content)} | ({"voice": ("v.wav", voice)} if voice else {})
        return client.post(route, files=files, data=person and {"person": person}, params=query)

    found = ask("/identify").json()
    assert (found["path"], found["label"]) == ("a.edf", "p3")
    assert found["scores"] == gallery.identify(probe).scores
    assert [ask("/verify", person=name).json()["label"] for name in ("p3", "p4")] == ["p3", None]
    assert ask("/verify", person="p3", threshold=1).json()["label"] is None
    assert ask("/identify", voice=wav(np.zeros(16_000))).json()["left_out"]
    hints = {"rate": 128, "channel_names": ",".join(identities.READING["channel_names"])}
    flat = encoded(np.save, 0 * identities.eeg(3))
    assert ask("/identify", "b.npy", flat, **hints).json()["reason"].startswith("b.npy is flat")
    assert_refused(ask("/verify"), 422, "Bad person")
    assert_refused(ask("/verify", person="nobody"), 422, "not in the gallery")
    assert_refused(ask("/identify", "a.vhdr"), 415, "Send one of")
    assert_refused(ask("/identify", "b.npy", flat, **hints | {"rate": 1}), 422, "of 1 Hz")
    long = wav(np.zeros(101 * 8000), 8000, "FLAC")
    assert_refused(ask("/identify", "a.flac", long), 422, "over 100 s")
    del client.headers["authorization"]
    assert [ask(route, person="p3").status_code for route in ("/identify", "/verify")] == [401] * 2
    with pytest.raises(soundmind.InputError, match="does not exist"):
        serve(gallery=tmp_path / "missing", port=0)


def test_it_describes_itself(eeg):
    assert eeg.get("/health").json() == {"status": "ok"}
    described = eeg.get("/model").json()
    assert (described["classes"], described["streams"]) == (list(simulated.CLASSES), True)
    assert eeg.get("/openapi.json").json()["paths"].keys() == {"/health", "/model", "/predict"}
    assert "default-src 'self'" in eeg.get("/").headers["content-security-policy"]


def test_bad_uploads_get_a_4xx_that_names_the_cause(eeg, sound):
    array = encoded(np.save, EEG)
    assert_refused(post(eeg, "a.npy", array), 422, "a.npy has no sampling rate")
    assert_refused(post(eeg, "a.npy", array, rate=128), 422, "lacks Fp1")
    assert_refused(post(eeg, "a.npy", array, rate="fast"), 422, "Bad rate")
    for rate in ("nan", "inf", 0):
        assert_refused(post(eeg, "a.npy", array, **HINTS | {"rate": rate}), 422, "sampling rate")
    assert_refused(post(eeg, "a.npy", encoded(np.save, EEG * 1e300), **HINTS), 422, "too large")
    assert_refused(post(eeg, "a.npy", encoded(np.save, EEG * np.nan), **HINTS), 422, "NaN")
    crumbs = encoded(np.save, np.ones((100, 4, 4)))
    assert_refused(post(eeg, "a.npy", crumbs, **HINTS), 422, "100 trials")
    assert_refused(post(eeg, "a.wav", wav(np.zeros(99))), 422, "is sound, but the model takes EEG")
    assert_refused(sound.post("/predict", data={"text": "words"}), 422, "no file")
    assert_refused(post(eeg, "a.edf", b""), 422, "a.edf is empty")
    assert_refused(post(sound, "a.wav", b"no sound"), 422, "a.wav cannot be read")
    assert_refused(post(sound, "a.wav", wav(np.zeros(9), rate=1)), 422, "sampling rate of 1 Hz")
    assert_refused(post(sound, "a.wav", bytes(2 * 10**6)), 413, "1 MB")
    assert_refused(post(sound, "a.flac", wav(np.zeros(200_000), kind="FLAC")), 422, "over 10 s")
    broken = {"content-type": "multipart/form-data; boundary=x"}
    assert eeg.post("/predict", content=b"nonsense", headers=broken).status_code == 400


def test_damaged_uploads_never_give_a_5xx(eeg, tmp_path):
    rng = np.random.default_rng(0)
    for name, content in {
        "a.edf": simulated.write_edf(tmp_path / "a.edf", EEG).read_bytes(),
        "a.mat": encoded(savemat, {"eeg": EEG.T}),
        "a.npy": encoded(np.save, EEG),
    }.items():
        for _ in range(40):
            values = np.frombuffer(content, np.uint8).copy()
            values[rng.integers(100, 260, 2)] = rng.integers(256, size=2)
            assert post(eeg, name, values.tobytes(), **HINTS).status_code in (200, 415, 422)


def test_decoding_stops_at_the_limit(sound, monkeypatch):
    decoded, frames = [], ffmpeg._frames

    def counted(*arguments):
        for frame in frames(*arguments):
            decoded.append(frame.samples)
            yield frame

    monkeypatch.setattr(ffmpeg, "_frames", counted)
    long = wav(np.zeros(300 * 8000), 8000, "FLAC")
    assert_refused(post(sound, "a.mp3", long), 422, "over 10 s")
    assert 0 < sum(decoded) < 30 * 8000


def test_a_request_cannot_make_it_open_another_file(eeg, sound, tmp_path):
    (other := tmp_path / "other.wav").write_bytes(wav(np.zeros(16_000)))
    for request in ({"data": {"file": str(other)}}, {"json": {"path": str(other)}}):
        assert_refused(sound.post("/predict", **request), 422, "Send a form")
    for playlist in (
        f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{other}\n#EXT-X-ENDLIST\n",
        f"ffconcat version 1.0\nfile {other}\n",
    ):
        for name in ("a.mp3", "a.wav"):
            assert_refused(post(sound, name, playlist.encode()), 422, "cannot be read")
    for name in ("a.m3u8", "a.vhdr", "a.set", "a.fif", "a.xdf.gz", "s01.dat", "a.npz", "a"):
        assert_refused(post(eeg, name, f"DataFile={other}".encode()), 415, "Send one of")
    with h5py.File(linking := io.BytesIO(), "w", userblock_size=512) as file:
        file.create_dataset("eeg", (4, 512), "i2", external=[(str(other), 0, 4096)])
    disguised = encoded(savemat, {}) + linking.getvalue()[128:]
    for content in (linking.getvalue(), disguised):
        assert_refused(post(eeg, "a.mat", content, **HINTS), 415, "version 7")
    files = {"file": ("a.npy", encoded(np.save, EEG)), "face": ("a.png", b"%!PS-Adobe-3.0")}
    assert_refused(eeg.post("/predict", files=files, params=HINTS), 415, "JPEG or a PNG")


def test_what_unpacks_past_the_limit_is_refused(eeg):
    for variables in ({"eeg": np.zeros((4, 10**5))}, {"eeg": {"a": EEG}}, {"eeg": EEG * 1j}):
        content = encoded(savemat, variables, do_compression=True)
        assert_refused(post(eeg, "a.mat", content, **HINTS), 415, "only arrays of real numbers")
    archive = encoded(np.savez_compressed, EEG)
    assert zipfile.is_zipfile(io.BytesIO(archive))
    assert_refused(post(eeg, "a.npy", archive, **HINTS), 415, "one array")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
        ({"host": "rebound.invalid"}, 403),
        ({"host": "localhost.invalid:80"}, 403),
        ({"host": "x@localhost"}, 403),
        ({"host": ""}, 403),
        ({"origin": "http://site.invalid"}, 403),
        ({"origin": "http://localhost:9"}, 403),
        ({"origin": "null"}, 403),
    ],
)
def test_host_and_origin_are_checked(eeg, headers, status):
    assert eeg.get("/model", headers=headers).status_code == status


def test_any_address_but_loopback_needs_a_token():
    for host in ("127.0.0.1", "localhost", "::1"):
        assert Access(host).is_local
    for where in [{"host": host} for host in ("0.0.0.0", "::", "", "lab.invalid")] + [
        {"names": ["proxy.invalid"]}
    ]:
        with pytest.raises(soundmind.InputError, match="needs a token"):
            Access(**where)
    with pytest.raises(soundmind.InputError, match="16 or more"):
        Access(token="")
    # This client calls the application directly, so nothing is bound.
    client = client_of(deployed.eeg_file(), Access("0.0.0.0", TOKEN, ["lab.invalid"]))
    assert client.get("/model", headers=BEARER | {"host": "lab.invalid"}).status_code == 200
    assert client.get("/model", headers=BEARER | {"host": "other.invalid"}).status_code == 403
    assert [client.get(path).status_code for path in ("/", "/health")] == [200, 200]
    for headers in ({}, {"authorization": "Bearer é".encode()}, {"authorization": TOKEN}):
        assert_refused(client.get("/model", headers=headers), 401, "token")
        assert_refused(client.post("/predict", headers=headers), 401, "token")


def test_the_socket_checks_the_token_and_the_origin(address):
    url = f"ws://{address}/stream"
    for status, options in [
        (401, {}),
        (403, {"additional_headers": BEARER, "origin": "http://site.invalid"}),
    ]:
        with pytest.raises(InvalidStatus, match=str(status)), connect(url, proxy=None, **options):
            pass
    with connect(url, proxy=None, subprotocols=["soundmind", f"bearer.{TOKEN}"]) as client:
        assert client.subprotocol == "soundmind"


START = json.dumps({"rate": 128, "channels": simulated.CHANNELS})


@pytest.mark.parametrize(
    ("messages", "cause"),
    [
        ([b"\xff\0\0\0"], "Bad message"),
        (['{"rate": NaN}'], "Bad rate"),
        (['{"rate": 0.001}'], "sampling rate"),
        (['{"rate": 128, "channels": ["O1"]}'], "lacks Fp1"),
        (['{"rate": 128, "every": 1e-9}'], "every"),
        ([START, bytes(17)], "no whole number"),
        ([START, '{"event": "dropped", "seconds": -1}'], "Bad seconds"),
        ([START, bytes(2**20 + 16)], "1009"),
    ],
)
def test_the_socket_names_what_is_wrong_and_closes(address, messages, cause):
    said = []
    with connect(f"ws://{address}/stream", proxy=None, additional_headers=BEARER) as client:
        try:
            for message in messages:
                client.send(message)
            while True:
                said.append(client.recv(60))
        except ConnectionClosed as closed:
            said.append(str(closed))
    assert cause in "".join(said)


def test_a_body_of_no_stated_length_is_cut_off_and_a_stalled_one_let_go(address, monkeypatch):
    head = (
        f"POST /predict HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {TOKEN}\r\n"
        "Content-Type: multipart/form-data; boundary=x\r\nTransfer-Encoding: chunked\r\n\r\n"
    )
    part = '--x\r\nContent-Disposition: form-data; name="file"; filename="a.edf"\r\n\r\n'

    def status_after(body):
        host, port = address.split(":")
        with socket.create_connection((host, port), timeout=60) as connection:
            connection.sendall(f"{head}{len(body):x}\r\n{body}\r\n".encode())
            return connection.recv(99).split()[1]

    assert status_after(part + "0" * 10**6) == b"413"
    monkeypatch.setattr(guard, "SILENT_CLIENT_S", 0.05)
    assert status_after(part) == b"408"


def test_clients_at_once_get_their_own_answers_and_too_many_are_told(address, monkeypatch):
    labels = simulated.CLASSES * 15
    with httpx2.Client(base_url=f"http://{address}", headers=BEARER, trust_env=False) as client:

        def ask(label):
            return post(client, "a.npy", encoded(np.save, deployed.eeg_of((label, 4))), **HINTS)

        with ThreadPoolExecutor(10) as pool:
            assert tuple(response.json()["label"] for response in pool.map(ask, labels)) == labels
        monkeypatch.setattr(guard, "MOST_CLIENTS", 0)
        assert_refused(ask("calm"), 429, "busy")
        assert client.get("/health").status_code == 200


def test_the_command_serves_on_loopback_until_interrupted(tmp_path):
    write_model_file(tmp_path / "model.smind", deployed.eeg_file())
    command = [sys.executable, "-m", "soundmind", "serve", tmp_path, "--port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url, port = re.search(r"(http://127.0.0.1:(\d+)/)", process.stderr.readline()).groups()
            assert httpx2.get(f"{url}health", timeout=60, trust_env=False).status_code == 200
            with connect(f"ws://127.0.0.1:{port}/stream", proxy=None) as leaving:
                leaving.send(START)
                leaving.send(np.tile(EEG, 20).T.astype("<f4").tobytes())
                leaving.socket.shutdown(socket.SHUT_RDWR)
            with pytest.raises(soundmind.InputError, match="another --port"):
                serve(tmp_path, port=int(port))
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.wait(), process.stderr.read()) == (0, "")


def test_python_takes_the_token_from_the_environment_too(monkeypatch):
    monkeypatch.setenv("SOUNDMIND_TOKEN", "short")
    with pytest.raises(soundmind.InputError, match="16 or more"):
        serve("no model", port=0)


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    with pytest.raises(soundmind.SoundmindError, match=r"pip install .*\[serve\]"):
        serve(Model(deployed.eeg_file()), port=0)
