import numpy as np
import pytest
import torch
from torch.nn.functional import conv2d

from soundmind.papers.speech_text.attention import CBAM, ODConv
from soundmind.papers.speech_text.network import TokenVectors, vary_voice


@pytest.mark.parametrize("size", [(3, 3), (1, 5), (5, 3)])
def test_odconv_equals_a_convolution_with_each_samples_own_kernel(size):
    layer, maps = ODConv(5, 6, size).double(), torch.randn(4, 5, 7, 9).double()
    layer.anneal(1.0)
    attention = layer.attentions(maps)
    kernels = layer.weight.unflatten(2, (*size, 5))
    direct = []
    for sample, position, inputs, outputs, mix in zip(maps, *attention, strict=True):
        own = torch.einsum(
            "k,o,i,hw,kohwi->oihw", mix, outputs, inputs, position.view(size), kernels
        )
        direct.append(conv2d(sample, own, padding="same"))
    torch.testing.assert_close(layer(maps), torch.stack(direct))
    assert all(each.std(dim=0).mean() > 0.01 for each in attention)
    torch.testing.assert_close(attention.kernel.sum(dim=1), torch.ones(4).double())


def test_the_temperature_falls_to_one_and_attention_sharpens():
    layer, maps, spreads = ODConv(4, 4), torch.randn(8, 4, 5, 5), []
    for progress in 0, 0.1, 0.5:
        layer.anneal(progress)
        spreads.append(layer.attentions(maps).kernel.std().item())
    assert spreads[0] < spreads[1] < spreads[2]
    assert layer.temperature == 1


@pytest.mark.parametrize("add_maps", [False, True])
def test_cbam_is_a_gate_by_channel_times_a_gate_by_place(add_maps):
    maps = torch.rand(2, 6, 4, 5) + 0.5
    gates = (CBAM(6, add_maps=add_maps)(maps) / maps).flatten(2)
    assert ((gates > 0) & (gates < 1)).all()
    assert torch.linalg.matrix_rank(gates, rtol=1e-5).tolist() == [1, 1]
    assert min(gates.std(dim=1).min(), gates.std(dim=2).min()) > 0


@pytest.mark.parametrize("count", [0, 1, 2, 7, 8, 100])
def test_every_known_token_finds_its_vector_and_others_get_zeros(count):
    numbers = 2 * np.arange(count + 1) * 2**50
    vectors = np.arange(1, count + 2, dtype=np.float32)[:, None]
    look_up = TokenVectors(numbers, vectors, frozen=True, augment=True).eval()
    known, unknown = look_up(torch.tensor(np.stack([numbers, numbers + 1])))[..., 0]
    assert known.tolist() == [0, *range(2, count + 2)]
    assert not unknown.any()


def test_a_varied_voice_is_moved_but_as_sharp_as_before():
    mels = torch.zeros(50, 64, 20)
    mels[:, 30] = 1
    varied = vary_voice(mels)
    assert varied.shape == (50, 64, 16)
    assert 3 < len(set(varied[..., 0].argmax(dim=1).tolist())) < 12
    # Linear interpolation would leave two thirds of the energy.
    assert (varied**2).sum(dim=1).mean() == pytest.approx(1, abs=0.05)
