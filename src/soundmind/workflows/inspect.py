"""What a data set holds, how it would be split, and what is wrong with it."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any, Unpack

from soundmind.data.labels.targets import as_quantity
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.profiles import screen_readable
from soundmind.errors import SplitError
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.findings import Finding
from soundmind.keywords import DataKeywords, spelled_out
from soundmind.workflows.preparation import describe_data, prepare


@spelled_out
def inspect(
    data: Any,
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    seed: int = 0,
    unseen: str | None = None,
    per_subject: bool = False,
    **options: Unpack[DataKeywords],
) -> dict[str, Any]:
    """Show what a data set holds, how it would be split, and what is wrong with it.

    Parameters
    ----------
    data : path, array, list, MNE Raw or Epochs, or DataFrame
        As for `train`.
    labels, subjects : iterable, shape (items,), optional
        For data in memory: each item's label and person.
    seed, unseen, per_subject
        How the data is split, as for `train`.
    **options
        How to find, read and label the data.

    Returns
    -------
    dict
        `data`, `split` and `findings`, as results.json has them. Data that cannot be split is still
        described: `split` is None, and a finding says why. A file that cannot be read is always
        left out, with a finding of the kind `unreadable`.

    Examples
    --------
    >>> found = soundmind.inspect("study.csv")
    >>> found["split"]["unseen"], found["split"]["groups"]
    ('subject', 10)
    """
    reading = DataOptions.of(options | {"skip_unreadable": True})
    dataset = load_dataset(data, reading, labels=labels, subjects=subjects)
    try:
        audited = prepare(dataset, unseen=unseen, per_subject=per_subject, seed=seed)
    except SplitError as error:
        refusal = Finding("small", str(error), next_step="`train` refuses this data as it is.")
        dataset, profiles = screen_readable(dataset)
        split, findings = None, (refusal, *poor_signals(dataset, profiles), *dataset.findings)
    else:
        split, findings = audited.describe_split(), audited.findings
        if audited.plan.dataset.asked != dataset.asked:
            dataset = as_quantity(dataset) or dataset
    lost = {path for finding in findings if finding.kind == "unreadable" for path in finding.files}
    items = tuple(item for item in dataset.items if item.path not in lost)
    return {
        "data": describe_data(replace(dataset, items=items)),
        "split": split,
        "findings": [asdict(finding) for finding in findings],
    }
