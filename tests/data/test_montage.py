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


def test_no_common_channel_is_an_error(eeg):
    eeg("a/1.edf", channels=["O1"])
    assert "a/1.edf has O1; b/2.edf has Fz" in refusal(eeg("b/2.edf", channels=["Fz"]))


def test_sound_has_no_electrodes_to_pick(clips):
    assert "has no channel Fz" in refusal(clips("a/1.wav"), channels=["Fz"])
