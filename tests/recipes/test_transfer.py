from pathlib import Path
from types import SimpleNamespace

import pytest
import simulated
import torch
from loaded import load
from tiny_sound import SHRUNK, TRAINING, convnext_weights

import soundmind
from soundmind.errors import InputError, WeightsError
from soundmind.learn.networks.learner import NetworkLearner
from soundmind.nets.network import Shape
from soundmind.recipes.registry import build_recipe
from soundmind.recipes.transfer import EarlierModel
from soundmind.workflows.preparation import prepare
from soundmind.workflows.transfer import refuse_inherited_items

QUICKEST = TRAINING | {"epochs": 1, "frozen_stages": 3}


def study(seed):
    return simulated.study("sound", people=3, seconds=0.4, seed=seed)


def network(name, settings):
    return build_recipe(name, "sound", settings=settings).network(Shape(1, 0, 10)).eval()


@pytest.fixture(scope="module")
def earlier(tmp_path_factory):
    """A run, and the network that its model file was made from."""
    folder, exported, export = tmp_path_factory.mktemp("earlier"), [], NetworkLearner.export
    settings = QUICKEST | {"weights": convnext_weights(folder)}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NetworkLearner, "export", lambda own: exported.append(own) or export(own))
        soundmind.train(output=folder / "run", model="convnext-feca", settings=settings, **study(0))
    return folder / "run", exported[0].networks[0].eval()


def test_the_weights_are_recovered_from_the_model_file(earlier):
    folder, trained = earlier
    again = network("convnext-feca", QUICKEST | {"start_from": folder})
    torch.testing.assert_close(again.body.state_dict(), trained.body.state_dict(), rtol=0, atol=0)
    assert set(again.pretrained_parameters()) == set(again.body.parameters())


def test_the_earlier_items_are_refused_even_at_another_gain(earlier):
    mixed = study(1)
    mixed["data"][0] = study(0)["data"][0] / 2
    with pytest.raises(InputError, match="was trained on 1 of these 6 items"):
        soundmind.train(model="convnext-feca", settings={"start_from": earlier[0]}, **mixed)


def test_what_the_check_cannot_see_is_a_finding(earlier):
    new = study(1)
    prepared = prepare(load(new["data"], new["labels"], new["subjects"], rate=new["rate"]))
    for start_from, count in ((earlier[0], 1), (None, 0)):
        recipe = build_recipe("convnext-feca", "sound", settings={"start_from": start_from})
        findings = refuse_inherited_items(prepared, recipe).findings
        assert sum("only exact copies" in finding.message for finding in findings) == count


def test_the_new_model_inherits_items_and_credits_but_no_path(earlier):
    settings = QUICKEST | {"start_from": earlier[0]}
    new = soundmind.train(model="convnext-feca", settings=settings, **study(1)).model.manifest
    old = soundmind.load(earlier[0]).manifest
    assert set(new.training_digests.split()) > set(old.training_digests.split())
    assert new.pretrained[:-1] == old.pretrained
    assert str(earlier[0]) not in new.model_dump_json()


@pytest.mark.parametrize("blocks", ["convnext", "residual"])
def test_feca_takes_over_a_plain_convnext_unchanged(blocks, tmp_path):
    settings = QUICKEST | {"weights": convnext_weights(tmp_path), "blocks": blocks, "channels": 2}
    plain = network("convnext", settings)
    with pytest.MonkeyPatch.context() as patch:
        stored = {name: tensor + 0.1 for name, tensor in plain.body.state_dict().items()}
        plain.body.load_state_dict(stored)
        file = SimpleNamespace(manifest=SimpleNamespace(model="convnext"))
        patch.setattr("soundmind.recipes.transfer.model_path", Path)
        patch.setattr("soundmind.recipes.transfer.read_model_file", lambda _: file)
        patch.setattr(
            EarlierModel,
            "tensors",
            lambda _, prefix="": {n.removeprefix(prefix): t for n, t in stored.items()},
        )
        feca = network("convnext-feca", settings | {"start_from": "plain.smind"})
    waves = torch.randn(2, 1, 3200, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(feca.embed(waves), plain.embed(waves))
    assert (
        len(feca.body.pretrained)
        == len([*plain.body.parameters()])
        < len([*feca.body.parameters()])
    )


def test_another_recipe_or_shape_is_refused(earlier):
    with pytest.raises(WeightsError, match="holds a model of convnext-feca"):
        network("cnn10", SHRUNK | {"start_from": earlier[0]})
    with pytest.raises(WeightsError, match="scales=3,5,7"):
        network("convnext-feca", QUICKEST | {"scales": 5, "start_from": earlier[0]})
