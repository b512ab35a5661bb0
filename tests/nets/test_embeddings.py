import runpy
from pathlib import Path

import numpy as np
import pytest
import simulated
import torch
import transformers

from soundmind import WeightsError
from soundmind.graphs import Graph
from soundmind.nets import embeddings
from soundmind.recipes.pretrained import Weights, frozen_encoder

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
        states = ours.encoder(ours.log_mel(torch.tensor(samples)[None])[..., :-1])[-1]
        torch.testing.assert_close(original.layer_norm(states), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    ("kind", "setting"), [("WhisperEmbedding", "whisper"), ("ConvNeXtEmbedding", "convnext")]
)
def test_an_exported_encoder_agrees_with_its_module_at_any_length_and_on_silence(
    folders, kind, setting
):
    weights, module = Weights(str(folders[setting]), setting), getattr(embeddings, kind)
    graph, module = Graph(frozen_encoder(kind, weights)), module(weights.tensors(module.prefix))
    rng = np.random.default_rng(0)
    clips = [simulated.sound(rng, "calm", seconds) for seconds in (0.4, 1.2345, 5)]
    for clip in [*clips, np.zeros(16_000, np.float32)]:
        with torch.no_grad():
            expected = np.ravel(module(torch.tensor(clip)[None]))
        exported = np.ravel(list(graph({"samples": clip[None]}).values()))
        assert np.linalg.norm(exported - expected) < 0.02 * np.linalg.norm(expected)


def test_weights_of_another_kind_are_refused(folders):
    with pytest.raises(WeightsError, match="does not hold weights of the kind that whisper takes"):
        frozen_encoder("WhisperEmbedding", Weights(str(folders["convnext"]), "whisper"))
