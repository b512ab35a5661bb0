"""The gallery and `eeg-face` on the public recordings: enrol on session 1, probe with session 2.

SOUNDMIND_DATA=... python benchmarks/identification.py [PART]...   (see PARTS, at the end)

The "development" people are every other one. The EEG features were chosen on them, on `workload`
and on simulated faults, and the face features on 25 of the 40 people. The similarity, the whitening
and the threshold's constants were chosen on all the EEG sets but `ssvep`.
"""

import os
import shutil
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

import soundmind
from soundmind.apps.gallery.embedder import Embedder, UnusableError, default_front_end
from soundmind.apps.gallery.enrolment import without_people
from soundmind.apps.gallery.file import Contents, Embedding, read_gallery, write_gallery
from soundmind.apps.gallery.gallery import Gallery
from soundmind.apps.gallery.scoring import Scorer, length_class, stranger_scores
from soundmind.apps.gallery.thresholds import threshold_for
from soundmind.data.discovery.sheets import write_table
from soundmind.data.loading import load_dataset
from soundmind.evaluation.diagnostics.identification import equal_error_rate, normalised
from soundmind.evaluation.experiment import Experiment
from soundmind.learn.calibration import CalibratedLearner
from soundmind.learn.matching import thinned
from soundmind.recipes.registry import build_recipe
from soundmind.workflows.preparation import prepare

DATA = Path(os.environ["SOUNDMIND_DATA"])
PEOPLE = sorted(folder.name for folder in (DATA / "identity").iterdir())
SCRATCH = tempfile.TemporaryDirectory()
CHILDRENS_CAP = "Fp1,Fp2,F3,F4,C3,C4,P3,P4,O1,O2,F7,F8,T7,T8,P7,P8,Fz,Cz,Pz"
FEW_CHANNELS = "Fp1,Fp2,T7,T8"


def session(person, number):
    return soundmind.read(DATA / "identity" / person / f"session{number}.edf")


def enrolled(name, sources, **options):
    """A gallery of (person, recording) pairs."""
    gallery = Gallery(Path(SCRATCH.name) / name)
    if not gallery.path.exists():
        people, recordings = zip(*sources, strict=True)
        gallery.enroll(list(recordings), people=people, **options)
    return gallery


def eeg_gallery():
    return enrolled("eeg", [(person, session(person, 1)) for person in PEOPLE])


def probed(gallery, probes):
    """Scores and true people. A refusal scores lowest for everybody, which counts as a miss."""
    people, scores, truth = gallery.people, [], []
    for person, source in probes:
        found = gallery.identify(source, threshold=0).scores
        scores.append([found.get(name, -1.0) for name in people])
        truth.append(people.index(person))
    return np.array(scores), np.array(truth)


def show(title, scores, truth):
    refused = np.ptp(scores, axis=1) == 0
    print(
        f"{title:44} rank-1 {((scores.argmax(axis=1) == truth) & ~refused).mean():.3f}  "
        f"EER {equal_error_rate(normalised(scores), truth):.3f} "
        f"(raw {equal_error_rate(scores, truth):.3f})  refused {refused.sum()} of {len(truth)}"
    )


def closed():
    for seconds in (60, 4):
        probes = [
            (person, session(person, 2).span(start, start + seconds))
            for person in PEOPLE
            for start in range(0, 60, seconds)
        ]
        scores, truth = probed(eeg_gallery(), probes)
        for name, own in (
            ("all", truth >= 0),
            ("development", truth % 2 == 0),
            ("other", truth % 2),
        ):
            show(f"{seconds} s among 30, {name} people", scores[own > 0], truth[own > 0])


def rows_of(embedder, sources):
    """(person, rows) for each (person, source) that is not refused."""
    rows = []
    for person, source in sources:
        with suppress(UnusableError):
            rows.append((person, embedder.rows(source)))
    return rows


def accepted(trait, embedding, people, probes):
    """The shares of strangers and of the enrolled that `identify` accepts, and then `verify`."""
    left_out = stranger_scores({trait: people}, {trait: embedding})[trait,]
    limit = cache(lambda n, whole: threshold_for(left_out[n], 0.01, whole_gallery=whole).value)
    scorer, outcomes = Scorer(people, embedding), ([], [], [], [])
    for person, rows in probes:
        scores = scorer.scores(rows)
        top, pair = (limit(length_class(len(rows)), whole) for whole in (True, False))
        best = max(scores, key=scores.get)
        if person in people:
            outcomes[1].append(best == person and scores[best] > top)
            outcomes[3].append(scores[person] > pair)
        else:
            outcomes[0].append(scores[best] > top)
            outcomes[2].extend(score > pair for score in scores.values())
    return [np.mean(own) for own in outcomes]


def show_accepted(title, galleries):
    mean, worst = np.mean(galleries, axis=0), np.max(galleries, axis=0)
    parts = (
        f"{name}: strangers {mean[at]:.1%} (worst {worst[at]:5.1%}), enrolled {mean[at + 1]:4.0%}"
        for name, at in (("identify", 0), ("verify", 2))
    )
    print(f"{title:34}", "; ".join(parts), flush=True)


def rotations(title, gallery, trait, probes, sizes, count=20):
    """Galleries of each size, drawn at random from this one. The others are the strangers."""
    contents, rng = read_gallery(gallery.path), np.random.default_rng(11)
    embedding, everybody = contents.embeddings[trait], contents.rows[trait]
    rows = rows_of(Embedder(embedding, contents.face_encoder), probes)
    for size in sizes:
        draws = [sorted(rng.permutation(contents.people)[:size].tolist()) for _ in range(count)]
        shares = [accepted(trait, embedding, {p: everybody[p] for p in own}, rows) for own in draws]
        show_accepted(f"{title}, {size} of {len(everybody)}", shares)


def open_set():
    probes = [(person, session(person, 2)) for person in PEOPLE]
    rotations("60 s", eeg_gallery(), "eeg", probes, (8, 10, 12, 20))
    for seconds in (8, 4):
        short = [(p, whole.span(at, at + seconds)) for p, whole in probes for at in (8, 28, 48)]
        rotations(f"{seconds} s", eeg_gallery(), "eeg", short, (8, 20))


def children():
    """121 children: the first and the last 30 s of their one session."""
    files = sorted((DATA / "adhd").rglob("*.mat"))
    whole = [(f.stem, soundmind.read(f, rate=128, channel_names=CHILDRENS_CAP)) for f in files]
    firsts = [(child, recording.span(0, 30)) for child, recording in whole]
    probes = [(child, recording.span(recording.duration_s - 30)) for child, recording in whole]
    for channels, sizes in ((FEW_CHANNELS, (8, 10, 12, 20, 60)), (CHILDRENS_CAP, (8, 12, 20))):
        title = f"{channels.count(',') + 1} channels"
        gallery = enrolled(f"children, {title}", firsts, channels=channels)
        show(f"last 30 s among 121 children, {title}", *probed(gallery, probes))
        rotations(title, gallery, "eeg", probes, sizes)


def workload():
    """24 people, enrolled at rest and probed during mental arithmetic."""
    rest, task = (
        [(f.stem[:-2], soundmind.read(f)) for f in sorted(DATA.glob(f"workload/*_{number}.edf"))]
        for number in (1, 2)
    )
    halves = [(person, whole.span(at, at + 30)) for person, whole in task for at in (0, 30)]
    for channels in (FEW_CHANNELS, CHILDRENS_CAP):
        title = f"{channels.count(',') + 1} channels"
        gallery = enrolled(f"workload, {title}", rest, channels=channels)
        rotations(title, gallery, "eeg", halves, (8, 12))


def sessions_in(folder, stop_s=None):
    """The embedding, and each person's rows for each of their sessions."""
    files = sorted((DATA / folder).glob("subject*_session*"))
    recordings = [(file.stem.split("_")[0], soundmind.read(file)) for file in files]
    embedding = Embedding(front_end=default_front_end("eeg", recordings[0][1].channels))
    spans = [(person, whole.span(0, stop_s) if stop_s else whole) for person, whole in recordings]
    sessions = defaultdict(list)
    for person, rows in rows_of(Embedder(embedding, None), spans):
        sessions[person].append(rows)
    return embedding, sessions


def across_sessions(title, embedding, sessions, count, probe_rows, strangers=1):
    """Enrol the first sessions and probe with the later ones. Everybody is a stranger in turn."""
    shares, names = [], sorted(sessions)
    for first in range(len(names)):
        kept = sorted(np.roll(names, -first)[strangers:].tolist())
        people = {person: thinned(np.vstack(sessions[person][:count]), 64) for person in kept}
        probes = [
            (person, rows[start : start + probe_rows])
            for person, own in sessions.items()
            for rows in own[count if person in people else 0 :]
            for start in range(0, max(len(rows) - probe_rows, 0) + 1, probe_rows)
        ]
        shares.append(accepted("eeg", embedding, people, probes))
    show_accepted(title, shares)


def days():
    """`imagery` has 5 sessions of 120 trials of 4 s. `ssvep` is a second set."""
    imagery = sessions_in("imagery")
    for count in (1, 2, 3):
        for trials in (120, 15):
            across_sessions(f"imagery, {count} enrolled, {4 * trials} s", *imagery, count, trials)
    across_sessions("ssvep, 1 enrolled, 60 s", *sessions_in("ssvep", 120), 1, 29, strangers=3)


def faults():
    """Simulated faults on the real recordings, and input with nobody in it."""
    rng, gallery = np.random.default_rng(2), eeg_gallery()
    times = np.arange(60 * 256) / 256

    def noise(channels, slope):
        spectrum = np.fft.rfft(rng.standard_normal((channels, len(times))))
        shaped = np.fft.irfft(spectrum / (1 + np.fft.rfftfreq(len(times), 1 / 256)) ** slope)
        return shaped / shaped.std()

    def as_eeg(samples):
        return soundmind.read(samples, rate=256, channel_names=("TP9", "AF7", "AF8", "TP10"))

    spoilers = {
        "one channel flat": lambda row: 0 * row,
        "one channel with 20 uV of hiss": lambda row: row + 20 * noise(1, 0)[0],
        "one channel railed": lambda row: 1000 * np.sign(noise(1, 1)[0]),
    }
    for name, spoil in spoilers.items():
        probes = [(person, session(person, 2).data.astype(float)) for person in PEOPLE]
        for number, (_, samples) in enumerate(probes):
            samples[number % 4] = spoil(samples[number % 4])
        show(f"60 s, {name}", *probed(gallery, [(p, as_eeg(x)) for p, x in probes]))
    decisions = [
        gallery.identify(as_eeg(level * (noise(4, slope) + shared * noise(1, slope))[:, :length]))
        for slope in (0, 0.5, 1)
        for shared in (0, 1, 3)
        for level in (1, 3, 10, 30, 100)
        for length in (4 * 256, 60 * 256)
    ]
    best = max(max(decision.scores.values(), default=-1) for decision in decisions)
    print(
        f"Noise alone: {sum(map(bool, decisions))} of {len(decisions)} accepted; best score "
        f"{best:.2f}, threshold {gallery.thresholds()['eeg']}"
    )


def voice():
    """EmoDB: five sentences to enrol, and the other five to probe, in all emotions."""
    files = sorted((DATA / "emodb").rglob("*.flac"))
    gallery = enrolled(
        "voice", [(f.name[:2], soundmind.read(f)) for f in files if f.name[2] == "a"]
    )
    probes = [(f.name[:2], soundmind.read(f)) for f in files if f.name[2] == "b"]
    show("one utterance among 10 voices", *probed(gallery, probes))
    rotations("voices", gallery, "voice", probes, (8,))


def face():
    """ORL: the first photographs to enrol, and the last five to probe."""
    folders = sorted((DATA / "faces").glob("s*"))
    probes = [(f.name, f / f"{number}.pgm") for f in folders for number in range(6, 11)]
    for count in (1, 5):
        table = Path(SCRATCH.name) / "faces.csv"
        rows = [(f.name, f / f"{number + 1}.pgm") for f in folders for number in range(count)]
        write_table(table, ("subject", "face"), rows)
        gallery = Gallery(Path(SCRATCH.name) / f"faces{count}")
        gallery.enroll(table)
        show(f"one photograph among 40, {count} enrolled", *probed(gallery, probes))
        rotations("faces", gallery, "face", probes, (8, 30), count=10)


def speed():
    """54 recordings of 19 channels; then 1,000 people, made from the 30 by adding noise."""
    files = sorted((DATA / "adhd").rglob("*.mat"))
    whole = [soundmind.read(file, rate=128, channel_names=CHILDRENS_CAP) for file in files]
    long = [recording for recording in whole if recording.duration_s >= 120][:27]
    minutes = [(f"p{n}", own.span(at, at + 60)) for n, own in enumerate(long) for at in (0, 60)]
    start = time.process_time()
    gallery, middle = enrolled("minutes", minutes), time.process_time()
    gallery.forget("p0")
    print(f"enroll {middle - start:.2f} s of CPU, forget {time.process_time() - middle:.2f} s")

    contents, rng = read_gallery(eeg_gallery().path), np.random.default_rng(0)
    real = list(contents.rows["eeg"].values())
    many = {f"p{n}": real[n % 30] + rng.normal(0, 0.3, real[0].shape[1]) for n in range(1001)}
    gallery = Gallery(Path(SCRATCH.name) / "thousand")
    start = time.process_time()
    write_gallery(
        gallery.path, without_people(Contents(contents.embeddings, {"eeg": many}), ["p0"])
    )
    print(f"Setting the threshold for 1,000 people: {time.process_time() - start:.1f} s of CPU")
    probe, spent = DATA / "identity" / PEOPLE[0] / "session2.edf", []
    for _ in range(21):
        start = time.process_time()
        gallery.identify(probe)
        spent.append(1000 * (time.process_time() - start))
    print(f"A decision on a 60 s file: {np.median(spent):.0f} ms of CPU; the first {spent[0]:.0f}")


def chimeric_table(count):
    """Each person's EEG with a stranger's face: `count` photographs for each of the sessions."""
    rows = []
    for number, person in enumerate(PEOPLE, start=1):
        for visit in (1, 2):
            folder = Path(SCRATCH.name) / f"chimeric{count}" / person / str(visit)
            folder.mkdir(parents=True, exist_ok=True)
            for photograph in range(5 * visit - 4, 5 * visit - 4 + count):
                name = f"{photograph}.pgm"
                shutil.copyfile(DATA / "faces" / f"s{number}" / name, folder / name)
            eeg = DATA / "identity" / person / f"session{visit}.edf"
            rows.append((eeg, person, person, visit, folder))
    table = Path(SCRATCH.name) / f"chimeric{count}.csv"
    write_table(table, ("path", "label", "subject", "session", "face"), rows)
    return table


def recipe(counts=(5, 1), **choices):
    """Both directions: each session is trained on, and the other tested."""
    for count in counts:
        start = time.process_time()
        run = soundmind.train(chimeric_table(count), model="eeg-face", **choices)
        print(f"Chimeric, {count} photographs, {time.process_time() - start:.0f} s of CPU")
        print(f"  {run.headline}")
        print(f"  Random split: {run.results['random_split_balanced_accuracy']:.3f}")
        for name, figures in run.results["identification"]["inputs"].items():
            print(
                f"  {name:5} rank-1 {figures['rank_1']:.4f}  EER {figures['equal_error_rate']:.4f}"
                f"  {figures['probes']} windows"
            )


def branch():
    """One fit of the preset's EEG branch alone, on `imagery`, tested on another session."""
    rows = [
        (file, trial, person, person, visit)
        for file in sorted((DATA / "imagery").glob("*.npz"))
        for person, visit in [file.stem.split("_")]
        for trial in range(1, 121)
    ]
    table = Path(SCRATCH.name) / "imagery.csv"
    write_table(table, ("path", "trial", "label", "subject", "session"), rows)
    prepared = prepare(load_dataset(table))
    settings = {"epochs": 8, "window_s": 4}
    preset = build_recipe("eeg-face", "eeg", preset="paper", settings=settings)
    study = Experiment.prepare(prepared.plan, prepared.split, preset, 0)
    train, test = study.fold_windows(study.split.folds[0])
    start = time.process_time()
    classifier = CalibratedLearner.fit(study.new_learner(), study.with_inner_groups(train))
    print(f"Fitted on {len(train)} trials in {time.process_time() - start:.0f} s of CPU")
    for name, own in (("training", train), ("another session", test)):
        right = classifier.predict(own)[0].argmax(axis=1) == own.y
        print(f"  {name}: rank-1 {right.mean():.3f} of {len(own)}")
    for name, losses in classifier.learner.details()["loss"].items():
        print(f"  {name} loss by epoch:", *(f"{loss:.2f}" for loss in losses))


PARTS = {"closed": closed, "open": open_set, "faults": faults, "voice": voice, "face": face}
PARTS |= {"children": children, "workload": workload, "days": days, "branch": branch}
PARTS |= {"speed": speed, "recipe": recipe, "paper": lambda: recipe((5,), preset="paper")}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
