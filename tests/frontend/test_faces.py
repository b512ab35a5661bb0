import shutil
import sys

import identities
import numpy as np
import pytest
from identities import portrait, write
from PIL import Image

import soundmind
from soundmind.errors import InputError, SoundmindError
from soundmind.frontend.companions.face import find_face
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.steps import signature
from soundmind.io.pictures import read_photograph
from soundmind.runtime.parts import Part

FRONT_END = FrontEnd(
    modality="eeg",
    channels=identities.READING["channel_names"],
    rate=128,
    window_s=2,
    hop_s=2,
    side_steps={"face": 1},
    step_settings={"find_faces": True},
    encoders={"mobilenet": ""},
)


def windows_with(face, start_s=0, stop_s=8):
    recording = soundmind.read(identities.eeg(0), **identities.READING).span(start_s, stop_s)
    extractor = Extractor(FRONT_END, {"mobilenet": identities.tiny_face_encoder()})
    batches = list(extractor.extract(Part(recording, face=face)))
    return {name: np.concatenate([batch[name] for batch in batches]) for name in batches[0]}


@pytest.mark.parametrize(("size", "tilt"), [(400, 0), (900, 0), (400, 25), (400, -25)])
def test_a_face_is_found_where_it_is(size, tilt):
    scene = Image.new("RGB", (size + 100, size), (90, 90, 90))
    scene.paste(Image.fromarray(portrait(0)).rotate(tilt, fillcolor=(90, 90, 90)), (300, 40))
    left, top, right, bottom = find_face(np.asarray(scene))
    assert ((left + right) / 2, (top + bottom) / 2) == pytest.approx((360, 110), abs=20)
    assert 100 < right - left < 220


def test_no_face_is_guessed():
    noise = np.random.default_rng(0).integers(0, 255, (120, 120, 3), dtype=np.uint8)
    assert [find_face(picture) for picture in (noise, 0 * noise, noise[:1], noise[:2, :2])] == [
        None
    ] * 4


def test_a_photograph_is_turned_by_its_exif_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(portrait(0))).save(tmp_path / "a.png", exif=exif)
    np.testing.assert_array_equal(read_photograph(tmp_path / "a.png"), portrait(0))


def test_a_photograph_is_not_opened_as_another_format_that_pillow_knows(tmp_path):
    Image.fromarray(portrait(0)).save(tmp_path / "a.png", format="PCX")
    with pytest.raises(InputError, match="cannot be read as a photograph"):
        read_photograph(tmp_path / "a.png")


def test_sixteen_bits_are_not_clipped(tmp_path):
    Image.fromarray(portrait(0)[..., 0].astype(np.uint16) * 200).save(tmp_path / "a.png")
    assert find_face(read_photograph(tmp_path / "a.png"))


def test_windows_take_a_folders_photographs_in_turn_and_pass_over_the_faceless(tmp_path):
    for take in range(3):
        write(tmp_path / "own" / f"{take}.png", 0, take)
    Image.new("RGB", (99, 99)).save(tmp_path / "own" / "wall.png")
    ids = windows_with(tmp_path / "own")["face_id"]
    assert len(set(ids) - {0}) == len(set(ids)) == 3
    copy = shutil.copy(tmp_path / "own" / "1.png", tmp_path / "copy.png")
    assert set(windows_with(copy)["face_id"]) == {ids[1]}


def test_a_video_gives_each_window_its_own_moment(tmp_path, capsys):
    pictures = [portrait(0)] * 10 + [0 * portrait(0)] * 10 + [portrait(1)] * 20
    video = identities.write_video(tmp_path / "v.mp4", pictures)
    whole = windows_with(video)
    assert (whole["face_id"] != 0).tolist() == [True, False, True, True]
    assert not whole["face"][1].any()
    assert "No face was found" in capsys.readouterr().err
    np.testing.assert_array_equal(windows_with(video, 4, 8)["face"], whole["face"][2:])
    # Too short to be of the whole file, so it is of this span.
    np.testing.assert_array_equal(windows_with(video, 10, 18)["face"], whole["face"])


@pytest.mark.parametrize("name", ["a.jpg", "a.mp4", "a.doc"])
def test_a_file_that_is_no_picture_is_named(tmp_path, name):
    with pytest.raises(InputError, match="does not exist"):
        windows_with(tmp_path / name)
    (tmp_path / name).write_text("hello")
    with pytest.raises(InputError, match=name):
        windows_with(tmp_path / name)


def test_the_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "PIL.ImageOps", None)
    with pytest.raises(SoundmindError, match=r"pip install .*faces"):
        read_photograph(tmp_path / "a.png")


def test_a_bad_channel_spoils_only_the_features_that_one_view_leaves_out():
    good = identities.eeg(0, seconds=4)[None]
    bad = good * [[1], [100], [1], [1]]
    before, after = (signature.compute(windows, FRONT_END)[0] for windows in (good, bad))
    kept = signature.views(FRONT_END)[2]
    np.testing.assert_array_equal(np.isfinite(after), kept)
    np.testing.assert_allclose(after[kept], before[kept], atol=0.2)
    np.testing.assert_allclose(signature.compute(1e-6 * good, FRONT_END)[0], before, atol=1e-6)
