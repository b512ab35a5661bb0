"""The functions of `soundmind` itself, in a process that has imported and loaded what they need."""

import math
import shutil
from functools import partial

from torch import nn

import soundmind

from . import by_hand, speech
from .causes import sampled
from .commands import BY_HAND, DETECTORS, MODELS, eeg_models, stored_models
from .race import Race, row

_SHARED = {
    "resampling and filtering": ["signal/resampling.py", "signal/filters.py"],
    "features": ["extractor.py:describe"],
}
_CHECKS = ["frontend/faults.py", "data/screening/", "evaluation/audit/"]
PREDICTING = sampled(_SHARED | {"the learner": ["predictor.py:outputs"], "checks": _CHECKS})
TRAINING = sampled(
    _SHARED
    | {
        "fitting and calibrating": ["soundmind/learn/"],
        "checks, audit and report": [*_CHECKS, "evaluation/diagnostics/", "soundmind/report/"],
    }
)


def loaded_eeg_models(inputs):
    ours, theirs = eeg_models(inputs)
    return soundmind.load(ours), by_hand.load(theirs)


@row("models", "Python", sized=False)
def models(inputs, large):
    return Race("", soundmind.models)


@row("recipe_for", "Python", sized=False)
def recipe_for(inputs, large):
    return Race("", lambda: soundmind.recipe_for(lambda shape: nn.Flatten()))


@row("demo", "Python", sized=False)
def demo(inputs, large):
    return Race("", soundmind.demo, reset=inputs.start_afresh)


@row("cache_usage", "Python")
def cache_usage(inputs, large):
    return Race(inputs.fill_cache(large), soundmind.cache_usage)


@row("clear_cache", "Python")
def clear_cache(inputs, large):
    fill = partial(inputs.fill_cache, large)
    return Race(fill(), partial(soundmind.clear_cache, keep_encoders=True), reset=fill)


@row("inspect", "Python")
def inspect(inputs, large):
    table, label = inputs.study("eeg", large)
    return Race(label, partial(soundmind.inspect, table), reset=inputs.start_afresh)


def add_training_row(modality, recipe, features, peer):
    @row(f"train {recipe}", "Python", peer)
    def train(inputs, large):
        table, label = inputs.study(modality, large)
        return Race(
            label,
            partial(soundmind.train, table, inputs.scratch, model=recipe),
            partial(by_hand.train, table, inputs.scratch / "model", features),
            cause=TRAINING,
            reset=inputs.start_afresh,
        )


def add_prediction_row(modality, recipe, features, peer, *, large_s=None):
    @row(f"Model.predict {recipe} {modality}", "Python", peer)
    def predict(inputs, large):
        file, label = inputs.recording(modality, large, seconds=large_s if large else None)
        return Race(
            label,
            partial(soundmind.load(inputs.model(modality, recipe)).predict, file),
            partial(by_hand.predict, by_hand.load(inputs.peer_model(modality, features)), file),
            # The peer has other features, and need not be right.
            agree=lambda ours, theirs: ours.label == "tense",
            cause=PREDICTING,
        )


def add_adapting_row(modality, recipe, features, peer):
    @row(f"Model.adapt {recipe} {modality}", "Python", peer)
    def adapt(inputs, large):
        people = {"eeg": 1, "sound": 8}[modality] * (10 if large else 1)
        table, label = inputs.study(modality, large, people=people)
        ours, output = soundmind.load(inputs.model(modality, recipe)), inputs.scratch / "new.smind"
        theirs = by_hand.load(inputs.peer_model(modality, features))
        return Race(
            label,
            lambda: ours.adapt(table, ignore_labels=True).save(output),
            partial(by_hand.adapt, theirs, table, output),
            cause=PREDICTING,
            reset=inputs.start_afresh,
        )


def add_detector_rows(modality, recipe, features, peer):
    # With the encoders, the large inputs would take many minutes.
    sized = features != "event_embeddings"

    @row(f"train detector {recipe} {modality}", "Python", peer, sized=sized)
    def train(inputs, large):
        table, label = inputs.annotated(modality, large)
        return Race(
            label,
            partial(soundmind.train, table, inputs.scratch, model=recipe, detect=True),
            partial(by_hand.train_detector, table, inputs.scratch / "model", features),
            agree=lambda ours, recall: ours.score >= recall - 0.1,
            cause=TRAINING,
            reset=inputs.start_afresh,
        )

    @row(f"monitor detector {recipe} {modality}", "Python", peer, sized=sized)
    def detect(inputs, large):
        ours, theirs = inputs.detectors(modality, recipe, features)
        file, events = inputs.eventful(modality, seconds := inputs.about(1800 if large else 180))
        return Race(
            f"{seconds:,} s",
            partial(soundmind.monitor, soundmind.load(ours), file),
            partial(by_hand.detect, by_hand.load(theirs), file),
            agree=lambda ours, theirs: abs(len(ours.events) - len(events)) <= 0.2 * len(events),
            cause=PREDICTING,
        )


for detector in DETECTORS:
    add_detector_rows(*detector)
for modality, model in MODELS.items():
    add_adapting_row(modality, *model)
    add_training_row(modality, *model)
    add_prediction_row(modality, *model)
add_prediction_row("sound", "auto", "embeddings", "transformers", large_s=30)


@row("compare", "Python", BY_HAND)
def compare(inputs, large):
    table, label = inputs.study("eeg", large)
    return Race(
        label,
        partial(soundmind.compare, table, inputs.scratch, models=["auto", "classic"]),
        partial(by_hand.train, table, inputs.scratch / "model", "covariances", 1, 10),
        cause=TRAINING,
        reset=inputs.start_afresh,
    )


@row("load", "Python", "pickle")
def load(inputs, large):
    ours, theirs, label = stored_models(inputs, large)
    return Race(
        label,
        partial(soundmind.load, ours),
        theirs and partial(by_hand.load, theirs),
        cause=sampled(
            {
                "starting onnxruntime": ["graphs.py"],
                "checking that the file is safe": ["read_model_file"],
            }
        ),
    )


@row("Model.timeline", "Python", BY_HAND)
def timeline(inputs, large):
    (ours, theirs), (file, label) = loaded_eeg_models(inputs), inputs.recording("eeg", large)
    return Race(
        label,
        lambda: list(ours.timeline(file)),
        partial(by_hand.timeline, theirs, file),
        agree=as_many_windows,
        cause=PREDICTING,
    )


@row("monitor", "Python", BY_HAND)
def monitor(inputs, large):
    (ours, theirs), (file, label) = loaded_eeg_models(inputs), inputs.recording("eeg", large)
    return Race(
        label,
        partial(soundmind.monitor, ours, file),
        partial(by_hand.timeline, theirs, file, 4),
        cause=PREDICTING,
    )


@row("stream", "Python", BY_HAND)
def stream(inputs, large):
    (ours, theirs), (file, label) = loaded_eeg_models(inputs), inputs.recording("eeg", large)
    return Race(
        label,
        lambda: list(soundmind.stream(ours, file=file, speed=math.inf))[1:],
        partial(by_hand.stream, theirs, file),
        agree=as_many_windows,
        cause=PREDICTING,
    )


def as_many_windows(ours, theirs):
    """We also judge what is left over at the end."""
    return len(ours) - len(theirs) in (0, 1)


@row("score", "Python", BY_HAND)
def score(inputs, large):
    (ours, theirs), (table, label) = loaded_eeg_models(inputs), inputs.study("eeg", large)
    return Race(
        label,
        partial(soundmind.score, ours, table),
        partial(by_hand.score, theirs, table),
        cause=PREDICTING,
    )


@row("features_table", "Python", "mne-features")
def features_table(inputs, large):
    table, label = inputs.study("eeg", large, people=None if large else 2)
    output = inputs.scratch / "features.csv"
    return Race(
        label,
        partial(soundmind.features_table, table, output),
        None if large else partial(by_hand.feature_table, table, output),
        reset=inputs.start_afresh,
    )


@row("export", "Python", "skl2onnx")
def export(inputs, large):
    (ours, theirs, label), output = stored_models(inputs, large), inputs.scratch / "model.onnx"
    return Race(
        label,
        partial(soundmind.export, ours, output),
        theirs and partial(by_hand.export, theirs, output),
        cause=sampled(
            {"checking that the model is safe and loads": ["runtime/model.py", "read_model_file"]}
        ),
        reset=inputs.start_afresh,
    )


@row("transcribe", "Python", "faster-whisper")
def transcribe(inputs, large):
    (table, label), output = speech.clips(inputs, large), inputs.scratch / "said.csv"
    return Race(
        label,
        lambda: speech.said(soundmind.transcribe(table, output, size="base", language="de").table),
        partial(by_hand.transcribe, speech.peer_weights(inputs), table),
        agree=speech.agree,
        cause=sampled({"inside onnxruntime, on the same network": ["onnxruntime/"]}),
        reset=inputs.start_afresh,
    )


@row("Gallery.enroll", "Python")
def enroll(inputs, large):
    table, label = inputs.study("eeg", large)
    gallery = soundmind.Gallery(inputs.scratch / "gallery")
    return Race(label, partial(gallery.enroll, table), reset=inputs.start_afresh)


def add_gallery_row(name, use):
    @row(f"Gallery.{name}", "Python")
    def use_gallery(inputs, large):
        (file, _), copy = inputs.recording("eeg", large=False), inputs.folder / "copy.gallery"
        gallery = soundmind.Gallery(copy)
        return Race(
            f"a gallery of {inputs.study('eeg', large)[1]}",
            lambda: use(gallery, file),
            # With its date, so that a gallery which is unchanged is not read again.
            reset=lambda: shutil.copy2(inputs.gallery(large), copy),
        )


add_gallery_row("identify", lambda gallery, file: gallery.identify(file, threshold=0.5))
add_gallery_row("verify", lambda gallery, file: gallery.verify("p0", file, threshold=0.5))
add_gallery_row("forget", lambda gallery, file: gallery.forget("p0"))
