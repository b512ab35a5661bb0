"""The features of a data set as a table, for use elsewhere."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from soundmind.cache import trimmed_afterwards
from soundmind.data.dataset import Dataset
from soundmind.data.discovery.sheets import write_table
from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.data.screening.profiles import screen_readable
from soundmind.errors import InputError
from soundmind.frontend.cache import extract_all
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import Extractor
from soundmind.frontend.faults import Fault, usable
from soundmind.frontend.steps import step, versions
from soundmind.keywords import DataKeywords, spelled_out
from soundmind.papers.fatigue_crbm.recipe import CLEANING_OPENING_S
from soundmind.phrases import listed
from soundmind.progress import announce, track
from soundmind.recipes.registry import build_recipe
from soundmind.recording import Array, Modality
from soundmind.rows import mean_by
from soundmind.storage import output_file, require_free

if TYPE_CHECKING:
    import pandas as pd

FEATURE_SETS: dict[Modality, tuple[str, ...]] = {
    "eeg": (
        "measures",
        "fatigue",
        "rhythms",
        "coupling",
        "synchrony",
        "partial",
        "lags",
        "influence",
        "waveform",
    ),
    "sound": ("timbre",),
}
"""The steps that people can read. The first is the default."""

_ALWAYS_GIVEN = ("path", "label", "subject")
_GIVEN_IF_KNOWN = ("session", "source", "fold", "split", "trial")


@spelled_out
def features_table(
    data: Any,
    output: str | PathLike[str] | None = None,
    *,
    labels: Iterable[object] | None = None,
    subjects: Iterable[object] | None = None,
    features: str | Sequence[str] | None = None,
    per: str = "window",
    clean: bool = False,
    settings: Mapping[str, Any] | None = None,
    force: bool = False,
    **options: Unpack[DataKeywords],
) -> "pd.DataFrame":
    """Compute the features of a data set as a table, for use elsewhere.

    Parameters
    ----------
    data : path, array, list, MNE Raw or Epochs, or DataFrame
        As for `train`, but neither labels nor subjects are needed.
    output : path, optional
        A CSV file to write the table to.
    labels, subjects : iterable, shape (items,), optional
        For data in memory: each item's label and person.
    features : str or sequence of str, optional
        For EEG: "measures" (the default), "fatigue", "rhythms", "coupling", "synchrony", "partial",
        "lags", "influence" or "waveform". For sound: "timbre".
    per : {"window", "item"}
        Whether each window has a row, or each item, with the mean of its usable windows.
    clean : bool
        Remove blinks and muscle bursts from EEG first.
    settings : dict, optional
        Those of the front end, such as `window_s` and `band_hz`.
    force : bool
        Replace a file at `output`.
    **options
        How to find, read and label the data.

    Returns
    -------
    pandas.DataFrame
        Each row has its `path`, `label` and `subject`, its `start` and `stop` in seconds, and the
        features.

    Examples
    --------
    >>> table = soundmind.features_table("study.csv", features="rhythms", per="item")
    >>> len(table), list(table.columns[:3])
    (20, ['path', 'label', 'subject'])
    """
    import pandas as pd

    if per not in ("window", "item"):
        raise InputError(f"There is a row per window or per item, not per {per}.")
    path = None if output is None else _checked(Path(output).expanduser(), force=force)
    dataset = load_dataset(data, DataOptions.of(options), labels=labels, subjects=subjects)
    if dataset.skip_unreadable:
        dataset, _ = screen_readable(dataset)
    for finding in dataset.findings:
        if finding.kind == "unreadable":
            announce(finding.message)
    front_end = _front_end(dataset, features, clean, settings)
    with trimmed_afterwards():
        arrays, owners = extract_all(Extractor(front_end, {}), dataset.items)

    values = np.hstack([arrays[name] for name in front_end.steps])
    starts_s = np.array([item.start or 0.0 for item in dataset.items])
    about: dict[str, Any]
    if per == "window":
        about = _about_items(dataset, owners) | {
            "start": starts_s[owners] + arrays["start_s"],
            "stop": starts_s[owners] + arrays["stop_s"],
            "fault": [Fault(code).name.lower() if code else None for code in arrays["fault"]],
        }
    else:
        counted = usable(arrays["fault"], owners)
        values = mean_by(owners[counted], values[counted])
        about = _about_items(dataset, np.arange(len(dataset.items))) | {
            "start": starts_s,
            "stop": starts_s + [item.recording.duration_s for item in dataset.items],
            "windows": np.bincount(owners[counted]),
        }
    names = [column for name in front_end.steps for column in step(name).column_names(front_end)]
    # `measures` and `fatigue` share the features that have no unit.
    numbers = pd.DataFrame(values, columns=names).loc[:, ~pd.Index(names).duplicated()]
    table = pd.concat([pd.DataFrame(about).round(6), numbers], axis=1)
    if per == "window":
        table = table.take(np.argsort(owners, kind="stable")).reset_index(drop=True)
    if path:
        with output_file(path, force=force) as partial:
            write_table(partial, list(table.columns), _cells(table, len(about)))
    return table


def _checked(path: Path, *, force: bool) -> Path:
    if path.suffix.lower() != ".csv" or path.is_dir():
        raise InputError(f"The features are written as CSV. Give -o a file's name, not {path}.")
    require_free(path, force=force)
    return path


def _front_end(
    dataset: Dataset,
    features: str | Sequence[str] | None,
    clean: bool,
    settings: Mapping[str, Any] | None,
) -> FrontEnd:
    known = FEATURE_SETS[dataset.modality]
    names = listed(features) or known[:1]
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"There are no features called {unknown[0]!r} for these recordings. "
            f"Choose from {', '.join(known)}."
        )
    if clean and dataset.modality != "eeg":
        raise InputError("Cleaning is for EEG. Leave out --clean.")
    front_end = build_recipe("classic", dataset.modality, settings=settings).front_end(dataset)
    opening_s = CLEANING_OPENING_S if clean else None
    return front_end.model_copy(update={"steps": versions(*names), "cleaning_opening_s": opening_s})


def _about_items(dataset: Dataset, numbers: Array) -> dict[str, Any]:
    items = dataset.items
    known = [name for name in _GIVEN_IF_KNOWN if any(getattr(item, name) for item in items)]
    return {
        name: np.array([getattr(item, name) for item in items], dtype=object)[numbers]
        for name in (*_ALWAYS_GIVEN, *known)
    }


def _cells(table: "pd.DataFrame", first_feature: int) -> Iterator[list[object]]:
    about = table.iloc[:, :first_feature].astype(object)
    about = about.where(about.notna(), None).to_numpy()
    # As float32 scalars, the features print with no more digits than they have.
    rows = zip(about, table.iloc[:, first_feature:].to_numpy(), strict=True)
    return ([*texts, *numbers] for texts, numbers in track(rows, "Writing", total=len(table)))
