"""A model's answer, as users get it."""

from dataclasses import dataclass, field
from typing import Any

from pydantic.json_schema import SkipJsonSchema

from soundmind.cells import as_text
from soundmind.findings import Finding


@dataclass(frozen=True)
class Prediction:
    """A model's answer for one recording, trial or window.

    Attributes
    ----------
    path : str
        The file, or what messages call the data in memory.
    label : object
        For classes: the answer, in the type that the labels of training had.
    probabilities : dict
        For classes and tags: the calibrated probability of each.
    sure : bool
        Whether the answer can be relied on.
    reason : str or None
        Why it is not sure.
    trial : int or None
        In a source of many trials, which one this is, counted from 1.
    start, stop : float or None
        In seconds, for a window or an epoch.
    labels : list or None
        For tags: those that apply.
    value : float or None
        For a regression: the answer, in the unit of the labels.
    low, high : float or None
        For a regression: an interval that holds the true value for 90% of new cases.
    findings : tuple of Finding
        What was put right in the recording, such as a short file or a missing channel.

    Examples
    --------
    >>> prediction = model.predict("new.edf")
    >>> prediction.label, list(prediction.probabilities)
    ('tense', ['calm', 'tense'])
    """

    path: str
    label: Any = None
    probabilities: dict[Any, float] = field(default_factory=dict)
    sure: bool = False
    reason: str | None = None
    trial: int | None = None
    start: float | None = None
    stop: float | None = None
    labels: list[Any] | None = None
    value: float | None = None
    low: float | None = None
    high: float | None = None
    findings: SkipJsonSchema[tuple[Finding, ...]] = field(default=(), repr=False, compare=False)

    def as_json(self) -> dict[str, Any]:
        """The fields that apply, as `predict --json` prints them. Classes are always text."""
        shares = {as_text(name): share for name, share in self.probabilities.items()}
        fields = vars(self) | {
            "label": as_text(self.label) or None,
            "labels": self.labels and list(map(as_text, self.labels)),
            "probabilities": shares or None,
            "findings": None,
        }
        return {key: value for key, value in fields.items() if value is not None or key == "reason"}
