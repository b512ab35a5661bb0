import pickle

import identities
import numpy as np
import pytest
import simulated
import torch
from fitting import classifier_of
from identities import write

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.evaluation.experiment import Experiment
from soundmind.learn.matching import Matcher, similarity, template_of
from soundmind.nets.network import Shape
from soundmind.papers.eeg_face import recipe as eeg_face
from soundmind.papers.eeg_face.network import EegFace, ReluRecurrence, Sizes
from soundmind.recipes.recipe import Encoders
from soundmind.recipes.registry import build_recipe
from soundmind.signal.mesh import mesh_weights
from soundmind.workflows.preparation import prepare

SMALL = {"window_s": 2, "overlap": 0, "epochs": 1, "filters": 4, "units": 8, "head": 16}


@pytest.fixture(autouse=True)
def _tiny_encoder(monkeypatch):
    encoders = Encoders({"mobilenet": identities.tiny_face_encoder()})
    monkeypatch.setattr(eeg_face.EegFaceRecipe, "encoders", lambda _: encoders)


def table(folder, face_of, sessions=(1, 2)):
    rows = [
        {
            "path": write(folder / f"{person}-{session}.edf", person, session).name,
            "label": f"p{person}",
            "subject": f"p{person}",
            "session": session,
            "face": face_of(person),
        }
        for person in range(3)
        for session in sessions
    ]
    return simulated.write_rows(folder / "people.csv", rows)


def album(folder):
    def of(person):
        for take in range(4):
            write(folder / f"p{person}" / f"{take}.png", person, take)
        return f"p{person}"

    return of


def study_of(data, preset=None, **settings):
    prepared = prepare(load_dataset(data))
    recipe = build_recipe("eeg-face", "eeg", preset=preset, settings=settings)
    return Experiment.prepare(prepared.plan, prepared.split, recipe, 0)


def test_the_report_shows_each_half_and_the_model_takes_either(tmp_path):
    data = table(tmp_path, album(tmp_path))
    run = soundmind.train(data, model="eeg-face", settings=SMALL | {"cell": "gru"})
    inputs = run.results["identification"]["inputs"]
    assert {name: figures["probes"] for name, figures in inputs.items()} == dict.fromkeys(
        ("EEG", "face", "both"), 60
    )
    assert min(figures["rank_1"] for figures in inputs.values()) > 0.9
    assert all(words in run.report for words in ("EEG alone", "face alone", "CMC", "DET"))
    assert "face" in {finding.kind for finding in run.findings}

    samples, face = identities.eeg(1, 9), write(tmp_path / "new.jpg", 2, 9)
    assert run.model.predict(samples, **identities.READING).label == "p1"
    assert run.model.predict(0 * samples, face=face, **identities.READING).label == "p2"


@pytest.mark.parametrize("sessions", [(1, 2), (1,)], ids=["sessions", "blocks"])
@pytest.mark.parametrize("kind", ["folder", "photograph", "video"])
def test_no_picture_is_on_both_sides_of_a_split(tmp_path, kind, sessions):
    face_of = {
        "folder": album(tmp_path),
        "photograph": lambda person: write(tmp_path / f"{person}.png", person),
        "video": lambda person: identities.write_video(
            tmp_path / f"{person}.avi", [identities.portrait(person)] * 3
        ),
    }[kind]
    study = study_of(table(tmp_path, face_of, sessions), window_s=4, overlap=0)
    tested = 0
    for fold in study.split.folds:
        train, test = study.fold_windows(fold)
        assert set(train["face_id"]) & set(test["face_id"]) <= {0}
        assert not {row.tobytes() for row in train["face"]} & {
            row.tobytes() for row in test["face"]
        }
        assert train["face_id"].all()
        tested += np.count_nonzero(test["face_id"])
    assert (tested > 0) == (kind == "folder")
    assert all("kept to one side" in finding.message for finding in study.companion_findings())


def test_a_deap_folder_runs_with_the_papers_preset(tmp_path):
    order = ["Participant_id,Trial,Experiment_id"]
    for person in (1, 2):
        signal = np.tile(identities.eeg(person, seconds=40 * 5), (10, 1))
        content = {"data": signal.reshape(40, 40, -1).swapaxes(0, 1), "labels": np.ones((40, 4))}
        (tmp_path / f"s0{person}.dat").write_bytes(pickle.dumps(content, 2))
        for shown in (1, 20, 40):
            order.append(f"{person},{shown},{41 - shown}")
            video = tmp_path / "face_video" / f"s0{person}_trial{shown:02}.avi"
            identities.write_video(video, [identities.portrait(person, shown)] * 2)
    (tmp_path / "participant_ratings.csv").write_text("\n".join(order))
    study = study_of(tmp_path, "paper", epochs=1)
    assert np.count_nonzero(study.windows["face_id"]) == 6
    assert not any(study.companion_findings())
    train, test = study.fold_windows(study.split.folds[0])
    learner = classifier_of(study, train.take(slice(None, None, 4))).learner
    assert learner.predict(test).shape == (16, 2)
    assert learner.details()["parameters"] > 6_000_000


def test_the_graphs_templates_score_as_the_gallerys_do(tmp_path):
    study = study_of(table(tmp_path, lambda _: ""), **SMALL)
    train, test = study.fold_windows(study.split.folds[0])
    (network,) = classifier_of(study, train).learner.networks
    masks = eeg_face.step("signature").views(study.extractor.front_end)
    people = [train["signature"][train.y == label] for label in range(3)]
    probes = np.where(masks[np.arange(len(test)) % 5], test["signature"], np.nan)
    directions = Matcher.fit(people, masks).directions
    expected = similarity(directions(probes), directions(np.stack([*map(template_of, people)])))
    np.testing.assert_allclose(network.matchers[0](torch.tensor(probes)), expected, atol=1e-4)


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
def test_the_recurrence_is_torchs_but_for_relu(kind, monkeypatch):
    torch.manual_seed(0)
    ours, theirs = ReluRecurrence(kind.__name__.lower(), 3, 5), kind(3, 5, batch_first=True)
    sequence = torch.randn(2, 6, 3)
    with torch.no_grad():
        assert ours(sequence).min() >= 0
        for name in ("weight", "bias"):
            getattr(ours.from_input, name).copy_(getattr(theirs, f"{name}_ih_l0"))
        ours.from_state.weight.copy_(theirs.weight_hh_l0)
        theirs.bias_hh_l0.zero_()
        monkeypatch.setattr(torch.Tensor, "relu", torch.Tensor.tanh)
        torch.testing.assert_close(ours(sequence), theirs(sequence)[0])


def small_network():
    torch.manual_seed(0)
    sizes, moments = Sizes((4,), 16, "lstm", (8,), (8,), 0), np.stack([np.zeros(8), np.ones(8)])
    return EegFace(Shape(4, 32, 3, 16), mesh_weights(simulated.CHANNELS), sizes, moments, 0)


def test_the_eeg_branch_cannot_drown_the_face_by_growing():
    network = small_network()
    samples, faces = torch.randn(32, 4, 32), torch.randn(32, 8)
    with torch.no_grad():
        for weights in network.eeg.parameters():
            weights *= 10
        assert network.eeg(samples).norm() < 1.2 * faces.norm()


def test_without_faces_the_loss_is_that_of_the_eeg():
    network = small_network()
    inputs, labels = (torch.randn(6, 4, 32), torch.zeros(6, 8)), torch.arange(6) % 3
    expected = torch.nn.functional.cross_entropy(network(*inputs), labels)
    torch.testing.assert_close(network.loss(inputs, labels, 0), expected)
