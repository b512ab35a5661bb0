import runpy
from pathlib import Path

import numpy as np
import pytest
import simulated
import torch
import transformers
from safetensors.torch import save_file

import soundmind
from soundmind import WeightsError
from soundmind.encoders.encoder import Weights, all_encoders, frozen_encoder
from soundmind.graphs import Graph
from soundmind.nets.pretrained import embeddings
from soundmind.nets.pretrained.convnext import ConvNeXt
from soundmind.nets.pretrained.whisper import WhisperEncoder

QUICK = Path(__file__).parents[1] / "recipes" / "quick" / "auto.py"


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return runpy.run_path(str(QUICK))["settings"]("sound", tmp_path_factory.mktemp("weights"))


def test_our_whisper_encoder_and_spectrogram_are_the_originals():
    sizes = {"d_model": 128, "encoder_attention_heads": 2, "encoder_ffn_dim": 512}
    config = transformers.WhisperConfig(
        **sizes, encoder_layers=2, decoder_layers=0, decoder_attention_heads=2
    )
    original = transformers.WhisperModel(config).encoder.eval()
    ours = embeddings.WhisperEmbedding(original.state_dict())
    samples = simulated.sound(np.random.default_rng(0), "calm", 30)
    features = transformers.WhisperFeatureExtractor()(
        samples, sampling_rate=16_000, return_tensors="pt"
    )
    with torch.no_grad():
        expected = original(features.input_features).last_hidden_state
        states = ours.encoder(ours.log_mel(torch.tensor(samples)[None])[..., :-1])[-1].states
        torch.testing.assert_close(original.layer_norm(states), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("kind", "setting"), [("WhisperEmbedding", "whisper"), ("ConvNeXtEmbedding", "convnext")]
)
def test_an_exported_encoder_agrees_with_its_module_at_any_length_and_on_silence(
    folders, kind, setting
):
    weights, module = Weights(str(folders[setting]), setting), getattr(embeddings, kind)
    encoder = all_encoders()[setting]
    graph = Graph(frozen_encoder(encoder, weights))
    module = module(weights.tensors(module.prefixes))
    assert graph.outputs == encoder.outputs
    rng = np.random.default_rng(0)
    clips = [simulated.sound(rng, "calm", seconds) for seconds in (0.4, 1.2345, 5)]
    for clip in [*clips, np.zeros(16_000, np.float32)]:
        with torch.no_grad():
            expected = np.hstack(module(torch.tensor(clip)[None]))
        exported = np.hstack(list(graph({"samples": clip[None]}).values()))
        assert np.linalg.norm(exported - expected) < 0.02 * np.linalg.norm(expected)


def test_padding_with_silence_hardly_moves_the_picture_embedding():
    torch.manual_seed(0)
    module = embeddings.ConvNeXtEmbedding(ConvNeXt(widths=(8, 8, 8, 8)).state_dict())
    rng = np.random.default_rng(0)
    clip, noise = simulated.sound(rng, "calm", 2), rng.standard_normal(32_000, np.float32)
    with torch.no_grad():
        alone, padded, other = (
            module(torch.tensor(samples)[None])[0]
            for samples in (clip, np.pad(clip, (0, 48_000)), noise)
        )
    assert (padded - alone).norm() < 0.25 * (other - alone).norm()


def test_high_effort_adds_whisper_views_and_leaves_the_others_as_they_are(tmp_path):
    torch.manual_seed(0)
    whole = WhisperEncoder(bands=80, width=64, depth=12).state_dict(prefix="model.encoder.")
    save_file(whole, tmp_path / "model.safetensors")
    weights, clip = Weights(str(tmp_path), "whisper"), torch.randn(1, 8000)
    modules = [
        kind(weights.tensors(kind.prefixes))
        for kind in (embeddings.WhisperEmbedding, embeddings.DeepWhisperEmbedding)
    ]
    assert [len(module.encoder.layers) for module in modules] == [6, 9]
    normal, high = (dict(zip(module.outputs, module(clip), strict=True)) for module in modules)
    torch.testing.assert_close({name: high[name] for name in normal}, normal)
    assert len({float(view.detach().sum()) for view in high.values()}) == 6


def test_a_model_of_high_effort_learns_and_predicts(folders, tmp_path):
    study = simulated.study("sound", 4)
    more = {"effort": "high", "second_convnext": folders["convnext"]}
    run = soundmind.train(**study, settings=folders | more, output=tmp_path / "run")
    model = soundmind.load(tmp_path / "run" / "model.smind")
    assert run.results["balanced_accuracy"]["value"] > 0.9
    assert len(model.manifest.front_end.encoders) == 3
    assert model.predict(study["data"][0], rate=study["rate"]).label == study["labels"][0]


def test_weights_of_another_kind_are_refused(folders):
    with pytest.raises(WeightsError, match="does not hold weights of the kind that whisper takes"):
        frozen_encoder(all_encoders()["whisper"], Weights(str(folders["convnext"]), "whisper"))
