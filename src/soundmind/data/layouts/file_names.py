"""Corpora whose file names say who or what was recorded, such as EmoDB and UrbanSound8K.

The names are read wherever the files lie, because people sort such files into folders and
tables of their own, and the speaker or the source must still be kept to one side of a split.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from soundmind.data.discovery.listing import Listing
from soundmind.phrases import counted

# The letters start the German words: Wut, Langeweile, Ekel, Angst, Freude, Trauer.
_EMODB_EMOTIONS = {
    "W": "anger",
    "L": "boredom",
    "E": "disgust",
    "A": "fear",
    "F": "happiness",
    "T": "sadness",
    "N": "neutral",
}
_SAVEE_EMOTIONS = {
    "a": "anger",
    "d": "disgust",
    "f": "fear",
    "h": "happiness",
    "n": "neutral",
    "sa": "sadness",
    "su": "surprise",
}
_RAVDESS_EMOTIONS = ("neutral", "calm", "happy", "sad", "angry", "fearful", "disgust", "surprised")
RAVDESS_SILENT_VIDEO = re.compile(r"02(-0[1-8]){5}-[0-9]{2}\.mp4")


@dataclass(frozen=True)
class _Scheme:
    name: str
    path_end: str
    cells: Callable[[re.Match[str]], dict[str, str]]


_SCHEMES = (
    _Scheme(
        "EmoDB",
        r"([0-9]{2})([ab][0-9]{2})([WLEAFTN])[a-z]",
        lambda m: {"subject": m[1], "sentence": m[2], "emotion": _EMODB_EMOTIONS[m[3]]},
    ),
    _Scheme(
        "RAVDESS",
        r"0[13]-0([12])-0([1-8])-0([12])-0([12])-0[12]-([0-9]{2})",
        lambda m: {
            "subject": f"Actor_{m[5]}",
            "voice": "speech" if m[1] == "1" else "song",
            "emotion": _RAVDESS_EMOTIONS[int(m[2]) - 1],
            "intensity": "normal" if m[3] == "1" else "strong",
            "sentence": m[4],
        },
    ),
    _Scheme(
        "ESC",
        r"(?:[0-9]{3} - ([^/]+)/)?([1-5])-([0-9]{3,})-[A-Z](?:-[0-9]{1,2})?",
        lambda m: {"fold": m[2], "source": m[3]} | ({"category": m[1]} if m[1] else {}),
    ),
    _Scheme(
        "UrbanSound8K",
        # 2024-3-14-1 is a date. No source of the set has a number that could be a year.
        r"(?!(?:19|20)[0-9]{2}-)([1-9][0-9]{2,5})-[0-9]-[0-9]+-[0-9]+",
        lambda m: {"source": m[1]},
    ),
    _Scheme(
        "IEMOCAP",
        # The first F or M says who wore the markers, and the last who speaks.
        r"(Ses0[1-5])[FM]_(?:impro|script)\w+_([FM])[0-9]{3}",
        lambda m: {"subject": m[1] + m[2], "source": m[1]},
    ),
    _Scheme(
        "SAVEE",
        r"(DC|JE|JK|KL)[/_](sa|su|[adfhn])[0-9]{2}",
        lambda m: {"subject": m[1], "emotion": _SAVEE_EMOTIONS[m[2]]},
    ),
    _Scheme(
        "TESS",
        r"(?:[OY]AF_\w+/)?([OY])AF?_([a-z]+)_(angry|disgust|fear|happy|neutral|ps|sad)",
        lambda m: {"subject": f"{m[1]}AF", "word": m[2], "emotion": m[3]},
    ),
    _Scheme(
        "Sleep-EDF",
        r"((?:SC4|ST7)[0-9]{2})([12])[A-Z]0-PSG",
        lambda m: {"subject": m[1], "session": m[2]},
    ),
)


def apply_naming_schemes(listing: Listing, *, keep_labels: bool, folds: bool) -> None:
    """Fill empty columns from the names. Class folders that hold the files outrank the names."""
    for scheme in _SCHEMES:
        regex = re.compile(rf"(?:^|/){scheme.path_end}\.\w+$")
        named = [(row, match) for row in listing.rows if (match := regex.search(row.path))]
        filled: set[str] = set()
        # The first files of each class, which people take for a trial run, all lie in one fold.
        has_folds = len({scheme.cells(match).get("fold") for _, match in named}) > 1
        for row, match in named:
            cells = scheme.cells(match)
            if not (folds and has_folds) or len(named) < len(listing.rows):
                cells.pop("fold", None)
            in_class_folder = f"/{row.cells.get('label')}{match[0]}" in f"/{row.path}"
            label = cells.get("emotion") or cells.get("category")
            if label and not keep_labels and not in_class_folder:
                row.cells["label"] = label
                filled.add("label")
            filled |= {"subject", "source", "fold"} & (cells.keys() - row.cells.keys())
            row.cells = cells | row.cells
        listing.is_known_layout |= len(named) == len(listing.rows)
        if filled:
            listing.note(
                "layout",
                f"The names of {counted(len(named), 'file')} follow {scheme.name} and give the "
                f"{', '.join(sorted(filled))}.",
            )
