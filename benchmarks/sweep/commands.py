"""Every command, from the start of its process to its end."""

import json
import shutil
import sys
from functools import partial

import soundmind

from . import speech
from .causes import timed
from .processes import OURS, THEIRS, answer, command, serving
from .race import Race, row

BY_HAND = "pyRiemann"
# Our recipe, the features of `by_hand`, and the peer's name.
MODELS = {"eeg": ("auto", "covariances", BY_HAND), "sound": ("classic", "mfccs", "librosa")}
DETECTORS = (
    ("eeg", "auto", "event_covariances", BY_HAND),
    ("sound", "classic", "event_mfccs", "librosa"),
    ("sound", "auto", "event_embeddings", "transformers"),
)


def in_python(function, *arguments, **options):
    """The rest of a command's time is its imports."""
    return timed({"as in Python, below": partial(function, *arguments, **options)})


@row("--help", "CLI", sized=False)
def show_help(inputs, large):
    return Race("", command(*OURS, "--help"), limit_s=0.2)


@row("models", "CLI", sized=False)
def models(inputs, large):
    return Race("", command(*OURS, "models"))


@row("demo", "CLI", sized=False)
def demo(inputs, large):
    return Race("", command(*OURS, "demo", "-o", inputs.scratch), reset=inputs.start_afresh)


@row("cache", "CLI")
def cache(inputs, large):
    return Race(inputs.fill_cache(large), command(*OURS, "cache"))


@row("inspect", "CLI")
def inspect(inputs, large):
    table, label = inputs.study("eeg", large)
    return Race(label, command(*OURS, "inspect", table), reset=inputs.start_afresh)


def add_rows(modality, recipe, features, peer):
    @row(f"train {recipe}", "CLI", peer)
    def train(inputs, large):
        table, label = inputs.study(modality, large)
        return Race(
            label,
            command(*OURS, "train", table, "-o", inputs.scratch, "--model", recipe),
            command(*THEIRS, "train", table, inputs.scratch / "model", features),
            cause=in_python(soundmind.train, table, inputs.scratch, model=recipe),
            reset=inputs.start_afresh,
        )

    @row(f"predict {recipe}", "CLI", peer)
    def predict(inputs, large):
        file, label = inputs.recording(modality, large)
        return Race(
            label,
            command(*OURS, "predict", inputs.model(modality, recipe), file, "--json"),
            command(*THEIRS, "predict", inputs.peer_model(modality, features), file),
            agree=lambda ours, theirs: json.loads(ours)["label"] == json.loads(theirs),
        )


for modality, model in MODELS.items():
    add_rows(modality, *model)


def eeg_models(inputs):
    return inputs.model("eeg", "auto"), inputs.peer_model("eeg", "covariances")


@row("predict --timeline --json -o", "CLI", BY_HAND)
def timeline(inputs, large):
    (ours, theirs), (file, label) = eeg_models(inputs), inputs.recording("eeg", large)
    return Race(
        label,
        command(*OURS, "predict", ours, file, "--timeline", "--json", "-o", inputs.scratch),
        command(*THEIRS, "timeline", theirs, file, 4),
        cause=in_python(soundmind.monitor, ours, file),
        reset=inputs.start_afresh,
    )


def add_detector_rows(modality, recipe, features, peer):
    @row(f"train --detect {recipe} {modality}", "CLI", peer, sized=False)
    def train(inputs, large):
        table, label = inputs.annotated(modality, large)
        return Race(
            label,
            command(*OURS, "train", table, "-o", inputs.scratch, "--model", recipe, "--detect"),
            command(*THEIRS, "train_detector", table, inputs.scratch / "model", features),
            cause=in_python(soundmind.train, table, inputs.scratch, model=recipe, detect=True),
            reset=inputs.start_afresh,
        )

    @row(f"predict --timeline {recipe} {modality} detector", "CLI", peer, sized=False)
    def detect(inputs, large):
        ours, theirs = inputs.detectors(modality, recipe, features)
        file, _ = inputs.eventful(modality, seconds := inputs.about(300))
        return Race(
            f"{seconds} s",
            command(*OURS, "predict", ours, file, "--timeline"),
            command(*THEIRS, "detect", theirs, file),
            cause=in_python(soundmind.monitor, ours, file),
        )


for detector in DETECTORS:
    add_detector_rows(*detector)


@row("adapt", "CLI", BY_HAND)
def adapt(inputs, large):
    (ours, theirs), output = eeg_models(inputs), inputs.scratch / "new.smind"
    table, label = inputs.study("eeg", large, people=10 if large else 1)
    return Race(
        label,
        command(*OURS, "adapt", ours, table, "-o", output, "--ignore-labels"),
        command(*THEIRS, "adapt", theirs, table, output),
        cause=in_python(soundmind.load(ours).adapt, table, ignore_labels=True),
        reset=inputs.start_afresh,
    )


@row("compare", "CLI", BY_HAND)
def compare(inputs, large):
    table, label = inputs.study("eeg", large)
    return Race(
        label,
        command(*OURS, "compare", table, "-o", inputs.scratch, "--model=auto", "--model=classic"),
        command(*THEIRS, "train", table, inputs.scratch / "model", "covariances", 1, 10),
        cause=in_python(soundmind.compare, table, inputs.scratch, models=["auto", "classic"]),
        reset=inputs.start_afresh,
    )


@row("score", "CLI", BY_HAND)
def score(inputs, large):
    (ours, theirs), (table, label) = eeg_models(inputs), inputs.study("eeg", large)
    return Race(
        label,
        command(*OURS, "score", ours, table),
        command(*THEIRS, "score", theirs, table),
        cause=in_python(soundmind.score, ours, table),
    )


@row("features", "CLI", "mne-features")
def features(inputs, large):
    table, label = inputs.study("eeg", large, people=None if large else 2)
    output = inputs.scratch / "features.csv"
    return Race(
        label,
        command(*OURS, "features", table, "-o", output),
        # The peer would take minutes on the large study.
        None if large else command(*THEIRS, "feature_table", table, output),
        reset=inputs.start_afresh,
    )


def stored_models(inputs, large):
    """Ours, the peer's if there is one, and what they are."""
    if large:
        return inputs.model("sound", "auto"), None, "`auto` for sound, with its encoders"
    return *eeg_models(inputs), "`auto` for EEG"


@row("export", "CLI", "skl2onnx")
def export(inputs, large):
    (ours, theirs, label), output = stored_models(inputs, large), inputs.scratch / "model.onnx"
    return Race(
        label,
        command(*OURS, "export", ours, "-o", output),
        theirs and command(*THEIRS, "export", theirs, output),
        cause=timed({"importing onnx": command(sys.executable, "-c", "import onnx")}),
        reset=inputs.start_afresh,
    )


@row("serve", "CLI", f"FastAPI, {BY_HAND}", sized=False)
def serve(inputs, large):
    (ours, theirs), (file, _) = eeg_models(inputs), inputs.recording("eeg", large)

    def first_answer(*words):
        with serving(*words) as (address, _, _):
            return answer(address, "/predict", (file.name, file.read_bytes()))

    return Race(
        "until the first prediction",
        lambda: first_answer(*OURS, "serve", ours, "--port", 0),
        lambda: first_answer(*THEIRS, "serve", theirs),
    )


@row("stream", "CLI", BY_HAND)
def stream(inputs, large):
    (ours, theirs), (file, label) = eeg_models(inputs), inputs.recording("eeg", large)
    return Race(
        label,
        command(*OURS, "stream", ours, "--file", file, "--speed", "inf", "--json"),
        command(*THEIRS, "stream", theirs, file),
        cause=in_python(lambda: list(soundmind.stream(ours, file=file, speed=float("inf")))),
    )


@row("transcribe", "CLI", "faster-whisper")
def transcribe(inputs, large):
    (table, label), output = speech.clips(inputs, large), inputs.scratch / "said.csv"
    ours = command(*OURS, "transcribe", table, "-o", output, "--size=base", "--language=de")
    return Race(
        label,
        lambda: (ours(), speech.said(output))[1],
        command(*THEIRS, "transcribe", speech.peer_weights(inputs), table),
        agree=speech.agree,
        cause=in_python(soundmind.transcribe, table, output, size="base", language="de"),
        reset=inputs.start_afresh,
    )


@row("enroll", "CLI")
def enroll(inputs, large):
    table, label = inputs.study("eeg", large)
    ours = command(*OURS, "enroll", inputs.scratch / "gallery", table)
    return Race(label, ours, reset=inputs.start_afresh)


def add_gallery_row(name, *arguments):
    @row(name, "CLI")
    def use_gallery(inputs, large):
        (file, _), copy = inputs.recording("eeg", large=False), inputs.folder / "copy.gallery"
        words = [file if word == "FILE" else word for word in arguments]
        return Race(
            f"a gallery of {inputs.study('eeg', large)[1]}",
            command(*OURS, name, copy, *words, statuses=(0, 1) if name == "verify" else (0,)),
            reset=lambda: shutil.copy(inputs.gallery(large), copy),
        )


add_gallery_row("identify", "FILE", "--threshold=0.5")
add_gallery_row("verify", "p0", "FILE", "--threshold=0.5")
add_gallery_row("forget", "p0")


@row("nback", "CLI", sized=False)
def nback(inputs, large):
    def first_page():
        with serving(*OURS, "nback", "-o", inputs.scratch, "--no-browser") as (address, path, _):
            return answer(address, path)

    return Race("until the page is served", first_page, reset=inputs.start_afresh)
