"""The command, driven through real browsers."""

import csv
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest


@contextmanager
def running(study, *options):
    """Yield the command and the address that it prints. It is killed, as by a power cut."""
    timings = ["--trials", "7", "--stimulus", "0.5", "--blank", "0.1", "--rest", "0.3"]
    arguments = ["nback", "-o", study, "--no-browser", *timings, "--seed", "1", *options]
    command = [sys.executable, "-X", "utf8", "-m", "soundmind", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        try:
            yield process, re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@pytest.fixture
def command(tmp_path):
    with running(tmp_path, "--subject", "<b>小王") as started:
        yield started


# It answers from inside the page, so that a busy machine cannot make it miss a trial.
PARTICIPANT = """(codes) => new Promise((done) => {
  const stimulus = document.getElementById("stimulus"), seen = [];
  new MutationObserver(() => {
    if (stimulus.hidden) return seen.length === codes.length && done(seen);
    const code = codes[seen.length];
    seen.push(`${stimulus.className} ${stimulus.style.gridRowStart}`);
    if (code) document.dispatchEvent(new KeyboardEvent("keydown", { code }));
    if (code) document.dispatchEvent(new KeyboardEvent("keydown", { code: "KeyF" }));
  }).observe(stimulus, { attributeFilter: ["hidden"] });
  document.querySelector("#briefing button").click();
})"""


def rate_sleepiness(page, words):
    page.get_by_label(words).check()
    page.get_by_role("button", name="Start the rest").click()


def do_trials(page, codes):
    page.get_by_role("button", name="Start the task").wait_for()
    return page.evaluate(PARTICIPANT, codes)


def saved(folder, name):
    (path,) = folder.glob(f"*/{name}")
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def wait_for_trials(folder, are_saved):
    deadline = time.monotonic() + 60
    while not (any(folder.glob("*/trials.csv")) and are_saved(saved(folder, "trials.csv"))):
        assert time.monotonic() < deadline
        time.sleep(0.01)


def test_a_sitting_survives_a_closed_tab_and_saves_what_was_seen(browser, command, tmp_path):
    (process, url), began = command, datetime.now(UTC)
    context, requested, errors = browser.new_context(), [], []
    context.on("request", lambda request: requested.append(request.url))
    context.on("weberror", lambda error: errors.append(error))
    page = context.new_page()
    page.goto(url)
    page.get_by_role("button", name="Begin").click()
    rate_sleepiness(page, "Very alert")
    seen = do_trials(page, ["KeyJ", "KeyJ"])
    wait_for_trials(tmp_path, lambda rows: len(rows) > 2)
    page.close()
    assert [row["answer"] for row in saved(tmp_path, "trials.csv")[:2]] == ["", "same"]

    page = context.new_page()
    page.goto(url)
    page.get_by_role("button", name="Start the task").wait_for()
    left = 7 - len(saved(tmp_path, "trials.csv"))
    seen_later = do_trials(page, ["KeyJ"] * (left - 3) + ["KeyF", None, "KeyJ"])
    rate_sleepiness(page, "some effort")
    page.get_by_text("Everything is saved").wait_for()
    assert "--eeg FILE" in process.stdout.read()
    assert process.wait() == 0
    assert not errors
    assert all(address.startswith(url) for address in requested)

    trials = saved(tmp_path, "trials.csv")
    shown = [f"{row['shape']} {row['colour']} {row['place']}" for row in trials]
    assert (shown[:2], shown[-left:]) == (seen, seen_later)
    assert trials[0]["correct"] == trials[2]["correct"] == trials[-left]["correct"] == ""
    for number, answer in ((4, "different"), (5, ""), (6, "same")):
        row, due = trials[number], "same" if shown[number] == shown[number - 1] else "different"
        assert (row["answer"], row["correct"]) == (answer, str(int(answer == due)))
        assert bool(row["reaction_s"]) == bool(answer)

    before, after = saved(tmp_path, "rests.csv")
    assert [(row["subject"], row["label"]) for row in (before, after)] == [
        ("<b>小王", "2"),
        ("<b>小王", "8"),
    ]
    stamps = [before["started"], before["stopped"], *(row["shown"] for row in trials)]
    times = [began, *map(datetime.fromisoformat, [*stamps, after["started"], after["stopped"]])]
    assert times == sorted(times)
    assert (times[2] - times[1]).total_seconds() >= 0.299


def test_a_stopped_command_takes_the_sitting_up_and_a_stale_tab_changes_nothing(browser, tmp_path):
    page, stale = browser.new_page(), browser.new_page()
    with running(tmp_path, "--trials", "2") as (_, url):
        for tab in (stale, page):
            tab.goto(url)
            tab.get_by_label("Participant").fill("p1")
        page.get_by_role("button", name="Begin").click()
        page.get_by_label("Very alert").wait_for()
    rate_sleepiness(page, "Very alert")
    do_trials(page, [None, "KeyJ"])
    page.get_by_text("Keep this tab open").wait_for()

    with running(tmp_path, "--trials", "2") as (process, same_url):
        assert same_url == url
        wait_for_trials(tmp_path, lambda rows: rows[-1]["answer"])
        trials = saved(tmp_path, "trials.csv")
        stale.get_by_role("button", name="Begin").click()
        stale.get_by_role("button", name="Go on in this tab").click()
        stale.get_by_label("some effort").wait_for()
        rate_sleepiness(page, "some effort")
        page.get_by_text("Everything is saved").wait_for()
        assert process.wait() == 0
    assert saved(tmp_path, "trials.csv") == trials
    assert [row["answer"] for row in trials] == ["", "same"]
    assert [row["label"] for row in saved(tmp_path, "rests.csv")] == ["2", "8"]
