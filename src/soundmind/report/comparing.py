"""A comparison's results as words, for the page and the terminal alike."""

from soundmind.report.wording import Results, duration, groups_noun, percent, signed_points, size


def headline(results: Results) -> str:
    leader, *_ = models = results["models"]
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
    if all(model["balanced_accuracy"]["low"] <= chance for model in models):
        text += f" No model is clearly above the {percent(chance)} of chance."
    return text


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
