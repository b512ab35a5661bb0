"""Small studies in memory, and the audit's steps run on them."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.data.screening.duplicates import find_matches
from soundmind.data.screening.linking import find_ties
from soundmind.data.screening.profiles import screen
from soundmind.data.splitting.plan import plan_split
from soundmind.data.splitting.splits import make_split
from soundmind.evaluation.audit import audit_data
from soundmind.evaluation.audit.shortcuts import shortcuts
from soundmind.recording import Recording

CHANNELS = ("Fz", "Cz", "Pz", "Oz")


def recording(samples, rate=128, channels=CHANNELS, block=2**16, **fields):
    """Sound from (samples,), and EEG from (channels, samples)."""
    is_sound = samples.ndim == 1
    data = samples[None].astype(np.float32) if is_sound else samples

    def fetch(start, stop):
        return (data[:, low : min(low + block, stop)] for low in range(start, stop, block))

    kind, names = ("sound", ("ch1",)) if is_sound else ("eeg", tuple(channels))
    return Recording("simulated", kind, rate, names, data.shape[1], fetch, **fields)


def brainwaves(rng, seconds=10, rate=128):
    """Four channels of about 15 µV, with more power at low frequencies."""
    length = round(seconds * rate)
    spectra = np.fft.rfft(rng.normal(size=(len(CHANNELS), length)))
    eeg = np.fft.irfft(spectra / np.sqrt(1 + np.fft.rfftfreq(length, 1 / rate)), length)
    return 15 * eeg / eeg.std()


def dataset(items):
    """Of items, or of bare recordings, which get a file each and no label."""
    items = [
        item if isinstance(item, Item) else Item(f"file{number}", item, None)
        for number, item in enumerate(items)
    ]
    first = items[0].recording
    return Dataset("study", tuple(items), channels=first.channels * (first.modality == "eeg"))


def duplicates_in(items):
    study = dataset(items)
    return find_matches(study, screen(study)).copies


def audit(study, unseen=None):
    plan = plan_split(study, unseen)
    profiles = screen(plan.dataset)
    ties = find_ties(plan.dataset, profiles, plan.groups()[0])
    return audit_data(plan, make_split(plan, ties.links), profiles, ties)


def clean_study_has_shortcut(rng, people, classes, design):
    """Audits a study whose five properties vary by person and by item, but not by class.

    In a `between` design each person has one class, in a `within` design all, and in a `mixed`
    design either. People give unequal numbers of items, and the classes are unequal too.
    """
    blank = recording(np.zeros((len(CHANNELS), 8)))
    (profile,) = screen(dataset([blank]))
    weights = rng.dirichlet(np.full(classes, 5))
    items, profiles = [], []
    for person in range(people):
        own = person % classes if person < 3 * classes else rng.choice(classes, p=weights)
        has_all = design == "within" or (design == "mixed" and rng.random() < 0.5)
        pace, day, habit = rng.lognormal(3, 0.4), rng.integers(365), rng.beta(0.3, 0.9, size=3)
        for label in range(classes) if has_all else [own]:
            for _ in range(1 + rng.poisson(classes * weights[label])):
                fast, bdf, dead = rng.random(3) < habit
                rate = 256 if fast else 128
                header = replace(
                    blank,
                    rate=rate,
                    n_samples=round(rate * pace * rng.lognormal(0, 0.2)),
                    format="BDF" if bdf else "EDF",
                    recorded=datetime(2020, 1, 1) + timedelta(int(day + rng.integers(3))),
                )
                items.append(Item(f"file{len(items)}", header, f"class{label}", f"person{person}"))
                profiles.append(replace(profile, live_channels=CHANNELS[int(dead) :]))
    plan = plan_split(dataset(items))
    return any(shortcuts(plan, make_split(plan), profiles))
