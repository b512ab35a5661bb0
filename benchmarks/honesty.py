"""Checks that scores, intervals and p-values mean what they say.

    python benchmarks/honesty.py intervals     simulated studies with a known true accuracy
    python benchmarks/honesty.py null          the default learner on simulated studies of nothing
    python benchmarks/honesty.py targets       both of those, for a regression and for tags
    python benchmarks/honesty.py shuffles      diagnoses shuffled among the ADHD children
    python benchmarks/honesty.py shuffled_ages ages shuffled among the speakers
    python benchmarks/honesty.py doubt         calibration, and when the sound models are sure
    python benchmarks/honesty.py linking       coin-toss labels for people whom nothing names
    python benchmarks/honesty.py unnamed       the real labels, with the ids removed
    python benchmarks/honesty.py linking_time  the cost of linking, up to 20,000 files

All but the first three need the public recordings, in the folder that SOUNDMIND_DATA names.
"""

import os
import sys
import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
from presets import random_split_score
from threadpoolctl import threadpool_limits

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.likeness import Likeness
from soundmind.data.screening.linking import link_files
from soundmind.data.splitting.plan import FOLDS, plan_split
from soundmind.data.splitting.splits import deal_groups, make_split
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.folds import cross_validate
from soundmind.frontend.windows import Windows
from soundmind.learn.calibration import fit_with_decider
from soundmind.learn.ensemble import RidgeEnsemble, View
from soundmind.recipes.registry import build_recipe
from soundmind.rows import mean_by
from soundmind.tasks import Classes, Quantity, Tags
from soundmind.tasks.intervals import balanced_accuracy, score
from soundmind.tasks.target import Tested
from soundmind.workflows.preparation import prepare

FEATURES, REPEATS, NEW_PEOPLE = 8, 300, 3000
DESIGNS = ("one item each", "six items, one class", "all classes")
EFFECTS = (0.0, 1.2, 2.8)


def simulate(rng, people, design, classes, balanced, effect):
    """Features, labels and people. People differ both overall and in how a class shows in them."""
    shares = np.ones(classes) if balanced else np.linspace(3, 1, classes)
    if design == "all classes":
        own = np.repeat(np.arange(classes), np.round(2 * shares).astype(int))
        person, labels = np.repeat(np.arange(people), len(own)), np.tile(own, people)
    else:
        # Every class gets the three groups that the product asks for.
        spare = np.floor((people - 3 * classes) * np.cumsum(shares) / shares.sum() + 1e-9)
        own = np.repeat(np.arange(classes), 3 + np.diff(spare, prepend=0).astype(int))
        person = np.repeat(np.arange(people), 1 if design == "one item each" else 6)
        labels = own[person]
    features = (
        effect * np.eye(classes, FEATURES)[labels]
        + 0.6 * rng.standard_normal((people, FEATURES))[person]
        + 0.5 * rng.standard_normal((people, classes, FEATURES))[person, labels]
        + 0.6 * rng.standard_normal((len(labels), FEATURES))
    )
    return features, labels, person


def nearest_mean(features, labels, new):
    means = mean_by(labels, features)
    return (new @ means.T - (means**2).sum(axis=1) / 2).argmax(axis=1)


def cross_validated(classify, labels, person, seed):
    folds, predicted = deal_groups(person, labels, FOLDS, seed=seed), np.empty_like(labels)
    for fold in np.unique(folds):
        predicted[folds == fold] = classify(folds != fold, folds == fold)
    return score(labels, predicted, person, cross_validated=True)


def settings(people_counts):
    grid = product(people_counts, DESIGNS, (2, 3, 6), (True, False))
    return [s for s in grid if s[1] == "all classes" or s[0] >= 3 * s[2]]


def one_setting(rng, setting, effect):
    """Coverage of the refitted model's true accuracy, relative width, and how often p < 0.05."""
    new, new_labels, _ = simulate(rng, NEW_PEOPLE, "one item each", setting[2], True, effect)
    rows = []
    for repeat in range(REPEATS):
        x, y, person = simulate(rng, *setting, effect)
        found = cross_validated(
            lambda train, test, x=x, y=y: nearest_mean(x[train], y[train], x[test]),
            *(y, person, repeat),
        )
        truth = balanced_accuracy(new_labels, nearest_mean(x, y, new)) if effect else found.chance
        rows.append((found.value, found.low, found.high, found.p_value, truth))
    value, low, high, p_value, truth = np.transpose(rows)
    # The narrowest honest interval is one that knows the distribution of the errors.
    needed = 2 * np.quantile(np.abs(value - truth), 0.95)
    covered = (low <= truth) & (truth <= high)
    return covered.mean(), (high - low).mean() / needed, (p_value < 0.05).mean()


def intervals():
    rng = np.random.default_rng(0)
    cases = list(product(settings((10, 25, 100)), EFFECTS))
    results = np.array([one_setting(rng, *case) for case in cases])
    people, effects = np.array([(setting[0], effect) for setting, effect in cases]).T
    print(f"{len(cases)} settings of {REPEATS} simulated studies")
    print("people  coverage: mean  least  width over needed: median  p<0.05 on nothing: mean  most")
    for count in np.unique(people):
        coverage, width, _ = results[people == count].T
        false = results[(people == count) & (effects == 0), 2]
        print(
            f"{count:6.0f}  {coverage.mean():14.3f}  {coverage.min():.3f}  {np.median(width):25.2f}"
            f"  {false.mean():23.3f}  {false.max():.3f}"
        )
    print("least coverage:", cases[results[:, 0].argmin()])


def null():
    rng, p_values = np.random.default_rng(1), []
    views = [View(("x",), (0.2,)), View(("x",), (0.003,), gamma=1.5, landmarks=60)]
    for setting, repeat in product(settings((10, 25)), range(15)):
        x, y, person = simulate(rng, *setting, 0.0)
        rows = np.arange(len(y))
        windows = Windows(
            {"x": x.astype(np.float32)}, rows, rows, person, y, Classes.numbered(setting[2])
        )

        def classify(train, test, windows=windows):
            learner = RidgeEnsemble(views).fit(windows.take(train))
            return learner.predict(windows.take(test)).argmax(axis=1)

        p_values.append(cross_validated(classify, y, person, repeat).p_value)
    print(
        f"p < 0.05 in {np.mean(np.less(p_values, 0.05)):.1%} of {len(p_values)} simulated studies"
    )


def simulate_target(rng, kind, people, items, effect):
    """Windows whose people have one value, or one set of three tags, each."""
    person, target = np.repeat(np.arange(people), items), Quantity()
    y = rng.standard_normal(people) if kind == "even" else rng.exponential(size=people)
    if kind == "tags":
        y, target = 1.0 * (rng.random((people, 3)) < [0.5, 0.3, 0.2]), Tags(classes=tuple("abc"))
    columns = y.reshape(people, -1)
    x = effect * columns @ np.eye(columns.shape[1], FEATURES)
    x = (x + 0.7 * rng.standard_normal(x.shape))[person]
    x, rows = x + 0.7 * rng.standard_normal(x.shape), np.arange(len(person))
    return Windows({"x": x.astype(np.float32)}, rows, rows, person, y[person], target)


def verdicts_on(test, train):
    learner = RidgeEnsemble([View(("x",), (0.2,))])
    decider = fit_with_decider(learner, train)
    return decider.verdicts(train.target.classes, learner.predict(test), pooled=False)


def one_study(rng, setting, new):
    """Whether the interval holds the refitted model's true figure, and whether it beats chance."""
    windows = simulate_target(rng, *setting)
    target, y, person, found = windows.target, windows.y, windows.group, {}
    folds = deal_groups(person, target.strata(y), FOLDS, seed=int(rng.integers(2**32)))
    for own in (folds == fold for fold in np.unique(folds)):
        verdicts = verdicts_on(windows.take(own), windows.take(~own))
        found.update(zip(np.flatnonzero(own), verdicts, strict=True))
    verdicts = [found[row] for row in windows.rows]
    figures = target.figures(Tested(y, verdicts, person.astype(str), person, True))
    truth = target.score(Tested(new.y, list(verdicts_on(new, windows)), (), new.group, False))
    interval = getattr(figures, target.headline)
    held = getattr(figures, "conformal", {}).get("coverage", np.nan)
    return interval.low <= truth <= interval.high, figures.beats_chance, held


def targets(repeats=100):
    rng = np.random.default_rng(2)
    print("target  people  items  effect  covers the truth  beats chance  90% intervals hold")
    for kind, (people, items), effect in product(
        ("even", "skewed", "tags"), ((12, 4), (30, 1), (30, 4), (100, 1)), (0.0, 1.5)
    ):
        new = simulate_target(rng, kind, NEW_PEOPLE // 2, 1, effect)
        studies = [one_study(rng, (kind, people, items, effect), new) for _ in range(repeats)]
        shares = "{:16.2f}  {:12.2f}  {:18.3f}".format(*np.mean(studies, axis=0))
        print(f"{kind:6}  {people:6}  {items:5}  {effect:6}  {shares}")


def shuffled_ages(shuffles=20):
    options = DataOptions(label="age", task="regression")
    dataset, found = load_dataset(tables() / "speaker-age.csv", options), []
    ages = {item.subject: item.label for item in dataset.items}
    for seed in range(shuffles):
        shuffled = np.random.default_rng(seed).permutation(list(ages.values())).tolist()
        labels = dict(zip(ages, shuffled, strict=True))
        items = tuple(replace(item, label=labels[item.subject]) for item in dataset.items)
        plan = plan_split(replace(dataset, items=items))
        recipe = build_recipe("auto", "sound")
        # One seed for the noisy copies, so that their features are extracted once.
        study = Experiment.prepare(plan, make_split(plan, seed=seed), recipe, 0)
        found.append(dataset.target.figures(cross_validate(study).tested))
    print(
        f"{shuffles} shuffles: mean error {np.mean([own.mae.value for own in found]):.2f} against "
        f"{np.mean([own.chance for own in found]):.2f} for guessing, which "
        f"{sum(own.beats_chance for own in found)} clearly beat."
    )


def shuffles():
    dataset = load_dataset(tables() / "adhd.csv", DataOptions(rate=128))
    recipe, scores = build_recipe("auto", "eeg"), []
    for seed in range(20):
        labels = np.random.default_rng(seed).permutation([item.label for item in dataset.items])
        pairs = zip(dataset.items, labels.tolist(), strict=True)
        items = tuple(replace(item, label=label) for item, label in pairs)
        plan = plan_split(replace(dataset, items=items))
        study = Experiment.prepare(plan, make_split(plan, seed=seed), recipe, seed)
        predicted = cross_validate(study).tested.column("answer")
        scores.append(score(plan.y, predicted, study.split.clusters, cross_validated=True))
    values = [found.value for found in scores]
    print(
        f"20 shuffles: mean {np.mean(values):.3f}, from {min(values):.3f} to {max(values):.3f}; "
        f"p < 0.05 in {sum(found.p_value < 0.05 for found in scores)}; "
        f"the interval holds chance in {sum(found.low <= 0.5 <= found.high for found in scores)}. "
        f"A random split of the last claims {random_split_score(study):.3f}."
    )


def doubt():
    runs = {name: soundmind.train(tables() / f"{name}.csv") for name in ("emodb", "esc10")}
    rng = np.random.default_rng(0)
    junk = [np.zeros(48_000)] + [gain * rng.standard_normal(48_000) for gain in (1e-5, 0.01, 0.2)]
    for name, run in runs.items():
        sure, error = run.results["sure"], run.results["calibration"]["expected_error"]
        fooled = sum(found.sure for found in run.model.predict(junk, rate=16_000))
        print(
            f"{name}: calibration error {error:.3f}; sure of {sure['share']:.1%} of held-out "
            f"clips, and right on {sure['accuracy']:.1%} of those; sure of {fooled} of {len(junk)} "
            "clips of silence and white noise"
        )
    clips = [tables() / row["path"] for row in runs["esc10"].predictions]
    share = np.mean([found.sure for found in runs["emodb"].model.predict(clips)])
    print(f"The EmoDB model is sure of {share:.1%} of the ESC-10 clips.")


def public(name):
    dataset = load_dataset(
        tables() / f"{name}.csv", DataOptions(rate=128 if name == "adhd" else None)
    )
    return replace(dataset, items=tuple(replace(item, fold=None) for item in dataset.items))


def quartered(dataset):
    items = [
        replace(item, path=f"{item.path}/{n}", recording=item.recording.span(n * s, (n + 1) * s))
        for item in dataset.items
        for s, n in product([item.recording.duration_s / 4], range(4))
    ]
    return replace(dataset, items=tuple(items))


def three_ways(name, dataset, labellings):
    """Mean scores with the ids, without them, and without them under `--unseen recording`."""
    rows = []
    for seed, labels in enumerate(labellings):
        known = [replace(i, label=label) for i, label in zip(dataset.items, labels, strict=True)]
        bare = [replace(item, subject=None, source=None, session=None) for item in known]
        for items, unseen in (known, None), (bare, None), (bare, "recording"):
            prepared = prepare(replace(dataset, items=tuple(items)), unseen=unseen, seed=seed)
            plan, split = prepared.plan, prepared.split
            study = Experiment.prepare(plan, split, build_recipe("auto", dataset.modality), seed)
            predicted = cross_validate(study).tested.column("answer")
            rows.append((balanced_accuracy(plan.y, predicted), len(split.group_names)))
    ways = zip(("ids", "linked", "by file"), np.reshape(rows, (-1, 3, 2)).mean(axis=0), strict=True)
    print(name, *(f"{way} {value:.3f} in {n:.0f} groups" for way, (value, n) in ways), sep="; ")


def linking(tosses=10):
    sounds = public("esc10")
    clips = list({item.source: item for item in sounds.items}.values())
    chosen = np.random.default_rng(0).permutation(len(clips))[:60]
    for name, dataset in {
        "ADHD, quartered": quartered(public("adhd")),
        "workload": public("workload"),
        "identity": public("identity"),
        "60 of ESC-10, quartered": quartered(replace(sounds, items=[clips[n] for n in chosen])),
    }.items():
        owners = np.unique([i.subject or i.source for i in dataset.items], return_inverse=True)[1]
        coins = (np.random.default_rng(n).permutation(owners.max() + 1) % 2 for n in range(tosses))
        three_ways(name, dataset, (coin[owners].astype(str).tolist() for coin in coins))


def unnamed(seeds=3):
    for name in "adhd", "workload", "esc10":
        dataset = public(name)
        three_ways(name, dataset, [[item.label for item in dataset.items]] * seeds)


def linking_time():
    """On simulated traits, as many as 19 channels have, of people with four files each."""
    rng = np.random.default_rng(0)
    for count in 1252, 5000, 20_000:
        traits = rng.standard_normal((count, 2, 1406), np.float32)
        traits += rng.standard_normal((count // 4, 1, 1406), np.float32).repeat(4, axis=0)
        files, start = np.arange(count), time.process_time()
        groups = link_files(list(map(Likeness, traits)), "eeg", files, files < 0)
        print(f"{count} files: {len(set(groups))} groups in {time.process_time() - start:.1f} s")


def tables():
    return Path(os.environ["SOUNDMIND_DATA"]) / "tables"


if __name__ == "__main__":
    every = intervals, null, targets, shuffles, shuffled_ages, doubt, linking, unnamed, linking_time
    checks = {check.__name__: check for check in every}
    with threadpool_limits(1):
        for name in sys.argv[1:] or checks:
            checks[name]()
