import mne
import numpy as np
import pandas as pd
import pytest
from loaded import column, load, refusal

TRIALS = np.random.default_rng(0).normal(size=(3, 2, 100))


@pytest.fixture
def raw():
    info = mne.create_info(["C3", "C4"], 100, "eeg")
    raw = mne.io.RawArray(np.hstack(TRIALS) * 1e-6, info, verbose="error")
    return raw.set_annotations(mne.Annotations([0, 1, 2], 0.5, ["left", "right", "left"]))


@pytest.fixture
def epochs(raw):
    return mne.Epochs(raw, tmin=0, tmax=0.5, baseline=None, preload=True, verbose="error")


def test_an_array_has_an_item_along_its_first_axis():
    dataset = load(
        TRIALS, np.array([1.0, 2, np.nan]), [7, 7, 8], rate=100, channel_names=["O1", "O2"]
    )
    assert column(dataset, "path", "label", "subject") == [
        ("item 1", "1", "7"),
        ("item 2", "2", "7"),
        ("item 3", None, "8"),
    ]
    assert dataset.channels == ("O1", "O2")
    np.testing.assert_allclose(dataset.items[1].recording.data, TRIALS[1], rtol=1e-6)


def test_rows_of_samples_at_an_audio_rate_are_sound():
    dataset = load(TRIALS[0] / 10, pd.Series(["a", pd.NA], index=[5, 3]), rate=16000)
    assert (dataset.modality, column(dataset, "label")) == ("sound", ["a", None])


def test_a_list_may_mix_arrays_paths_and_mne_objects(raw, eeg):
    data = [TRIALS[0], eeg("a.edf") / "a.edf", raw]
    dataset = load(data, ["a", "b", "c"], rate=100, channel_names=["C3", "C4"])
    assert [item.recording.duration_s for item in dataset.items] == [1, 20, 3]


def test_paths_in_a_list_name_their_people(clips):
    files = sorted(clips("sub-1_a.wav", "sub-1_b.wav", "sub-2_a.wav").iterdir())
    assert column(load(files, ["a", "b", "a"]), "subject") == ["sub-1", "sub-1", "sub-2"]


def test_an_annotated_raw_is_cut_at_its_annotations(raw):
    assert column(load(raw), "label", "start") == [("left", 0), ("right", 1), ("left", 2)]


def test_epochs_share_a_path_and_are_labelled_by_their_events(epochs):
    assert column(load(epochs), "path", "trial", "label") == [
        ("item 1", 1, "left"),
        ("item 1", 2, "right"),
        ("item 1", 3, "left"),
    ]
    assert column(load(epochs, events={"left": "L"}), "trial", "label") == [(1, "L"), (3, "L")]
    assert column(load(epochs, subjects="ann"), "subject") == ["ann"] * 3
    assert column(load(epochs, [*"xyz"]), "label") == [*"xyz"]
    assert "cut into trials already" in refusal(epochs, epoch=(0, 0.2))


def test_the_metadata_of_epochs_gives_people_and_targets(epochs):
    with mne.use_log_level("error"):
        epochs.metadata = pd.DataFrame({"participant": [1, 1, 2], "correct": [True, False, True]})
    assert column(load(epochs), "subject", "label")[1] == ("1", "right")
    assert column(load(epochs, label="correct"), "label") == ["True", "False", "True"]


def test_a_list_of_epochs_takes_a_subject_for_each(epochs):
    dataset = load([epochs, epochs], subjects=["ann", "bob"])
    assert column(dataset, "subject", "label")[2:4] == [("ann", "left"), ("bob", "left")]


def test_a_data_frame_is_a_table(clips):
    paths = sorted(clips("a.wav", "b.wav").iterdir())
    frame = pd.DataFrame({"path": paths, "Label": [1, None], "speaker": ["007", "008"]})
    assert column(load(frame), "label", "subject") == [("1", "007"), (None, "008")]
    assert "gives its own" in refusal(frame, labels=["a", "b"])


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (TRIALS, {"labels": [1, 2], "rate": 100}, "3 items and 2 labels"),
        (TRIALS, {"labels": [1, 2, 1]}, "item 3: "),
        (TRIALS, {"labels": [1, 2, 1], "subjects": [1, None, 2], "rate": 100}, "no subject"),
        (TRIALS[0, 0], {"rate": 100}, "shape (100,)"),
        ([], {}, "is empty"),
        ({"a": 1}, {}, "A dict cannot be read"),
    ],
)
def test_bad_input_in_memory_names_the_cause(data, options, cause):
    assert cause in refusal(data, **options)
