import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import simulated

import soundmind
from soundmind import InputError, ModelFileError
from soundmind.evaluation.diagnostics import adaptation as measuring
from soundmind.graphs import Graph
from soundmind.runtime.correction import Variation
from soundmind.runtime.model_file import write_model_file

READING = {"rate": simulated.EEG_RATE, "channel_names": simulated.CHANNELS}
MIXED = ["calm", "tense"] * 8


def trials(levels, own, seed):
    """4 s each, with a 10 Hz rhythm as strong as its level plus the person's `own` strength."""
    rng = np.random.default_rng(seed)
    levels = [{"calm": 1, "tense": 0}.get(level, level) for level in levels]
    return np.array([simulated.eeg(rng, "calm", 4, strength=np.exp(own + 0.6 * x)) for x in levels])


def trained(labels, **options):
    data = np.vstack([trials(labels, own, n) for n, own in enumerate(np.linspace(0.1, 0.3, 6))])
    people = np.repeat(list("abcdef"), len(labels))
    return soundmind.train(
        data, labels=labels * 6, subjects=people, model="classic", **READING, **options
    )


def accuracy(model, own=0.8):
    predictions = model.predict(trials(MIXED * 3, own, 99), **READING)
    return np.mean([p.label == label for p, label in zip(predictions, MIXED * 3, strict=True)])


@pytest.fixture(scope="module")
def run():
    return trained(MIXED)


@pytest.fixture(scope="module")
def adapted(run):
    return run.model.adapt(trials(MIXED, 0.8, 50), **READING)


def test_unlabelled_items_remove_a_persons_offset(run, adapted):
    assert accuracy(run.model) < 0.7
    assert accuracy(adapted) > 0.85
    assert not run.model.manifest.adaptations


def test_of_a_long_sample_only_some_windows_from_all_over_are_computed(run, monkeypatch):
    monkeypatch.setattr("soundmind.runtime.adaptation.MOST_WINDOWS", 20)
    extractor, starts_s = run.model.extractor, []
    arrays = extractor.arrays
    monkeypatch.setattr(extractor, "arrays", lambda b: starts_s.extend(b.start_s) or arrays(b))
    model = run.model.adapt(np.hstack(trials(MIXED * 6, 0.8, 50)), **READING)
    assert model.manifest.adaptations[0].windows == len(starts_s) <= 21
    assert (min(starts_s), max(starts_s)) == (0, 380)


@pytest.mark.parametrize("labels", [MIXED[:4], ["CALM", "tense", *[None] * 6], ["tense"] * 6])
def test_labelled_items_do_so_with_or_without_others_and_of_one_class(run, labels):
    truth = [(label or MIXED[n]).lower() for n, label in enumerate(labels)]
    model = run.model.adapt(trials(truth, 0.8, 51), labels=labels, **READING)
    assert model.manifest.adaptations[0].labelled == len(list(filter(None, labels)))
    assert accuracy(model) > accuracy(run.model) + (0.3 if len(set(truth)) > 1 else 0.15)


@pytest.mark.parametrize("label", simulated.CLASSES)
def test_unlabelled_items_of_one_class_are_noticed_and_do_no_harm(run, label):
    model = run.model.adapt(trials([label] * 15, 0.2, 52), **READING)
    assert "one class" in model.manifest.adaptations[0].caution
    assert accuracy(model, 0.2) >= accuracy(run.model, 0.2) - 0.03


@pytest.mark.parametrize(("kind", "cause"), [("white", "white noise"), ("brown", "may be noise")])
def test_noise_is_refused(run, kind, cause):
    noise = np.random.default_rng(0).normal(size=(15, 4, 512))
    with pytest.raises(InputError, match=cause):
        run.model.adapt(noise.cumsum(axis=-1) if kind == "brown" else noise, **READING)


def test_sure_knows_the_new_person_and_still_doubts_noise(run):
    gains = np.array([[1], [3], [1], [0.4]])
    model = run.model.adapt(gains * trials(MIXED, 0.2, 53), **READING)

    def unlike(model, data):
        return np.mean(["unlike" in (p.reason or "") for p in model.predict(data, **READING)])

    later = gains * trials(MIXED, 0.2, 54)
    assert unlike(run.model, later) > 0.9
    assert unlike(model, later) < 0.25
    assert unlike(model, np.random.default_rng(0).normal(size=(8, 4, 512)).cumsum(axis=-1)) == 1


def test_an_adapted_model_is_saved_exported_and_adapted_again(run, adapted, tmp_path):
    again = adapted.adapt(trials(MIXED, 0.8, 55), **READING)
    loaded, trial = soundmind.load(again.save(tmp_path / "new.smind")), trials(["calm"], 0.8, 1)[0]
    assert accuracy(loaded) > 0.85
    size = run.model.save(tmp_path / "old.smind").stat().st_size
    assert (tmp_path / "new.smind").stat().st_size < 1.25 * size
    graph = Graph(soundmind.export(loaded, tmp_path / "new.onnx").path.read_bytes())
    [arrays] = loaded.extractor.extract(loaded.open([trial], **READING)[0])
    expected = list(again.predict(trial, **READING).probabilities.values())
    np.testing.assert_allclose(graph(arrays)["probabilities"][0], expected, atol=1e-5)


def test_score_leaves_out_the_items_adapted_to_but_not_their_person(adapted):
    data = np.vstack([trials(MIXED, 0.8, 50), trials(MIXED[:10], 0.8, 56)])
    labels = MIXED + MIXED[:10]
    results = soundmind.score(adapted, data, labels=labels, subjects=["new"] * 26, **READING)
    assert results["items"] == 10
    assert "adapted to 16 of these 26" in results["findings"][0]["message"]


def test_a_regression_is_adapted_with_and_without_labels():
    levels = np.random.default_rng(0).permutation(np.linspace(0, 1.5, 16)).tolist()
    run = trained(levels, task="regression")
    later = trials(levels, 0.6, 57)

    def error(model):
        return np.abs(
            np.subtract([p.value for p in model.predict(later, **READING)], levels)
        ).mean()

    for labels in (None, levels):
        model = run.model.adapt(trials(levels, 0.6, 58), labels=labels, **READING)
        assert error(model) < 0.7 * error(run.model)
    assert "the mean absolute error goes from" in run.report
    assert soundmind.score(model, later, labels=levels, **READING)["items"] == 16


def test_labels_that_mean_nothing_give_no_certainty():
    people = np.repeat(list("abcdef"), 16)
    data, labels = trials([0] * 96, 0, 0), MIXED * 6
    model = soundmind.train(data, labels=labels, subjects=people, model="classic", **READING).model
    model = model.adapt(trials([0] * 16, 0, 1), labels=MIXED, **READING)
    predictions = model.predict(trials([0] * 16, 0, 2), **READING)
    assert np.mean([max(p.probabilities.values()) for p in predictions]) < 0.7


def test_a_model_of_a_trait_is_adapted_to_a_site_and_never_to_one_person():
    def site(own, seed, names):
        people = np.repeat([f"{names}{n}" for n in range(16)], 2)
        return {"data": trials(np.repeat(MIXED, 2), own, seed), "subjects": people, **READING}

    labels = np.repeat(MIXED, 2)
    run = soundmind.train(**site(0.2, 0, "p"), labels=labels, model="classic")
    assert run.results["adaptation"] is None
    with pytest.raises(InputError, match="6 or more people"):
        run.model.adapt(trials(MIXED, 0.8, 1), subjects=["anna"] * 16, **READING)
    model = run.model.adapt(**site(0.8, 2, "q"))
    assert accuracy(model) > accuracy(run.model) + 0.15
    assert soundmind.score(model, **site(0.8, 3, "q"), labels=labels)["items"] == 0


def test_the_command_reads_class_folders_and_needs_no_training_library(run, command, tmp_path):
    for number, trial in enumerate(trials(MIXED[:8], 0.8, 59)):
        folder = tmp_path / "anna" / (MIXED[number] if number < 4 else "other")
        folder.mkdir(parents=True, exist_ok=True)
        simulated.write_edf(folder / f"{'abcdefgh'[number]}.edf", trial)
    arguments = ["adapt", run.model.save(tmp_path / "model.smind"), "anna", "-o", "new.smind"]
    traced = [sys.executable, "-X", "importtime", "-m", "soundmind", *arguments]
    done = subprocess.run(traced, capture_output=True, text=True, check=True)
    assert "Adapted to 8 items, 4 of them labelled" in done.stdout
    assert "and not other" in done.stderr
    assert not {line.split("|")[-1].strip() for line in done.stderr.splitlines()} & {
        "torch",
        "sklearn",
    }
    assert "exists" in command(*arguments)[2]
    assert "0 of them labelled" in command(*arguments, "--force", "--ignore-labels")[1]


def test_a_stream_adapts_to_its_start_as_adapt_does(run, tmp_path):
    labels = MIXED * 2
    file = simulated.write_edf(tmp_path / "live.edf", np.hstack(trials(labels, 0.8, 60)))
    updates = list(soundmind.stream(run.model, file=file, speed=np.inf, calibrate_s=48))
    assert (updates[13].event, updates[13].time) == ("calibrated", 48)
    assert np.mean([p.label == y for p, y in zip(updates[14:], labels[12:], strict=True)]) > 0.85
    start = soundmind.read(file).span(0, 48)
    expected = list(run.model.adapt([start]).timeline(file))[-1].probabilities
    assert updates[-1].probabilities == pytest.approx(expected, abs=1e-3)
    with pytest.raises(InputError, match="give 8 to"):
        next(soundmind.stream(run.model, file=file, calibrate_s=1))


def test_a_stream_that_starts_with_noise_goes_on_unchanged(run, tmp_path):
    file = simulated.write_edf(tmp_path / "a.edf", np.random.default_rng(0).normal(size=(4, 2560)))
    plain, tried = (
        list(soundmind.stream(run.model, file=file, speed=np.inf, calibrate_s=seconds))
        for seconds in (None, 12)
    )
    assert tried.pop(4).event == "uncalibrated"
    assert tried[-1] == plain[-1]


def test_train_scores_no_item_that_it_adapted_to(monkeypatch):
    samples, correction, attempt = [], Variation.correction, measuring._try

    def watched_correction(self, target, sample):
        samples.append(sample)
        return correction(self, target, sample)

    def watched_try(target, visit, size, rng):
        if scored := attempt(target, visit, size, rng):
            shown = np.isin(visit.windows.features[:, 0], samples[-1].features[:, 0])
            assert shown.sum() == size.count * (1 + size.labelled)
            assert not {item for item, *_ in scored} & set(visit.items[shown].tolist())
            assert target.known(samples[-1].y).any() == size.labelled
        return scored

    monkeypatch.setattr(Variation, "correction", watched_correction)
    monkeypatch.setattr(measuring, "_try", watched_try)
    run = trained(MIXED)
    measured = run.results["adaptation"]
    assert "with 1 labelled item for each class" in run.report
    assert [(p["labelled"], p["count"]) for p in measured["points"]] == [(0, 5), (1, 1), (1, 3)]
    assert not measured["same_recording"]


def test_trials_are_measured_within_their_recording_and_the_report_says_so(tmp_path):
    for person in range(5):
        data = {"data": trials(MIXED, 0.1 * person, person), "labels": MIXED, "fs": 128}
        np.savez(tmp_path / f"subject{person}.npz", **data, ch_names=simulated.CHANNELS)
    run = soundmind.train(tmp_path, model="classic")
    assert run.results["adaptation"]["points"][0]["items"] == 5 * (16 - 5)
    assert "that same recording" in run.report


def test_a_model_without_statistics_or_with_damaged_ones_says_so(run, tmp_path):
    file, path = run.model.file, tmp_path / "model.smind"
    bare = replace(file, manifest=file.manifest.model_copy(update={"variation": None}))
    with pytest.raises(InputError, match="train it again"):
        soundmind.Model(bare).adapt(trials(MIXED, 0, 0), **READING)
    write_model_file(path, replace(file, variation_table=file.variation_table[:3]))
    with pytest.raises(ModelFileError, match="statistics for adapting"):
        soundmind.load(path)
