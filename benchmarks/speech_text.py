"""Figures for docs/reference/results.md. Needs SOUNDMIND_DATA and the `speech` extra.

python benchmarks/speech_text.py emodb [--model auto] [--pairings N] [KEY=VALUE ...]
python benchmarks/speech_text.py text [--model auto] [KEY=VALUE ...]
python benchmarks/speech_text.py whisper [SIZE ...]
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from soundmind.data.loading import load_dataset
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.features.text import units
from soundmind.frontend.companions import transcriber
from soundmind.frontend.companions.transcriber import Transcriber
from soundmind.io import read
from soundmind.recipes.registry import build_recipe
from soundmind.rows import mean_by
from soundmind.tasks.intervals import balanced_accuracy
from soundmind.tasks.target import log_of

DATA = Path(os.environ.get("SOUNDMIND_DATA", "."))
# EmotionTalk has no boredom, so those clips get neutral sentences.
MANDARIN = {
    "anger": "angry",
    "boredom": "neutral",
    "disgust": "disgusted",
    "fear": "fearful",
    "happiness": "happy",
    "neutral": "neutral",
    "sadness": "sad",
}


def sentences():
    table = pd.read_csv(DATA / "mandarin-text" / "transcription.csv")
    groups = table.name.str.split("/").str[0]
    splits = {"G00001": "validation", "G00012": "validation", "G00003": "test", "G00015": "test"}
    columns = {"text": table.chinese, "label": table.emotion, "subject": groups}
    return pd.DataFrame({**columns, "split": groups.map(splits).fillna("train")})


def study_of(dataset, recipe, seed):
    plan = plan_split(dataset)
    return Experiment.prepare(plan, make_split(plan, seed=seed), recipe, seed)


def timed(study):
    start = time.process_time()
    outcome = cross_validate(study)
    return outcome, study.plan.y[outcome.items], f"{time.process_time() - start:.0f} CPU-s"


def text(model, settings, seed):
    study = study_of(
        load_dataset(sentences()), build_recipe(model, "sound", settings=settings), seed
    )
    outcome, labels, cost = timed(study)
    # `balance=false` fits the same halves, and adds the log of the classes' shares.
    shares = np.bincount(study.fold_windows(study.split.folds[0])[0].y)
    natural = (log_of(outcome.tested.column("outputs")) + np.log(shares)).argmax(axis=1)
    for name, predicted in (
        ("balance=true", outcome.tested.column("answer")),
        ("balance=false", natural),
    ):
        scores = np.mean(predicted == labels), balanced_accuracy(labels, predicted)
        print(f"{name}: accuracy {scores[0]:.3f}, balanced accuracy {scores[1]:.3f}")
    print(cost, outcome.details[0]["text_weights"])


def paired(items, kind, rng):
    """A sentence for each clip. Each speaker draws on one group's dialogues, and none twice."""
    table = sentences()
    table = table[~table.text.map(lambda each: " ".join(units(each))).duplicated()]
    table = table.sample(frac=1, random_state=rng)
    if kind in ("ten sentences", "one sentence for each emotion"):
        keys = [Path(i.path).name[2:5] if kind == "ten sentences" else i.label for i in items]
        script = dict(zip(dict.fromkeys(keys), table.text[table.text.str.len() > 15], strict=False))
        return [script[key] for key in keys]
    speakers = sorted({item.subject for item in items})
    groups = dict(zip(speakers, rng.permutation(sorted(set(table.subject))), strict=False))
    pools = {key: iter(rows.text) for key, rows in table.groupby(["subject", "label"])}
    texts = [next(pools[groups[item.subject], MANDARIN[item.label]]) for item in items]
    return rng.permutation(texts).tolist() if kind == "unrelated sentences" else texts


class Fitted:
    """A sound half that is trained already. It does not depend on the text, so it is reused."""

    def __init__(self, learner):
        self.held_out, self.predict = learner.held_out, learner.predict
        self.trained_on_copies = learner.trained_on_copies

    def fit(self, windows):
        return self


def emodb(model, settings, seed, pairings):
    dataset = load_dataset(DATA / "tables" / "emodb.csv")
    items = [replace(item, fold=None) for item in dataset.items]
    recipe = build_recipe(model, "sound", settings=settings)
    by_sound = study_of(replace(dataset, items=tuple(items)), recipe, seed)
    start, labels, halves = time.process_time(), by_sound.plan.y, []
    predicted = np.empty(len(items), int)
    for fold in by_sound.split.folds:
        train, test = by_sound.fold_windows(fold)
        learner = by_sound.new_learner().fit(train)
        logs = log_of(learner.predict(test.without_labels()))
        predicted[np.unique(test.item)] = mean_by(test.item, logs).argmax(axis=1)
        halves.append((fold, Fitted(learner), logs))
    cost = f"{time.process_time() - start:.0f} CPU-s"
    print(f"sound alone: {balanced_accuracy(labels, predicted):.3f}, {cost}", flush=True)

    controls = ["ten sentences", "one sentence for each emotion", "unrelated sentences"]
    for number, kind in enumerate(controls + ["chimeric"] * pairings if pairings else []):
        texts = paired(items, kind, np.random.default_rng([seed, number]))
        spoken = tuple(replace(item, text=each) for item, each in zip(items, texts, strict=True))
        study = study_of(replace(dataset, items=spoken), recipe, seed)
        predicted = np.empty((2, len(items)), int)
        for fold, sound, sound_logs in halves:
            train, test = study.fold_windows(fold)
            fusion = study.new_learner()
            fusion._sound = sound
            both = log_of(fusion.fit(train).predict(test))
            alone = both - sound_logs
            for item in np.unique(test.item):
                logs = np.array([each[test.item == item].mean(axis=0) for each in (alone, both)])
                predicted[:, item] = (
                    (logs - logs.mean(axis=1, keepdims=True)).round(6).argmax(axis=1)
                )
        alone, both = (balanced_accuracy(labels, each) for each in predicted)
        print(f"{kind}: text alone {alone:.3f}, fused {both:.3f}", flush=True)


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for number, ours in enumerate(first, 1):
        above, row = row, [number]
        for place, theirs in enumerate(second):
            row.append(min(above[place] + (ours != theirs), above[place + 1] + 1, row[-1] + 1))
    return row[-1]


def whisper(sizes):
    clips = sorted((DATA / "mandarin-speech").glob("*.wav"))
    truths = [clip.with_suffix(".txt").read_text(encoding="utf-8").strip() for clip in clips]
    simplified, transcriber.simplified = transcriber.simplified, str

    def error_rate(texts):
        letters = ([c for c in each if c.isalnum()] for each in texts)
        return sum(map(edit_distance, letters, truths)) / sum(map(len, truths))

    for size in sizes or transcriber.SIZES:
        transcribe = Transcriber.of_mark(f"openai/whisper-{size}")
        texts = [transcribe(read(clips[0]))]
        start = time.process_time()
        texts += [transcribe(read(clip)) for clip in clips[1:]]
        each_s = (time.process_time() - start) / (len(clips) - 1)
        print(
            f"{size}: {error_rate(texts):.3f} as written, {error_rate(map(simplified, texts)):.3f} "
            f"simplified, {each_s:.1f} CPU-s a clip",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["emodb", "text", "whisper"])
    parser.add_argument("more", nargs="*")
    parser.add_argument("--model", default="speech-text")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--pairings", type=int, default=5)
    given = parser.parse_intermixed_args()
    if given.what == "whisper":
        whisper(given.more)
    else:
        chosen = dict(pair.split("=") for pair in given.more)
        if given.what == "text":
            text(given.model, chosen, given.seed)
        else:
            emodb(given.model, chosen, given.seed, given.pairings)
