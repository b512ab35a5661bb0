"""Results as text on standard output."""

import json
import shutil
import sys
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from soundmind.phrases import printable

if TYPE_CHECKING:
    from soundmind.runtime.prediction import Prediction

_MOST_SHOWN_CLASSES = 5


def show_json(content: object) -> None:
    print(json.dumps(content, ensure_ascii=False, allow_nan=False))


def show_results(results: Mapping[str, Any]) -> None:
    from soundmind.report import adapting, conditions, targets, wording

    say(results["headline"])
    if results["task"] == "events":
        return _show_events(results)
    if known := results.get("trained_on"):
        figure = wording.written(results, wording.score(results, known)["value"])
        say(
            f"On the {known['items']:,} items that are not new to it, it gets "
            f"{figure}. That says nothing about other people."
        )
    if wording.score(results) is None:
        return show_findings(results["findings"])
    if results["task"] == "regression":
        say(f"{targets.fit(results)} {targets.intervals(results)}")
    for text in filter(None, (wording.auc_and_kappa(results), wording.rejected(results))):
        say(text)
    if results["by_person"]:
        say(wording.by_person(results))
    if aim := results.get("sensitivity"):
        found = next(row["recall"] for row in results["per_class"] if row["class"] == aim["class"])
        say(f"Set to find {aim['aim']:.0%} of {aim['class']}, it found {_percent(found)}.")
    if (claimed := wording.claimed(results)) is not None:
        figure = wording.written(results, claimed)
        say(f"A random split of windows, which leaks, would have claimed {figure}.")
    if results["split"]["unseen"] == "recording" and not results["data"]["people"]:
        say(
            "If one person or source is in several files that were not linked, this score is too "
            "high. To be sure, name the people in a subject column or with --pattern."
        )
    if trials := _trials(results["data"]):
        say(f"The items are trials, {trials}.")
    if results["split"]["groups"] == 1:
        say("All items are of one person or recording, so the interval can say nothing of others.")
    say(f"{results['items']:,} items tested; {wording.p_value(results['p_value'])}.")
    if results.get("robustness"):
        say(conditions.summary(results))
    if results.get("adaptation"):
        say(adapting.sentence(results))
    if rows := results.get("per_class"):
        columns = [
            key for key in ("average_precision", "precision", "recall", "f1") if key in rows[0]
        ]
        first = "tag" if results["task"] == "tags" else "class"
        print()
        show_table(
            [(first, "items", *(column.replace("_", " ") for column in columns))]
            + [
                (row["class"], str(row["items"]), *(_percent(row[column]) for column in columns))
                for row in rows
            ]
        )
    if results.get("per_subject"):
        print()
        show_table(wording.subject_rows(results))
        say(wording.subjects_above_chance(results))
    show_findings(results["findings"])


def _show_events(results: Mapping[str, Any]) -> None:
    if results.get("recall_alone") and results["recall_overlapped"]:
        alone, overlapped = (results[f"recall_{key}"]["value"] for key in ("alone", "overlapped"))
        say(f"It finds {alone:.1%} of single events, and {overlapped:.1%} of overlapped ones.")
    if rows := results.get("per_class"):
        print()
        show_table(
            [("class", "events", "precision", "recall", "false alarms")]
            + [
                (
                    *(row["class"], str(row["items"])),
                    *(_percent(row["precision"]), _percent(row["recall"])),
                    str(row["false_alarms"]),
                )
                for row in rows
            ]
        )
    show_findings(results["findings"])


def show_inspection(found: Mapping[str, Any]) -> None:
    data, split = found["data"], found["split"]
    durations = data["duration_s"]
    lines = {
        "data": f"{data['name']}: {data['items']:,} items in {data['recordings']:,} "
        f"{'EEG' if data['modality'] == 'eeg' else 'sound'} recordings",
        **_labels(data),
        "unlabelled": data["unlabelled"],
        "people": data["people"] or "not known",
        "sessions": data["sessions"],
        "sources": data["sources"],
        "duration": f"{durations['total'] / 60:,.1f} min in all; {durations['shortest']:.1f} to "
        f"{durations['longest']:.1f} s each, median {durations['median']:.1f} s",
        "trials": _trials(data),
        "rates": _counts({f"{rate} Hz": count for rate, count in data["rates"].items()}),
        "formats": _counts(data["formats"]),
        "channels": ", ".join(data["channels"]),
        "split": f"by {split['unseen']}: {split['groups']:,} groups in {split['folds']} folds"
        if split
        else "not possible",
    }
    if data["modality"] == "text":
        lines["data"] = f"{data['name']}: {data['items']:,} items of text alone"
        lines |= dict.fromkeys(("duration", "rates", "formats"))
    for name, text in lines.items():
        if text:
            say(str(text), f"{name:12}")
    show_findings(found["findings"])


def show_findings(findings: Sequence[Mapping[str, Any]]) -> None:
    print("\nFindings" if findings else "\nNo findings.")
    for finding in findings:
        say(f"{finding['message']} {finding['next_step'] or ''}", f"  {finding['kind']:15}")


def show_folder(folder: Path) -> None:
    print(f"\nSaved in {folder}. Open {folder / 'report.html'} for the report.")


def show_models(recipes: Iterable[Mapping[str, Any]]) -> None:
    for recipe in recipes:
        say(recipe["summary"], f"{recipe['name']} ({recipe['modality']}): ", indent=2)
        for name, setting in recipe["settings"].items():
            default = setting["default"]
            text = ",".join(map(str, default)) if isinstance(default, tuple) else default
            say(setting["help"], f"    {f'{name}={text}' if text not in (None, '') else name:26} ")
        if recipe["presets"]:
            print(f"    presets: {', '.join(recipe['presets'])}")
        print()


def show_prediction(prediction: "Prediction", *, as_json: bool) -> None:
    if as_json:
        show_json(prediction.as_json())
        return
    place = prediction.path + (f" trial {prediction.trial}" if prediction.trial else "")
    if prediction.start is not None:
        place += f" {prediction.start:.2f}-{prediction.stop:.2f} s"
    ranked = sorted(prediction.probabilities.items(), key=lambda pair: -pair[1])
    shares = ", ".join(f"{name} {share:.1%}" for name, share in ranked[:_MOST_SHOWN_CLASSES])
    if (prediction.reason or "").startswith("flagged"):
        show_line(f"{place}: {prediction.reason}")
    else:
        show_line(
            f"{place}: {answer(prediction)}{f'  ({shares})' if shares else ''}{doubt(prediction)}"
        )


def answer(prediction: "Prediction") -> str:
    from soundmind.tasks.quantity import amount

    if prediction.labels is not None:
        return "; ".join(map(str, prediction.labels)) or "no tag"
    if prediction.value is None:
        return str(prediction.label)
    value, low, high = (amount(getattr(prediction, key)) for key in ("value", "low", "high"))
    return f"{value}  (90% interval {low} to {high})"


def doubt(prediction: "Prediction") -> str:
    return "" if prediction.sure else f"  not sure: {prediction.reason}"


def show_line(text: str) -> None:
    """Print text as it is spaced, without wrapping it."""
    print(printable(text))


def show_table(rows: Sequence[Sequence[str]]) -> None:
    """The first column is aligned left, and the others right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        first, *others = (
            (cell, " " * (width - _width(cell))) for cell, width in zip(row, widths, strict=True)
        )
        show_line("  ".join(["".join(first), *(pad + cell for cell, pad in others)]))


def say(text: str, prefix: str = "", *, indent: int | None = None) -> None:
    """Print a paragraph, wrapped where a person reads it and on one line where a program does."""
    columns = shutil.get_terminal_size().columns if sys.stdout.isatty() else 10**6
    hanging = " " * (len(prefix) if indent is None else indent)
    options: dict[str, Any] = {"break_long_words": False, "break_on_hyphens": False}
    lines = textwrap.wrap(
        printable(text), columns, initial_indent=prefix, subsequent_indent=hanging, **options
    )
    print("\n".join(lines) or prefix)


def _labels(data: Mapping[str, Any]) -> dict[str, str]:
    if "values" in data:
        return {"values": "{least:g} to {most:g}, median {median:g}".format(**data["values"])}
    return {"tags" if data["task"] == "tags" else "classes": _counts(data["classes"]) or "none"}


def _trials(data: Mapping[str, Any]) -> str | None:
    from soundmind.tasks.trials import Trials

    return str(Trials(**data["trials"])) if data["trials"] else None


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(letter) in "WF") for letter in text)


def _percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def _counts(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count:,})" for name, count in counts.items())
