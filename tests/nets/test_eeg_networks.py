import pytest
import torch
from torch import nn

from soundmind.nets.blocks import Standardise, TemporalFilter, Whiten
from soundmind.nets.eeg_augmentation import lose_electrodes
from soundmind.nets.eegnet import EEGNet
from soundmind.nets.network import Shape
from soundmind.papers.adhd_conformer.network import Conformer, GlobalBranch, RelativeAttention


@pytest.mark.parametrize(("length", "taps"), [(50, 8), (50, 7), (5, 16), (1, 4), (64, 64)])
def test_filtering_by_fft_gives_the_convolution_and_its_gradients(length, taps):
    layer = TemporalFilter(2, taps, repeats=3)
    signals, upstream = torch.randn(4, 6, length, requires_grad=True), torch.randn(4, 6, length)
    padded = nn.functional.pad(signals, ((taps - 1) // 2, taps // 2))
    direct = nn.functional.conv1d(padded, layer.weight.repeat_interleave(3, dim=0), groups=6)
    ours, theirs = (
        [result, *torch.autograd.grad(result, [signals, layer.weight], upstream)]
        for result in (layer(signals), direct)
    )
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_mixing_before_filtering_is_the_original_order_of_eegnet():
    layer, mix, windows = TemporalFilter(2, 9, repeats=3), torch.randn(6, 5), torch.randn(4, 5, 40)
    filtered = nn.functional.conv2d(windows[:, None], layer.weight[:, None], padding=(0, 4))
    original = nn.functional.conv2d(filtered, mix[:, None, :, None], groups=2)[:, :, 0]
    torch.testing.assert_close(layer(mix @ windows), original, atol=1e-4, rtol=1e-4)


def test_standardising_leaves_a_dead_channel_small_and_a_dead_window_zero():
    windows = torch.randn(2, 3, 100)
    windows[0, 0] *= 1e-7
    windows[1] = 0
    scaled = Standardise(each_channel=True)(windows)
    torch.testing.assert_close(scaled[0, 1:].std(dim=-1, correction=0), torch.ones(2))
    assert scaled[0, 0].abs().max() < 1e-3
    assert not scaled[1].any()


def test_whitening_takes_out_what_channels_share_and_survives_an_average_reference():
    windows, whiten = torch.randn(50, 4, 200) + 3 * torch.randn(50, 1, 200), Whiten(4)
    whiten.adapt(windows)
    correlations = torch.corrcoef(whiten(windows).transpose(0, 1).flatten(1))
    assert (correlations - torch.eye(4)).abs().max() < 0.05

    whiten.adapt(windows - windows.mean(dim=1, keepdim=True))
    assert whiten.unmixing.abs().max() < 20


def test_the_papers_trials_make_39_patches_and_three_logits():
    trials = torch.randn(2, 56, 385)
    assert GlobalBranch(56, 32, 1, 0)(trials).shape == (2, 39, 32)
    assert Conformer(Shape(56, 385, 3))(trials).shape == (2, 3)


def test_attention_is_biased_by_distance_alone():
    attention, states = RelativeAttention(8), torch.randn(1, 40, 8)
    with torch.no_grad():
        attention.bias[:, attention.bias.shape[1] // 2 + 3] = 50
        each_alone = attention(states.transpose(0, 1))[:, 0]
        torch.testing.assert_close(attention(states)[0, :-3], each_alone[3:], atol=1e-5, rtol=0)


@pytest.mark.parametrize("shape", [Shape(1, 13, 2, 128), Shape(5, 385, 3, 256)])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (EEGNet, {}),
        (EEGNet, {"timed": True}),
        (Conformer, {}),
        (Conformer, {"branches": "local", "whiten": False}),
        (Conformer, {"branches": "global", "layers": 2}),
    ],
)
def test_any_montage_and_length_works_and_no_unit_or_neighbour_matters(kind, options, shape):
    network, windows = kind(shape, **options), torch.randn(3, shape.channels, shape.samples)
    network.adapt(windows)
    network(windows).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in network.parameters())

    logits = network.eval()(windows)
    assert logits.shape == (3, shape.classes)
    for unit in (1e-6, 1e4):
        torch.testing.assert_close(network(unit * windows[:1]), logits[:1], atol=1e-4, rtol=0)


def test_an_electrode_is_lost_for_a_whole_window_or_not_at_all():
    kept = lose_electrodes(torch.ones(200, 10, 8)).mean(dim=-1)
    assert set(kept.unique().tolist()) == {0, 1}
    assert kept.mean() == pytest.approx(0.9, abs=0.03)
