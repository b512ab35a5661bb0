"""Whether one property of the items tells their label, tested at the level of groups.

The items of one person are no independent evidence, so each (group, class) counts once. Labels are
permuted within the groups that hold several classes, and among the groups that hold one. That
serves designs between subjects, within subjects and mixed.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from soundmind.data.splitting.groups import labels_are_people, unit
from soundmind.data.splitting.plan import SplitPlan
from soundmind.data.splitting.splits import FoldAssignment
from soundmind.recording import Array
from soundmind.rows import rows_by

PERMUTATIONS = 1999
LEAST_AUC = 0.6
LEAST_GAIN = 0.1
"""Of balanced accuracy over chance, as a share of the way to 1."""
_MOST_CATEGORIES = 32
_BATCH_CELLS = 2**18


@dataclass(frozen=True, eq=False)
class Association:
    effect: str
    """Its size, as words for a message."""
    p_value: float
    label: int
    """The class that stands out most."""
    items: Array
    """The numbers of the items that show it."""


def independent_units(plan: SplitPlan, split: FoldAssignment) -> Array:
    """For each item, the person, source or recording that counts as one piece of evidence."""
    items = plan.dataset.items
    if len({item.subject for item in items}) > 1 and not labels_are_people(items):
        return split.clusters
    if split.unseen == "block":
        return np.unique([unit(item, "session") for item in items], return_inverse=True)[1]
    return split.groups


def audited_classes(plan: SplitPlan) -> tuple[Array, Sequence[str], bool]:
    """A class for each item or else -1, the classes' names, and whether they lie in order.

    Numbers are audited by thirds, and tags by each item's rarest.
    """
    target = plan.dataset.target
    if target.task != "regression":
        return plan.strata, (*target.classes, "items without tags"), False
    values, labels = plan.y[plan.known], np.full(len(plan.y), -1)
    # By mean rank, so that equal values stay together however many they are.
    thirds = (3 * (_centred_ranks(values) / len(values) + 0.5)).astype(int)
    labels[plan.known] = np.unique(thirds, return_inverse=True)[1]
    spans = (np.unique(values[rows]) for rows in rows_by(thirds))
    names = [
        f"values from {own[0]:g} to {own[-1]:g}" if len(own) > 1 else f"the value {own[0]:g}"
        for own in spans
    ]
    return labels, names, True


def by_quantity(
    values: Array, labels: Array, units: Array, *, ordered: bool = False
) -> Association | None:
    """None if the effect is too small to matter. NaN values and labels of -1 are passed over."""
    known = np.flatnonzero(~np.isnan(values) & (labels >= 0))
    classes, codes, sizes = np.unique(labels[known], return_inverse=True, return_counts=True)
    if len(classes) < 2:
        return None
    centred_ranks = _centred_ranks(values[known])
    rank_sums, pairs = np.bincount(codes, centred_ranks), sizes * (len(known) - sizes)
    best = np.argmax(np.abs(rank_sums) / np.sqrt(pairs))
    auc = 0.5 + abs(rank_sums[best]) / pairs[best]
    if auc < LEAST_AUC:
        return None
    p_value = _p_value(centred_ranks[:, None], codes, units[known], ordered=ordered)
    return Association(f"AUC {auc:.2f}", p_value, int(classes[best]), known[codes == best])


def by_category(values: Sequence[Hashable], labels: Array, units: Array) -> Association | None:
    """None if the effect is too small to matter. Labels of -1 are passed over."""
    known = np.flatnonzero(labels >= 0)
    numbers: dict[Hashable, int] = {}
    categories = np.array([numbers.setdefault(value, len(numbers)) for value in values])[known]
    # A value that one unit alone has says nothing about another, so the rare ones are pooled.
    spread = np.bincount(np.unique([categories, units[known]], axis=1)[0])
    common = np.argsort(-spread, kind="stable")[: min(_MOST_CATEGORIES, np.sum(spread > 1))]
    members = categories[:, None] == common
    members = np.column_stack([members, ~members.any(axis=1)]).astype(float)

    classes, codes, sizes = np.unique(labels[known], return_inverse=True, return_counts=True)
    shares = _sums(members, codes) / sizes[:, None]
    accuracy, chance = shares.max(axis=0).sum() / len(classes), 1 / len(classes)
    if accuracy - chance < LEAST_GAIN * (1 - chance):
        return None
    excess = shares - members.mean(axis=0)
    # Of two classes that differ, the one with the unusual value is the one to look at.
    surprise = excess / np.sqrt(np.maximum(members.mean(axis=0), 1e-9))
    best, category = np.unravel_index(np.argmax(surprise), surprise.shape)
    return Association(
        f"balanced accuracy {accuracy:.2f} against {chance:.2f} by chance",
        _p_value(members, codes, units[known]),
        int(classes[best]),
        known[(codes == best) & (members[:, category] > 0)],
    )


def _centred_ranks(values: Array) -> Array:
    _, position, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - ties / 2)[position] - len(values) / 2


def _sums(rows: Array, codes: Array) -> Array:
    return np.column_stack([np.bincount(codes, column) for column in rows.T])


def _p_value(columns: Array, labels: Array, units: Array, *, ordered: bool = False) -> float:
    """How often permuted labels part the classes' means as far. `columns` is (items, any).

    For `ordered` classes only a trend counts, which takes fewer groups to show.
    """
    (owners, classes), cell_of_item = np.unique([units, labels], axis=1, return_inverse=True)
    cell_of_item = cell_of_item.ravel()
    cells = _sums(columns, cell_of_item) / np.bincount(cell_of_item)[:, None]
    strata = np.where(np.bincount(owners)[owners] > 1, owners, -1)
    order = np.argsort(strata, kind="stable")
    cells, classes = cells[order], classes[order]
    strata = np.unique(strata[order], return_inverse=True)[1]
    cells -= (_sums(cells, strata) / np.bincount(strata)[:, None])[strata]
    scale = cells.std(axis=0)
    cells = cells[:, scale > 1e-9] / scale[scale > 1e-9]
    sizes = np.bincount(classes)

    def separation(labellings: Array) -> Array:
        if ordered:
            return ((labellings @ cells) ** 2).sum(axis=1)
        slots = (labellings + len(sizes) * np.arange(len(labellings))[:, None]).ravel()
        total = np.zeros(len(labellings))
        for column in cells.T:
            sums = np.bincount(slots, np.tile(column, len(labellings))).reshape(-1, len(sizes))
            total += (sums**2 / sizes).sum(axis=1)
        return total

    observed = separation(classes[None])[0]
    rng = np.random.default_rng(0)
    batch = max(_BATCH_CELLS // len(cells), 1)
    as_far = 0
    for done in range(0, PERMUTATIONS, batch):
        keys = strata + rng.random((min(batch, PERMUTATIONS - done), len(cells)))
        as_far += np.sum(separation(classes[np.argsort(keys)]) >= observed - 1e-9)
    return float(as_far + 1) / (PERMUTATIONS + 1)
