"""A finished run: its results, its model files, and the folder that they are written to."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from soundmind import __version__
from soundmind.data.discovery.sheets import write_table
from soundmind.data.options import DataOptions
from soundmind.data.screening.profiles import short_digest
from soundmind.data.splitting.groups import has_one_label_each, labels_are_people
from soundmind.errors import InputError
from soundmind.evaluation.experiment import Experiment
from soundmind.evaluation.fit import Fitted
from soundmind.evaluation.robustness import shipped_front_end
from soundmind.findings import Finding
from soundmind.runtime.decisions import Tolerance
from soundmind.runtime.model import Model
from soundmind.runtime.model_file import Manifest, ModelFile, write_model_file
from soundmind.runtime.remembered import KnownIds, ReadingOptions
from soundmind.tasks import TARGETS
from soundmind.tasks.target import Tested
from soundmind.workflows.preparation import AuditedData
from soundmind.workflows.run_folder import write_results


@dataclass(frozen=True)
class Run:
    """What `train` found and made.

    Attributes
    ----------
    results : dict
        All figures and findings, as in results.json.
    predictions : list of dict
        What was predicted for each item while it was unseen, as the rows of predictions.csv.
    report : str
        The text of report.html.
    files : mapping
        The contents of the model files, by person or under None. Use `model` or `models`.
    tested : object
        The true labels and the verdicts, by which `compare` ranks runs.

    Examples
    --------
    >>> run.results["task"], run.score
    ('classes', 1.0)
    >>> len(run.predictions)
    20
    """

    results: dict[str, Any]
    predictions: list[dict[str, Any]]
    report: str
    files: Mapping[str | None, ModelFile] = field(repr=False)
    tested: Tested = field(repr=False)

    def __repr__(self) -> str:
        return f"<Run: {self.headline}>"

    @property
    def headline(self) -> str:
        """The result in one sentence."""
        return self.results["headline"]

    @property
    def score(self) -> float:
        """The headline figure: balanced accuracy, mean absolute error or mean average precision."""
        return self.results[TARGETS[self.results["task"]].headline]["value"]

    @property
    def balanced_accuracy(self) -> float:
        """For classes: the mean share of each class that was right on unseen groups."""
        if "balanced_accuracy" not in self.results:
            metric = TARGETS[self.results["task"]].metric
            raise AttributeError(f"This run has no balanced accuracy. run.score is its {metric}.")
        return self.results["balanced_accuracy"]["value"]

    @property
    def findings(self) -> list[Finding]:
        """What you should know about the data and the result."""
        return [Finding(**finding) for finding in self.results["findings"]]

    @cached_property
    def model(self) -> Model:
        """Refitted on all the data."""
        if None not in self.files:
            raise InputError("This run has a model for each person. Use run.models[subject].")
        return Model(self.files[None])

    @cached_property
    def models(self) -> dict[str, Model]:
        """Each person's model, in a run with `per_subject`."""
        return {person: Model(file) for person, file in self.files.items() if person is not None}


def model_file(
    audited: AuditedData,
    experiment: Experiment,
    person: str | None,
    fitted: Fitted,
    results: dict[str, Any],
    options: DataOptions,
    tolerance: Tolerance,
    *,
    beats_chance: bool,
    also_heard: Iterable[str] = (),
) -> ModelFile:
    """`also_heard` are the digests of whatever it was trained on besides the items."""
    dataset, cohort = experiment.plan.dataset, experiment.plan.cohorts[person]
    items = [dataset.items[item] for item in cohort]
    lowest_rate = min(item.recording.rate for item in items)
    front_end, encoders = shipped_front_end(experiment, fitted, lowest_rate, results["robustness"])
    digests = {short_digest(audited.profiles[item]) for item in cohort}.union(also_heard)
    earlier = experiment.recipe.starts_from()
    digests.update(earlier.training_digests.split() if earlier else ())
    digest_text = " ".join(sorted(digests))
    is_for_known_people = labels_are_people(items) or (
        len({item.subject for item in items}) == 1 and items[0].subject is not None
    )
    known_ids = (*(earlier.people if earlier else ()), KnownIds.of(items, digest_text))
    calibration = fitted.calibration.at(dataset.classes, experiment.point)
    skill = {"beats_chance": beats_chance, "tolerance": tolerance}
    metric, variation = dataset.target.headline, fitted.variation
    scores = ["split", metric, "chance", "p_value", f"random_split_{metric}"]
    if dataset.target.task == "events":
        scores += ["precision", "false_alarms_per_hour", "simulated"]
    manifest = Manifest(
        soundmind_version=__version__,
        model=experiment.recipe.name,
        # The folder's name may say whose home was recorded.
        settings={key: own for key, own in results["settings"].items() if key != "background"},
        target=dataset.target,
        trials=dataset.trials,
        front_end=front_end,
        calibration=calibration.model_copy(update=skill),
        scores={key: results[key] for key in scores},
        pretrained=experiment.encoders.credits,
        training_digests=digest_text,
        people=() if is_for_known_people else known_ids,
        variation=variation and variation.scores,
        one_label_each=has_one_label_each(items),
        reading=ReadingOptions(
            **options.reading(),
            channels=options.channels,
            bids=True,
            formats=sorted({item.recording.format for item in items}),
        ),
    )
    table = variation.table if variation else None
    return ModelFile(manifest, fitted.graph, encoders.graphs, fitted.novelty, table)


def write_run(run: Run, staging: Path) -> None:
    for person, file in run.files.items():
        path = staging / "model.smind" if person is None else _personal_path(staging, person)
        write_model_file(path, file)
    rows = run.predictions
    write_table(staging / "predictions.csv", list(rows[0]), (row.values() for row in rows))
    (staging / "report.html").write_text(run.report, encoding="utf-8")
    write_results(staging, run.results)


def _personal_path(staging: Path, person: str) -> Path:
    (staging / "models").mkdir(exist_ok=True)
    # Escaped rather than dropped, so that two people cannot get one file.
    name = re.sub(r"[^\w -]", lambda match: f"%{ord(match[0]):02X}", person)
    return staging / "models" / f"{name}.smind"
