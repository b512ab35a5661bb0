"""Short ways to load a data set and look at the result."""

import pytest

from soundmind.data.loading import load_dataset
from soundmind.data.options import DataOptions
from soundmind.errors import InputError


def load(data, labels=None, subjects=None, **options):
    return load_dataset(data, DataOptions(**options), labels=labels, subjects=subjects)


def refusal(data, **options):
    with pytest.raises(InputError) as caught:
        load(data, **options)
    return str(caught.value)


def column(dataset, *names):
    rows = [tuple(getattr(item, name) for name in names) for item in dataset.items]
    return rows if len(names) > 1 else [value for (value,) in rows]


def said(dataset, kind):
    """All that the findings of one kind say."""
    return " ".join(f"{f.message} {f.next_step or ''}" for f in dataset.findings if f.kind == kind)
