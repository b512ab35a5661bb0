"""Tables that are also heat maps."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from markupsafe import Markup

from soundmind.recording import Array
from soundmind.report.colours import SHARES, SIGNED, Scale
from soundmind.report.svg import breakable, element, picture, round_ticks
from soundmind.report.wording import MINUS, Results, percent, short_names

MOST_TABULATED_CLASSES = 50
# Past this many classes, the commonest confusions are hard to pick out of the matrix.
MOST_CLASSES_AT_A_GLANCE = 12
# The letters that the column heads of a confusion matrix may hold together, on a phone.
_HEAD_LETTERS = 24
_MOST_CONFUSIONS = 8


def heat_table(
    row_names: Sequence[str],
    column_names: Sequence[str],
    cells: Iterable[Iterable[Markup]],
    kind: str = "",
) -> Markup:
    """Long names are shortened, and shown whole on hovering."""

    def labels(names: Sequence[str]) -> Iterator[Markup]:
        for name, short in zip(names, short_names(names), strict=True):
            yield element("div", breakable(short), title=name)

    width = f"width:{76 / max(len(column_names), 1):.2f}%"
    heads = (element("th", label, scope="col", style=width) for label in labels(column_names))
    rows = (
        element("tr", element("th", label, scope="row"), *row)
        for label, row in zip(labels(row_names), cells, strict=True)
    )
    head = element("thead", element("tr", element("td"), *heads))
    table = element("table", head, element("tbody", *rows), class_=f"heat {kind}".strip())
    return element("div", table, class_="scrolls")


def cell(text: str, scale: Scale, value: float, kind: str = "") -> Markup:
    colour, is_dark = scale.shade(value)
    return element("td", text, style=f"background:{colour}", class_=f"{'dark ' * is_dark}{kind}")


def confusion(results: Results) -> Markup:
    """Counts, shaded by their share of the true class."""
    counts, classes = np.array(results["confusion"]), results["classes"]
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    if len(classes) > MOST_TABULATED_CLASSES:
        return _confusion_image(shares)
    is_large = len(classes) > MOST_CLASSES_AT_A_GLANCE
    zero = element("td") if is_large else cell("0", SHARES, 0, "zero")
    cells = [
        [
            cell(str(count), SHARES, share) if count else zero
            for count, share in zip(*row, strict=True)
        ]
        for row in zip(counts, shares, strict=True)
    ]
    kind = "turned" if len("".join(classes).encode()) > _HEAD_LETTERS else ""
    if not is_large:
        return heat_table(classes, classes, cells, kind)
    # The style sheet sizes the type so that this many digits fit across the page.
    digits = sum(len(str(count)) + 1 for count in np.maximum(counts.max(axis=0), 10))
    table = heat_table(classes, classes, cells, "turned dense")
    return element("div", table, class_="fitted", style=f"--digits:{digits}")


def _confusion_image(shares: Array) -> Markup:
    margin, side, count = 24, 276, len(shares)
    # Enlarged here, since a PDF viewer would blur single pixels.
    zoom = max(400 // count, 1)
    address = SHARES.png_address(shares.repeat(zoom, axis=0).repeat(zoom, axis=1))
    parts = [element("image", href=address, x=margin, y=margin, width=side, height=side)]
    for number in (1, *(int(tick) for tick in round_ticks(0, count)[1:] if tick <= count)):
        place = margin + (number - 0.5) * side / count
        parts.append(element("text", str(number), x=place, y=margin - 6, text_anchor="middle"))
        parts.append(element("text", str(number), x=margin - 5, y=place + 4, text_anchor="end"))
    return picture("Confusion matrix", margin + side + 6, margin + side + 4, parts)


def commonest_confusions(results: Results) -> list[tuple[str, str, int]]:
    counts, classes = np.array(results["confusion"]), results["classes"]
    np.fill_diagonal(counts, 0)
    order = np.argsort(-counts, axis=None, kind="stable")[:_MOST_CONFUSIONS]
    pairs = zip(*np.unravel_index(order, counts.shape), strict=True)
    return [(classes[t], classes[p], int(counts[t, p])) for t, p in pairs if counts[t, p]]


def correlations(
    row_names: Sequence[str], column_names: Sequence[str], values: Array, scale: Scale
) -> Markup:
    def text(value: float) -> str:
        return f"{round(value, 2) + 0:.2f}".replace("0.", ".").replace("-", MINUS)

    cells = [[cell(text(value), scale, value) for value in row] for row in values.tolist()]
    return heat_table(row_names, column_names, cells)


def recipe_table(table: dict[str, Any]) -> Markup:
    """One of `results["tables"]`. The shades span its own range, where close scores differ."""
    values = table["values"]
    if table.get("correlations"):
        return correlations(table["row_names"], table["column_names"], np.array(values), SIGNED)
    known = [value for row in values for value in row if value is not None]
    high = max(known, default=1)
    scale = SHARES.between(min([*known, high - 0.1]), high)

    def shaded(value: float | None, kind: str = "") -> Markup:
        return cell(percent(value), scale, scale.low if value is None else value, kind)

    cells = [[shaded(value) for value in row] for row in values]
    if table.get("highlight"):
        row, column = table["highlight"]
        cells[row][column] = shaded(values[row][column], "chosen")
    return heat_table(table["row_names"], table["column_names"], cells)
