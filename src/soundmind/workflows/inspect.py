"""What a data set holds, how it would be split, and what is wrong with it."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from typing import Any

from soundmind.data.labels.targets import as_quantity
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.profiles import screen_readable
from soundmind.errors import SplitError
from soundmind.evaluation.audit.signals import poor_signals
from soundmind.findings import Finding
from soundmind.workflows.preparation import describe_data, prepare


def inspect(
    data: Any,
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    seed: int = 0,
    unseen: str | None = None,
    per_subject: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """`data`, `split` and `findings`, as results.json has them. The arguments are those of `train`.

    Data that cannot be split is still described: `split` is None, and a finding says why. A file
    that cannot be read is left out, with a finding of the kind `unreadable`.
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
