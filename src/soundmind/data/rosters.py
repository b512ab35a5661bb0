"""A table of people without paths, such as `subject,diagnosis`, joined to their recordings."""

from soundmind.data.listing import Listing, Row
from soundmind.data.options import DataOptions
from soundmind.data.people import id_key
from soundmind.data.sheets import Sheet
from soundmind.data.table import named_cells
from soundmind.phrases import counted, examples


def join_people(sheet: Sheet, options: DataOptions, listing: Listing) -> bool:
    """Give each recording its person's row, and say whether the table was of use.

    A recording's person is its subject, or else the name of the file or of a folder that holds it.
    """
    # Rows that name nobody are notes or totals.
    entries = [cells for _, cells in named_cells(sheet, options, Listing()) if cells["subject"]]
    people = {id_key(cells["subject"]): cells for cells in entries}
    found = {row: cells for row in listing.rows if (cells := _entry(row, people))}
    # With several rows for a person, the table describes something else, such as trials.
    if not found or any(cells != people[id_key(cells["subject"])] for cells in entries):
        return False
    gives_labels = not any(row.cells.get("label") or row.events for row in listing.rows)
    for row, cells in found.items():
        row.cells = {k: v for k, v in cells.items() if k != "label"} | row.cells
        if gives_labels and "label" in cells:
            row.cells["label"] = cells["label"]
    strangers = [row.path for row in listing.rows if row not in found]
    message = f"{sheet.name} describes the people in {counted(len(found), 'recording')}."
    if strangers:
        message += f" It has no row for {examples(strangers)}."
    listing.note("layout", message, strangers)
    return True


def _entry(row: Row, people: dict[str, dict[str, str]]) -> dict[str, str] | None:
    subject = row.cells.get("subject")
    names = [subject] if subject else row.path.rsplit(".", 1)[0].split("/")
    return next((people[key] for key in map(id_key, names) if key in people), None)
