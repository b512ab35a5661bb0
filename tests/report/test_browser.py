"""The reports as real browsers lay them out, and what a reader needs in order to judge one."""

import io
import json
import re
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import numpy as np
import pytest
import simulated
import soundfile
from PIL import Image

import soundmind

NAMES = [f"machine_hall_north_bearing_fault_type_{number:02}" for number in range(30)]
MISLABELLED, SOUNDS_LIKE = 3, 20
PROBE = """() => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  all("details").forEach(details => details.open = true);
  return {
    overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
    collapsed: all("svg").filter(svg => svg.clientWidth < 40 || svg.clientHeight < 10).length,
    active: all("script, img, iframe, object, embed, form").length,
    text: document.body.innerText,
    requests: performance.getEntriesByType("resource").map(entry => entry.name),
    addresses: all("[href], [src]").map(n => n.getAttribute("href") ?? n.getAttribute("src")),
  };
}"""
# Playwright cannot tell Firefox to lay a page out for print.
AS_PRINTED = """() => [...document.styleSheets[0].cssRules]
  .filter(rule => rule.conditionText === "print").forEach(rule => rule.media.mediaText = "all")"""


@pytest.fixture(scope="module")
def run_folder(tmp_path_factory):
    """Thirty tones of 0.25 s on each of four tapes. On the second, one has the wrong label."""
    folder, rng = tmp_path_factory.mktemp("tapes"), np.random.default_rng(0)
    times, rows = np.arange(4000) / 16_000, []
    for tape in range(4):
        steps = np.arange(30)
        steps[MISLABELLED] = SOUNDS_LIKE if tape == 1 else MISLABELLED
        tones = np.sin(2 * np.pi * 200 * 1.11 ** steps[:, None] * times).ravel()
        path = folder / f"tape #{tape} 50%&amp;.wav"
        soundfile.write(path, 0.2 * tones + rng.normal(0, 0.01, len(tones)), 16_000)
        rows += [
            {"path": path.name, "label": name, "subject": tape, "start": n / 4, "stop": (n + 1) / 4}
            for n, name in enumerate(NAMES)
        ]
    table = simulated.write_rows(folder / "study.csv", rows)
    soundmind.train(table, folder / "runs" / "first", model="classic", settings={"copies": 0})
    return folder / "runs" / "first"


@pytest.fixture
def page(browser, run_folder):
    with browser.new_page(viewport={"width": 1000, "height": 800}) as opened:
        opened.goto((run_folder / "report.html").as_uri())
        yield opened


def test_pages_fit_any_width_keep_labels_as_text_and_load_nothing(
    browser, run_folder, awkward_runs, awkward_labels
):
    own_address = r"data:.*|#\w+|[\w-]+/report\.html|(\.\./)+[^/]+\.(edf|wav)(#t=.*)?"
    with browser.new_page() as page:
        for folder in (awkward_runs / "train", awkward_runs / "compare", run_folder):
            # Without its security policy, so that the page is seen to be safe by itself.
            bare = re.sub(r"<meta http-equiv.*", "", (folder / "report.html").read_text("utf-8"))
            page.set_content(bare)
            for width in (320, 1100):
                page.set_viewport_size({"width": width, "height": 800})
                seen = page.evaluate(PROBE)
                assert seen["overflow"] == seen["collapsed"] == seen["active"] == 0, (folder, width)
            assert folder == run_folder or all(label in seen["text"] for label in awkward_labels)
            assert seen["requests"] == []
            assert all(re.fullmatch(own_address, address) for address in seen["addresses"])


def test_every_suspect_has_its_label_its_prediction_and_a_file_that_opens(page, run_folder):
    results = json.loads((run_folder / "results.json").read_text(encoding="utf-8"))
    [finding] = (own for own in results["findings"] if own["kind"] == "suspect-label")
    suspects = page.locator(".suspect")
    assert f"contradict {suspects.count()} label" in finding["message"]
    wording = f"Labelled {NAMES[MISLABELLED]}, taken for {NAMES[SOUNDS_LIKE]}"
    assert wording in suspects.first.inner_text()
    links = page.locator("#mistakes a, #suspects a")
    for address, text in links.evaluate_all("all => all.map(a => [a.href, a.textContent])"):
        assert Path(url2pathname(urlparse(address).path)).samefile(run_folder / text)
    assert links.count() >= 6
    assert str(run_folder.parents[1]) not in page.content()


def test_the_players_play_the_span_and_a_typical_one_of_each_class(page):
    play = """audio => new Promise((done, fail) => {
        let start;
        audio.onerror = () => fail(audio.error.message);
        audio.onloadedmetadata = () => start = audio.currentTime;
        audio.onpause = () => done([start, audio.ended]);
        audio.play();
    })"""
    assert page.evaluate("[...document.querySelectorAll('audio')].every(a => !a.readyState)")
    players = page.locator(".mistake").first.locator("audio").all()
    heard = [player.evaluate(play) for player in players]
    assert heard == [[number / 4, False] for number in (MISLABELLED, MISLABELLED, SOUNDS_LIKE)]
    assert "data:audio" not in page.content()


def test_thirty_long_names_keep_their_counts_and_differ(page):
    matrix = page.locator("#classes .heat")
    for scope in ("row", "col"):
        shown = matrix.locator(f"th[scope={scope}]").all_inner_texts()
        assert [name.strip()[-2:] for name in shown] == [name[-2:] for name in NAMES]
    assert sum(int(text or 0) for text in matrix.locator("tbody td").all_inner_texts()) == 120
    box = matrix.bounding_box()
    assert box["x"] + box["width"] <= 1000


def test_folded_lists_and_the_whole_matrix_are_printed(page):
    folded = page.locator("details:not([open]) > :not(summary)").first
    assert not folded.evaluate("list => list.checkVisibility()")
    page.evaluate(AS_PRINTED)
    assert folded.evaluate("list => list.checkVisibility()")
    page.set_viewport_size({"width": 670, "height": 800})
    box = page.locator("#classes .heat").bounding_box()
    assert box["x"] + box["width"] <= 670


@pytest.mark.parametrize("browser", ["chromium"], indirect=True)
def test_forced_dark_mode_keeps_a_heat_table_readable(page):
    table = page.locator("#reliance .heat")
    usual = table.screenshot()
    page.context.new_cdp_session(page).send("Emulation.setAutoDarkModeOverride", {"enabled": True})
    page.emulate_media(color_scheme="dark")
    assert table.screenshot() == usual
    # On a light desktop, Chromium darkens the page whatever it asks for, and all text turns white.
    page.emulate_media(color_scheme="light")
    brightness = np.array(Image.open(io.BytesIO(table.screenshot())).convert("L"))
    inside = """table => [...table.querySelectorAll("tbody td")].map(
        cell => [cell.offsetTop + 4, cell.offsetLeft + 4])"""
    rows, columns = np.transpose(table.evaluate(inside))
    assert 60 < brightness[rows, columns].max() < 120


def test_eeg_is_drawn_on_the_files_clock_with_the_channel_that_matters(tmp_path):
    rng, rows = np.random.default_rng(0), []
    channels = [f"E{number}" for number in range(20)]
    for person in range(8):
        samples = rng.normal(0, 10, (20, 16 * 128))
        # E13 has a rhythm in the first half, and for one person in the second too.
        stop = (16 if person == 2 else 8) * 128
        samples[13, :stop] += 8 * np.sin(2 * np.pi * 10 * np.arange(stop) / 128)
        samples[6, 8 * 128 + 50 :: 128] += 60 * (person == 2)
        path = simulated.write_edf(tmp_path / f"{person}.edf", samples, channels=channels)
        rows += [
            {"path": path.name, "label": label, "subject": person, "start": at, "stop": at + 4}
            for label, at in (("a", 0), ("a", 4), ("b", 8), ("b", 12))
        ]
    table = simulated.write_rows(tmp_path / "study.csv", rows)
    run = soundmind.train(table, tmp_path / "run", model="classic")
    figure = re.search(r"This item.*?</figure>", run.report, re.S)[0]
    start = run.results["mistakes"][0]["start"]
    assert start >= 8
    assert f">../<wbr>2.edf</a>, {start:g} to {start + 4:g} s" in figure
    assert {"E13", "E6", f"{start:g} s"} <= set(re.findall(r">([^<]+)</text>", figure))
