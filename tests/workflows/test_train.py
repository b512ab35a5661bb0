import json
import zipfile

import mne
import numpy as np
import pandas as pd
import pytest
import simulated
import soundfile
from edfio import EdfAnnotation
from runs import contents

import soundmind
from soundmind import InputError, WeightsError


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return simulated.write_study(tmp_path_factory.mktemp("study"), "eeg", people=8)


def test_a_run_keeps_the_public_contract(table, tmp_path):
    run = soundmind.train(table, tmp_path / "run")
    files = contents(tmp_path / "run")
    assert set(files) == {"model.smind", "predictions.csv", "report.html", "results.json"}
    results = json.loads(files["results.json"])
    assert results["model"] == "auto"
    assert results["split"].items() >= {"unseen": "subject", "groups": 8, "folds": 5}.items()
    assert results["balanced_accuracy"]["value"] == run.balanced_accuracy == 1
    assert 0.5 == results["chance"] < results["balanced_accuracy"]["low"]
    assert results["p_value"] < 0.05 < results["random_split_balanced_accuracy"]
    assert results["headline"].startswith("On unseen people")
    lines = files["predictions.csv"].decode("utf-8-sig").splitlines()
    assert lines[0] == "path,label,predicted,group,fold,p:calm,p:tense"
    assert lines[1].startswith("take0.edf,calm,calm,p0,")
    assert len(lines) == 17


def test_a_seed_repeats_to_the_byte_on_a_cold_or_warm_cache(table, tmp_path, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    for name, seed in (("a", 1), ("b", 1), ("c", 2)):
        soundmind.train(table, tmp_path / name, seed=seed)
    assert contents(tmp_path / "a") == contents(tmp_path / "b")
    assert (
        contents(tmp_path / "a")["predictions.csv"] != contents(tmp_path / "c")["predictions.csv"]
    )


def test_the_model_holds_no_path_and_no_persons_name(table, tmp_path):
    soundmind.train(table, tmp_path)
    with zipfile.ZipFile(tmp_path / "model.smind") as archive:
        content = b"".join(archive.read(name) for name in archive.namelist())
    assert not any(text in content for text in (str(table.parent).encode(), b"take0", b'"p0"'))


def test_a_finished_run_is_replaced_only_by_force_and_a_users_notes_stay(table, tmp_path):
    soundmind.train(table, tmp_path, per_subject=True, settings={"window": 0.5})
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--force"):
        soundmind.train(table, tmp_path)
    soundmind.train(table, tmp_path, force=True)
    assert (tmp_path / "notes.txt").read_text() == "mine"
    assert (tmp_path / "model.smind").exists()
    assert not (tmp_path / "models").exists()


@pytest.mark.parametrize("name", ["thesis.txt", "results.json"])
def test_a_folder_that_is_no_run_is_never_written_to(table, tmp_path, name):
    (tmp_path / name).write_text('{"files": []}')
    with pytest.raises(InputError, match="not a soundmind run"):
        soundmind.train(table, tmp_path, force=True)
    assert contents(tmp_path) == {name: b'{"files": []}'}


def test_a_failed_run_leaves_nothing_and_loses_nothing(table, tmp_path):
    soundmind.train(table, tmp_path / "old")
    before = contents(tmp_path / "old")
    for name in ("old", "new"):
        with pytest.raises(InputError, match="no setting colour"):
            soundmind.train(table, tmp_path / name, settings={"colour": "red"}, force=True)
    assert contents(tmp_path / "old") == before
    assert not (tmp_path / "new").exists()


def test_every_nan_is_listed_before_any_feature_is_extracted(tmp_path, monkeypatch):
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    study = simulated.study("eeg")
    study["data"][2][1, 128] = study["data"][7][0, 0] = np.nan
    with pytest.raises(InputError, match=r"(?s)2 problems.*item 3: .*Fp2 at 1\.000 s.*item 8: "):
        soundmind.train(**study)
    assert not (tmp_path / "cache").exists()


def test_the_faulty_one_of_many_arrays_to_predict_is_named():
    study = simulated.study("eeg")
    model, arrays = soundmind.train(**study).model, study["data"][:3]
    reading = {key: study[key] for key in ("rate", "channel_names")}
    with pytest.raises(InputError, match=r"^item 2: The array has a missing value"):
        model.predict([arrays[0], arrays[1] * np.nan, arrays[2]], **reading)
    with pytest.raises(InputError, match=r"^item 3: The array holds complex"):
        model.predict([arrays[0], arrays[1], arrays[2] * 1j], **reading)


def test_weights_that_cannot_be_downloaded_are_named_with_the_ways_out(tmp_path, monkeypatch):
    def refuse(*arguments, **options):
        raise ConnectionError

    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.get_session", refuse)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("soundmind.encoders.hub._PAUSES_S", (0,))
    with pytest.raises(WeightsError, match=r"whisper-small.*whisper=FOLDER.*--model classic"):
        soundmind.train(**simulated.study("sound", 4))


def test_what_is_left_out_is_reported():
    study = simulated.study("eeg")
    study["labels"][0] = None
    study["data"][1][:, 600] = 5000
    run = soundmind.train(**study, settings={"reject": 500})
    messages = " ".join(f.message for f in run.findings if f.kind == "skipped")
    assert "1 item with no label: item 1" in messages
    assert "1 of 57 windows are over the amplitude limit, in item 2. They were left" in messages
    assert len(run.predictions) == 19


def test_a_recording_under_two_people_joins_them():
    study = simulated.study("eeg", seconds=20)
    study["data"][2] = 3 * study["data"][0]
    run = soundmind.train(**study)
    assert run.results["split"]["groups"] == 9
    assert {row["group"] for row in run.predictions[:4]} == {"p0 + p1"}


def test_without_subjects_the_claim_is_about_recordings():
    run = soundmind.train(**simulated.study("eeg", 4) | {"subjects": None})
    assert run.headline.startswith("On unseen recordings")


def test_per_subject_models_learn_what_differs_between_people(tmp_path):
    study = simulated.study("eeg", 4, seconds=60)
    study["labels"] = ["calm", "tense", "tense", "calm"] * 2
    study["subjects"][:2] = ["a/../b"] * 2
    run = soundmind.train(**study, output=tmp_path, per_subject=True)
    assert run.balanced_accuracy > 0.9
    assert "same session" in run.headline
    assert len(list((tmp_path / "models").glob("*.smind"))) == 4
    options = {"rate": 128, "channel_names": simulated.CHANNELS}
    assert [run.models[p].predict(study["data"][0], **options).label for p in ("p1", "p2")] == [
        "tense",
        "calm",
    ]


def test_the_band_hides_what_lies_outside_it():
    study = simulated.study("eeg", 12, strength=0.6)
    assert soundmind.train(**study, settings={"band": "8,25"}).balanced_accuracy > 0.9
    assert soundmind.train(**study, settings={"band": "30,45"}).balanced_accuracy < 0.75


def write_oddball(path, rng):
    """Both events evoke the same bump, one 150 ms later, so only timing tells them apart."""
    samples = simulated.eeg(rng, "calm", 64, strength=0)
    codes = rng.permutation(["1", "2"] * 15)
    for number, code in enumerate(codes, start=1):
        peak_s = 2 * number + (0.25 if code == "1" else 0.4)
        samples[2:] += 25 * np.exp(-(((np.arange(64 * 128) / 128 - peak_s) / 0.05) ** 2))
    marks = [
        EdfAnnotation(2 * number, None, str(code)) for number, code in enumerate(codes, start=1)
    ]
    simulated.write_edf(path, samples, annotations=marks)
    return ["early" if code == "1" else "late" for code in codes]


def test_epochs_keep_their_timing_through_train_predict_and_score(tmp_path):
    rng = np.random.default_rng(0)
    for name in ("study", "new"):
        (tmp_path / name).mkdir()
    for number in range(5):
        write_oddball(tmp_path / "study" / f"sub-{number}.edf", rng)
    run = soundmind.train(
        tmp_path / "study",
        epoch=(-0.2, 0.8),
        events={1: "early", 2: "late"},
        settings={"baseline": (-0.2, 0)},
    )
    assert run.balanced_accuracy > 0.9
    truth = write_oddball(tmp_path / "new" / "sub-9.edf", rng)
    predicted = [p.label for p in run.model.predict(tmp_path / "new" / "sub-9.edf")]
    accuracy = np.mean(np.equal(predicted, truth))
    assert accuracy > 0.85
    assert soundmind.score(run.model, tmp_path / "new")["accuracy"] == pytest.approx(accuracy)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": "magic"}, "There is no model magic. For EEG there are auto, classic"),
        ({"preset": "paper"}, "auto has no preset paper"),
        ({"settings": {"band": "45,1"}}, "cannot run from 45 to 1 Hz"),
        ({"settings": {"window": "long"}}, "window_s cannot be long"),
        ({"settings": {"baseline": "-0.2,0"}}, "baseline needs trials"),
        ({"settings": {"reference": "Cz"}}, "Cz"),
    ],
)
def test_bad_settings_are_refused_by_name(table, arguments, message):
    with pytest.raises(InputError, match=message):
        soundmind.train(table, **arguments)


def grouped_trials():
    study = simulated.study("eeg", 6, seconds=2)
    return np.stack(study["data"]), study["labels"], study["subjects"]


def as_epochs(trials, labels, subjects):
    events = np.array([[300 * n, 0, 1 + (label == "tense")] for n, label in enumerate(labels)])
    info = mne.create_info(simulated.CHANNELS, 128, "eeg")
    options = {"event_id": {"calm": 1, "tense": 2}, "metadata": pd.DataFrame({"subject": subjects})}
    return mne.EpochsArray(trials * 1e-6, info, events, tmin=-0.5, verbose=False, **options)


@pytest.mark.filterwarnings("ignore:The inplace keyword")  # In MNE's reading of metadata.
@pytest.mark.parametrize("form", ["epochs", "fif", "npz", "folder"])
def test_people_who_share_one_file_of_trials_are_held_out_by_person(tmp_path, form):
    trials, labels, subjects = grouped_trials()
    data = as_epochs(trials, labels, subjects)
    if form == "npz":
        np.savez(data := tmp_path / "all.npz", X=trials, y=labels, subject=subjects, fs=128)
    elif form != "epochs":
        data.save(tmp_path / "all-epo.fif", verbose=False)
        data = tmp_path if form == "folder" else tmp_path / "all-epo.fif"
    split = soundmind.inspect(data)["split"]
    assert (split["unseen"], split["groups"]) == ("subject", 6)


def test_a_baseline_counts_from_the_event_of_epochs_that_are_cut_already():
    run = soundmind.train(as_epochs(*grouped_trials()), settings={"baseline": (-0.25, 0)})
    assert run.results["front_end"]["baseline_s"] == [0.25, 0.5]


def named_clips(folder, names):
    rng = np.random.default_rng(0)
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        soundfile.write(folder / name, simulated.sound(rng, "calm", 0.2), 16_000)
    return soundmind.inspect(folder)


def test_controls_beside_patients_are_people(tmp_path):
    names = [
        f"{who}/{who}{n}_{take}.wav"
        for who in ("patient", "control")
        for n in "123"
        for take in "01"
    ]
    split = named_clips(tmp_path, names)["split"]
    assert (split["unseen"], split["groups"]) == ("subject", 6)


def test_one_side_of_stereo_can_be_picked():
    study = simulated.study("sound")
    study["data"] = [np.stack([samples, -samples]) for samples in study["data"]]
    run = soundmind.train(**study, model="classic", channels="ch1")
    assert run.balanced_accuracy == 1
    assert run.model.predict(study["data"][1], rate=16_000, channels=["ch2"]).label == "tense"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"output": [0, 1]}, "labels="),
        ({"labels": None}, "labels="),
        ({"groups": [0, 1]}, "no option groups.*subjects="),
        ({"seed": -1}, "seed cannot be -1"),
        ({"settings": {"band": (1, 200)}}, "nothing above 64 Hz"),
        ({"data": np.zeros((8, 512, 4)), "channel_names": None}, "time on the last axis"),
    ],
)
def test_slips_in_python_get_their_fix(change, message):
    with pytest.raises(InputError, match=message):
        soundmind.train(**simulated.study("eeg", 4) | change)
