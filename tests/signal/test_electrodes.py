import math

import mne
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from soundmind.errors import InputError
from soundmind.signal.electrodes import REGIONS, canonical, eeg_indices, position, select

EPOC = ("AF3", "F7", "F3", "FC5", "T7", "P7", "O1", "O2", "P8", "T8", "FC6", "F4", "F8", "AF4")
CAP = mne.channels.make_standard_montage("biosemi64").get_positions()["ch_pos"]


@pytest.mark.parametrize(
    ("written", "name"),
    [
        ("EEG FP1-Ref", "Fp1"),
        ("fp1-le", "Fp1"),
        ("Fp1.", "Fp1"),
        ("Cz..", "Cz"),
        ("EEG.AF3", "AF3"),
        ("RAW_TP10", "TP10"),
        ("FCZ (uV)", "FCz"),
        ("C3-M2", "C3"),
        ("afp3H", "AFp3h"),
        ("T3", "T7"),
        ("EEG T6-REF", "P8"),
        ("EEG FP1-T3", "Fp1-T7"),
        ("EEG A2-A1", "A2-A1"),
        (" EEG 001 ", "EEG 001"),
        ("left ear", "left ear"),
    ],
)
def test_one_spelling(written, name):
    assert canonical(written) == name


@given(st.text(alphabet="EGFPpzZTAM13 .-_RefLE", max_size=12))
def test_a_canonical_name_stays_as_it_is(name):
    assert canonical(canonical(name)) == canonical(name)


@pytest.mark.parametrize(
    "other",
    [
        *("ECG ECG", "EEG EKG1-REF", "LEOG", "EMG1", "EEG A2-A1", "Status", "STI 014", "SaO2 X9"),
        *("EEG.Counter", "CQ.AF3", "POW.F7.Theta", "Alpha_TP9", "Right AUX", "GYROX", "label"),
    ],
)
def test_what_is_never_eeg(other):
    assert eeg_indices([other]) == []
    assert eeg_indices(["Fp1", other, "ch2"]) == [0, 2]


def test_a_name_that_tells_nothing_is_eeg_only_for_want_of_better():
    assert eeg_indices(["left", "right", "ECG"]) == [0, 1]
    assert eeg_indices(["C3-M2", "Chin", "Snore", "EEG(sec)"]) == [0, 3]


def test_regions_of_the_fatigue_study():
    assert {region: set(select(EPOC, [region])) for region in REGIONS} == {
        "frontal": {"AF3", "AF4", "F7", "F8", "F3", "F4"},
        "central": {"FC5", "FC6"},
        "temporal": {"T7", "T8"},
        "parietal": {"P7", "P8"},
        "occipital": {"O1", "O2"},
    }


def test_every_electrode_of_a_cap_is_in_one_region():
    assert sorted(name for region in REGIONS for name in select(list(CAP), [region])) == sorted(CAP)


def test_names_and_regions_mix_in_any_spelling():
    assert select(EPOC, ["Occipital", "t3", " af3", "O1"]) == ("AF3", "T7", "O1", "O2")


def test_a_missing_channel_or_region_is_named():
    with pytest.raises(InputError, match=r"no channel named 'Cz'.*AF3, F7"):
        select(EPOC, ["Cz"])
    with pytest.raises(InputError, match="no channel in the occipital region"):
        select(["TP9", "AF7"], ["occipital"])


def test_biosemi_bundles_have_no_regions():
    with pytest.raises(InputError, match="central"):
        select(["A1", "B1", "C3"], ["central"])


def test_landmarks():
    assert position("Cz") == pytest.approx((0, 0))
    assert position("Fpz") == pytest.approx((0, 0.8))
    assert position("T3") == pytest.approx((-0.8, 0))
    assert position("Fz-Pz") == pytest.approx((0, 0))
    for name in "Fp1", "AF8", "F7", "FT8", "TP7", "P8", "PO7", "O2", "Oz":
        assert math.hypot(*position(name)) == pytest.approx(0.8)
    assert position("ch1") is None


def test_positions_are_those_of_a_real_cap_seen_from_above():
    for name, (x, y, z) in CAP.items():
        from_vertex = math.degrees(math.atan2(math.hypot(x, y), z))
        expected = np.array([x, y]) / (math.hypot(x, y) or 1) * 0.8 * from_vertex / 92
        assert position(name) == pytest.approx(expected, abs=0.04), name
