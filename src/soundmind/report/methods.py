"""A paragraph that says how the result was made, to paste into a paper."""

from soundmind.phrases import counted, examples
from soundmind.recipes.registry import recipe_named
from soundmind.report import targets, wording
from soundmind.report.wording import (
    Results,
    duration,
    groups_noun,
    metric,
    modality,
    p_value,
    written,
)

_MOST_NAMED = 10


def run_methods(results: Results) -> str:
    parts = (_data, _conditioning, _model, _split, _score, _software)
    return " ".join(part(results) for part in parts)


def comparison_methods(results: Results) -> str:
    return " ".join(part(results) for part in (_data, _models, _split, _differences, _software))


def _software(results: Results) -> str:
    versions = dict(results["versions"])
    own = versions.pop("soundmind")
    others = ", ".join(f"{name} {version}" for name, version in versions.items())
    return f"The analysis used soundmind {own} ({others}) with seed {results['seed']}."


def _data(results: Results) -> str:
    data = results["data"]
    counts = data["classes"]
    origin = f" of {data['people']:,} people" if (data["people"] or 0) > 1 else ""
    sizes = ", ".join(f"{name}: {count:,}" for name, count in counts.items())
    if len(counts) > _MOST_NAMED:
        fewest, most = min(counts.values()), max(counts.values())
        sizes = f"{fewest:,}{f' to {most:,}' if most > fewest else ''} items each"
    what = f"{'in' if results['task'] == 'classes' else 'with'} {wording.predicted(results)}"
    what += f" ({sizes})" if counts else f" (median {data['values']['median']:g})"
    if modality(results) == "text":
        texts = counted(data["items"], "text")
        return f"The data ({data['name']}) were {texts}{origin}, {what}."
    return (
        f"The data ({data['name']}) were {counted(data['items'], 'item')} from "
        f"{counted(data['recordings'], modality(results) + ' recording')}{origin}, "
        f"{duration(data['duration_s']['total'])} in all, {what}."
    )


def _conditioning(results: Results) -> str:
    front_end = results["front_end"]
    parts = [_signals(results)] if front_end["steps"] or front_end["encoders"] else []
    if "text" in front_end["side_steps"]:
        parts.append(
            "Text was cleaned of markup, punctuation and digits, and a sentence that was tested "
            "in a fold was withheld from that fold's training."
        )
    return " ".join(parts)


def _signals(results: Results) -> str:
    front_end = results["front_end"]
    channels, rate = front_end["channels"], front_end["rate"]
    steps = [] if channels else ["mixed to one channel"]
    if front_end["repairs"]:
        steps.append("repaired where they had spikes or dead or railed channels")
    steps.append(f"brought to {rate:,g} Hz")
    if reference := front_end["reference"]:
        to = "their average" if reference == channels else examples(reference, _MOST_NAMED)
        steps.append(f"referred to {to}")
    if front_end["band_hz"]:
        low, high = front_end["band_hz"]
        passed = f"from {low:g} to {high:g} Hz" if low else f"below {high:g} Hz"
        notches = [f"{hz:g}" for hz in results["settings"].get("notch_hz") or () if hz < rate / 2]
        mains = f" with mains removal at {' and '.join(notches)} Hz" if notches else ""
        steps.append(f"causally filtered to pass {passed}{mains}")
    if front_end["cleaning_opening_s"]:
        steps.append("cleaned of blinks and muscle bursts")
    window_s, hop_s = front_end["window_s"], front_end["hop_s"]
    spacing = "without overlap" if hop_s >= window_s else f"every {hop_s:.3g} s"
    signals = f"Signals ({counted(len(channels), 'channel')})" if channels else "Signals"
    text = (
        f"{signals} were {', '.join(steps)}, and cut into windows of up to {window_s:.3g} s "
        f"{spacing} ({results['data']['windows']:,} in all)."
    )
    if baseline := front_end["baseline_s"]:
        text += f" The mean from {baseline[0]:g} to {baseline[1]:g} s of each was subtracted."
    if front_end["reject_uv"]:
        text += f" Windows above {front_end['reject_uv']:g} µV peak to peak were rejected."
    return text


def _model(results: Results) -> str:
    text = f"The model was soundmind's recipe {results['model']}"
    if recipe := recipe_named(results["model"], results["data"]["modality"]):
        summary = (recipe.__doc__ or "").partition("\n")[0].split(". ")[0].rstrip(".")
        text += f' ("{summary}")'
    if weights := [f"{c['name']} ({c['licence']})" for c in results["pretrained"]]:
        text += f", with pretrained weights from {' and '.join(weights)}"
    if (results.get("robustness") or {}).get("trained_on_copies"):
        text += ", trained also on copies of its training clips with added noise and echo"
    return text + (
        ", fitted to each person separately." if results["split"]["per_subject"] else "."
    )


def _models(results: Results) -> str:
    names = [model["name"] for model in results["models"]]
    return f"We compared {len(names)} soundmind models ({'; '.join(names)}) on identical folds."


def _differences(results: Results) -> str:
    between_folds = ", widened for cross-validation" if results["split"]["folds"] > 1 else ""
    pairs = len(results["differences"])
    corrected = f", with Bonferroni's correction for {pairs} pairs" if pairs > 1 else ""
    return (
        f"Differences in {metric(results)} have paired t intervals on a variance that is robust to "
        f"the dependence within groups{between_folds}{corrected}. The score after choosing the "
        "best model was estimated by choosing on bootstrap samples of the groups and scoring on "
        "the groups left out."
    )


def _split(results: Results) -> str:
    split, noun = results["split"], groups_noun(results)
    design = f"by cross-validation in {split['folds']} folds"
    if split["folds"] == 1:
        design = "on one fixed test set"
    elif split["per_subject"]:
        design += " over all people"
    text = f"Testing was {design}, with each of the {split['groups']:,} {noun} wholly on one side."
    if split["unseen"] == "block":
        text += " Training and test blocks came from the same session, with a gap between them."
    return text + " All scaling, model choices and calibration were fitted on training data alone."


def _score(results: Results) -> str:
    score = wording.score(results)
    chance = "guessing the training median" if wording.is_error(results) else "chance"
    kind = (
        "Student's, on a variance"
        if wording.is_error(results)
        else "Clopper-Pearson's, on an effective sample size"
    )
    sentences = [
        f"With the windows of each item pooled into one prediction, {metric(results)} was "
        f"{written(results, score['value'])} (95% interval {wording.span(results, score)}; "
        f"{chance} {written(results, results['chance'])}; two-sided "
        f"{p_value(results['p_value'])}). The interval and the test are {kind} that allows for the "
        f"dependence within groups{' and between folds' * (results['split']['folds'] > 1)}."
    ]
    if results["task"] == "regression":
        sentences += [
            targets.fit(results),
            "Conformal 90% prediction intervals, from the errors on inner folds, covered "
            f"{results['conformal']['coverage']:.1%} of the true values.",
        ]
    elif results["task"] == "tags":
        sentences.append("Each tag's Platt scaling and threshold were fitted on inner folds.")
    return " ".join(sentences)
