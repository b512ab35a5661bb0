"""Real browsers for the pages. They look up no host name, and their microphone hears a tone."""

import shutil

import numpy as np
import pytest
import soundfile

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
TENSE_HZ = 1250
CHROMIUM_FLAGS = (
    *(f"--disable-{name}" for name in ("quic", "component-update", "sync", "gpu")),
    "--disable-background-networking",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
    "--autoplay-policy=no-user-gesture-required",
    "--mute-audio",
    "--use-fake-device-for-media-stream",
    "--use-fake-ui-for-media-stream",
)
FIREFOX_PREFERENCES = {
    "network.dns.disabled": True,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    # Tabs share their processes, which makes them quicker to open.
    "fission.autostart": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "dom.ipc.keepProcessesAlive.web": 1,
    "media.autoplay.default": 0,
    # A simulated sound card, without which nothing plays and nothing is heard.
    "media.cubeb.force_mock_context": True,
    "media.cubeb.sandbox": False,
    "media.navigator.streams.fake": True,
    "media.navigator.permission.disabled": True,
    "media.navigator.audio.fake_frequency": TENSE_HZ,
}


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request, tmp_path_factory):
    api = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    path = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if path is None:
        pytest.skip(f"needs {request.param} on the PATH")
    with api.sync_playwright() as playwright:
        if request.param == "firefox":
            # This channel drives an ordinary Firefox, through WebDriver BiDi.
            options = {"channel": "moz-firefox", "firefox_user_prefs": FIREFOX_PREFERENCES}
        else:
            tone = tmp_path_factory.mktemp("microphone") / "tense.wav"
            times_s = np.arange(48_000) / 48_000
            soundfile.write(tone, 0.3 * np.sin(2 * np.pi * TENSE_HZ * times_s), 48_000)
            options = {"args": [*CHROMIUM_FLAGS, f"--use-file-for-fake-audio-capture={tone}"]}
        with playwright[request.param].launch(executable_path=path, **options) as launched:
            yield launched
