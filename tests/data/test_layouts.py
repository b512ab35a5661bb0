import pickle

import h5py
import numpy as np
import pytest
from loaded import column, load, refusal, said
from scipy.io import savemat


def test_emodb_names_give_speaker_and_emotion(clips):
    folder = clips("wav/03a01Fa.wav", "wav/16b10Wb.wav")
    assert column(load(folder), "subject", "label") == [("03", "happiness"), ("16", "anger")]


def test_emodb_keeps_its_speakers_in_the_folders_and_tables_of_a_user(clips, write):
    folder = clips("good/03a01Fa.wav", "poor/03b10Wb.wav")
    assert column(load(folder), "subject", "label") == [("03", "good"), ("03", "poor")]
    table = write("t.csv", "path,label\ngood/03a01Fa.wav,x\n")
    assert column(load(table), "subject", "label") == [("03", "x")]


def test_ravdess_speech_and_song_share_their_actors(clips, write):
    folder = clips(
        "Audio_Song_Actors_01-24/Actor_12/03-02-02-02-01-01-12.wav",
        "Audio_Speech_Actors_01-24/Actor_12/03-01-06-01-02-01-12.wav",
    )
    write("Video_Speech_Actor_12/Actor_12/02-01-06-01-02-01-12.mp4", "has no sound")
    assert column(load(folder), "subject", "label") == [
        ("Actor_12", "calm"),
        ("Actor_12", "fearful"),
    ]
    assert column(load(folder, label="intensity"), "label") == ["strong", "normal"]


def test_esc10_folders(clips):
    folder = clips("001 - Dog bark/1-100032-A.wav", "002 - Rain/5-17367-B.wav")
    assert column(load(folder), "label", "source", "fold") == [
        ("Dog bark", "100032", "1"),
        ("Rain", "17367", "5"),
    ]


def test_names_that_all_give_one_fold_leave_the_folds_to_be_drawn(clips):
    folder = clips("001 - Dog bark/1-100032-A.wav", "002 - Rain/1-17367-B.wav")
    assert column(load(folder), "source", "fold") == [("100032", None), ("17367", None)]


def test_esc50_catalogue(clips, write):
    folder = clips("ESC-50-master/audio/2-100032-A-0.wav")
    header = "filename,fold,target,category,esc10,src_file,take\n"
    write("ESC-50-master/meta/esc50.csv", header + "2-100032-A-0.wav,2,0,dog,True,100032,A\n")
    assert column(load(folder), "label", "source", "fold") == [("dog", "100032", "2")]


def test_urbansound8k_uses_whole_clips_and_reports_the_absent(clips, write):
    folder = clips("audio/fold5/7061-2-0-117.wav")
    catalogue = write(
        "metadata/UrbanSound8K.csv",
        "slice_file_name,fsID,start,end,salience,fold,classID,class\n"
        "7061-2-0-117.wav,7061,58.5,62.5,1,5,2,children_playing\n"
        "7062-3-0-0.wav,7062,0.0,0.3,1,5,3,dog_bark\n",
    )
    for data in (folder, catalogue):
        dataset = load(data)
        assert column(dataset, "label", "source", "fold", "start", "stop") == [
            ("children_playing", "7061", "5", None, None)
        ]
        assert "Found 1 of the 2 clips" in said(dataset, "skipped")


@pytest.fixture
def bids(eeg, write):
    for who in ("01", "02", "03"):
        name = f"sub-{who}/ses-a/eeg/sub-{who}_ses-a_task-go"
        folder = eeg(
            f"{name}_eeg.edf", f"derivatives/x/{name}_eeg.edf", channels=["C3", "C4", "A3"]
        )
        write(f"{name}_channels.tsv", "name\ttype\nC3\tEEG\nC4\tEEG\nA3\tMISC\n")
        write(f"{name}_eeg.json", "{}")
    header = "onset\tduration\ttrial_type\tvalue\tside\n"
    write("task-go_events.tsv", header + "1\t2\tgo\t7\tL\n5\tn/a\tn/a\t9\tn/a\n8\t2\tstop\t8\tR\n")
    write("sub-03/ses-a/eeg/sub-03_ses-a_task-go_events.tsv", header + "3\t1\tgo\t7\tR\n")
    write(
        "participants.tsv",
        "participant_id\tGroup\tage\nsub-01\tPD\t61\nsub-02\tHC\t70\nsub-03\tn/a\t5\n",
    )
    return folder


def test_bids_labels_from_participants(bids):
    dataset = load(bids)
    assert column(dataset, "subject", "session", "label") == [
        ("sub-01", "a", "PD"),
        ("sub-02", "a", "HC"),
        ("sub-03", "a", None),
    ]
    assert dataset.channels == ("C3", "C4")
    assert "as not EEG: A3" in said(dataset, "channels")
    assert "derivatives" in said(dataset, "skipped")
    assert column(load(bids, label="age", cut=65), "label") == ["low", "high", "low"]
    assert "age, duration, group" in refusal(bids, label="sex")


def test_bids_labels_from_the_nearest_events(bids):
    assert column(load(bids, label="side"), "label") == ["L", "R", "L", "R", "R"]
    assert "2 events whose onset or side is n/a" in said(load(bids, label="side"), "skipped")
    by_value = load(bids, epoch=(0, 1), events={"7": "a", "9": "b"})
    assert column(by_value, "label", "start")[2:] == [("a", 1), ("b", 5), ("a", 3)]
    assert load(bids, epoch=(0, 1), label="group").classes == ("HC", "PD")
    (bids / "participants.tsv").unlink()
    assert column(load(bids), "label", "start", "stop")[:2] == [("go", 1, 3), ("stop", 8, 10)]


def test_bids_tables_as_other_programs_save_them(eeg, write):
    folder = eeg(*(f"sub-{who}/eeg/sub-{who}_task-go_eeg.edf" for who in "123"))
    write("participants.TSV", "\ufeffParticipant_ID;Group\r\nsub-1;PD\r\nsub-2;HC\r\nsub-3;N/A\r\n")
    write("task-go_events.TSV", "onset\tduration\ttrial_type\n1,5\tNaN\tgo\n")
    dataset = load(folder, epoch=(0, 1), label="group")
    assert column(dataset, "label", "start")[:2] == [("PD", 1.5), ("HC", 1.5)]
    assert dataset.classes == ("HC", "PD")
    write("task-go_channels.tsv", "name\ttype\nC3\tscalp\nC4\tscalp\n")
    assert "none of C3, C4 the type EEG" in refusal(folder)


def test_bids_labels_from_tasks(eeg):
    folder = eeg(*(f"ds1/sub-1/eeg/sub-1_task-{task}_eeg.edf" for task in ("rest", "sums")))
    assert load(folder).classes == ("rest", "sums")


def test_bids_tables_that_cannot_be_read_are_named(bids, write):
    write("task-go_events.tsv", "onset\tduration\ttrial_type\nsoon\t1\tgo\n")
    assert "task-go_events.tsv has the onset or duration 'soon'" in refusal(bids)
    write("participants.tsv", "who\tgroup\nsub-01\tPD\n")
    assert "no participant_id column" in refusal(bids)


@pytest.mark.parametrize(
    ("edition", "order"),
    [
        ("dat", "Participant_id,Trial,Experiment_id\n1,3,40\n"),
        ("mat", "\ufeffRatings\r\n\r\nTRIAL;participant_id;Experiment_id\r\n3,0;01;40,0\r\n"),
    ],
)
def test_deap(tmp_path, write, edition, order):
    data = np.random.default_rng(0).normal(size=(40, 40, 512)).astype("float32")
    for name in ("s01.mat", f"s02.{edition}", f"s01.{edition}"):
        scores = np.linspace(1, 9, 160).reshape(40, 4) + int(name[2]) / 1000
        content = {"data": data, "labels": scores}
        file = write(f"{name[-3:]}/{name}", "")
        if name.endswith("mat"):
            savemat(file, content)
        else:
            file.write_bytes(pickle.dumps(content, 2))
    write("metadata_csv/participant_ratings.csv", order)
    video = write("face_video/s01/s01_trial03.avi", "")

    people = load(tmp_path)
    assert (len(people.items), people.classes, len(people.channels)) == (80, ("s01", "s02"), 32)
    assert {item.trial: item.face for item in people.items if item.face} == {40: video}
    np.testing.assert_allclose(people.items[1].recording.data, data[1, :32, 384:])
    assert (
        column(load(tmp_path, label="valence", cut=5), "label")[:40] == ["low"] * 20 + ["high"] * 20
    )
    assert load(tmp_path, label="valence").target.task == "regression"


def test_other_files_named_like_deap_are_read_as_usual(tmp_path, write):
    for path in ("a/s01.mat", "b/s02.mat"):
        savemat(write(path, ""), {"eeg": np.arange(400.0).reshape(2, 200)})
    assert load(tmp_path, rate=100).classes == ("a", "b")


def test_dresden_children_are_numbered_anew_in_each_group(tmp_path):
    def save(name, array):
        with h5py.File(tmp_path / f"{name}.mat", "w", userblock_size=512) as file:
            file.create_dataset(name, data=array).attrs["MATLAB_class"] = np.bytes_("double")
        with (tmp_path / f"{name}.mat").open("r+b") as file:
            file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")

    trials = np.random.default_rng(0).normal(size=(385, 56, 5))
    save("d1", trials[..., :3])
    save("d2", trials[..., 3:])
    save("y_stim", np.vstack([[1, 2, 1, 1, 1], np.eye(3)[[0, 0, 1, 1, 2]].T]))
    dataset = load(tmp_path)
    assert column(dataset, "path", "trial", "label", "subject")[1:4] == [
        ("d1.mat", 2, "control", "control-02"),
        ("d1.mat", 3, "subtype1", "subtype1-01"),
        ("d2.mat", 1, "subtype1", "subtype1-01"),
    ]
    np.testing.assert_allclose(dataset.items[3].recording.data, trials[..., 3].T, rtol=1e-6)
    (tmp_path / "d2.mat").unlink()
    assert "describes 5 trials" in refusal(tmp_path)


@pytest.mark.parametrize(
    ("name", "options", "columns"),
    [
        ("emodb", {}, ["label", "subject"]),
        ("esc10", {}, ["label", "source", "fold"]),
        ("identity", {}, ["label", "subject", "session"]),
        ("workload", {}, ["subject"]),
        ("adhd", {"rate": 128, "pattern": "{label}_part{}/{subject}.mat"}, ["label", "subject"]),
    ],
)
def test_public_folders_agree_with_their_tables(real_data, name, options, columns):
    table = load(real_data / f"tables/{name}.csv", rate=128)
    assert sorted(column(load(real_data / name, **options), *columns)) == sorted(
        column(table, *columns)
    )


def test_the_public_urbansound8k_sample(real_data):
    assert "Found 11 of the 8,732" in said(load(real_data / "urbansound8k-sample"), "skipped")
