import numpy as np
import pytest
import simulated
import soundfile
from loaded import column, load, refusal, said


@pytest.fixture
def clips(tmp_path):
    for name in "calm/a", "calm/b", "tense/c":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        soundfile.write(tmp_path / f"{name}.wav", np.zeros(16_000), 16_000)
    (tmp_path / "calm/a.txt").write_text("你好\n世界\n", encoding="utf-8-sig")
    (tmp_path / "tense/c.txt").write_text("3 more days, and then")
    return tmp_path


def test_a_txt_beside_a_clip_is_its_text(clips):
    dataset = load(clips)
    assert column(dataset, "text") == ["你好 世界", None, "3 more days, and then"]
    assert not said(dataset, "skipped")


def test_the_table_comes_first_and_neither_spans_nor_label_tracks_give_text(clips):
    (clips / "calm/b.txt").write_text("0.1\t0.5\tcough\n")
    (clips / "t.csv").write_text(
        "path,label,start,stop,text\ncalm/a.wav,x,,,own\ncalm/b.wav,x,,,\ntense/c.wav,y,0,0.5,\n"
    )
    assert column(load(clips / "t.csv"), "text") == ["own", None, None]


def test_a_transcript_in_another_encoding_is_named(clips):
    (clips / "calm/a.txt").write_bytes("你好".encode("gbk"))
    assert "a.txt is not UTF-8" in refusal(clips)


def test_a_table_of_text_needs_no_path(tmp_path):
    rows = [{"text": "so glad", "label": "calm"}, {"text": "oh no", "label": "tense"}]
    dataset = load(simulated.write_rows(tmp_path / "t.csv", rows))
    assert column(dataset, "path", "text") == [("row 2", "so glad"), ("row 3", "oh no")]
    assert not dataset.has_signals
