import runpy
from pathlib import Path

import identities
import numpy as np
import pytest
import simulated
import tiny_sound
import torch
from mobilenet import MobileNetV3Small
from safetensors.torch import load_file, save_file
from transformers import WhisperConfig, WhisperModel, audio_utils

import soundmind
from soundmind import WeightsError
from soundmind.encoders import listening
from soundmind.encoders.convnext import EVENT_CONVNEXT
from soundmind.encoders.encoder import Weights, all_encoders, frozen_encoder
from soundmind.encoders.whisper import EVENT_WHISPER
from soundmind.graph_layers import Value, finish
from soundmind.graphs import Graph
from soundmind.papers.convnext_feca.convnext import ConvNeXt

QUICK = Path(__file__).parents[1] / "recipes" / "quick" / "auto.py"
CLIPS = [
    simulated.sound(np.random.default_rng(0), "calm", 0.4),
    np.pad(simulated.sound(np.random.default_rng(0), "calm", 1.2345), (0, 7001)),
    np.zeros(16_000, np.float32),
]


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return runpy.run_path(str(QUICK))["settings"]("sound", tmp_path_factory.mktemp("weights"))


@pytest.fixture(params=["8 bits", "32 bits"])
def tolerance(request, monkeypatch):
    """Without the rounding, which could hide a small fault, a graph must match its reference."""
    if request.param == "8 bits":
        return 0.03
    monkeypatch.setattr(Value, "product", lambda x, w: x @ w.reshape(len(w), -1).T)
    return 1e-4


def built(name, folder):
    encoder = all_encoders()[name]
    graph = Graph(encoder.export(Weights(str(folder), name)))
    assert graph.outputs == encoder.outputs
    return graph


def stirred(network):
    """No norm or gain keeps the value that it starts with, under which it would do nothing."""
    for parameter in network.requires_grad_(False).parameters():
        if parameter.ndim == 1:
            parameter += 0.3 * torch.randn_like(parameter)
    return network.eval()


def reference_bels(clip, frame, bands):
    """(bands, frames), as transformers makes them for Whisper."""
    centred = clip - clip.mean()
    bels = audio_utils.spectrogram(
        centred / max(np.abs(centred).max(), 1e-9),
        audio_utils.window_function(frame, "hann"),
        frame,
        160,
        power=2,
        mel_filters=audio_utils.mel_filter_bank(
            frame // 2 + 1, bands, 0, 8000, 16_000, "slaney", "slaney"
        ),
        log_mel="log10",
    )
    return torch.tensor(np.maximum(bels, bels.max() - 8))


def audible(clip, frame=400, bands=80):
    heard = listening.audible(listening.log_mel(frame=frame, bands=bands)).reshape(1, -1)
    return Graph(finish({"heard": heard}))({"samples": clip[None]})["heard"][0]


def assert_near(found, expected, tolerance):
    assert found.shape == expected.shape
    assert np.linalg.norm(found - expected) < tolerance * np.linalg.norm(expected)


def test_whisper_pools_the_states_of_the_original(tolerance, tmp_path):
    torch.manual_seed(0)
    sizes = {"d_model": 128, "encoder_attention_heads": 2, "encoder_ffn_dim": 512, "init_std": 0.06}
    tokens = {f"{name}_token_id": 0 for name in ("pad", "bos", "eos", "decoder_start")}
    decoder = {"decoder_layers": 0, "decoder_attention_heads": 2, "vocab_size": 1, **tokens}
    original = stirred(WhisperModel(WhisperConfig(**sizes, **decoder, encoder_layers=7)).encoder)
    save_file(original.state_dict(prefix="model.encoder."), tmp_path / "model.safetensors")
    graph, states, neurons = built("whisper", tmp_path), [], []
    for layer in original.layers:
        layer.register_forward_hook(lambda _, __, result: states.append(result[0].numpy()))
        layer.fc2.register_forward_pre_hook(lambda _, given: neurons.append(given[0][0].numpy()))
    for clip in CLIPS:
        states.clear()
        neurons.clear()
        # Its own `forward` takes nothing but 30 s.
        first = torch.nn.functional.gelu(original.conv1((reference_bels(clip, 400, 80) + 4) / 4))
        hidden = torch.nn.functional.gelu(original.conv2(first)).T[None]
        hidden = hidden + original.embed_positions.weight[: hidden.shape[1]]
        for layer in original.layers:
            hidden = layer(hidden, None)
        shares = audible(clip)[::2].clip(1e-6)
        shares /= shares.sum()
        moments = [[shares @ s, np.sqrt(shares @ (s - shares @ s) ** 2)] for s in states]
        expected = {f"whisper_neurons_{n}": shares @ neurons[n - 1] for n in (4, 5, 6)}
        expected |= {
            "whisper_early": np.ravel(moments[:3]),
            "whisper_middle": np.ravel(moments[3:6]),
        }
        for name, found in graph({"samples": clip[None]}).items():
            assert_near(found, expected[name][None], tolerance)


def test_convnext_pools_the_hidden_units_of_the_trainable_network(tolerance, tmp_path):
    torch.manual_seed(0)
    network = stirred(ConvNeXt(widths=(16, 24, 32, 8), depths=(1, 2, 4, 1)))
    save_file(network.state_dict(), tmp_path / "model.safetensors")
    graph, neurons = built("second_convnext", tmp_path), []
    for block in network.stages[2].blocks:
        block.mlp["fc2"].register_forward_pre_hook(lambda _, given: neurons.append(given[0][0]))
    for clip in CLIPS:
        bels = reference_bels(clip, 1024, 192)
        network(((bels - bels.max() + 4) / 2).flip(0).expand(1, 3, -1, -1))
        units = torch.cat(neurons[-3:], dim=2).mean(dim=0).numpy()
        shares = audible(clip, 1024, 192)[: 16 * len(units)].reshape(-1, 16).mean(axis=1)
        expected = np.average(units, axis=0, weights=shares.clip(1e-6))
        assert_near(graph({"samples": clip[None]})["second_convnext"], expected[None], tolerance)


def test_mobilenet_pools_the_maps_of_the_published_network(tmp_path):
    folder, network = identities.random_mobilenet(tmp_path), MobileNetV3Small().eval()
    assert sum(parameter.numel() for parameter in network.parameters()) == 927_008
    network.load_state_dict(load_file(folder / "model.safetensors"))
    save_file(stirred(network).state_dict(), tmp_path / "model.safetensors")
    pictures = np.random.default_rng(0).uniform(0, 255, (3, 224, 224, 3)).astype(np.float32)
    pixels = (pictures / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    planes = torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)
    stages, mirrored = network(planes), network(planes.flip(3))
    bands = [
        torch.nn.functional.adaptive_avg_pool2d((one + other) / 2, (7, 1)).flatten(1)
        for one, other in zip(stages[1:5], mirrored[1:5], strict=True)
    ]
    found = built("mobilenet", tmp_path)({"pictures": pictures})
    assert_near(found["face"], stages[-1].mean(dim=(2, 3)).numpy(), 1e-4)
    assert_near(found["face_bands"], np.hstack(bands), 1e-4)


def test_a_sound_is_audible_and_the_silence_or_background_around_it_is_not():
    rng = np.random.default_rng(0)
    sound = simulated.sound(rng, "calm", 1)
    for background in 0, 0.03 * sound.std():
        heard = audible(np.pad(sound, 16_000) + background * rng.standard_normal(48_000, "f"))
        assert heard[105:195].mean() > 0.8
        assert not np.r_[heard[:95], heard[205:]].any()


def test_padding_with_silence_hardly_moves_the_picture_embedding(folders):
    graph = built("convnext", folders["convnext"])
    rng = np.random.default_rng(0)
    clip, noise = simulated.sound(rng, "calm", 2), rng.standard_normal(32_000, np.float32)
    alone, padded, other = (
        graph({"samples": samples[None]})["convnext"]
        for samples in (clip, np.pad(clip, (0, 48_000)), noise)
    )
    assert np.linalg.norm(padded - alone) < 0.25 * np.linalg.norm(other - alone)


def test_high_effort_adds_a_whisper_view_and_leaves_the_others_as_they_are(tmp_path):
    tiny_sound.whisper_weights(tmp_path, depth=12)
    normal, high = (
        built(name, tmp_path)({"samples": CLIPS[0][None]}) for name in ("whisper", "deep_whisper")
    )
    np.testing.assert_equal({name: high[name] for name in normal}, normal)
    assert len({float(view.sum()) for view in high.values()}) == 6


def test_a_model_of_high_effort_learns_and_predicts(folders, tmp_path):
    study = simulated.study("sound", 4)
    more = {"effort": "high", "second_convnext": folders["convnext"]}
    run = soundmind.train(**study, settings=folders | more, output=tmp_path / "run")
    model = soundmind.load(tmp_path / "run" / "model.smind")
    assert run.results["balanced_accuracy"]["value"] > 0.9
    assert len(model.manifest.front_end.encoders) == 3
    assert model.predict(study["data"][0], rate=study["rate"]).label == study["labels"][0]


def test_clearing_the_cache_removes_a_graph(folders, empty_cache):
    frozen_encoder(all_encoders()["whisper"], Weights(str(folders["whisper"]), "whisper"))
    assert list(empty_cache.rglob("*.onnx"))
    soundmind.clear_cache()
    assert not list(empty_cache.rglob("*.onnx"))


def test_weights_of_another_kind_are_refused(folders):
    with pytest.raises(WeightsError, match="does not hold weights of the kind that whisper takes"):
        frozen_encoder(all_encoders()["whisper"], Weights(str(folders["convnext"]), "whisper"))


@pytest.mark.parametrize(
    ("name", "for_events"), [("whisper", EVENT_WHISPER), ("convnext", EVENT_CONVNEXT)]
)
def test_a_detectors_encoder_hears_a_quiet_sound_beside_a_loud_one(folders, name, for_events):
    rng = np.random.default_rng(0)
    loud = simulated.sound(rng, "calm", 1)
    clips = [np.r_[loud, 0.03 * simulated.sound(rng, label, 2)] for label in simulated.CLASSES]
    moved = []
    for encoder in all_encoders()[name], for_events:
        graph = Graph(encoder.export(Weights(str(folders[name]), name)))
        one, other = (list(graph({"samples": clip[None]}).values())[-1] for clip in clips)
        moved.append(np.linalg.norm(one - other) / np.linalg.norm(one))
    assert moved[1] > 2 * moved[0]
