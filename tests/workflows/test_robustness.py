import runpy
from pathlib import Path

import numpy as np
import onnx
import pytest
import simulated
import soundfile

import soundmind
from soundmind import InputError
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.evaluation.experiment import Experiment
from soundmind.frontend import augmentation
from soundmind.frontend.windows import TRAINING
from soundmind.graphs import Graph
from soundmind.recipes.registry import build_recipe
from soundmind.signal import degradation, noises
from soundmind.signal.resampling import resample
from soundmind.workflows.preparation import prepare

RATE = 16_000
QUICK = Path(__file__).parents[1] / "recipes" / "quick" / "auto.py"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    folders = runpy.run_path(str(QUICK))["settings"]("sound", tmp_path_factory.mktemp("weights"))
    return folders | {"copies": 20}


def trained(make, *, people=10, rate=RATE, labels=("a", "b"), **options):
    """Each person has one clip of each label, which is `make(rng, label)`."""
    rng, labels = np.random.default_rng(0), list(labels) * people
    subjects = np.arange(len(labels)) * people // len(labels)
    clips = [make(rng, label).astype(np.float32) for label in labels]
    return soundmind.train(clips, labels=labels, subjects=subjects, rate=rate, **options)


def tone(rng, hz, rate=RATE, seconds=0.5):
    times = np.arange(int(seconds * rate)) / rate
    return 0.2 * np.sin(2 * np.pi * hz * rng.uniform(0.9, 1.1) * times) * np.hanning(len(times))


def murmur(rng, rate=RATE):
    return 0.05 * noises.coloured_noise(rate // 2, rate, rng)


def pitched(rng, label):
    return tone(rng, 500 if label == "a" else 1500) + 0.001 * murmur(rng)


@pytest.fixture(scope="module")
def hardened():
    return trained(pitched, model="classic")


def test_copies_keep_a_model_right_in_noise_and_the_report_says_so(hardened):
    found = hardened.results["robustness"]
    plain = trained(pitched, model="classic", settings={"copies": 0}).results["robustness"]
    assert (found["trained_on_copies"], found["copies_made"]) == (True, 40)
    assert not plain["trained_on_copies"]
    assert found["clips"] == hardened.results["items"] == 20
    assert found["noise"]["value"] >= 0.95
    assert found["noise"]["value"] > plain["noise"]["value"]
    assert (
        "are simulated"
        in hardened.report.partition('id="robustness"')[2].partition("</section>")[0]
    )


def test_only_a_model_that_holds_up_over_a_phone_takes_a_recording_at_8_khz(hardened):
    clip = resample(pitched(np.random.default_rng(1), "b"), RATE, 8000)
    assert "rate" not in (hardened.model.predict(clip, rate=8000).reason or "")
    high = trained(
        lambda rng, label: tone(rng, 5000 if label == "a" else 7000) + murmur(rng), model="classic"
    )
    assert high.balanced_accuracy > 0.9
    assert not high.results["robustness"]["holds_over_a_phone"]
    assert "rate is too low" in high.model.predict(clip, rate=8000).reason


@pytest.mark.parametrize("label", ["noise", "room", "channel"])
def test_inner_folds_drop_the_copies_where_they_would_blur_the_label(label):
    def make(rng, own):
        clip = noises.babble(RATE // 2, RATE, rng) * np.repeat([0.1, 0, 0.1, 0], RATE // 8)
        turn = {"noise": 0, "channel": 1, "room": 2}[label]
        clip += 1e-4 * rng.standard_normal(len(clip))
        return degradation.degrade(clip, RATE, rng, turn=turn) if own == "b" else clip

    run, plain = (
        trained(make, people=15, model="classic", settings={"copies": n}) for n in (60, 0)
    )
    assert not any(fold["trained_on_copies"] for fold in run.results["fold_details"])
    assert run.balanced_accuracy >= plain.balanced_accuracy > 0.9


def test_a_copy_is_made_of_its_window_alone_and_stays_on_that_side_of_every_split():
    rng = np.random.default_rng(0)
    pitches = np.arange(24).reshape(6, 4) * 100 + 500
    clips = [
        np.sin(2 * np.pi * np.outer(own, np.arange(RATE // 2)) / RATE).ravel() for own in pitches
    ]
    clips = [0.2 * clip + 1e-3 * rng.standard_normal(len(clip)) for clip in clips]
    data = load_dataset(
        clips, DataOptions.of({"rate": RATE}), labels=[*"ababab"], subjects=[*"ppqqrr"]
    )
    audited = prepare(data)
    recipe = build_recipe("cnn10", "sound", settings={"window": 0.5})
    object.__setattr__(recipe, "augmentation", lambda _: augmentation.Augmentation(24))
    experiment = Experiment.prepare(audited.plan, audited.split, recipe, 0)

    def pitches_of(windows):
        return set((np.abs(np.fft.rfft(windows["samples"][:, 0]))[:, 250::50].argmax(1)).tolist())

    assert len(experiment.windows) == 24
    for fold in audited.split.folds:
        train, test = experiment.fold_windows(fold)
        both = train.with_copies(*TRAINING)
        assert len(both) == 2 * len(train)
        assert set(both.group) == set(train.group)
        assert pitches_of(both) == pitches_of(train)
        assert pitches_of(test.copied("noise")) == pitches_of(test)
        assert not pitches_of(both) & pitches_of(test)


def test_copies_of_files_come_from_the_cache_until_the_background_changes(tmp_path, monkeypatch):
    table = simulated.write_study(tmp_path / "study", "sound", people=3)
    (folder := tmp_path / "street").mkdir()
    made, fetch = [], augmentation._Degraded.fetch
    monkeypatch.setattr(augmentation._Degraded, "fetch", lambda *a: made.append(1) or fetch(*a))
    counts = []
    for seed in (0, 0, 1):
        soundfile.write(
            folder / "a.flac", 0.1 * noises.hum(3 * RATE, RATE, np.random.default_rng(seed)), RATE
        )
        run = soundmind.train(table, model="classic", background=folder)
        counts.append(len(made))
    assert counts == [30, 30, 60]
    assert not run.results["robustness"]["noise_is_simulated"]
    assert run.results["settings"]["background"] == "street"
    assert "street" not in run.model.manifest.model_dump_json()
    (folder / "copy.wav").write_bytes((table.parent / "take0.wav").read_bytes())
    shared = "is in the data and in"
    for wrong, message in (("study", shared), ("street", shared), ("typo", "does not exist")):
        with pytest.raises(InputError, match=message):
            soundmind.train(table, model="classic", background=tmp_path / wrong)


def test_the_end_of_a_background_is_kept_for_testing(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.repeat([0.5, 0.5, -0.5], RATE), RATE)
    backgrounds, rng = augmentation.Backgrounds.read(tmp_path), np.random.default_rng(0)
    for samples in (100, 5 * RATE):
        assert (backgrounds.draw(samples, RATE, rng) > 0).all()
        assert (backgrounds.draw(samples, RATE, rng, tested=True) < 0).all()


def test_a_quantity_is_trained_and_scored_in_noise_too():
    run = trained(
        lambda rng, hz: tone(rng, hz),
        labels=(400, 800, 1600),
        people=6,
        model="classic",
        task="regression",
    )
    found = run.results["robustness"]
    assert found["metric"] == "mae"
    assert found["noise"]["value"] < run.results["chance"]


def test_a_whine_above_8_khz_is_heard(tiny):
    def make(rng, label):
        return murmur(rng, 48_000) + 0.2 * (label == "b") * tone(rng, 12_000, 48_000)

    run = trained(make, rate=48_000, settings=tiny)
    assert run.balanced_accuracy > 0.9
    assert run.results["robustness"]["top_hz"] == 24_000
    assert not [finding for finding in run.findings if finding.kind == "shortcut"]
    clip = make(np.random.default_rng(1), "b")
    assert run.model.predict(clip, rate=48_000).label == "b"
    assert not run.model.predict(resample(clip, 48_000, RATE), rate=RATE).sure


def test_a_model_that_needs_neither_the_full_band_nor_the_level_ships_without(tiny):
    def make(rng, label):
        return tone(rng, 400 if label == "a" else 3000, 44_100) * (1 if label == "a" else 0.1)

    run = trained(make, rate=44_100, settings=tiny)
    front_end = run.model.manifest.front_end
    assert (front_end.rate, front_end.steps) == (RATE, {})
    assert run.model.predict(make(np.random.default_rng(1), "b"), rate=44_100).label == "b"


def test_a_codec_s_cut_that_tells_the_label_is_a_shortcut(tiny):
    def make(rng, label):
        clip = murmur(rng, 44_100)
        return resample(resample(clip, 44_100, 32_000), 32_000, 44_100) if label == "b" else clip

    run = trained(make, rate=44_100, settings=tiny)
    assert any("The bandwidth alone" in finding.message for finding in run.findings)


def test_the_level_is_used_where_nothing_else_tells_the_classes_apart_and_it_says_so(tiny):
    run = trained(lambda rng, label: murmur(rng) * (1 if label == "a" else 0.03), settings=tiny)
    assert run.balanced_accuracy > 0.9
    assert any("uses the loudness" in finding.message for finding in run.findings)
    assert run.model.predict(0.03 * murmur(np.random.default_rng(1)), rate=RATE).label == "b"


def test_no_band_is_cited_that_the_recordings_lack():
    run = trained(
        lambda rng, label: tone(rng, 500 if label == "a" else 1500, 8000),
        rate=8000,
        model="classic",
    )
    assert max(high for _, high in run.results["association"]["bands_hz"]) <= 4000


def filter_bank(path, shape, rate=32_000):
    """A graph of our own: the log power at 9 to 13 kHz in each frame, as (1, frames, 5)."""
    helper, times = onnx.helper, np.arange(32) / rate
    kernels = np.cos(2 * np.pi * np.arange(9000, 14_000, 1000)[:, None, None] * times) * np.hanning(
        32
    )
    constants = {"kernels": kernels.astype(np.float32), "shape": np.array([1, 1, -1])}
    nodes = [
        helper.make_node("Reshape", ["audio", "shape"], ["row"], doc_string="/home/ada/bank.py"),
        helper.make_node("Conv", ["row", "kernels"], ["bands"], strides=[7]),
        helper.make_node("Abs", ["bands"], ["scores"]),
        helper.make_node("Sqrt", ["scores"], ["roots"]),
        helper.make_node("Transpose", ["roots"], ["embedding"], perm=[0, 2, 1]),
    ]
    value = lambda name, shape: helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)  # noqa: E731
    outputs = [value("scores", [1, 5, "frames"]), value("embedding", [1, "frames", 5])]
    tensors = [onnx.numpy_helper.from_array(array, name) for name, array in constants.items()]
    graph = helper.make_graph(nodes, "bank", [value("audio", shape)], outputs, tensors)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)], ir_version=8)
    helper.set_model_props(model, {"license": "CC0"})
    onnx.save(model, path)
    return path


@pytest.mark.parametrize("shape", [["n"], ["batch", 24_000]], ids=["any length", "fixed"])
def test_a_user_s_encoder_is_one_more_view_and_travels_in_the_model(tiny, tmp_path, shape):
    def make(rng, label):
        return murmur(rng, 44_100) + (label == "b") * tone(rng, 11_000, 44_100)

    path = filter_bank(tmp_path / "bank.onnx", shape)
    own = {"encoder": path, "encoder_rate": 32_000, "full_band": False}
    run = trained(make, rate=44_100, settings=tiny | own, output=tmp_path / "run")
    path.unlink()
    model, clip = soundmind.load(tmp_path / "run"), make(np.random.default_rng(0), "b")
    assert run.balanced_accuracy > 0.9
    assert model.predict(clip, rate=44_100).label == "b"
    assert ("bank.onnx", "CC0") in [(each.name, each.licence) for each in model.manifest.pretrained]
    stored = (tmp_path / "run" / "model.smind").read_bytes()
    assert b"/home/ada" not in stored
    assert bytes(tmp_path) not in stored
    exported = Graph(soundmind.export(model, tmp_path / "model.onnx").path.read_bytes())
    samples = resample(clip, 44_100, 32_000).astype(np.float32)[None, None]
    expected = list(model.predict(clip, rate=44_100).probabilities.values())
    np.testing.assert_allclose(
        exported({"samples": samples})["probabilities"][0], expected, atol=0.01
    )


@pytest.mark.parametrize(
    ("shape", "message"), [(None, "cannot be read as an ONNX"), ([1, 64, 96], "takes the shape")]
)
def test_a_file_that_is_no_encoder_of_waveforms_is_refused(tmp_path, shape, message):
    path = filter_bank(tmp_path / "bank.onnx", shape) if shape else Path(__file__)
    with pytest.raises(InputError, match=message):
        trained(pitched, settings={"encoder": path})


@pytest.mark.parametrize(("rate", "own"), [(44_100, RATE), (48_000, RATE), (RATE, 22_050)])
def test_resampling_inside_a_graph_agrees_with_the_front_end_s(rate, own):
    from soundmind.encoders.adapters import resampling
    from soundmind.graph_builder import GraphBuilder

    graph = GraphBuilder()
    echo = graph.finish({"heard": graph.input("samples", None)})
    rng = np.random.default_rng(0)
    clip = (tone(rng, 6000, rate) + tone(rng, 0.4 * rate, rate)).astype(np.float32)
    heard = Graph(resampling(echo, rate, own))({"samples": clip[None]})["heard"][0]
    np.testing.assert_allclose(heard, resample(clip, rate, own), atol=1e-3)
