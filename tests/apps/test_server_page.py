"""The service's page, in real browsers."""

import re
import threading

import deployed
import numpy as np
import pytest
import simulated

from soundmind import train
from soundmind.apps.live.session import Session
from soundmind.runtime.decisions import Calibration
from soundmind.runtime.remembered import ReadingOptions
from soundmind.tasks import Quantity, Tags
from soundmind.tasks.events.target import EventDecider, Events

api = pytest.importorskip("playwright.sync_api", reason="needs playwright")

MARKUP = "<img src=x onerror=alert(1)>"
NO_ANSWER = "The service does not answer. Is it still running?"
PATIENCE = {"timeout": 60_000}
DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
IS_DRAWN = """(canvas) => {
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  return data.some((red, at) => at % 4 === 0 && red === 0x1f && data[at + 2] === 0x9b);
}"""


@pytest.fixture
def page(browser):
    page = browser.new_page(viewport={"width": 360, "height": 740})
    requested, errors = [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda note: "Security Policy" in note.text and errors.append(note.text))
    yield page
    assert not errors
    assert all(url.startswith(page.url) for url in requested)
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.close()


def test_a_dropped_file_shows_its_verdict_signal_and_timeline(page, tmp_path):
    np.save(tmp_path / "a.npy", deployed.eeg_of(("tense", 6)))
    with deployed.serving(deployed.eeg_file(classes=("calm", MARKUP))) as address:
        page.goto(f"http://{address}/")
        api.expect(page.get_by_text("Drop a recording")).to_be_visible(**PATIENCE)
        api.expect(page.get_by_text("Use the microphone")).to_be_hidden()
        page.evaluate(DROP, ["<b>.npy", list((tmp_path / "a.npy").read_bytes())])
        api.expect(page.get_by_role("alert")).to_contain_text("<b>.npy has no sampling", **PATIENCE)
        api.expect(page.get_by_role("alert")).to_contain_text("rate. Check “Rate in Hz” above.")
        page.get_by_label("Rate in Hz").press_sequentially("128")
        page.get_by_label("Channels, in").press_sequentially(",".join(simulated.CHANNELS))
        page.keyboard.press("Tab")
        api.expect(page.locator("#label")).to_have_text(MARKUP, **PATIENCE)
        api.expect(page.get_by_role("alert")).to_be_hidden()
        assert [canvas.evaluate(IS_DRAWN) for canvas in page.locator("canvas").all()] == [True] * 2
        page.locator("#timeline").hover(position={"x": 200, "y": 20})
        api.expect(page.locator("#reading")).to_contain_text("2.0 to 4.0 s")
        assert page.locator("img, b").count() == 0


def test_several_files_are_read_as_in_training_until_the_model_changes(page, tmp_path):
    for label in simulated.CLASSES:
        np.save(tmp_path / f"{label}.npy", deployed.eeg_of((label, 4), rate=256))
    (tmp_path / "broken.edf").write_bytes(b"")
    with deployed.serving(deployed.eeg_file(reading=ReadingOptions(rate=256))) as address:
        page.goto(f"http://{address}/")
        api.expect(page.get_by_text("no diagnosis")).to_be_visible()
        page.get_by_text("Drop a recording").wait_for()
        page.locator("#file").set_input_files(sorted(tmp_path.iterdir()))
        page.get_by_text("3 files").wait_for()
        api.expect(page.get_by_role("alert")).not_to_contain_text("--")
        page.get_by_role("button", name="Use the model's own").click()
        page.get_by_role("button", name="tense.npy: tense").click()
        api.expect(page.locator("#label")).to_have_text("tense")
        api.expect(page.get_by_role("button", name="calm.npy: calm")).to_be_visible()
        api.expect(page.get_by_role("alert")).to_contain_text("broken.edf is empty")
    with deployed.serving(deployed.eeg_file(classes=("awake", "tired")), like=address):
        api.expect(page.locator("h1")).to_have_text("awake or tired", **PATIENCE)
        api.expect(page.locator("#result")).to_be_hidden()


def test_a_detector_lists_its_events_in_a_sound_that_states_no_rate(page, tmp_path):
    samples = simulated.sound(np.random.default_rng(0), "calm", 6)
    samples[32_000:64_000] = 0.3 * np.sin(2 * np.pi * 1250 * np.arange(32_000) / 16_000)
    np.save(tmp_path / "a.npy", samples)
    decider = EventDecider(
        usual=(0, 0), thresholds=(0.5, 0.5), false_alarms=5, allotted=(0.5, 0.5), spread=1
    )
    detector = deployed.sound_file(
        target=Events(classes=simulated.CLASSES, hop_s=0.5),
        calibration=Calibration(decider=decider, item_novelty=50, window_novelty=50),
    )
    with deployed.serving(detector) as address:
        page.goto(f"http://{address}/")
        api.expect(page.locator("h1")).to_have_text("Finds calm, tense", **PATIENCE)
        page.locator("#file").set_input_files(tmp_path / "a.npy")
        page.get_by_role("button", name="Use the model's own").click()
        api.expect(page.locator("#events")).to_contain_text("tense from 2.0 to 4.0 s", **PATIENCE)


def test_it_asks_only_for_what_the_model_reads(page):
    with deployed.serving(deployed.text_file()) as address:
        page.goto(f"http://{address}/")
        api.expect(page.get_by_label("What is said")).to_be_visible(**PATIENCE)
        api.expect(page.get_by_label("Face")).to_be_hidden()


def test_the_microphone_is_predicted_while_the_service_answers(page, monkeypatch):
    is_working, feed = threading.Event(), Session.feed
    is_working.set()
    monkeypatch.setattr(Session, "is_quick", lambda *_: False)
    monkeypatch.setattr(Session, "feed", lambda *given: is_working.wait(60) and feed(*given))
    with deployed.serving(deployed.sound_file(), token=deployed.TOKEN) as address:
        page.goto(f"http://{address}/")
        page.get_by_label("token").fill("wrong")
        page.keyboard.press("Enter")
        api.expect(page.get_by_role("alert")).to_contain_text("not the token", **PATIENCE)
    page.get_by_label("token").fill(deployed.TOKEN)
    page.keyboard.press("Enter")
    api.expect(page.get_by_role("alert")).to_contain_text("does not answer", **PATIENCE)
    with deployed.serving(deployed.sound_file(), token=deployed.TOKEN, like=address):
        page.get_by_role("button", name="Use the microphone").click()
        api.expect(page.locator("#label")).to_have_text("tense", **PATIENCE)
        assert page.locator("#signal").evaluate(IS_DRAWN)
        is_working.clear()
        api.expect(page.locator("#verdict")).to_be_hidden(**PATIENCE)
        api.expect(page.get_by_role("status")).to_contain_text("may be stalled")
        is_working.set()
        api.expect(page.locator("#verdict")).to_be_visible(**PATIENCE)
    api.expect(page.locator("#error")).to_contain_text("is lost", **PATIENCE)
    api.expect(page.locator("#verdict")).to_be_hidden()
    page.get_by_role("button", name="Use the microphone").click()
    api.expect(page.get_by_role("alert")).to_have_text(NO_ANSWER, **PATIENCE)


@pytest.mark.parametrize(
    ("target", "answer"),
    [(Quantity(), r"^[\d.]+ \(90% interval [\d.]+ to"), (Tags(classes=("calm", MARKUP)), "^<img")],
    ids=["regression", "tags"],
)
def test_a_number_or_tags_are_shown_and_drawn(page, tmp_path, target, answer):
    simulated.write_edf(tmp_path / "a.edf", simulated.eeg(np.random.default_rng(1), "tense"))
    study = simulated.study("eeg", 14, seconds=4)
    calm, tense = (1, 5) if target.task == "regression" else (["calm"], [MARKUP])
    study["labels"] = [calm, tense] * 14
    with deployed.serving(train(**study, task=target.task, model="classic").model.file) as address:
        page.goto(f"http://{address}/")
        api.expect(page.locator("#about")).to_contain_text(target.metric.capitalize(), **PATIENCE)
        page.evaluate(DROP, ["a.edf", list((tmp_path / "a.edf").read_bytes())])
        api.expect(page.locator("#label")).to_have_text(re.compile(answer), **PATIENCE)
        assert page.locator("#timeline").evaluate(IS_DRAWN)
