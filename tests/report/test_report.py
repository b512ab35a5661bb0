import base64
import csv
import json
import re
import struct
import zlib

import numpy as np
import pytest
import simulated

import soundmind
from soundmind.data.discovery.sheets import read_sheet
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.encoders.adapters import OWN_OUTPUT
from soundmind.encoders.encoder import all_encoders
from soundmind.recipes.registry import build_recipe
from soundmind.report import relevance, render_comparison, render_report, wording
from soundmind.report.colours import SHARES, SIGNED
from soundmind.report.svg import element, round_ticks

NOTICE = "research software"


def train(modality="eeg", people=6, **changes):
    seconds = 8 if modality == "eeg" else 0.4
    study = simulated.study(modality, people, seconds=seconds)
    return soundmind.train(**study | changes, model="classic")


def pixels(text):
    png = base64.b64decode(re.search(r"base64,([^\"]+)", text)[1])
    width, height = struct.unpack(">II", png[16:24])
    rows = np.frombuffer(zlib.decompressobj().decompress(png[png.index(b"IDAT") + 4 :]), np.uint8)
    return rows.reshape(height, width + 1)[:, 1:]


@pytest.fixture(scope="module")
def run():
    return train()


@pytest.fixture(scope="module")
def render(run):
    arrays = simulated.study("eeg", 1)
    options = DataOptions(rate=128, channel_names=simulated.CHANNELS)
    dataset = load_dataset(arrays["data"], options, labels=arrays["labels"])
    return lambda **changes: render_report(
        run.results | {"mistakes": [], "suspects": []} | changes, dataset
    )


def test_sections_come_in_order(awkward_runs):
    page = (awkward_runs / "train" / "report.html").read_text(encoding="utf-8")
    order = "verdict score findings classes probabilities trials reliance learning mistakes methods"
    assert re.findall(r'<section id="(\w+)"', page) == order.split()


def test_it_gives_the_headline_the_random_split_and_every_group(run):
    assert run.headline in run.report
    assert f"claimed {run.results['random_split_balanced_accuracy']:.1%}" in run.report
    assert all(f">p{person}<" in run.report for person in range(6))


def test_the_methods_follow_the_settings():
    settings = {"band": "4,30", "reference": "average", "window": 2, "notch": "none"}
    methods = re.search(r'class="methods">(.*)</p>', train(settings=settings, seed=7).report)[1]
    for phrase in ("4 to 30 Hz", "their average", "up to 2 s", "6 people", "seed 7", "numpy"):
        assert phrase in methods
    assert "mains" not in methods


def test_a_model_at_chance_is_called_that(awkward_runs):
    page = (awkward_runs / "train" / "report.html").read_text(encoding="utf-8")
    assert "Not clearly better than guessing" in page
    assert "may say nothing about the classes" in page


def test_a_comparison_advises_no_model_that_only_guesses(awkward_runs):
    page = (awkward_runs / "compare" / "report.html").read_text(encoding="utf-8")
    assert 'id="verdict" class="poor"' in page
    assert "Take none" in page
    assert "quickest" not in page


@pytest.mark.parametrize(
    ("tones", "has_winner", "tone", "advice"),
    [
        (("good", "good"), True, "good", "Take a."),
        (("caution", "good"), True, "caution", "“a shortcut”. Take a."),
        (("poor", "poor"), True, "poor", "Take none"),
        (("good", "good"), False, "caution", "quickest or smallest of a and b."),
        (("good", "poor"), False, "caution", "only a is clearly above chance"),
    ],
)
def test_a_comparison_trusts_no_model_more_than_its_own_report(
    awkward_runs, tones, has_winner, tone, advice
):
    results = json.loads((awkward_runs / "compare" / "results.json").read_text(encoding="utf-8"))
    for model, name, own in zip(results["models"], "ab", tones, strict=True):
        model.update(name=name, verdict={"tone": own, "words": "a shortcut"})
    results.update(winner="a" if has_winner else None, contenders=list("a" if has_winner else "ab"))
    page = render_comparison(results, linked=False)
    assert f'id="verdict" class="{tone}"' in page
    assert advice in page


def test_a_shortcut_tempers_the_verdict(run):
    high = run.results | {"balanced_accuracy": {"value": 0.9, "low": 0.8, "high": 1}}
    assert wording.verdict(high | {"findings": []})[0] == "good"
    assert wording.verdict(high | {"findings": [{"kind": "shortcut"}]})[0] == "caution"


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (("COVID", "negative"), True),
        (("PD", "HC"), True),
        (("咳嗽", "其他"), True),
        (("drilling", "fire crackling"), False),
        (("anger", "sadness"), False),
    ],
)
def test_sound_concerns_health_by_its_labels(classes, expected):
    results = {"data": {"modality": "sound", "name": "clips", "classes": classes}}
    assert wording.concerns_health(results) is expected


def test_the_notice_stands_once_for_eeg_and_not_for_other_sound(run):
    assert run.report.count(NOTICE) == 1
    assert NOTICE not in train("sound").report


def test_no_csv_holds_a_formula_and_each_reads_back(awkward_runs, awkward_labels):
    paths = list(awkward_runs.rglob("predictions.csv"))
    assert len(paths) == 3
    for path in paths:
        with path.open(encoding="utf-8-sig", newline="") as file:
            assert not any(c.startswith(tuple("=+@")) for row in csv.reader(file) for c in row)
        sheet = read_sheet(path, {"label"}.__contains__)
        assert {row[1] for row in sheet.rows.values()} == set(awkward_labels)


def test_markup_in_names_is_escaped(awkward_runs):
    for path in awkward_runs.rglob("report.html"):
        page = path.read_text(encoding="utf-8")
        assert "&lt;script&gt;" in page
        assert not re.search("<script|<img", page)
    assert element("a", "<b>", title='"') == '<a title="&#34;">&lt;b&gt;</a>'


def test_each_mistake_is_drawn(awkward_runs):
    folder = awkward_runs / "train"
    mistakes = json.loads((folder / "results.json").read_text(encoding="utf-8"))["mistakes"]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert page.count('aria-label="EEG traces"') >= page.count("This item") == len(mistakes) > 0


@pytest.mark.parametrize(
    ("task", "heading"), [("regression", "Labelled 9,"), ("tags", "Tagged 9,")]
)
def test_a_wrong_number_or_tag_is_drawn_and_played_from_its_file(tmp_path, task, heading):
    table = simulated.write_study(tmp_path, "sound", people=8)
    rows = list(read_sheet(table, {"label"}.__contains__).records().values())
    for row in rows:
        row["label"] = "9" if row["label"] == "tense" or row["path"] == "take4.wav" else "1"
    run = soundmind.train(
        simulated.write_rows(table, rows),
        tmp_path / "run",
        task=task,
        model="classic",
        settings={"copies": 0, "robustness": False},
    )
    worst = re.search(r'<figure class="mistake">.*?</figure>', run.report, re.S)[0]
    for part in (heading, "Spectrogram", 'src="../take4.wav#t=0,1"', 'href="../take4.wav"'):
        assert part in worst


def test_many_doubted_labels_are_folded_and_a_few_are_drawn(render):
    case = {"item": 0, "group": "p0", "label": "calm", "predicted": "tense", "window_s": [4, 8]}
    page = render(suspects=[case | {"probability": 1 - n / 1000} for n in range(130)], typical={})
    assert page.count("Labelled calm, taken for tense") == 100
    assert page.count('aria-label="EEG traces"') == 6
    assert "94 more" in page
    assert "results.json has them all" in page


def test_what_was_measured_leads_and_puts_an_association_in_its_place(run, render):
    linked = np.zeros((4, 5))
    linked[2, 4] = 0.8
    association = run.results["association"] | {"by_channel": linked.tolist()}
    falls = {"by_band": [0, 0, 0.3, 0.1, 0.05], "by_channel": [0.01, 0.01, -0.01, 0.2]}
    page = render(
        association=association, reliance=association | falls | {"windows": 9, "intact": 1}
    )
    phrases = "needs most is alpha", "needs most is O1", "strength of each rhythm", "Hz at C3"
    assert sorted(phrases, key=page.index) == list(phrases)
    assert "band ranks 3 of 5 and that channel ranks 4 of 4" in page
    assert "did not measure" in render()


@pytest.mark.parametrize("seconds", [2, 12])
def test_every_view_of_auto_is_explained(seconds):
    arrays = simulated.study("eeg", 1, seconds=seconds)
    dataset = load_dataset(arrays["data"], DataOptions(rate=128), labels=arrays["labels"])
    for name in build_recipe("auto", "eeg").front_end(dataset).steps:
        assert len(relevance.view_meaning(f"{name} (linear)").split()) > 2


def test_every_view_of_sound_is_explained():
    embeddings = (name for own in all_encoders().values() if own.rate for name in own.outputs)
    for name in ("timbre", "fullband", "level", OWN_OUTPUT, *embeddings):
        assert len(relevance.view_meaning(f"{name} (linear)").split()) > 2, name


def test_it_says_for_which_mix_and_sensitivity_its_figures_hold(run):
    assert "mix of classes in these data: all equally common" in run.report
    assert "--sensitivity" not in run.report
    aimed = train(prevalence={"tense": 0.05}, sensitivity={"tense": 0.8})
    assert "this mix: calm 95%, tense 5%" in aimed.report
    found = aimed.results["per_class"][1]["recall"]
    assert f"80% of tense (--sensitivity). On unseen people it found {found:.1%}" in aimed.report


def test_short_names_stay_distinct_and_show_where_they_differ():
    rng = np.random.default_rng(0)
    parts = ["a_very_long_opening_of_a_name_", "north ", "south ", "1", "2", "困倦" * 9]
    for _ in range(200):
        names = list({"".join(rng.choice(parts, rng.integers(1, 6))) for _ in range(6)})
        short = wording.short_names(names)
        assert len(set(short)) == len(names)
        assert all(own.strip("…") in name for own, name in zip(short, names, strict=True))
    families = [f"{kind * 40} {end}" for kind in "ab" for end in ("dog", "cat")]
    assert all(len(own) < 31 and own[-3:] in "dog cat" for own in wording.short_names(families))


def test_trials_show_where_their_classes_differ():
    """`b` has a wave at C3 after 0.3 s, and a rhythm of 20 Hz at O1. One trial has a blink."""
    rng, times = np.random.default_rng(0), np.arange(128) / 128
    data = rng.normal(0, 5, (120, 4, 128))
    data[1::2, 2] += 10 * np.exp(-(((times - 0.3) / 0.03) ** 2))
    data[1::2, 3] += 5 * np.sin(2 * np.pi * 20 * times + rng.uniform(0, 6.3, (60, 1)))
    data[0, 0] += 200 * np.hanning(128)
    trials = train(data=list(data), labels=["a", "b"] * 60, subjects=np.arange(120) // 20)
    found = trials.results["trial_averages"]
    assert found["trials"] == [59, 60]
    for key, channel, place in (("time", "C3", 0.3), ("spectrum", "O1", 20)):
        r2, best = np.array(found[key]["r2"]), found[key]["curves"][0]
        assert best["channel"] == channel
        peak = np.diff(best["means"], axis=0).argmax()
        assert found[key]["axis"][peak] == pytest.approx(place, rel=0.1)
        assert r2[:2].max() < found[key]["r2_by_chance"] < r2.max()
    assert "at O1 and 20\N{NO-BREAK SPACE}Hz" in trials.report
    assert trials.report.count('aria-label="Class averages') == 6


def test_long_recordings_have_no_trial_averages():
    assert train(data=simulated.study("eeg", 6)["data"]).results["trial_averages"] is None


def test_only_named_channels_get_scalp_maps(run):
    unnamed = train(channel_names=None).report
    assert run.report.count("Scalp map") == 5
    assert "Scalp map" not in unnamed
    assert "<details open>" in unnamed


def test_one_channel_and_a_model_for_each_person_in_blocks():
    study = simulated.study("eeg", 2, seconds=40)
    run = soundmind.train(
        **study, model="classic", channels=["O1"], per_subject=True, full_report=True
    )
    assert run.results["split"]["unseen"] == "block"
    assert run.results["reliance"]["by_channel"] == []
    assert "same session, with a gap" in run.report
    assert "each person separately" in run.report


def test_loss_curves_survive_missing_values(render):
    loss = {"train": [0.7, 0.5, None, 0.2], "validation": []}
    first = {"fold": "1", "loss": loss, "best_epoch": 2, "test_loss": 0.4}
    page = render(fold_details=[first, {"fold": "2"}, {"fold": "3", "test_loss": 0.8}])
    assert "The test loss is <b>0.60</b>, as the mean of folds that range from 0.40" in page
    assert page.count("Loss by epoch") == 1
    assert "kept: epoch 2" in page
    assert '"nan' not in page
    assert "Loss by epoch" not in render()


def test_a_recipes_table_marks_its_chosen_cell(render):
    names = {"title": "Regions", "note": "Mind this.", "row_names": "ab", "column_names": "xy"}
    page = render(tables=[names | {"values": [[0.5, None], [0.875, 0.6]], "highlight": [1, 0]}])
    assert re.findall(r'chosen">([^<]*)', page) == ["87.5%"]
    assert "Mind this." in page


def test_thousands_of_groups_keep_the_page_small(render):
    groups = [{"group": f"g{n}", "items": 4, "balanced_accuracy": n % 5 / 4} for n in range(3000)]
    page = render(per_group=groups)
    assert "Of 3,000 people, 600 had every item right" in page
    assert len(page) < 200_000


def test_the_scalp_map_has_the_nose_up_and_the_left_on_the_left():
    field = pixels(relevance.scalp_map(("F3", "F4", "P3", "P4"), np.array([1.0, 0, 0, 0]), SIGNED))
    row, column = np.unravel_index(field.argmax(), field.shape)
    assert max(row, column) < len(field) / 2


def test_a_png_holds_its_levels():
    levels = np.arange(6).reshape(2, 3) / 5
    assert pixels(SHARES.png_address(levels)).tolist() == [[0, 51, 102], [153, 204, 255]]


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 1), (-0.13, 0.25), (0, 2400), (0, 1e-4)])
def test_ticks_enclose_their_range(low, high):
    ticks = round_ticks(low, high)
    assert ticks[0] <= low <= high <= ticks[-1]
    assert 2 <= len(set(ticks)) == len(ticks) <= 6
