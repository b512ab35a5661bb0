"""Families of names, such as `bark.wav` with `bark_noise.wav` and `pitch-bark.wav`."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from soundmind.data.discovery.listing import Row
from soundmind.data.names.parts import (
    COUNTER_WORD,
    VARIANT_WORD,
    Form,
    form_of,
    without_suffix,
)
from soundmind.data.names.people import id_key


def find_originals(rows: Mapping[str, Row]) -> dict[str, str]:
    """For each path whose name extends another file's at a separator, that file's path."""

    def places(path: str) -> list[tuple[str, ...]]:
        """Where to look for an original, nearest first."""
        folders = [n for n in path.split("/")[:-1] if not VARIANT_WORD.fullmatch(id_key(n))]
        return [("in", *folders), ("class", rows[path].cells.get("label", "")), ("anywhere",)]

    stems = {path: without_suffix(path).rpartition("/")[2].casefold() for path in rows}
    near = {path: places(path) for path in rows}
    named = defaultdict(list)
    for path, stem in stems.items():
        # Recording.wav is not the original of Recording (2).wav, nor dog.wav of dog_2.wav.
        label = rows[path].cells.get("label", "").casefold()
        if stem != label and not re.fullmatch(rf"(new )?({COUNTER_WORD})|untitled", stem):
            for place in near[path]:
                named[place, stem].append(path)

    def candidates(path: str) -> Iterator[str]:
        for stem in _shorter_names(stems[path]):
            for place in near[path]:
                found = named.get((place, stem), [])
                is_near = place[0] == "in"
                if found and (is_near or (len(found) == 1 and not stem.isdecimal())):
                    yield found[0]
        yield from named.get((near[path][0], stems[path]), [])[:1]

    originals = {}
    for path, row in rows.items():
        for other in candidates(path):
            people = {row.cells.get("subject"), rows[other].cells.get("subject")} - {None, ""}
            if other != path and len(people) < 2:
                originals[path] = other
                break
    for path, other in originals.items():
        # Each step leads to a shorter name, or to the first of equal ones.
        while originals[path] in originals:
            originals[path] = other = originals[other]
    return originals


def _shorter_names(stem: str) -> Iterator[str]:
    cuts = list(re.finditer(r"[-_ .(+]+", stem))
    yield from (stem[: cut.start()] for cut in cuts)
    for cut in cuts:
        # In anna_1 and anna_rest, what is left after the first word is no name of its own.
        rest = stem[cut.end() :]
        is_variant = VARIANT_WORD.fullmatch(stem[: cuts[0].start()])
        if is_variant or form_of([rest]) >= Form.CODE:
            yield rest
