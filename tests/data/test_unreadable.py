from dataclasses import replace

import numpy as np
import pytest
import soundfile
from loaded import column, load, refusal

from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.io import read
from soundmind.workflows.preparation import prepare


def left_out(findings):
    return {f.files: f.message for f in findings if f.kind == "unreadable"}


def test_files_that_do_not_open_are_refused_or_left_out(clips, write):
    folder = clips("a/1.wav", "b/2.wav")
    write("a/3.wav", "")
    table = write("t.csv", "path,label\na/1.wav,a\na/3.wav,a\nb/2.wav,b\nb/4.wav,b\n")
    assert "--skip-unreadable" in refusal(table)
    dataset = load(folder, skip_unreadable=True)
    assert column(dataset, "path") == ["a/1.wav", "b/2.wav"]
    assert "skipped" not in [finding.kind for finding in dataset.findings]
    causes = left_out(dataset.findings)
    assert "is empty" in causes["a/3.wav",]
    assert "does not exist" in causes["b/4.wav",]


def test_with_no_file_to_go_on_with_the_causes_are_raised(write):
    said = refusal(write("a/1.wav", "").parent, skip_unreadable=True)
    assert "is empty" in said
    assert "--skip-unreadable" not in said


def test_a_file_that_fails_when_it_is_read_through(tmp_path):
    rng = np.random.default_rng(0)
    for number in range(24):
        samples = rng.normal(0, 0.1, 2000)
        if number == 5:
            samples[-1] = np.nan
        (tmp_path / "ab"[number % 2]).mkdir(exist_ok=True)
        soundfile.write(tmp_path / "ab"[number % 2] / f"{number}.wav", samples, 8000, "FLOAT")
    with pytest.raises(InputError, match=r"(?s)5\.wav.*--skip-unreadable"):
        prepare(load(tmp_path))
    prepared = prepare(load(tmp_path, skip_unreadable=True))
    assert len(prepared.plan.dataset.items) == len(prepared.profiles) == 23
    assert "NaN" in left_out(prepared.findings)["b/5.wav",]


def test_what_reading_put_right_in_many_files_makes_one_line():
    plain = read(np.ones((2, 100)), rate=100)
    said = ["lost 1 packet.", "lost 1,200 packets.", "has no unit."]
    dataset = load([replace(plain, findings=(Finding("repaired", text),)) for text in said])
    assert [(f.message, f.files) for f in dataset.findings if f.kind == "repaired"] == [
        ("item 1 lost 1 packet. Likewise in 1 more: item 2.", ("item 1", "item 2")),
        ("item 3 has no unit.", ("item 3",)),
    ]
