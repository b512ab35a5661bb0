import pytest
import torch

from soundmind.papers.convnext_feca.network import Feca, Fourier


def trained(**settings):
    feca = Feca(16, **{"scales": (3, 5), "phase": True} | settings)
    for parameter in feca.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    return feca.requires_grad_(False)


def weights_of(feca, maps):
    return feca(maps).norm(dim=(2, 3)) / maps.norm(dim=(2, 3))


@pytest.mark.parametrize("shape", [(4, 6), (5, 7), (1, 1)])
def test_the_matrices_are_the_fft_and_its_inverse(shape):
    maps = torch.randn(2, *shape, 3)
    transform = Fourier(*shape, maps.device)
    real, imaginary = transform.forward(maps)
    expected = torch.fft.fftshift(torch.fft.rfft2(maps, dim=(1, 2), norm="ortho"), dim=1)
    torch.testing.assert_close(torch.complex(real, imaginary), expected)
    torch.testing.assert_close(transform.inverse(real, imaginary), maps)


def test_it_starts_as_the_identity_and_then_every_scale_learns():
    feca, maps = Feca(16, scales=(1, 3, 7), phase=True, shrink=2), torch.randn(2, 16, 8, 10)
    assert torch.equal(feca(maps), maps)
    optimiser = torch.optim.SGD(feca.parameters(), lr=0.1)
    for _ in range(2):
        feca(maps).square().mean().backward()
        optimiser.step()
    assert all(parameter.any() for parameter in feca.parameters())


def test_it_gives_each_channel_one_weight_between_0_and_2():
    maps = torch.rand(2, 16, 6, 9) + 0.5
    ratios = trained()(maps) / maps
    torch.testing.assert_close(ratios, ratios[..., :1, :1].expand_as(ratios))
    assert 0 < ratios.min() < 1 < ratios.max() < 2


@pytest.mark.parametrize("phase", [True, False])
def test_only_the_phase_term_tells_a_map_from_its_negative(phase):
    feca, maps = trained(phase=phase), torch.randn(2, 16, 6, 9)
    difference = (weights_of(feca, maps) - weights_of(feca, -maps)).abs().max()
    assert (difference > 1e-3) == phase


def test_a_blank_map_has_finite_gradients():
    maps = torch.zeros(2, 16, 4, 4, requires_grad=True)
    trained()(maps).sum().backward()
    assert maps.grad.isfinite().all()
