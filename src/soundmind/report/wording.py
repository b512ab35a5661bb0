"""Results as words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from soundmind.phrases import counted
from soundmind.tasks import TARGETS
from soundmind.tasks.quantity import amount

Results: TypeAlias = Mapping[str, Any]

MINUS, DASH = "\N{MINUS SIGN}", "\N{EN DASH}"
_GROUP_NOUNS = {
    "subject": "people",
    "source": "sources",
    "session": "sessions",
    "recording": "recordings",
    "block": "blocks of time",
}
_RHYTHMS = {1: "delta", 4: "theta", 8: "alpha", 13: "beta", 30: "gamma"}
_MOST_SHARES = 6
_DOUBTS = {"shortcut": "a shortcut", "confound": "a confound", "small": "few groups"}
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


def metric(results: Results) -> str:
    """The name of the headline figure."""
    return TARGETS[results["task"]].metric


def is_error(results: Results) -> bool:
    return TARGETS[results["task"]].is_error


def score(results: Results, of: Results | None = None) -> Results:
    """The headline figure with its interval, of the whole or of a part such as `by_person`."""
    return (of or results)[TARGETS[results["task"]].headline]


def claimed(results: Results) -> float | None:
    """The headline figure of a random split."""
    return results[f"random_split_{TARGETS[results['task']].headline}"]


def written(results: Results, figure: float) -> str:
    return TARGETS[results["task"]].written(figure)


def span(results: Results, figure: Results) -> str:
    return f"{written(results, figure['low'])} to {written(results, figure['high'])}"


def with_interval(results: Results, figure: Results) -> str:
    return f"{written(results, figure['value'])} (95% interval {span(results, figure)})"


def gain(results: Results, difference: float) -> str:
    """A difference of headline figures, with its sign: in points, or in the target's unit."""
    if is_error(results):
        return ("+" if difference >= 0 else MINUS) + amount(abs(difference))
    return signed_points(difference)


def predicted(results: Results) -> str:
    data = results["data"]
    if results["task"] == "regression":
        return "values from {least:g} to {most:g}".format(**data["values"])
    return f"{len(data['classes'])} {'tags' if results['task'] == 'tags' else 'classes'}"


def by_person(results: Results) -> str:
    pooled = results["by_person"]
    return (
        f"With each person's items pooled into one answer, the {metric(results)} for "
        f"{pooled['items']:,} people is {with_interval(results, score(results, pooled))}."
    )


def auc_and_kappa(results: Results) -> str:
    """Empty unless classes are predicted."""
    if not results.get("auc"):
        return ""
    auc, kappa = results["auc"], results["kappa"]
    return (
        f"The AUC is {auc['value']:.3f} (95% interval {auc['low']:.3f} to {auc['high']:.3f}), and "
        f"Cohen's kappa is {kappa['value']:.3f} ({kappa['low']:.3f} to {kappa['high']:.3f})."
    )


def rejected(results: Results) -> str:
    """Empty unless `--reject` caught a tested item."""
    if not (over := results.get("rejected")):
        return ""
    each = ", ".join(f"{name}: {count:,}" for name, count in over["by_class"].items())
    text = (
        f"{over['items']:,} of the {results['items']:,} tested items are over the limit of "
        f"--reject{f' ({each})' if each else ''}, and count in the score."
    )
    if not over["without"]:
        return text
    return f"{text} Without them it is {with_interval(results, score(results, over['without']))}."


def subject_rows(results: Results) -> list[tuple[str, ...]]:
    """For `--per-subject`: a header, and a row for each person."""
    people = results["per_subject"]
    further = {key: name for key, name in (("auc", "AUC"), ("kappa", "kappa")) if key in people[0]}
    header = "person", "held out", "items", metric(results), "95% interval", *further.values(), "p"
    rows = [
        (
            own["subject"],
            _GROUP_NOUNS[own["unseen"]],
            f"{own['items']:,}",
            written(results, score(results, own)["value"]),
            span(results, score(results, own)),
            *(f"{own[key]['value']:.2f}" for key in further),
            "< 0.001" if own["p_value"] < 0.001 else f"{own['p_value']:.3f}",
        )
        for own in people
    ]
    return [header, *rows]


def subjects_above_chance(results: Results) -> str:
    people = results["per_subject"]
    above = sum(own["beats_chance"] for own in people)
    return (
        f"The model is clearly better than chance for {above:,} of "
        f"{counted(len(people), 'subject')}. Luck alone does that for about one in 40."
    )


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
    return "groups of similar recordings" if split.get("linked") else _GROUP_NOUNS[split["unseen"]]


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
        predicted(results),
        f"{split['groups']:,} {groups_noun(results)}",
        *([] if modality(results) == "text" else [duration(data["duration_s"]["total"])]),
        counted(split["folds"], "fold"),
    ]
    return [part.replace(" ", "\N{NO-BREAK SPACE}") for part in parts]


def concerns_health(results: Results) -> bool:
    data = results["data"]
    return modality(results) == "EEG" or any(map(_HEALTH.search, [data["name"], *data["classes"]]))


def beats_chance(results: Results) -> bool:
    if is_error(results):
        return results["gain"]["low"] > 0
    scores = (score(results), results.get("without_sensitivity"))
    return any(own and own["low"] > results["chance"] for own in scores)


def verdict(results: Results) -> tuple[str, str]:
    """A tone (good, caution or poor), and in a few words whether to believe the score."""
    if not beats_chance(results):
        return "poor", "Not clearly better than guessing"
    if is_error(results):
        return qualified("better than guessing", study_caveat(results))
    if score(results)["low"] <= results["chance"]:
        return qualified("above chance", "not at this --sensitivity")
    return qualified("above chance", study_caveat(results))


def qualified(claim: str, caveat: str) -> tuple[str, str]:
    """The verdict on a model that beats chance."""
    if caveat:
        return "caution", f"{claim.capitalize()}, but {caveat}"
    return "good", f"Clearly {claim}"


def study_caveat(results: Results) -> str:
    """The gravest reason why the data may flatter any model, if there is one."""
    kinds = {finding["kind"] for finding in results["findings"]}
    if doubts := [cause for kind, cause in _DOUBTS.items() if kind in kinds]:
        return f"see the findings: {', '.join(doubts)}"
    if results["split"]["unseen"] == "block":
        return "only within the same session"
    if results["split"]["unseen"] == "recording" and not results["data"]["people"]:
        return "who or what was recorded is not known"
    return ""


def random_split(results: Results) -> str:
    leaky, honest = claimed(results), score(results)
    if leaky is None:
        return ""
    opening = f"A random split of windows would have claimed {written(results, leaky)}"
    if leaky < honest["low"] if is_error(results) else leaky > honest["high"]:
        if not is_error(results):
            opening += f", {100 * (leaky - honest['value']):.0f} points more"
        return (
            f"{opening}. It puts the same {groups_noun(results)} in training and test, so the "
            "model can recognise them instead of the label. Do not report that figure."
        )
    return (
        f"{opening}. That is not clearly better here, but it can put the "
        f"same {groups_noun(results)} in training and test, so it is not the figure to report."
    )


def ranked_findings(results: Results) -> list[tuple[bool, Mapping[str, Any]]]:
    """Each with whether it is a warning, the gravest first."""
    ranks = {kind: rank for rank, kind in enumerate(_WARNINGS)}
    findings = sorted(results["findings"], key=lambda f: ranks.get(f["kind"], len(ranks)))
    return [(finding["kind"] in ranks, finding) for finding in findings]


def mistake(found: Mapping[str, Any]) -> str:
    doubt = f"not sure: {found['reason']}" if found["reason"] else "marked sure"
    return f"Probability {percent(found['probability'])}; {doubt}."


def class_mix(results: Results) -> str:
    """For which mix of classes the probabilities hold."""
    mix, counts = results["prevalence"], results["data"]["classes"]
    ranked = sorted(mix, key=mix.get, reverse=True)
    shares = ", ".join(f"{name} {100 * mix[name]:.3g}%" for name in ranked)
    if mix[ranked[0]] - mix[ranked[-1]] < 1e-9:
        shares = "all equally common"
    elif len(mix) > _MOST_SHARES:
        shares = "from " + " down to ".join(f"{n} {mix[n]:.1%}" for n in (ranked[0], ranked[-1]))
    is_own = all(abs(mix[name] * sum(counts.values()) - counts[name]) < 0.5 for name in mix)
    if results["split"]["per_subject"] and not is_own:
        return (
            "Each person's probabilities hold for that person's own mix of classes, unless "
            f"--prevalence gave one for all. The first person's hold for this mix: {shares}."
        )
    return (
        f"The probabilities hold for {'the mix of classes in these data' if is_own else 'this mix'}"
        f": {shares}. Where a class is rarer, its probabilities are too high. Pass --prevalence "
        "CLASS=SHARE when you predict for another mix."
    )


def sensitivity(results: Results) -> str:
    """What `--sensitivity` aimed at, and what the test found."""
    name, aim = results["sensitivity"]["class"], results["sensitivity"]["aim"]
    own, other = sorted(results["per_class"], key=lambda row: row["class"] != name)
    false_alarms = None if other["recall"] is None else 1 - other["recall"]
    return (
        f"The threshold was set on training data to find {100 * aim:g}% of {name} (--sensitivity). "
        f"On unseen {groups_noun(results)} it found {percent(own['recall'])}, and took "
        f"{percent(false_alarms)} of {other['class']} for it. The balanced accuracy and the "
        "confusion matrix are for this threshold."
    )


def short_names(names: Sequence[str], most: int = 28) -> list[str]:
    """Each long name cut to about `most` letters, around what tells it from the others.

    >>> short_names(["recorded at the station: dog", "recorded at the station: cat"], 12)
    ['…dog', '…cat']
    """
    if all(len(name) <= most for name in names):
        return list(names)
    shared = names[0][: _alike(min(names), max(names))] if len(set(names)) > 1 else ""
    # The shared opening is dropped only up to its last whole word.
    opening = len(re.sub(r"[^\W_]*$", "", shared))

    def shortened(name: str) -> str:
        alike = max((_alike(name, other) for other in names if other != name), default=0)
        stop = min(len(name), max(alike + most // 2, opening + most))
        start = max(stop - most, min(opening, len(name) - 1))
        return "…" * (start > 0) + name[start:stop] + "…" * (stop < len(name))

    short = list(map(shortened, names))
    return [own if short.count(own) == 1 else name for name, own in zip(names, short, strict=True)]


def _alike(first: str, second: str) -> int:
    """How many letters two names open with in common."""
    same = [a == b for a, b in zip(first, second, strict=False)]
    return [*same, False].index(False)


def settings(values: Mapping[str, Any]) -> str:
    """As `--set` takes them. Those that the recipe decides itself are left out."""
    texts = {
        name: ",".join(map(str, value)) if isinstance(value, list | tuple) else value
        for name, value in values.items()
    }
    return "  ".join(f"{name}={text}" for name, text in texts.items() if text not in (None, ""))
