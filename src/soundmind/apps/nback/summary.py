"""Reading the saved sittings: sleepiness, reaction time and accuracy, for each person and all."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import compress
from math import isfinite
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

from soundmind.apps.nback.sitting import RESTS, TRIALS
from soundmind.data.discovery.columns import column_key, is_known
from soundmind.data.discovery.sheets import read_sheet
from soundmind.data.names.people import id_key
from soundmind.errors import InputError

FATIGUED = 5
"""The lowest sleepiness that Dong and Gao 2025 count as fatigue."""
CHANGES = {
    "sleepiness": ("sleepiness_before", "sleepiness_after"),
    "reaction_s": ("reaction_early_s", "reaction_late_s"),
    "accuracy": ("accuracy_early", "accuracy_late"),
}
"""Early and late are the first and the second half of the scored trials."""
_REACTION = column_key("reaction_s")

Row = dict[str, str]
Measures = dict[str, float]
"""Those that a sitting did not reach are missing."""


@contextmanager
def saved_rows(path: Path) -> Iterator[list[Row]]:
    """A sitting's table by `column_key`. A cell that the block cannot use is blamed on the file."""
    rows = list(read_sheet(path, is_known).records().values()) if path.exists() else []
    try:
        yield rows
    except (LookupError, ValueError) as error:
        raise InputError(
            f"{path} is not as the task wrote it ({error}). Restore it, or move it away."
        ) from error


def measure_sitting(folder: Path) -> tuple[str, Measures]:
    """Who sat, and how they did. Reaction times are those of correct answers."""
    with saved_rows(folder / RESTS) as rows:
        subject = rows[0]["subject"]
        measures = {f"sleepiness_{row['block']}": _number(row["label"]) for row in rows}
    with saved_rows(folder / TRIALS) as rows:
        scored = [row for row in rows if row["correct"] and row["shown"]]
        half = len(scored) // 2
        for part, trials in {"": scored, "_early": scored[:half], "_late": scored[half:]}.items():
            if marks := [_number(row["correct"]) for row in trials]:
                measures[f"accuracy{part}"] = fmean(marks)
            if times_s := [_number(row[_REACTION]) for row in compress(trials, marks)]:
                measures[f"reaction{part}_s"] = fmean(times_s)
    return subject, measures


def summarise_study(study: Path) -> dict[str, Any]:
    """Each person's means over their sittings, and means over people, in which each counts once.

    A sitting without a score both before and after the task is only listed, as `unfinished`.
    """
    sittings, unfinished = defaultdict(list), []
    spellings: dict[str, str] = {}
    for path in sorted(study.glob(f"*/{RESTS}")):
        subject, measures = measure_sitting(path.parent)
        if measures.keys() >= set(CHANGES["sleepiness"]):
            sittings[spellings.setdefault(id_key(subject), subject)].append(measures)
        else:
            unfinished.append(path.parent.name)
    if not sittings:
        raise InputError(f"{study} holds no finished sitting. Run the task first, or check -o.")
    people = {subject: _means(own) for subject, own in sorted(sittings.items())}
    changes = {
        name: [own[last] - own[first] for own in people.values() if own.keys() >= {first, last}]
        for name, (first, last) in CHANGES.items()
    }
    return {
        "people": [{"subject": s, "sittings": len(sittings[s])} | own for s, own in people.items()],
        "mean": _means(people.values()),
        "change": {name: _estimate(each) for name, each in changes.items() if each},
        "fatigued": {
            block: sum(own[f"sleepiness_{block}"] >= FATIGUED for own in people.values())
            for block in ("before", "after")
        },
        "unfinished": unfinished,
    }


def _number(cell: str) -> float:
    if not isfinite(number := float(cell)):
        raise ValueError(f"{cell} is no measurement")
    return number


def _means(rows: Iterable[Measures]) -> Measures:
    columns = defaultdict(list)
    for row in rows:
        for name, value in row.items():
            columns[name].append(value)
    return {name: fmean(values) for name, values in columns.items()}


def _estimate(values: Sequence[float]) -> dict[str, float | None]:
    """The mean and Student's 95% interval, which one person cannot give."""
    from scipy.special import stdtrit

    mean, count = fmean(values), len(values)
    if count == 1:
        return {"value": mean, "low": None, "high": None}
    margin = float(stdtrit(count - 1, 0.975)) * stdev(values) / count**0.5
    return {"value": mean, "low": mean - margin, "high": mean + margin}
