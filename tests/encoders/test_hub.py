import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from types import SimpleNamespace

import pytest
import torch
from huggingface_hub import try_to_load_from_cache
from safetensors.torch import save_file

from soundmind.encoders import hub as fetching
from soundmind.encoders.encoder import Weights
from soundmind.encoders.whisper import prefixes
from soundmind.frontend.companions.transcriber import REVISIONS

NAME, PREFIXES = "openai/whisper-small", ("stem", "layers.1.")
TENSORS = {
    "decoder.weight": torch.arange(100_000.0),
    "layers.1.bias": torch.arange(3, dtype=torch.float16),
    "layers.1.weight": torch.eye(5, dtype=torch.bfloat16),
    "layers.10.weight": torch.ones(7),
    "stem.weight": torch.arange(6.0).reshape(2, 3),
}
WANTED = {name: TENSORS[name] for name in ("layers.1.bias", "layers.1.weight", "stem.weight")}
FAULTS = {
    "busy": lambda part: (503, b""),
    "too many": lambda part: (429, b""),
    "hung up": lambda part: None,
    "cut short": lambda part: (206, part[:-1]),
    "damaged": lambda part: (206, part[:-1] + bytes([part[-1] ^ 1])),
}


class Ranges(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server.hub
        first, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
        part = hub.content[first : last + 1]
        hub.asked.append(part)
        if answer := hub.fault(part) if hub.fails(len(hub.asked)) else (206, part):
            self.send_response(answer[0])
            self.send_header("Content-Length", str(len(answer[1])))
            self.end_headers()
            self.wfile.write(answer[1])

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A server on loopback in place of huggingface.co, whose nth answer can be made to fail."""
    save_file(TENSORS, path := tmp_path / "model.safetensors")
    hub = SimpleNamespace(path=path, content=path.read_bytes(), asked=[], wholes=0)
    hub.fails = lambda number: False

    def whole(*arguments, **options):
        hub.wholes += 1
        return str(path)

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as server:
        server.hub, url = hub, f"http://127.0.0.1:{server.server_port}/"
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr("huggingface_hub.hf_hub_url", lambda *_, **__: url)
        monkeypatch.setattr("huggingface_hub.hf_hub_download", whole)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(fetching, "_PAUSES_S", (0, 0, 0))
        digest = hashlib.sha256(b"".join(fetching._excerpt(url, PREFIXES))).hexdigest()
        monkeypatch.setitem(fetching.EXCERPT_DIGESTS, (NAME, len(PREFIXES)), digest)
        hub.asked.clear()
        yield hub
        server.shutdown()


def assert_fetched():
    with Weights(NAME, "whisper").opened(PREFIXES) as tensors:
        fetched = {name: tensor.tolist() for name, tensor in tensors.items()}
    assert fetched == {name: tensor.tolist() for name, tensor in WANTED.items()}


def test_only_the_wanted_tensors_are_downloaded(hub):
    assert_fetched()
    assert 0 < sum(map(len, hub.asked)) < 1000
    assert not hub.wholes


def test_a_file_in_the_hubs_cache_is_not_downloaded_again(hub, tmp_path):
    folder = tmp_path / "hub/models--openai--whisper-small/snapshots" / REVISIONS[NAME]
    folder.mkdir(parents=True)
    cached = hub.path.rename(folder / hub.path.name)
    assert try_to_load_from_cache(NAME, cached.name, revision=REVISIONS[NAME]) == str(cached)
    assert_fetched()
    assert (hub.asked, hub.wholes) == ([], 0)


@pytest.mark.parametrize("failing", [1, 2, 4], ids=["length", "header", "tensor"])
@pytest.mark.parametrize("fault", FAULTS)
def test_one_bad_answer_costs_neither_the_result_nor_the_whole_file(hub, fault, failing):
    hub.fault, hub.fails = FAULTS[fault], failing.__eq__
    assert_fetched()
    assert not hub.wholes


@pytest.mark.parametrize("fault", [*FAULTS, "ranges ignored"])
def test_the_whole_file_is_taken_if_parts_keep_failing(hub, fault):
    hub.fault = FAULTS.get(fault, lambda part: (200, bytes(len(part))))
    hub.fails = lambda number: number > 2
    assert_fetched()
    assert hub.wholes == 1


@pytest.mark.parametrize("depth", [3, 6, 9])
def test_every_excerpt_that_a_recipe_takes_has_a_digest(depth):
    assert all((name, len(prefixes(depth))) in fetching.EXCERPT_DIGESTS for name in REVISIONS)
