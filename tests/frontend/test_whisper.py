import copy
import json

import numpy as np
import pytest
import torch

from soundmind.cache import clear_cache
from soundmind.frontend.companions import whisper
from soundmind.frontend.companions.transcriber import _load
from soundmind.frontend.companions.whisper import Whisper
from soundmind.graph_layers import Value

EIGHT_BITS = Value.product

transformers = pytest.importorskip("transformers")

END, START, CHINESE, GERMAN, TRANSCRIBE, SILENCE, NO_TIMES = range(50, 57)
NAMES = ("endoftext", "startoftranscript", "zh", "de", "transcribe", "nospeech", "notimestamps")
NUMBERS = {f"<|{name}|>": number for number, name in enumerate(NAMES, END)}
CLIP = 0.1 * np.random.default_rng(0).standard_normal(20_000).astype(np.float32)


@pytest.fixture(scope="module")
def unrounded():
    """Random weights leave tokens so close that 8 bits, or sampled padding, would reorder them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(whisper, "_PADDING_STRIDE", 1)
        patch.setattr(Value, "product", lambda x, w: x @ w.reshape(len(w), -1).T)
        yield


@pytest.fixture(scope="module")
def both(tmp_path_factory, unrounded):
    """transformers' Whisper with random weights, and ours from the folder that it saves."""
    torch.manual_seed(0)
    sizes = {"layers": 2, "attention_heads": 2, "ffn_dim": 32}
    sizes = {f"{half}_{key}": sizes[key] for half in ("encoder", "decoder") for key in sizes}
    tokens = {"decoder_start_token_id": START, "begin_suppress_tokens": None}
    tokens |= dict.fromkeys(("bos_token_id", "eos_token_id", "pad_token_id"), END)
    config = transformers.WhisperConfig(vocab_size=57, d_model=128, init_std=0.2, **sizes, **tokens)
    original = transformers.WhisperForConditionalGeneration(config).eval().requires_grad_(False)
    for parameter in original.parameters():
        parameter += 0.05 * torch.randn_like(parameter)
    original.generation_config = transformers.GenerationConfig(
        lang_to_id={"<|zh|>": CHINESE, "<|de|>": GERMAN},
        task_to_id={"transcribe": TRANSCRIBE},
        no_timestamps_token_id=NO_TIMES,
        suppress_tokens=list(range(END, NO_TIMES + 1)),
        **tokens,
    )
    original.save_pretrained(folder := tmp_path_factory.mktemp("whisper"))
    return original, Whisper(folder, NUMBERS)


def probabilities(original, tokens, clip=CLIP):
    mels = transformers.WhisperFeatureExtractor()(clip, sampling_rate=16_000, return_tensors="pt")
    return (
        original(mels.input_features, decoder_input_ids=torch.tensor([tokens]))
        .logits[0]
        .softmax(-1)
    )


def test_each_token_is_the_one_that_transformers_finds_likeliest(both):
    original, ours = both
    tokens = ours.tokens(CLIP, "de", most=12, no_speech=1)
    assert len(tokens) == 12
    assert len(set(tokens)) > 2
    expected = probabilities(original, [START, GERMAN, TRANSCRIBE, NO_TIMES, *tokens])
    assert expected[3:-1, :END].argmax(-1).tolist() == tokens


def test_a_tuned_checkpoint_may_be_in_shards_of_bfloat16_with_no_settings(both, tmp_path):
    pytest.importorskip("tokenizers")
    tuned = copy.deepcopy(both[0]).bfloat16()
    tuned.save_pretrained(tmp_path, max_shard_size="300KB")
    (tmp_path / "generation_config.json").unlink()
    (tmp_path / "vocab.json").write_text(json.dumps({chr(65 + n): n for n in range(END)}))
    (tmp_path / "added_tokens.json").write_text(json.dumps(NUMBERS))
    ours, spell = _load(tmp_path)
    tokens = ours.tokens(CLIP, "zh", most=6, no_speech=1)
    expected = probabilities(tuned.float(), [START, CHINESE, TRANSCRIBE, NO_TIMES, *tokens])
    assert tokens == expected[3:-1, :END].argmax(-1).tolist() != []
    assert spell(tokens) == "".join(chr(65 + token) for token in tokens)


def test_8_bits_hardly_change_the_probabilities(both, tmp_path, monkeypatch):
    monkeypatch.setattr(Value, "product", EIGHT_BITS)
    both[0].save_pretrained(tmp_path)
    ours, tokens = Whisper(tmp_path, NUMBERS), [START, GERMAN, TRANSCRIBE, NO_TIMES]
    memory = ours._encoded(CLIP)
    found = torch.tensor(np.stack([ours._next_logits(token, memory) for token in tokens]))
    assert 1e-4 < (found.softmax(-1) - probabilities(both[0], tokens)).abs().max() < 0.15


@pytest.mark.parametrize("seconds", [1.25, 28.9, 30])
def test_a_sample_of_the_padding_gives_the_same_answer_if_its_states_are_alike(
    both, tmp_path, monkeypatch, seconds
):
    alike = copy.deepcopy(both[0])
    alike.model.encoder.embed_positions.weight.zero_()
    alike.save_pretrained(tmp_path)
    monkeypatch.setattr(whisper, "_PADDING_STRIDE", 5)
    ours, clip = Whisper(tmp_path, NUMBERS), np.resize(CLIP, round(16_000 * seconds))
    found = torch.tensor(ours._next_logits(START, ours._encoded(clip))).softmax(-1)
    np.testing.assert_allclose(found, probabilities(alike, [START], clip)[0], atol=2e-3)


def test_the_clip_attends_to_every_position_of_the_padding(both, tmp_path, monkeypatch):
    """With attention in the first layer alone, no update is borrowed before it is attended to."""
    shallow = copy.deepcopy(both[0])
    shallow.model.encoder.layers[1].self_attn.out_proj.weight.zero_()
    shallow.save_pretrained(tmp_path)
    ours = Whisper(tmp_path, NUMBERS)
    full = ours._encoded(CLIP)["cross/0/keys"]
    monkeypatch.setattr(whisper, "_PADDING_STRIDE", 5)
    sampled = ours._encoded(CLIP)["cross/0/keys"]
    assert sampled.shape[2] < full.shape[2] / 3
    np.testing.assert_allclose(sampled[:, :, :100], full[:, :, :100], atol=1e-3)


def test_either_file_of_a_graph_may_vanish_from_the_cache(both, tmp_path, empty_cache):
    both[0].save_pretrained(tmp_path)
    expected = Whisper(tmp_path, NUMBERS).tokens(CLIP, "de", most=3, no_speech=1)
    for pattern in "*encoder*.weights", "*decoder*.onnx":
        next(empty_cache.rglob(pattern)).unlink()
    assert Whisper(tmp_path, NUMBERS).tokens(CLIP, "de", most=3, no_speech=1) == expected
    clear_cache()
    assert not list(empty_cache.rglob("whisper*"))


def test_the_first_step_tells_silence_and_the_language(both):
    original, ours = both
    (first,) = probabilities(original, [START]).numpy()
    assert not ours.tokens(CLIP, "", most=4, no_speech=0.999 * first[SILENCE])
    guessed = ours.tokens(CLIP, "", most=4, no_speech=1.001 * first[SILENCE])
    language = "zh" if first[CHINESE] > first[GERMAN] else "de"
    assert guessed == ours.tokens(CLIP, language, most=4, no_speech=1)
