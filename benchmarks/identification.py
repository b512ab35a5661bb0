"""The gallery and `eeg-face` on the public recordings: enrol on session 1, probe with session 2.

SOUNDMIND_DATA=... python benchmarks/identification.py [PART]...   (see PARTS, at the end)

The "development" people are every other one. docs/identification.md says what was chosen on them.
"""

import os
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

import soundmind
from soundmind.apps.gallery.enrolment import without_person
from soundmind.apps.gallery.file import Contents, read_gallery, write_gallery
from soundmind.apps.gallery.gallery import Gallery
from soundmind.apps.gallery.scoring import Scorer, length_class, stranger_scores
from soundmind.apps.gallery.senses import Sense, UnusableError
from soundmind.apps.gallery.thresholds import threshold_for
from soundmind.data.sheets import write_table
from soundmind.evaluation.identification import equal_error_rate, normalised

DATA = Path(os.environ["SOUNDMIND_DATA"])
PEOPLE = sorted(folder.name for folder in (DATA / "identity").iterdir())
SCRATCH = tempfile.TemporaryDirectory()


def session(person, number):
    return soundmind.read(DATA / "identity" / person / f"session{number}.edf")


def enrolled(name, sources):
    """A gallery of (person, recording) pairs."""
    gallery = Gallery(Path(SCRATCH.name) / name)
    if not gallery.path.exists():
        people, recordings = zip(*sources, strict=True)
        gallery.enroll(list(recordings), people=people)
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


def rotations(title, gallery, trait, probes, strangers, count=100):
    """Leave out some people at a time, and set the threshold from those who remain."""
    contents, rng = read_gallery(gallery.path), np.random.default_rng(11)
    sense = Sense(contents.embeddings[trait], contents.face_encoder)
    rows = []
    for person, source in probes:
        with suppress(UnusableError):
            rows.append((person, sense.rows(source)))
    outcomes = {"strangers": [], "enrolled": [], "verify strangers": [], "verify enrolled": []}
    for _ in range(count):
        kept = sorted(rng.permutation(contents.people)[strangers:].tolist())
        own = {person: contents.rows[trait][person] for person in kept}
        left_out = stranger_scores({trait: own}, contents.embeddings)[trait,]
        limits = [
            [threshold_for(scores, 0.01, whole_gallery=whole).value for whole in (True, False)]
            for scores in left_out
        ]
        scorer = Scorer(own, contents.embeddings[trait])
        for person, probe in rows:
            scores, (top, pair) = scorer.scores(probe), limits[length_class(len(probe))]
            best = max(scores, key=scores.get)
            if person in own:
                outcomes["enrolled"].append(best == person and scores[best] > top)
                outcomes["verify enrolled"].append(scores[person] > pair)
            else:
                outcomes["strangers"].append(scores[best] > top)
                outcomes["verify strangers"] += [score > pair for score in scores.values()]
    print(f"{title}, accepted:", ", ".join(f"{k} {np.mean(v):.1%}" for k, v in outcomes.items()))


def open_set():
    probes = [(person, session(person, 2)) for person in PEOPLE]
    rotations("60 s, 20 enrolled and 10 strangers", eeg_gallery(), "eeg", probes, 10)
    for seconds in (8, 4):
        short = [(p, whole.span(at, at + seconds)) for p, whole in probes for at in (8, 28, 48)]
        rotations(f"{seconds} s, 20 enrolled and 10 strangers", eeg_gallery(), "eeg", short, 10)


def children():
    """121 children on four channels: the first and the last 30 s of their one session."""
    names = ["Fp1", "Fp2", "F3", "F4", "C3", "C4", "P3", "P4", "O1", "O2", "F7", "F8", "T7", "T8"]
    names += ["P7", "P8", "Fz", "Cz", "Pz"]
    files = sorted((DATA / "adhd").rglob("*.mat"))
    recordings = [soundmind.read(file, rate=128, channel_names=names) for file in files]
    gallery = Gallery(Path(SCRATCH.name) / "children")
    gallery.enroll(
        [recording.span(0, 30) for recording in recordings],
        people=[file.stem for file in files],
        channels=("T7", "Fp1", "Fp2", "T8"),
    )
    probes = [(f.stem, r.span(r.duration_s - 30)) for f, r in zip(files, recordings, strict=True)]
    show("last 30 s among 121 children", *probed(gallery, probes))
    rotations("20 children enrolled and 101 strangers", gallery, "eeg", probes, 101, count=60)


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
    rotations("  8 enrolled and 2 strangers", gallery, "voice", probes, 2, count=10)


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
        rotations("  30 enrolled and 10 strangers", gallery, "face", probes, 10, count=10)


def speed():
    """1,000 people, made from the 30 by adding noise to their features."""
    contents, rng = read_gallery(eeg_gallery().path), np.random.default_rng(0)
    real = list(contents.rows["eeg"].values())
    many = {f"p{n}": real[n % 30] + rng.normal(0, 0.3, real[0].shape[1]) for n in range(1001)}
    gallery = Gallery(Path(SCRATCH.name) / "thousand")
    start = time.process_time()
    write_gallery(gallery.path, without_person(Contents(contents.embeddings, {"eeg": many}), "p0"))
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


PARTS = {"closed": closed, "open": open_set, "faults": faults, "voice": voice, "face": face}
PARTS |= {"children": children}
PARTS |= {"speed": speed, "recipe": recipe, "paper": lambda: recipe((5,), preset="paper")}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
