from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import save_file

from soundmind.recipes.pretrained import Weights

TENSORS = {
    "decoder.weight": torch.arange(100_000.0),
    "layers.1.bias": torch.arange(3, dtype=torch.float16),
    "layers.1.weight": torch.eye(5),
    "layers.10.weight": torch.ones(7),
    "stem.weight": torch.arange(6.0).reshape(2, 3),
}
WANTED = {name: TENSORS[name] for name in ("layers.1.bias", "layers.1.weight", "stem.weight")}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Stands in for huggingface.co, and counts the bytes that it is asked for."""
    save_file(TENSORS, path := tmp_path / "model.safetensors")
    content = path.read_bytes()
    hub = SimpleNamespace(path=path, sent=0, cached=None, answer=lambda part: (206, part))

    def get(url, *, headers, timeout):
        first, last = map(int, headers["Range"].removeprefix("bytes=").split("-"))
        status, body = hub.answer(content[first : last + 1])
        hub.sent += len(body)
        return SimpleNamespace(status_code=status, content=body)

    def whole(*arguments, **options):
        hub.sent += 0 if hub.cached else len(content)
        return str(path)

    monkeypatch.setattr("huggingface_hub.get_session", lambda: SimpleNamespace(get=get))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", whole)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_, **__: hub.cached)
    return hub


def fetched():
    return Weights("openai/whisper-small", "whisper").tensors(("stem", "layers.1."))


def test_only_the_wanted_tensors_are_downloaded(hub):
    torch.testing.assert_close(fetched(), WANTED)
    assert 0 < hub.sent < 1000


def test_a_file_in_the_hubs_cache_is_not_downloaded_again(hub):
    hub.cached = str(hub.path)
    torch.testing.assert_close(fetched(), WANTED)
    assert hub.sent == 0


@pytest.mark.parametrize(
    "answer",
    [lambda part: (200, bytes(len(part))), lambda part: (206, part[:-1])],
    ids=["ranges ignored", "cut short"],
)
def test_the_whole_file_is_taken_if_parts_are_not_served(hub, answer):
    hub.answer = answer
    torch.testing.assert_close(fetched(), WANTED)
    assert hub.sent > hub.path.stat().st_size
