import csv

import numpy as np
import pandas as pd
import pytest
import simulated
import soundfile
import spoken
from typer.testing import CliRunner

import soundmind
from soundmind.cli import app
from soundmind.errors import InputError, WeightsError
from soundmind.frontend.companions import transcriber
from soundmind.frontend.companions.transcriber import Transcriber, may_be_speech, simplified
from soundmind.io import read
from soundmind.workflows.transcribe import transcribe

RATE = simulated.SOUND_RATE


def syllables(rng, label, seconds=1.0):
    tone = simulated.sound(rng, label, seconds)
    return tone * np.sin(np.arange(len(tone)) * 12 / RATE) ** 2


@pytest.fixture
def heard(monkeypatch):
    """Whisper's stand-in, which tells a high tone from a low one. Lists whom it was asked as."""
    rng, calls = np.random.default_rng(0), []

    def decode(self, clip):
        calls.append(self)
        pitch_hz = np.abs(np.fft.rfft(clip)).argmax() * RATE / len(clip)
        return spoken.sentence(rng, "tense" if pitch_hz > 700 else "calm")

    monkeypatch.delenv(transcriber.VARIABLE, raising=False)
    monkeypatch.setattr(Transcriber, "_decode", decode)
    return calls


@pytest.fixture
def clips(tmp_path):
    rng, rows = np.random.default_rng(0), spoken.rows("unrelated", people=6)
    for number, row in enumerate(rows):
        row |= {"path": f"take{number}.wav", "text": "", "town": "Zigong"}
        soundfile.write(tmp_path / row["path"], syllables(rng, row["label"]) * (number != 1), RATE)
    rows[0]["text"] = "typed by hand"
    return simulated.write_rows(tmp_path / "clips.csv", rows)


def rows_of(table):
    with table.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_command_fills_the_empty_cells_and_leaves_silence_empty(clips, heard):
    table = clips.parent / "out" / "text.csv"
    result = CliRunner().invoke(app, ["transcribe", str(clips), "-o", str(table), "--language=zh"])
    assert "22 transcribed, 1 with no speech, 1 kept" in result.stdout
    typed, silent, spoken_row, *_ = rows_of(table)
    assert (typed["text"], typed["transcriber"], silent["text"]) == ("typed by hand", "", "")
    assert "平静" in spoken_row.pop("text")
    assert spoken_row == {
        "path": "../take2.wav",
        "label": "calm",
        "subject": "p0",
        "town": "Zigong",
        "transcriber": "openai/whisper-small zh",
    }


def test_it_goes_on_after_an_interruption_and_keeps_corrections(clips, heard, monkeypatch):
    table, decode = clips.with_name("text.csv"), Transcriber._decode

    def interrupted(self, clip):
        if len(heard) == 5:
            raise KeyboardInterrupt
        return decode(self, clip)

    with monkeypatch.context() as patch:
        patch.setattr(Transcriber, "_decode", interrupted)
        with pytest.raises(KeyboardInterrupt):
            transcribe(clips, table)
    rows = rows_of(table)
    rows[2]["text"] = "=corrected"
    simulated.write_rows(table, rows)
    assert transcribe(clips, table).kept == 7
    assert len(heard) == 22
    assert rows_of(table)[2]["text"] == "'=corrected"


def test_a_correction_that_is_saved_while_it_runs_is_kept(clips, heard, monkeypatch):
    table, decode = transcribe(clips, clips.with_name("text.csv")).table, Transcriber._decode
    rows = rows_of(table)
    rows[3] |= {"text": "", "transcriber": "Li"}
    simulated.write_rows(table, rows)

    def meanwhile(self, clip):
        rows[2]["text"] = "corrected"
        simulated.write_rows(table, rows)
        return decode(self, clip)

    monkeypatch.setattr(Transcriber, "_decode", meanwhile)
    assert transcribe(clips, table).transcribed == 1
    corrected, redone = rows_of(table)[2:4]
    assert corrected["text"] == "corrected"
    assert "紧张" in redone["text"]


def test_new_columns_reach_the_table_and_a_doubled_row_is_refused(clips, heard):
    table = transcribe(clips, clips.with_name("text.csv")).table
    simulated.write_rows(clips, [row | {"session": "1", "age": "30"} for row in rows_of(clips)])
    rows = rows_of(transcribe(clips, table).table)
    assert {(row["session"], row["age"]) for row in rows} == {("1", "30")}
    simulated.write_rows(table, [*rows, rows[0] | {"text": "another"}])
    with pytest.raises(InputError, match="twice"):
        transcribe(clips, table)


def test_an_unknown_option_is_named(clips):
    with pytest.raises(InputError, match="no option model"):
        transcribe(clips, "out.csv", model="small")


def test_it_does_not_write_over_another_table(clips, heard):
    before = clips.read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        transcribe(clips, clips)
    assert clips.read_bytes() == before


def test_a_model_trained_on_automatic_text_transcribes_new_clips(clips, heard):
    pytest.importorskip("gensim")
    table = transcribe(clips, clips.with_name("text.csv"), size="tiny", language="zh").table
    plan = {"model": "speech-text", "settings": spoken.QUICK | {"halves": "text"}}
    model, new = soundmind.train(table, **plan).model, syllables(np.random.default_rng(9), "tense")
    assert len(heard) == 22
    assert model.predict(new, rate=RATE).label == "tense"
    assert model.predict(new, rate=RATE, text="很平静").label == "calm"
    assert heard[22:] == heard[:1]


def test_a_model_that_gave_its_text_no_weight_transcribes_nothing(clips, heard):
    table = transcribe(clips, clips.with_name("text.csv"), size="tiny", language="zh").table
    pd.read_csv(table).assign(text="同一句话").to_csv(table, index=False)
    model = soundmind.train(table, model="speech-text", settings=spoken.QUICK).model
    heard.clear()
    model.predict(syllables(np.random.default_rng(9), "tense"), rate=RATE)
    assert not heard


def test_a_long_clip_is_heard_in_pieces(heard):
    clip = syllables(np.random.default_rng(0), "calm", 61)
    assert Transcriber("any")(read(clip, rate=RATE, modality="sound")).count("平静") == 3


@pytest.mark.parametrize(("seconds", "pauses_s"), [(31, [22]), (60, [27, 51])])
def test_a_long_clip_is_cut_at_its_pauses(monkeypatch, seconds, pauses_s):
    rate, lengths_s = 22_050, []
    times = np.arange(seconds * rate) / rate
    clip = 0.3 * np.sin(2000 * times) * np.sin(12 * times) ** 2
    for pause_s in [3, *pauses_s]:
        clip[abs(times - pause_s) < 0.2] = 0
    monkeypatch.setattr(Transcriber, "_decode", lambda _, part: lengths_s.append(len(part) / 16e3))
    Transcriber("any")(read(clip, rate=rate))
    assert np.cumsum(lengths_s) == pytest.approx([*pauses_s, seconds], abs=0.1)


def test_silence_hiss_and_hum_are_not_speech():
    rng, times = np.random.default_rng(0), np.arange(2 * RATE) / RATE
    for steady in 0 * times, 0.1 * rng.standard_normal(len(times)), np.sin(314 * times), times[:9]:
        assert not may_be_speech(steady)
    assert may_be_speech(0.02 * syllables(rng, "calm"))


def test_traditional_characters_are_simplified_but_japanese_is_left():
    pytest.importorskip("opencc")
    assert simplified("經濟體 ok") == "经济体 ok"
    assert simplified("電車です") == "電車です"


@pytest.fixture
def fetched(monkeypatch, tmp_path):
    """A stand-in for the hub and its cache. Lists what was asked for over the network."""
    names, folder = [], tmp_path / ("a" * 40)

    def snapshot(name, *, local_files_only=False, **_):
        if not local_files_only:
            names.append(name)
        elif name not in names:
            raise FileNotFoundError(name)
        return folder

    monkeypatch.delenv(transcriber.VARIABLE, raising=False)
    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda name, *_, **__: 1 / 0)
    transcriber._downloaded.cache_clear()
    yield names
    transcriber._downloaded.cache_clear()


@pytest.mark.parametrize("name", ["local", "someone/tuned", "openai/whisper-tiny", ".", "../x"])
def test_a_model_file_makes_us_fetch_nothing_of_its_own_choosing(name, fetched):
    clip = read(syllables(np.random.default_rng(0), "calm"), rate=RATE, modality="sound")
    with pytest.raises(WeightsError, match="SOUNDMIND_WHISPER"):
        Transcriber(name, "0" * 40)(clip)
    assert not fetched


def test_the_users_own_checkpoint_is_fetched_pinned_and_found_again(clips, fetched, heard):
    table = transcribe(clips, clips.with_name("text.csv"), whisper="someone/tuned").table
    mark = f"someone/tuned@{'a' * 40}"
    assert {row["transcriber"] for row in rows_of(table)} == {"", mark}
    assert transcribe(clips, table).kept == 24
    assert Transcriber.of_mark(mark)._folder().name == "a" * 40
    assert fetched == ["someone/tuned"]


def test_a_folder_is_used_and_its_path_is_not_written(clips, fetched, heard):
    table = transcribe(clips, clips.with_name("text.csv"), whisper=clips.parent).table
    assert {row["transcriber"] for row in rows_of(table)} == {"", "local"}
    assert heard[0]._folder() == clips.parent
    with pytest.raises(InputError, match="no folder"):
        transcribe(clips, clips.with_name("other.csv"), whisper=clips.parent / "mistyped")
    assert not fetched


def test_real_whisper_writes_simplified_mandarin(real_data, monkeypatch):
    pytest.importorskip("opencc")
    pytest.importorskip("tokenizers")
    from huggingface_hub import try_to_load_from_cache

    whisper = Transcriber.of_mark("openai/whisper-tiny")
    if not try_to_load_from_cache(whisper.name, "tokenizer.json", revision=whisper.revision):
        pytest.skip("needs openai/whisper-tiny: run `soundmind transcribe --size tiny` once")
    monkeypatch.delenv(transcriber.VARIABLE, raising=False)
    text = whisper(read(real_data / "mandarin-speech" / "BAC009S0150W0131.wav"))
    assert "经济" in text
