"""Every public name is documented in full, and its examples run as they are written."""

import doctest
import inspect
import runpy
import shutil
from dataclasses import fields
from pathlib import Path

import identities
import numpy as np
import pytest
import simulated
import soundfile

import soundmind
from soundmind.data.options import DataOptions
from soundmind.frontend.companions.transcriber import Transcriber
from soundmind.keywords import DataKeywords
from soundmind.nets.network import Network

SITE = runpy.run_path(str(Path(__file__).parents[1] / "docs" / "generate.py"))
sections, described = SITE["sections"], SITE["described"]
PUBLIC = {
    name: (member, None if member is thing else thing)
    for things in SITE["PUBLIC"].values()
    for thing in things
    for name, member in SITE["members"](thing).items()
}
# It would serve until interrupted.
NOT_RUN = {"serve"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_parameters_its_result_and_an_example(name):
    thing, owner = PUBLIC[name]
    own = sections(thing)
    assert ">>>" in own.get("Examples", "") or (
        owner and f".{thing.__name__}(" in sections(owner)["Examples"]
    )
    assert ("+SKIP" in inspect.getdoc(thing)) == (name in NOT_RUN)
    if thing is Network or (inspect.isclass(thing) and issubclass(thing, Exception)):
        return
    signature = inspect.signature(thing)
    taken = signature.parameters.keys() - {"self"}
    assert taken <= {*described(thing, "Parameters", "Other Parameters", "Attributes")}
    assert {*described(thing, "Parameters")} <= taken | {"options", "point", "reading"}
    assert not {"options", "point", "reading"} & taken, "needs @spelled_out"
    if inspect.isfunction(thing) and signature.return_annotation is not None:
        assert own.keys() & {"Returns", "Yields"}


@pytest.mark.parametrize("result", SITE["RESULTS"])
def test_a_result_describes_its_fields(result):
    assert described(result, "Attributes") == [field.name for field in fields(result)]


def test_the_data_keywords_are_the_fields_of_data_options():
    shown = inspect.signature(soundmind.train).parameters
    assert {field.name: (field.type, field.default) for field in fields(DataOptions)} == {
        name: (shown[name].annotation, shown[name].default) for name in DataKeywords.__annotations__
    }


@pytest.mark.parametrize(
    "name",
    [
        name
        for name, (thing, _) in PUBLIC.items()
        if hasattr(thing, "__signature__") and inspect.isfunction(thing)
    ],
)
def test_an_unknown_keyword_is_refused_before_any_work(name):
    with pytest.raises(TypeError, match=f"{name} has no option colour") as refusal:
        PUBLIC[name][0](colour="red")
    assert isinstance(refusal.value, soundmind.InputError)


def test_a_misspelt_keyword_gets_the_right_one():
    with pytest.raises(soundmind.InputError, match=r"Did you mean channel_names\?"):
        soundmind.train("study.csv", chanel_names=["Cz"])


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    """The files and the names that the manual's page on Python promises to the examples."""
    folder, rng = tmp_path_factory.mktemp("examples"), np.random.default_rng(1)
    run = soundmind.train(simulated.write_study(folder, "eeg", people=10), folder / "run")
    simulated.write_study(folder / "new-site", "eeg", people=8, seed=2)
    simulated.write_edf(folder / "new.edf", simulated.eeg(rng, "tense"))
    halves = [simulated.eeg(rng, label, seconds=30) for label in simulated.CLASSES]
    simulated.write_edf(folder / "long.edf", np.hstack(halves))
    (folder / "clips").mkdir()
    for take in range(2):
        voice = identities.voice(0, take)
        soundfile.write(folder / "clips" / f"take{take}.wav", voice, simulated.SOUND_RATE)
    staff = ["ann", "ben", "cai", "dev", "eva", "fay", "gus", "hal", "ida"]
    soundmind.Gallery(folder / "staff.gallery").enroll(
        list(map(identities.eeg, range(len(staff)))),
        people=staff,
        rate=simulated.EEG_RATE,
        channel_names=simulated.CHANNELS,
    )
    identities.write(folder / "ann.edf", 0, take=1)
    study = simulated.study("eeg")
    return folder, {
        "run": run,
        "model": run.model,
        "signals": np.array(study["data"]),
        "labels": study["labels"],
        "people": study["subjects"],
        "names": study["channel_names"],
    }


def failures(text, name, names):
    example = doctest.DocTestParser().get_doctest(text, names, name, None, 0)
    report = []
    doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS).run(
        example, out=report.append
    )
    return "".join(report)


@pytest.mark.parametrize(
    "name", [name for name, (thing, _) in PUBLIC.items() if "Examples" in sections(thing)]
)
def test_an_example_gives_what_it_shows(name, setting, tmp_path, monkeypatch):
    folder, names = setting
    text = sections(PUBLIC[name][0])["Examples"]
    # Examples that name a file may change it.
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy") if '"' in text else tmp_path)
    if name == "clear_cache":
        monkeypatch.setenv("SOUNDMIND_CACHE", str(tmp_path / "cache"))
    # Whisper's weights would have to be downloaded.
    monkeypatch.setattr(Transcriber, "_decode", lambda self, clip: "Hello.")
    report = failures(text, name, {"np": np, "soundmind": soundmind, **names})
    assert not report, report
