import zipfile
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import spoken
import torch
from fitting import classifier_of, first_fold
from recipes.quick import auto

import soundmind
from soundmind.data.loading import load_dataset
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.errors import InputError
from soundmind.evaluation.experiment import Experiment
from soundmind.features.text import token_number
from soundmind.frontend.companions.text import TEXT
from soundmind.recipes.registry import build_recipe

pytest.importorskip("gensim")
pytest.importorskip("rjieba")


def study_of(data, model="speech-text", preset=None, **settings):
    plan = plan_split(load_dataset(data))
    settings = spoken.QUICK | settings if model == "speech-text" else settings
    recipe = build_recipe(model, "sound", preset=preset, settings=settings)
    return Experiment.prepare(plan, make_split(plan), recipe, 0)


def sentences(text, **shape):
    return pd.DataFrame(spoken.rows(text, **shape))


def test_text_cnn_alone_learns_a_keyword():
    settings = {"ngrams": False, "characters": True, "filters": 32, "vector_width": 32}
    study = study_of(sentences("telling", takes=10), text_epochs=2, **settings)
    assert first_fold(study)[2] > 0.9


@pytest.mark.parametrize("model", ["auto", "speech-text"])
def test_a_sentence_for_each_class_is_not_rewarded(model):
    run = soundmind.train(sentences("scripted"), model=model)
    assert run.balanced_accuracy == 0.5
    assert any("same sentence" in finding.message for finding in run.findings)


@pytest.mark.parametrize(("length", "misheard"), [(15, 0.1), (15, 0.2), (6, 0.15)])
def test_nor_is_a_script_that_is_misheard_as_often_as_whisper_does(length, misheard):
    rng = np.random.default_rng(0)
    script = rng.integers(0x4E00, 0x5F00, (4, length))
    errors = rng.integers(0x4E00, 0x5F00, (15, 4, length))
    heard = np.where(rng.random(errors.shape) < misheard, errors, script)
    rows = [
        {"label": "abcd"[label], "subject": f"p{person}", "text": "".join(map(chr, text))}
        for person, texts in enumerate(heard)
        for label, text in enumerate(texts)
    ]
    assert soundmind.train(pd.DataFrame(rows)).balanced_accuracy < 0.3


def test_a_tested_sentence_is_withheld_from_training_and_its_sound_is_kept(tmp_path):
    study = study_of(spoken.write_study(tmp_path, "scripted"))
    train, test = study.fold_windows(study.split.folds[0])
    assert len(train) + len(test) == len(study.windows)
    assert not TEXT.present(train).any()
    assert not train["words"].any()
    assert TEXT.present(test).all()


def test_shared_sentences_matter_only_to_a_model_that_reads_them(tmp_path):
    table = spoken.write_study(tmp_path, "scripted")
    (finding,) = study_of(table).companion_findings()
    assert (finding.kind, len(finding.files)) == ("confound", len(pd.read_csv(table)))
    assert not any(study_of(table, halves="sound").companion_findings())


def test_the_papers_network_draws_nothing_at_random_and_its_weights_decay(tmp_path):
    table, learnt = spoken.write_study(tmp_path, "telling"), []
    for decay in {}, {"weight_decay": 0}:
        study = study_of(table, preset="paper", epochs=1, **decay)
        learner = study.new_learner().fit(study.windows)
        learnt.append(learner.networks[0].head[1].weight)
    assert not learnt[0].equal(learnt[1])
    network = learner.networks[0].train()
    inputs = [torch.from_numpy(study.windows[name]) for name in ("mels", "words")]
    assert network(*inputs).equal(network(*inputs))


def test_inner_folds_give_no_weight_to_sentences_that_could_be_memorised():
    study = study_of(sentences("scripted"), "auto")
    assert classifier_of(study, study.windows).learner.details()["text_weights"] == {"n-grams": 0}


def test_text_that_says_nothing_changes_nothing(tmp_path):
    table = spoken.write_study(tmp_path, "unrelated")
    both, alone = (first_fold(study_of(table, epochs=2, halves=h))[1] for h in ("both", "sound"))
    np.testing.assert_allclose(both, alone, atol=1e-9)


def test_the_class_shares_return_unless_balanced():
    table = sentences("scripted", takes=3)
    table = table[(table.label == "calm") | (table.index % 6 == 1)]
    np.testing.assert_allclose(first_fold(study_of(table, balance=False))[1][0], [0.75, 0.25])


def test_the_papers_network_joins_the_halves_and_exports_with_the_users_vectors(tmp_path):
    (tmp_path / "own.vec").write_text("2 2\n平静 1 0\n从未见过 0 1\n", encoding="utf-8")
    table = spoken.write_study(tmp_path, "telling")
    study = study_of(table, preset="paper", epochs=1, vectors=tmp_path / "own.vec")
    classifier = classifier_of(study, study.windows)
    (network,) = classifier.learner.networks
    assert token_number("从未见过") in network.texts[0].vectors.numbers
    assert network.sound is not None
    assert study.recipe.model_dump(mode="json")["vectors"] == "own.vec"
    silent = {"mels": np.zeros_like(study.windows.arrays["mels"])}
    classifier.export(replace(study.windows, arrays={**study.windows.arrays, **silent}))


def test_the_plain_cnn_has_no_attention(tmp_path):
    table = spoken.write_study(tmp_path, "unrelated")
    study = study_of(table, halves="sound", odconv=False, cbam="none")
    learner, _, accuracy = first_fold(study)
    assert not {"ODConv", "CBAM"} & {type(part).__name__ for part in learner.networks[0].modules()}
    assert accuracy == 1


@pytest.fixture(scope="module")
def by_words(tmp_path_factory):
    """`auto` on clips whose sound says nothing and whose words say all."""
    folder = tmp_path_factory.mktemp("by_words")
    table = spoken.write_study(folder, "telling", audible=False)
    return folder, soundmind.train(table, folder / "run", settings=auto.settings("sound", folder))


def test_auto_reads_text_from_the_option_or_beside_the_clip_and_does_without(by_words):
    folder, run = by_words
    model, clip = soundmind.load(folder / "run"), folder / "take0.wav"
    assert run.balanced_accuracy > 0.9
    assert max(model.predict(clip).probabilities.values()) < 0.9
    clip.with_suffix(".txt").write_text("我很紧张", encoding="utf-8")
    assert model.predict(clip).probabilities["tense"] > 0.9
    assert model.predict(clip, text="我很平静").probabilities["calm"] > 0.9
    with pytest.raises(InputError, match="needs a recording"):
        model.predict(None, text="我很平静")


def test_the_model_file_holds_no_word_in_the_clear(by_words):
    with zipfile.ZipFile(by_words[0] / "run" / "model.smind") as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert not any(word.encode() in content for word in spoken.KEYWORDS.values())


def test_a_model_of_text_alone_takes_a_sentence_or_a_txt_and_scores_new_text(tmp_path):
    model = soundmind.train(sentences("telling")).model
    (tmp_path / "said.txt").write_text("我很紧张", encoding="utf-8")
    assert model.predict(tmp_path / "said.txt").label == "tense"
    assert model.predict(None, text="我很平静").label == "calm"
    assert not model.predict(None, text="").sure
    with pytest.raises(InputError, match="no timeline"):
        soundmind.monitor(model, tmp_path / "said.txt")
    for seed, is_seen in (0, True), (1, False):
        table = sentences("telling", seed=seed)
        scored = soundmind.score(model, table.assign(subject=table.subject + "new" * seed))
        assert ("trained on" in scored["headline"]) == is_seen


def test_a_missing_half_is_named(tmp_path):
    with pytest.raises(InputError, match="needs recordings"):
        soundmind.train(sentences("telling"), model="classic")
    with pytest.raises(InputError, match="halves=sound needs recordings"):
        study_of(sentences("telling"), halves="sound")
    clips = pd.read_csv(spoken.write_study(tmp_path, "telling")).drop(columns="text")
    with pytest.raises(InputError, match="soundmind transcribe"):
        study_of(clips.assign(path=[tmp_path / name for name in clips.path]), halves="text")
