"""Results as words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from soundmind.phrases import counted

Results: TypeAlias = Mapping[str, Any]

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"
GROUP_NOUNS = {
    "subject": "people",
    "source": "sources",
    "session": "sessions",
    "recording": "recordings",
    "block": "blocks of time",
}
_RHYTHMS = {1: "delta", 4: "theta", 8: "alpha", 13: "beta", 30: "gamma"}
_DOUBTS = ("shortcut", "confound", "small")
_WARNINGS = (*_DOUBTS, "duplicate", "quality", "suspect-label", "overlap")
_HEALTH = re.compile(
    r"health|patient|clinic|disease|disorder|diagnos|symptom|patholog|cough|covid|asthma|pneumon"
    r"|wheez|crackles|stridor|snor|apnoea|apnea|murmur|heart|cardi|lung|breath|respir|parkinson"
    r"|alzheimer|dementia|depress|anxiety|autis|schizo|bipolar|dysarthr|dysphon|aphasi|stutter"
    r"|cancer|tumou?r|stroke|infect|fatigue|tubercul|bronch|laryn"
    r"|(?<![a-z])(adhd|asd|copd|ptsd|mci|als|pd|hc|sick|ill|pain)(?![a-z])"
    r"|病|症|患者|健康|咳|抑郁|诊断|疲劳",
    re.I,
)


def percent(share: float | None) -> str:
    return DASH if share is None else f"{share:.1%}"


def signed_points(difference: float) -> str:
    return f"{round(100 * difference, 1) + 0:+.1f}".replace("-", MINUS)


def p_value(value: float) -> str:
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:,.1f} h"


def size(byte_count: int) -> str:
    return f"{byte_count / 1e3:.0f} kB" if byte_count < 1e6 else f"{byte_count / 1e6:,.1f} MB"


def groups_noun(results: Results) -> str:
    split = results["split"]
    return "groups of similar recordings" if split.get("linked") else GROUP_NOUNS[split["unseen"]]


def modality(results: Results) -> str:
    return "EEG" if results["data"]["modality"] == "eeg" else results["data"]["modality"]


def band_name(band_hz: Sequence[float], results: Results, gap: str = "\n") -> str:
    """By default on two lines, as the head of a column."""
    low, high = band_hz
    if modality(results) == "EEG":
        return f"{_RHYTHMS.get(int(low), '')}{gap}{low:g}{DASH}{high:g} Hz".strip()
    return (
        f"{low:g}{DASH}{high:g}{gap}Hz"
        if low < 1000
        else f"{low / 1e3:g}{DASH}{high / 1e3:g}{gap}kHz"
    )


def facts(results: Results) -> list[str]:
    data, split = results["data"], results["split"]
    parts = [
        f"{counted(data['items'], 'item')} of {modality(results)}",
        f"{len(data['classes'])} classes",
        f"{split['groups']:,} {groups_noun(results)}",
        *([] if modality(results) == "text" else [duration(data["duration_s"]["total"])]),
        counted(split["folds"], "fold"),
    ]
    return [part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts]


def concerns_health(results: Results) -> bool:
    data = results["data"]
    return modality(results) == "EEG" or any(map(_HEALTH.search, [data["name"], *data["classes"]]))


def beats_chance(results: Results) -> bool:
    return results["balanced_accuracy"]["low"] > results["chance"]


def verdict(results: Results) -> tuple[str, str]:
    """A tone (good, caution or poor), and in a few words whether to believe the score."""
    if not beats_chance(results):
        return "poor", "Not clearly better than guessing"
    if doubts := [kind for kind in _DOUBTS if any(f["kind"] == kind for f in results["findings"])]:
        causes = {"shortcut": "a shortcut", "confound": "a confound", "small": "few groups"}
        return (
            "caution",
            f"Above chance, but see the findings: {', '.join(map(causes.__getitem__, doubts))}",
        )
    if results["split"]["unseen"] == "block":
        return "caution", "Above chance, but only within the same session"
    if results["split"]["unseen"] == "recording" and not results["data"]["people"]:
        return "caution", "Above chance, but who or what was recorded is not known"
    return "good", "Clearly above chance"


def random_split(results: Results) -> str:
    claimed, score = results["random_split_balanced_accuracy"], results["balanced_accuracy"]
    if claimed is None:
        return ""
    opening = f"A random split of windows would have claimed {percent(claimed)}"
    if claimed > score["high"]:
        return (
            f"{opening}, {100 * (claimed - score['value']):.0f} points more. It puts the same "
            f"{groups_noun(results)} in training and test, so the model can recognise them "
            "instead of the class. Do not report that figure."
        )
    return (
        f"{opening}. That is not clearly more here, but it can put the "
        f"same {groups_noun(results)} in training and test, so it is not the figure to report."
    )


def ranked_findings(results: Results) -> list[tuple[bool, Mapping[str, Any]]]:
    """Each with whether it is a warning, the gravest first."""
    ranks = {kind: rank for rank, kind in enumerate(_WARNINGS)}
    findings = sorted(results["findings"], key=lambda f: ranks.get(f["kind"], len(ranks)))
    return [(finding["kind"] in ranks, finding) for finding in findings]


def mistake(found: Mapping[str, Any]) -> str:
    place = found["path"] + (f", trial {found['trial']}" if found["trial"] else "")
    place += f", from {found['start']:g} s" if found["start"] else ""
    if found["path"] not in found["group"] and found["group"] not in found["path"]:
        place += f" (group {found['group']})"
    doubt = f"not sure: {found['reason']}" if found["reason"] else "marked sure"
    return f"{place}. Probability {percent(found['probability'])}; {doubt}."


def settings(values: Mapping[str, Any]) -> str:
    """As `--set` takes them. Those that the recipe decides itself are left out."""
    texts = {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        for name, value in values.items()
    }
    return "  ".join(f"{name}={text}" for name, text in texts.items() if text not in (None, ""))
