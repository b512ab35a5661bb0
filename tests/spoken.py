"""Small simulated studies of clips with text."""

import numpy as np
import simulated
import soundfile

QUICK = {
    "window_s": 0.5,
    "epochs": 12,
    "members": 1,
    "inner_folds": 2,
    "text_epochs": 1,
    "vector_width": 8,
    "filters": 4,
    "spans": "2",
    "max_words": 12,
    "characters": False,
}
KEYWORDS = {"calm": "平静", "tense": "紧张"}


def sentence(rng, label=None):
    """Random characters, with the class's word among them if a label is given."""
    before, after = ("".join(map(chr, rng.integers(0x4E00, 0x4F00, 4))) for _ in range(2))
    return f"{before}{KEYWORDS.get(label, '')}{after}。"


def rows(text, people=8, takes=2, seed=0):
    """`text` is `telling`, `unrelated`, or `scripted` for one sentence for each class."""
    rng = np.random.default_rng(seed)
    script = {label: sentence(rng, label) for label in simulated.CLASSES}
    says = {
        "telling": lambda label: sentence(rng, label),
        "unrelated": lambda _: sentence(rng),
        "scripted": script.get,
    }[text]
    return [
        {"label": label, "subject": f"p{person}", "text": says(label)}
        for person in range(people)
        for label in simulated.CLASSES * takes
    ]


def write_study(folder, text, *, audible=True, **shape):
    """The path of a table of clips. Unless `audible`, their sound says nothing of the class."""
    folder.mkdir(parents=True, exist_ok=True)
    rng, table = np.random.default_rng(1), rows(text, **shape)
    for number, row in enumerate(table):
        row["path"] = f"take{number}.wav"
        heard = row["label"] if audible else rng.choice(simulated.CLASSES)
        soundfile.write(
            folder / row["path"], simulated.sound(rng, heard, 0.5), simulated.SOUND_RATE
        )
    return simulated.write_rows(folder / "study.csv", table)
