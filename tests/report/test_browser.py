"""The pages as Chromium lays them out."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest
import simulated

import soundmind

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser"))), None)
pytestmark = pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH")

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --dump-dom"
)
WIDTHS = (320, 1100)
# Frames give exact widths, where a window has a least one.
PROBE = """<script>onload = () => {
  const seen = [...document.querySelectorAll("iframe")].map(({name, contentWindow: frame}) => {
    const page = frame.document, root = page.documentElement;
    page.querySelectorAll("details").forEach(details => details.open = true);
    return [name, {
      overflow: root.scrollWidth - root.clientWidth,
      text: page.body.innerText,
      active: page.querySelectorAll("script, img, iframe, object, embed, form").length,
      requests: frame.performance.getEntriesByType("resource").map(entry => entry.name),
      addresses: [...page.querySelectorAll("[href], [src]")].map(
        node => node.getAttribute("href") ?? node.getAttribute("src")),
      collapsed: [...page.querySelectorAll("svg")].filter(
        svg => svg.clientWidth < 40 || svg.clientHeight < 10).length,
    }];
  });
  document.body.textContent = JSON.stringify(Object.fromEntries(seen));
}</script>"""


@pytest.fixture(scope="module")
def seen(awkward_runs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    pages = {
        name: (awkward_runs / name / "report.html").read_text(encoding="utf-8")
        for name in ("train", "compare")
    }
    crowd = simulated.study("sound", people=21, seconds=0.3)
    crowd |= {"labels": [f"class {n % 14}" for n in range(42)], "subjects": None}
    pages["crowd"] = soundmind.train(**crowd, model="classic").report
    # Without its security policy, so that the page is seen to be safe by itself.
    frames = [
        f'<iframe name="{name} {width}" width={width} srcdoc="{html.escape(bare)}"></iframe>'
        for name, page in pages.items()
        for bare in [re.sub(r"<meta http-equiv.*", "", page)]
        for width in WIDTHS
    ]
    probe = folder / "probe.html"
    probe.write_text(f"<meta charset=utf-8>{PROBE}{''.join(frames)}", encoding="utf-8")
    command = [CHROMIUM, *FLAGS.split(), f"--user-data-dir={folder / 'profile'}", probe.as_uri()]
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        command.insert(1, "--no-sandbox")
    dom = subprocess.run(command, capture_output=True, check=True, timeout=120).stdout.decode()
    found = json.loads(html.unescape(re.search(r"<body>(.*)</body>", dom, re.S)[1]))
    assert len(found) == len(frames)
    return found


def test_no_page_scrolls_sideways(seen):
    assert {name: page["overflow"] for name, page in seen.items()} == dict.fromkeys(seen, 0)


def test_every_drawing_has_room(seen):
    assert {name: page["collapsed"] for name, page in seen.items()} == dict.fromkeys(seen, 0)


def test_labels_stay_text(seen, awkward_labels):
    for name in ("train 320", "compare 320"):
        assert all(label in seen[name]["text"] for label in awkward_labels)
    assert not any(page["active"] for page in seen.values())


def test_nothing_is_requested_from_outside(seen):
    for page in seen.values():
        assert page["requests"] == []
        own = r"data:.*|#\w+|[\w-]+/report\.html|\.\./[^/]+\.edf"
        assert all(re.fullmatch(own, address) for address in page["addresses"])
