"""A comparison's results as words, for the page and the terminal alike."""

from soundmind.report.wording import Results, duration, groups_noun, percent, signed_points, size


def headline(results: Results) -> str:
    leader = results["models"][0]
    score, chance = leader["balanced_accuracy"], results["chance"]
    place = f"on unseen {groups_noun(results)}"
    if results["winner"]:
        lead = results["differences"][0]
        text = (
            f"{leader['name']} wins {place}, {100 * lead['value']:.1f} points of balanced accuracy "
            f"ahead of {lead['second']} (95% interval {100 * lead['low']:.1f} to "
            f"{100 * lead['high']:.1f})."
        )
    else:
        rivals = results["contenders"][1:]
        text = (
            f"There is no clear winner {place}: these data cannot tell {leader['name']} "
            f"({percent(score['value'])}) from {' or '.join(rivals)}."
        )
    if not _above_chance(results):
        text += f" No model is clearly above the {percent(chance)} of chance."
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
    best = percent(results["models"][0]["balanced_accuracy"]["value"])
    expected = percent(results["balanced_accuracy_after_choosing"])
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
            percent(model["balanced_accuracy"]["value"]),
            "{low:.1%} to {high:.1%}".format(**model["balanced_accuracy"]),
            "resumed" if model["time_s"] is None else duration(model["time_s"]),
            size(model["model_bytes"]),
        )
        for model in results["models"]
    ]
    return [("model", "score", "95% interval", "time", "size"), *rows]


def difference_rows(results: Results) -> list[tuple[str, ...]]:
    """With a header."""
    rows = [
        (
            f"{pair['first']} minus {pair['second']}",
            signed_points(pair["value"]),
            f"{signed_points(pair['low'])} to {signed_points(pair['high'])}",
        )
        for pair in results["differences"]
    ]
    return [("difference", "points", "95% interval"), *rows]
