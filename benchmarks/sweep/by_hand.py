"""The peer of our workflows: the short script that a careful researcher would write instead.

    python by_hand.py FUNCTION ARGUMENT...

It uses the quickest usual library for each step, and imports each only when it is needed. It
checks nothing, calibrates nothing and writes no report.
"""

import copy
import csv
import json
import pickle
import sys
from functools import cache
from pathlib import Path

import numpy as np

EEG_RATE, SOUND_RATE = 128, 16_000
EEG_WINDOW, SOUND_WINDOW = 4 * EEG_RATE, 5 * SOUND_RATE
# For detectors: the length of a window and the time between two, in seconds.
EVENT_WINDOWS_S = {".edf": (4, 2), ".wav": (1.5, 1)}
BANDS_HZ = ((1, 8), (8, 13), (13, 30), (30, 45))
WHISPER = "openai/whisper-base"


def read(file):
    """(channels, samples) and the rate."""
    if isinstance(file, bytes) or Path(file).suffix == ".edf":
        import edfio

        signals = edfio.read_edf(file).signals
        return np.array([signal.data for signal in signals]), signals[0].sampling_frequency
    import soundfile

    samples, rate = soundfile.read(file, dtype="float32", always_2d=True)
    return samples.T, rate


def resampled(file, rate):
    import soxr

    samples, own_rate = read(file)
    return soxr.resample(samples.T, own_rate, rate).T


def cut(samples, length, hops=1):
    length = min(length, samples.shape[-1])
    windows = np.lib.stride_tricks.sliding_window_view(samples, length, axis=-1)
    return np.moveaxis(windows[..., :: int(length / hops), :], -2, 0)


@cache
def band_filter(band_hz):
    from scipy.signal import butter

    return butter(4, band_hz, "bandpass", fs=EEG_RATE, output="sos")


def rhythms_and_links(bands):
    """The kinds of feature in `auto`, from filtered (windows, bands, channels, samples)."""
    from pyriemann.geometry.base import invsqrtm, logm
    from scipy.signal import hilbert

    broad = bands.sum(axis=1)
    analytic = hilbert(broad)
    covariances, crossed = bands @ bands.mT, analytic @ analytic.conj().mT
    coupling, synchrony = logm(covariances), logm(crossed)
    powers = np.diagonal(covariances, axis1=-2, axis2=-1)
    hjorth = np.stack([np.diff(broad, order).var(axis=-1) for order in range(3)], axis=1)
    partial = np.linalg.inv(crossed)
    past = np.hstack([broad[..., 6 - lag : -lag] for lag in (3, 6)])
    influence = np.linalg.solve(past @ past.mT, past @ broad[..., 6:].mT)
    white = invsqrtm(crossed.real) @ broad
    lags = [white[..., :-lag] @ white[..., lag:].mT for lag in (1, 2, 3)]
    upper = ..., *np.triu_indices(broad.shape[1])
    triangles = [
        x[upper] for x in (coupling, synchrony.real, synchrony.imag, partial.real, partial.imag)
    ]
    parts = *triangles, influence, *lags, np.log(powers), np.log(hjorth)
    return np.hstack([part.reshape(len(bands), -1) for part in parts])


def covariances(file, hops=1):
    from scipy.signal import sosfilt

    samples = resampled(file, EEG_RATE)
    bands = np.array([sosfilt(band_filter(band), samples) for band in BANDS_HZ])
    return rhythms_and_links(cut(bands, EEG_WINDOW, hops))


def mfccs(file, hops=1):
    return summarised(frame_tracks(cut(resampled(file, SOUND_RATE)[0], SOUND_WINDOW, hops)))


def frame_tracks(windows):
    """The kinds of feature in `classic`: MFCCs, spectral shape and pitch, every 10 ms."""
    import librosa

    amplitudes = np.abs(librosa.stft(windows, n_fft=512, hop_length=160))
    mels = librosa.feature.melspectrogram(S=amplitudes**2, sr=SOUND_RATE, n_mels=64)
    pitch = librosa.yin(windows, fmin=70, fmax=500, sr=SOUND_RATE, frame_length=512, hop_length=160)
    return np.hstack(
        [
            librosa.feature.mfcc(S=librosa.power_to_db(mels)),
            librosa.feature.spectral_centroid(S=amplitudes, sr=SOUND_RATE),
            librosa.feature.spectral_flatness(S=amplitudes),
            pitch[:, None],
        ]
    )


def summarised(tracks):
    statistics = [tracks.mean(-1), tracks.std(-1), np.abs(np.diff(tracks)).mean(-1)]
    return np.hstack([*statistics, *np.percentile(tracks, [10, 90], axis=-1)])


@cache
def whisper_encoder():
    from transformers import WhisperFeatureExtractor, WhisperModel

    from soundmind.frontend.companions.transcriber import REVISIONS

    model = WhisperModel.from_pretrained(WHISPER, revision=REVISIONS[WHISPER])
    return WhisperFeatureExtractor(), model.encoder.requires_grad_(False)


def embeddings(file, hops=1):
    """Smaller than the Whisper in `auto`, but transformers pads every window to 30 s."""
    extractor, encoder = whisper_encoder()
    windows = list(cut(resampled(file, SOUND_RATE)[0], SOUND_WINDOW, hops))
    mels = extractor(windows, sampling_rate=SOUND_RATE, return_tensors="pt").input_features
    return encoder(mels).last_hidden_state[:, :250].mean(dim=1).numpy()


def event_covariances(file):
    return covariances(file, hops=2)


def event_mfccs(file):
    """Overlapping windows share their frames."""
    return summarised(cut(frame_tracks(resampled(file, SOUND_RATE))[0], 150, hops=1.5))


def event_embeddings(file):
    """Whisper hears 30 s at a time, so nothing is padded but the end, and windows share states."""
    (extractor, encoder), sound = whisper_encoder(), resampled(file, SOUND_RATE)[0]
    states = []
    for piece in np.split(sound, range(30 * SOUND_RATE, len(sound), 30 * SOUND_RATE)):
        mels = extractor(piece, sampling_rate=SOUND_RATE, return_tensors="pt").input_features
        states.append(encoder(mels).last_hidden_state[0, : len(piece) // 320].numpy())
    return cut(np.vstack(states).T, 75, hops=1.5).mean(axis=-1)


def rows_of(table):
    with Path(table).open(encoding="utf-8-sig") as file:
        return [row | {"path": Path(table).parent / row["path"]} for row in csv.DictReader(file)]


def train(table, output, features, *penalties):
    """Scores on unseen people, refits and saves. Several penalties make it a comparison."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import StratifiedGroupKFold, cross_val_score
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = rows_of(table)
    tables = [globals()[features](row["path"]) for row in rows]
    windows, counts = np.vstack(tables), list(map(len, tables))
    labels, people = (np.repeat([row[key] for row in rows], counts) for key in ("label", "subject"))
    for penalty in penalties or [1]:
        model = make_pipeline(StandardScaler(), LogisticRegression(C=1 / float(penalty)))
        scores = cross_val_score(model, windows, labels, groups=people, cv=StratifiedGroupKFold())
    Path(output).write_bytes(pickle.dumps((features, model.fit(windows, labels))))
    return scores.mean()


def load(path):
    return pickle.loads(Path(path).read_bytes())


def timeline(model, file, hops=1):
    features, classifier = model if isinstance(model, tuple) else load(model)
    probabilities = classifier.predict_proba(globals()[features](file, int(hops)))
    return [dict(zip(classifier.classes_.tolist(), p, strict=True)) for p in probabilities.tolist()]


def predict(model, file):
    windows = timeline(model, file)
    return max(windows[0], key=lambda name: sum(window[name] for window in windows))


def score(model, table):
    model = model if isinstance(model, tuple) else load(model)
    return np.mean([predict(model, row["path"]) == row["label"] for row in rows_of(table)])


def adapt(model, table, output):
    """Centres the features on the new people, which needs no label and no refit."""
    features, classifier = model if isinstance(model, tuple) else load(model)
    windows = np.vstack([globals()[features](row["path"]) for row in rows_of(table)])
    adapted = copy.deepcopy(classifier)
    adapted[0].mean_ = windows.mean(axis=0)
    Path(output).write_bytes(pickle.dumps((features, adapted)))


def train_detector(table, output, features):
    """A logistic regression for each class. Gives the events found in unseen people, and saves."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import GroupKFold, cross_val_predict
    from sklearn.multiclass import OneVsRestClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    rows = rows_of(table)
    people, classes = {r["path"]: r["subject"] for r in rows}, sorted({r["label"] for r in rows})
    tables = {path: globals()[features](path) for path in people}
    present = {path: np.zeros((len(own), len(classes))) for path, own in tables.items()}
    for row in rows:
        window_s, hop_s = EVENT_WINDOWS_S[row["path"].suffix]
        middles_s = np.arange(len(tables[row["path"]])) * hop_s + window_s / 2
        inside = (float(row["start"]) <= middles_s) & (middles_s <= float(row["stop"]))
        present[row["path"]][inside, classes.index(row["label"])] = 1
    x, y = np.vstack([*tables.values()]), np.vstack([*present.values()])
    counts = list(map(len, tables.values()))
    model = make_pipeline(StandardScaler(), OneVsRestClassifier(LogisticRegression()))
    folds = GroupKFold().split(x, groups=np.repeat([*people.values()], counts))
    said = np.split(cross_val_predict(model, x, y, cv=folds), np.cumsum(counts)[:-1])
    found = {path: runs(own, classes, path) for path, own in zip(people, said, strict=True)}
    Path(output).write_bytes(pickle.dumps((features, model.fit(x, y), classes)))
    return np.mean([any(overlaps(row, *event) for event in found[row["path"]]) for row in rows])


def overlaps(row, start_s, stop_s, label):
    return label == row["label"] and start_s < float(row["stop"]) and float(row["start"]) < stop_s


def runs(said, classes, file):
    """Each unbroken run of (windows, classes) decisions, as a start, a stop and a class."""
    window_s, hop_s = EVENT_WINDOWS_S[Path(file).suffix]
    edges = [np.flatnonzero(np.diff(own, prepend=0, append=0)).reshape(-1, 2) for own in said.T]
    return sorted(
        (*(pair * hop_s + (window_s - hop_s) / 2).tolist(), label)
        for label, pairs in zip(classes, edges, strict=True)
        for pair in pairs
    )


def detect(model, file):
    features, classifier, classes = model if isinstance(model, tuple) else load(model)
    return runs(classifier.predict(globals()[features](file)), classes, file)


class Live:
    """Takes (channels, samples) as they come, and gives the probabilities of complete windows."""

    def __init__(self, model, rate, channels):
        import soxr

        self.classifier = model[1]
        self.resampler = soxr.ResampleStream(rate, EEG_RATE, channels, "float64")
        self.states = np.zeros((len(BANDS_HZ), 4, channels, 2))
        self.waiting = np.empty((channels, 0))

    def feed(self, block, last=False):
        from scipy.signal import sosfilt

        new = self.resampler.resample_chunk(np.ascontiguousarray(block.T, float), last).T
        self.waiting = np.hstack([self.waiting, new])
        while self.waiting.shape[1] >= EEG_WINDOW:
            window, self.waiting = np.split(self.waiting, [EEG_WINDOW], axis=1)
            bands = np.empty((len(BANDS_HZ), *window.shape))
            for index, band in enumerate(BANDS_HZ):
                bands[index], self.states[index] = sosfilt(
                    band_filter(band), window, zi=self.states[index]
                )
            yield self.classifier.predict_proba(rhythms_and_links(bands[None]))[0].tolist()


def stream(model, file):
    samples, rate = read(file)
    live = Live(model if isinstance(model, tuple) else load(model), rate, len(samples))
    size, length = round(0.05 * rate), samples.shape[1]
    return [
        probabilities
        for start in range(0, length, size)
        for probabilities in live.feed(samples[:, start : start + size], start + size >= length)
    ]


def export(model, output):
    from skl2onnx import to_onnx

    _, classifier = load(model)
    example = np.zeros((1, classifier.n_features_in_), np.float32)
    Path(output).write_bytes(to_onnx(classifier, example).SerializeToString())


def serve(path):
    import socket

    import uvicorn
    from fastapi import FastAPI, UploadFile, WebSocket

    app, model = FastAPI(), load(path)

    @app.get("/health")
    async def health():
        return {"status": "ok"}

    @app.post("/predict")
    def upload(file: UploadFile):
        return {"label": predict(model, file.file.read())}

    @app.websocket("/stream")
    async def follow(socket: WebSocket):
        await socket.accept()
        start = await socket.receive_json()
        live = Live(model, start["rate"], len(start["channels"]))
        while content := (await socket.receive()).get("bytes"):
            block = np.frombuffer(content, "<f4").reshape(-1, len(start["channels"])).T
            for probabilities in live.feed(block):
                await socket.send_json(probabilities)
        for probabilities in live.feed(block[:, :0], last=True):
            await socket.send_json(probabilities)
        await socket.close()

    listener = socket.create_server(("127.0.0.1", 0))
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    print(f"http://127.0.0.1:{listener.getsockname()[1]}/", flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])


def mne_features(windows):
    """The eight of our 13 features that mne-features has."""
    from mne_features.feature_extraction import extract_features

    edges_hz = np.array([0.5, 4, 8, 13, 30])
    names = "variance hjorth_mobility hjorth_complexity pow_freq_bands energy_freq_bands"
    names += " wavelet_coef_energy app_entropy samp_entropy"
    bands = {f"{kind}_freq_bands__freq_bands": edges_hz for kind in ("pow", "energy")}
    return extract_features(np.array(windows), EEG_RATE, names.split(), bands)


def feature_table(table, output):
    from scipy.signal import sosfilt

    signals = (resampled(row["path"], EEG_RATE) for row in rows_of(table))
    windows = [cut(sosfilt(band_filter((1, 45)), x), EEG_WINDOW) for x in signals]
    np.savetxt(output, mne_features(np.concatenate(windows)), "%.7g", ",")


@cache
def faster_whisper(folder):
    from faster_whisper import WhisperModel

    return WhisperModel(str(folder), "cpu", compute_type="float32")


def transcribe(folder, table):
    """Greedy, as ours is."""
    greedy = {"language": "de", "beam_size": 1, "temperature": 0, "without_timestamps": True}
    clips = (resampled(row["path"], SOUND_RATE)[0] for row in rows_of(table))
    heard = (faster_whisper(folder).transcribe(clip, **greedy)[0] for clip in clips)
    return ["".join(segment.text for segment in segments).strip() for segments in heard]


if __name__ == "__main__":
    if sys.argv[1] == "transcribe":
        # CTranslate2 would spend seconds on importing these, only because they are installed.
        sys.modules |= {"torch": None, "transformers": None}
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
