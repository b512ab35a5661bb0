import numpy as np
import pytest
import simulated
import torch
from tiny_sound import TRAINING, convnext_weights

from soundmind.errors import InputError
from soundmind.features.mel import log_mel, mfcc, spectrogram
from soundmind.nets.network import Shape
from soundmind.nets.sound.picture import Power
from soundmind.recipes.registry import build_recipe

PUBLISHED_MILLIONS = {
    "cnn10": 5.2,
    "resnet-se": 7.8,
    "ecapa-tdnn": 6.4,
    "eres2net": 6.6,
    "eres2netv2": 5.4,
    "campplus": 7.1,
}


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return TRAINING | {"weights": convnext_weights(tmp_path_factory.mktemp("weights"))}


def network(name, preset=None, **settings):
    return build_recipe(name, "sound", preset=preset, settings=settings).network(Shape(1, 0, 10))


def waves(seconds=0.5):
    rng = np.random.default_rng(0)
    return torch.tensor(np.stack([simulated.sound(rng, c, seconds) for c in simulated.CLASSES]))[
        :, None
    ]


@pytest.mark.parametrize("name", PUBLISHED_MILLIONS)
def test_sizes_are_the_published_ones(name):
    with torch.device("meta"):
        millions = sum(parameter.numel() for parameter in network(name).parameters()) / 1e6
    assert millions == pytest.approx(PUBLISHED_MILLIONS[name], rel=0.05)


@pytest.mark.parametrize("name", [*PUBLISHED_MILLIONS, "convnext", "convnext-feca"])
def test_the_paper_preset_trains_on_the_shortest_silence(name):
    small = {"width": 0.05, "depth": 0.05} if name in PUBLISHED_MILLIONS else {"channels": 2}
    module = network(name, "paper", **small)
    module.loss([torch.zeros(2, 1, 1600)], torch.tensor([0, 1]), 0).backward()
    assert all(parameter.grad.isfinite().all() for parameter in module.parameters())


@pytest.mark.parametrize(
    "features",
    ["spectrogram", "mel", "mfcc", "spectrogram,mfcc", "spectrogram,mel", "mel,mfcc"],
)
def test_the_picture_is_the_standardised_features_whatever_the_gain(features):
    settings = {"features": features, "frame": 512, "resample_hz": 16_000}
    picture = network("cnn10", width=0.05, bands=64, frame_step=160, **settings).picture
    samples = waves()[:1]
    samples -= samples.mean()
    # Padded as the picture is, by a whole number of hops, since the features pad with zeros.
    power = spectrogram(np.pad(samples[0, 0], 320, "reflect"))[:, 2:-2]
    mel = log_mel(power, 16_000, bands=64)
    known = {
        "spectrogram": np.maximum(np.log10(power[1:] / power[1:].max()), -8),
        "mel": mel,
        "mfcc": mfcc(mel - mel.mean(), coefficients=40),
    }
    parts = [(known[name] - known[name].mean()) / known[name].std() for name in features.split(",")]
    np.testing.assert_allclose(picture(samples / 1000)[0], np.vstack(parts)[::-1], atol=2e-3)


@pytest.mark.parametrize("frame", [64, 96, 2048])
def test_the_saved_graphs_products_are_the_fft(frame):
    power, frames = Power(frame=frame, hop=1), waves()[..., : 3 * frame].reshape(2, 3, frame)
    expected = torch.fft.rfft(frames).abs().square()
    torch.testing.assert_close(power.by_products(frames), expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("frame", "hop"), [(1024, 160), (64, 7), (64, 96)])
def test_the_saved_graph_cuts_the_same_frames(frame, hop):
    samples = torch.arange(2 * 2003.0).reshape(2, -1)
    cut = Power(frame=frame, hop=hop).frames_by_blocks(samples)
    assert torch.equal(cut, samples.unfold(1, frame, hop))


def test_feca_starts_as_the_pretrained_network_and_learns_at_the_full_rate(tiny):
    plain, feca = (network(name, **tiny).eval() for name in ("convnext", "convnext-feca"))
    torch.testing.assert_close(feca.embed(waves()), plain.embed(waves()))
    pretrained = set(feca.pretrained_parameters())
    for name, parameter in feca.body.named_parameters():
        assert (parameter in pretrained) == ("attention" not in name)


def test_only_pretrained_stages_are_frozen(tiny):
    def frozen(**settings):
        parameters = network("convnext-feca", **settings).body.network.named_parameters()
        return {name[:8] for name, parameter in parameters if not parameter.requires_grad}

    assert frozen(**tiny, frozen_stages=2) == {"stem.0.w", "stem.0.b", "stem.1.w", "stem.1.b"} | {
        "stages.0",
        "stages.1",
    }
    assert not frozen(weights="none", frozen_stages=2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": "chroma"}, "features cannot be chroma"),
        ({"scales": "3,4"}, "must be odd"),
        ({"features": "mfcc", "bands": 20}, "20 bands give fewer than 40"),
        ({"frame": 4096, "window_s": 0.1}, "longer than window_s"),
        ({"snr_db": "50,10"}, "lower number first"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        build_recipe("convnext-feca", "sound", settings=settings)
