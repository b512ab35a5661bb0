"""The tutorials run as they are written and print what they show, and no link is dead."""

import re
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import soundmind
from soundmind.cli import app, main
from soundmind.encoders.encoder import Weights

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
SCORE = re.compile(r"(\d+\.\d)(?=%| points)")
# Another processor may round so that an item or two change sides.
TOLERANCE_POINTS = 6


def run_command(line, monkeypatch):
    program, *arguments = shlex.split(line)
    if program == "rm":
        Path(*arguments).unlink()
        return
    assert program == "soundmind"
    monkeypatch.setattr(sys, "argv", [program, *arguments])
    with pytest.raises(SystemExit) as ended:
        main()
    assert ended.value.code == 0, line


def agrees(shown, printed):
    """A shown line may end in an ellipsis, and its scores need only be close."""
    parts = SCORE.split(shown.removesuffix("..."))
    ending = ".*" if shown.endswith("...") else ""
    found = re.fullmatch(r"(\d+\.\d)".join(map(re.escape, parts[::2])) + ending, printed)
    return found and all(
        abs(float(ours) - float(theirs)) <= TOLERANCE_POINTS
        for ours, theirs in zip(found.groups(), parts[1::2], strict=True)
    )


@pytest.mark.parametrize("modality", ["eeg", "sound"])
def test_a_tutorial_prints_what_it_shows(modality, tmp_path, monkeypatch, capsys):
    quick = runpy.run_path(str(ROOT / "tests" / "recipes" / "quick" / "auto.py"))
    stand_ins = quick["settings"](modality, tmp_path)
    monkeypatch.setattr(
        Weights, "_download", lambda self, *_: stand_ins[self.setting] / "model.safetensors"
    )
    # The stand-ins are cached under the published weights' names, which no other test may find.
    monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    page = (ROOT / "docs" / "tutorials" / f"{modality}.md").read_text(encoding="utf-8")
    blocks = BLOCK.findall(page)
    assert {language for language, _ in blocks} == {"python", "sh", "text"}

    for language, block in blocks:
        if language == "text":
            printed = capsys.readouterr().out
            for shown in block.splitlines():
                assert any(agrees(shown, line) for line in printed.splitlines()), (shown, printed)
        elif language == "python":
            exec(block, {})
        else:
            for line in block.replace("\\\n", "").splitlines():
                run_command(line, monkeypatch)

    report = Path("run/report.html").read_text(encoding="utf-8")
    sections = re.findall(r"^\| ([A-Z][\w ]+) \|", page, re.MULTILINE)[1:]
    assert set(sections) <= set(re.findall(r"<h2>(.*?)</h2>", report))


def prose(page):
    return BLOCK.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_relative_link_leads_somewhere():
    dead = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                dead.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not dead


def test_every_option_and_setting_that_the_manual_names_exists():
    text = "\n".join(page.read_text(encoding="utf-8") for page in PAGES if page.stem != "results")
    text = re.sub(r"^dask .*|`uv pip .*?`", "", text, flags=re.MULTILINE)
    parameters = [p for command in get_command(app).commands.values() for p in command.params]
    options = {name for p in parameters for name in (*p.opts, *p.secondary_opts)}
    settings = {name for model in soundmind.models() for name in model["settings"]}
    assert set(re.findall(r"--[a-z][a-z-]+", text)) <= options
    assert set(re.findall(r"--set ([a-z_]+)=", text)) <= settings


def test_the_readme_leads_to_every_page():
    readme = prose(PAGES[0])
    paths = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert not [path for path in paths if f"({path}" not in readme]


def test_every_page_that_the_code_cites_exists():
    files = [*(ROOT / "src").rglob("*.py"), *(ROOT / "benchmarks").rglob("*.py")]
    code = "\n".join(file.read_text(encoding="utf-8") for file in files)
    cited = set(re.findall(r"\bdocs/[\w/-]+\.md", code))
    assert cited
    assert not [path for path in cited if not (ROOT / path).exists()]


def test_the_example_of_a_recipe_trains():
    page = (ROOT / "docs" / "explanation" / "architecture.md").read_text(encoding="utf-8")
    [example] = [block for language, block in BLOCK.findall(page) if language == "python"]
    names = {"__name__": __name__}
    exec(example, names)
    labels = ["rest", "alpha"] * 6
    signals = np.random.default_rng(0).standard_normal((len(labels), 2, 2048))
    signals[1::2] += 2 * np.sin(2 * np.pi * 10 * np.arange(2048) / 128)
    run = soundmind.train(
        signals, labels=labels, subjects=list("abcdefghijkl"), rate=128, model=names["Rhythms"]()
    )
    assert run.balanced_accuracy > 0.9
