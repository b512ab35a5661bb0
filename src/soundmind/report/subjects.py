"""Each person's score under `--per-subject`, and the figures that EEG papers quote."""

from markupsafe import Markup

from soundmind.phrases import counted
from soundmind.report import bars, wording
from soundmind.report.wording import GROUP_NOUNS, Results, written

_ABOVE_CHANCE, _UNCLEAR = "#4f9bcb", "#c5ccd3"


def table(results: Results) -> list[tuple[str, ...]]:
    """A header, and a row for each person."""
    people = results["per_subject"]
    further = {key: name for key, name in (("auc", "AUC"), ("kappa", "kappa")) if key in people[0]}
    metric = wording.metric(results)
    rows = [("person", "held out", "items", metric, "95% interval", *further.values(), "p")]
    for own in people:
        value, low, high = (
            written(results, wording.score(results, own)[key]) for key in ("value", "low", "high")
        )
        rows.append(
            (
                *(own["subject"], GROUP_NOUNS[own["unseen"]], f"{own['items']:,}"),
                *(value, f"{low} to {high}", *(f"{own[key]['value']:.2f}" for key in further)),
                "< 0.001" if own["p_value"] < 0.001 else f"{own['p_value']:.3f}",
            )
        )
    return rows


def summary(results: Results) -> str:
    people = results["per_subject"]
    above = sum(own["beats_chance"] for own in people)
    return (
        f"The model is clearly better than chance for {above:,} of "
        f"{counted(len(people), 'subject')}. Luck alone does that for about one in 40."
    )


def picture(results: Results) -> Markup:
    scores = [(own, wording.score(results, own)) for own in results["per_subject"]]
    scores.sort(key=lambda pair: pair[1]["value"], reverse=not wording.is_error(results))
    drawn = [
        bars.Bar(
            own["subject"],
            score["value"],
            written(results, score["value"]),
            _ABOVE_CHANCE if own["beats_chance"] else _UNCLEAR,
            (score["low"], score["high"]),
        )
        for own, score in scores
    ]
    ticks = bars.score_ticks(results, *(score["high"] for _, score in scores))
    return bars.draw(drawn, ticks, guide=results["chance"])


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
    value, low, high = (
        written(results, wording.score(results, over["without"])[key])
        for key in ("value", "low", "high")
    )
    return f"{text} Without them it is {value} (95% interval {low} to {high})."
