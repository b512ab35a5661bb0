"""A comparison's results as words, for the page and the terminal alike."""

from soundmind.report.wording import (
    Results,
    duration,
    gain,
    groups_noun,
    is_error,
    metric,
    score,
    size,
    span,
    written,
)
from soundmind.tasks import TARGETS


def headline(results: Results) -> str:
    leader = results["models"][0]
    best, chance = (
        written(results, x) for x in (score(results, leader)["value"], results["chance"])
    )
    place = f"on unseen {groups_noun(results)}"
    if results["winner"]:
        lead = results["differences"][0]
        value, low, high = (gain(results, lead[key])[1:] for key in ("value", "low", "high"))
        text = (
            f"{leader['name']} wins {place}, {value} {'in' if is_error(results) else 'points of'} "
            f"{metric(results)} ahead of {lead['second']} (95% interval {low} to {high})."
        )
    else:
        rivals = results["contenders"][1:]
        text = (
            f"There is no clear winner {place}: these data cannot tell {leader['name']} "
            f"({best}) from {' or '.join(rivals)}."
        )
    if not _above_chance(results):
        side = "below" if is_error(results) else "above"
        text += f" No model is clearly {side} the {chance} of chance."
    return text


def verdict(results: Results) -> tuple[str, str]:
    """A tone and a few words. A winner is never trusted more than in its own report."""
    own = results["models"][0]["verdict"]
    if not _above_chance(results):
        return "poor", "No model is clearly better than guessing"
    if not results["winner"]:
        return "caution", "No clear winner"
    if own["tone"] == "good":
        return "good", "A clear winner"
    return own["tone"], f"One model leads, and its own report warns: “{own['words']}”"


def worth_taking(results: Results) -> list[str]:
    """The models that are clearly above chance and not clearly behind the leader."""
    return [name for name in _above_chance(results) if name in results["contenders"]]


def advice(results: Results) -> str:
    """Which model to take, if any."""
    names, own = worth_taking(results), results["models"][0]["verdict"]
    if not names:
        return (
            "Take none of these models yet: the top scores may be luck. Check the labels, or "
            f"record more {groups_noun(results)}."
        )
    if results["winner"]:
        text = f"Take {names[0]}."
    elif len(names) == 1:
        text = f"Of the models that cannot be told apart, only {names[0]} is clearly above chance."
    else:
        text = f"Take the quickest or smallest of {' and '.join(names)}."
    if own["tone"] == "caution":
        return f"First heed the leader's own report: “{own['words']}”. {text}"
    return text


def _above_chance(results: Results) -> list[str]:
    return [model["name"] for model in results["models"] if model["verdict"]["tone"] != "poor"]


def cost_of_choosing(results: Results) -> str:
    best = written(results, score(results, results["models"][0])["value"])
    expected = written(results, results[f"{TARGETS[results['task']].headline}_after_choosing"])
    opening = (
        f"The top score, {best}, is the best of {len(results['models'])} on the same test data"
    )
    if expected == best:
        return f"{opening}. The same model leads on nearly any resample, so choosing adds little."
    return f"{opening}, which flatters it. Allowing for the choice, expect about {expected}."


def model_rows(results: Results) -> list[tuple[str, ...]]:
    """With a header."""
    rows = [
        (
            model["name"],
            written(results, score(results, model)["value"]),
            span(results, score(results, model)),
            "resumed" if model["time_s"] is None else duration(model["time_s"]),
            size(model["model_bytes"]),
        )
        for model in results["models"]
    ]
    return [
        ("model", "error" if is_error(results) else "score", "95% interval", "time", "size"),
        *rows,
    ]


def difference_rows(results: Results) -> list[tuple[str, ...]]:
    """With a header."""
    rows = [
        (
            f"{pair['first']} {'ahead of' if is_error(results) else 'minus'} {pair['second']}",
            gain(results, pair["value"]),
            f"{gain(results, pair['low'])} to {gain(results, pair['high'])}",
        )
        for pair in results["differences"]
    ]
    return [("difference", "less error" if is_error(results) else "points", "95% interval"), *rows]
