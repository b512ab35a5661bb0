import mne
import numpy as np
from loaded import load, refusal, said


def test_mixed_montages_keep_their_common_channels_in_the_first_order(eeg):
    eeg("a/1.edf", channels=["O1", "T3", "Fz", "Cz"])
    dataset = load(eeg("b/2.edf", channels=["EEG Fz-Ref", "T7", "O1", "Pz"]))
    assert dataset.channels == ("O1", "T7", "Fz")
    assert "Dropped Cz, Pz" in said(dataset, "channels")


def test_channels_are_picked_by_name_or_region(eeg):
    eeg("a/1.edf", channels=["O1", "O2", "Fz", "Cz"])
    folder = eeg("b/2.edf", channels=["O1", "O2", "Fz"])
    dataset = load(folder, channels=["fz", "occipital"])
    assert (dataset.channels, dataset.findings) == (("O1", "O2", "Fz"), ())
    assert "no channel named 'P3'" in refusal(folder, channels=["P3"])
    assert "No chosen channel is in every recording" in refusal(folder, channels=["Cz"])


def test_channels_that_are_not_eeg_are_named_and_markers_are_not(eeg):
    eeg("a/1.edf", channels=["O1", "O2", "Trigger"])
    dataset = load(eeg("b/2.edf", channels=["O1", "ECG", "O2", "Chin"]))
    (finding,) = dataset.findings
    assert finding.message == "Left out 2 channels as not EEG: ECG, Chin."
    assert (dataset.channels, finding.files) == (("O1", "O2"), ("b/2.edf",))


def test_other_channels_are_named_in_tables_arrays_and_mne_objects(write):
    names, samples = ["O1", "O2", "EOG"], np.random.default_rng(0).normal(size=(3, 50))
    lines = (",".join(map(str, [n / 100, *row])) for n, row in enumerate(samples.T))
    table = write("a.csv", "\n".join(["time,O1,O2,EOG", *lines]))
    raw = mne.io.RawArray(samples, mne.create_info(names, 100, ["eeg", "eeg", "eog"]), verbose=0)
    for source in (table, samples, raw):
        dataset = load([source], rate=100, channel_names=names)
        assert said(dataset, "channels").strip() == "Left out 1 channel as not EEG: EOG."


def test_no_common_channel_is_an_error(eeg):
    eeg("a/1.edf", channels=["O1"])
    assert "a/1.edf has O1; b/2.edf has Fz" in refusal(eeg("b/2.edf", channels=["Fz"]))


def test_sound_has_no_electrodes_to_pick(clips):
    assert "has no channel Fz" in refusal(clips("a/1.wav"), channels=["Fz"])
