"""Which items belong together, where nobody says so: people, sources and families of names.

Holding too much together costs a little score, and holding too little gives a false one. So
whatever repeats as a person or a source would is used. Only parts that cannot both be used, and
that nothing tells apart, become a question.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from pathlib import Path
from string import ascii_lowercase

from soundmind.data.discovery.columns import column_key
from soundmind.data.discovery.listing import Listing
from soundmind.data.discovery.paths import Pattern
from soundmind.data.names.families import find_originals
from soundmind.data.names.parts import (
    Form,
    NamePart,
    column_parts,
    form_of,
    is_dense,
    nests,
    path_parts,
    without_suffix,
)
from soundmind.data.names.voices import VOICE_SHARE, Timbres
from soundmind.data.options import DataOptions
from soundmind.data.splitting.groups import linked

_FEWEST_IN_A_CLASS = 3
_FEWEST_AFTER_JOINING = 5
_TAKE_THEN_NUMBER = re.compile(r"(?<![a-z])(take|rep|trial)[-_ ]?\d+\D+\d+$", re.IGNORECASE)


@dataclass
class Names:
    """The parts of a listing's paths and columns, and how each lies against the classes."""

    listing: Listing
    options: DataOptions
    data: Path | None = None
    """What the user gave, for the commands that we offer."""
    relabelled: NamePart | None = None
    """A part to take as the class in place of the rows' labels, to try out a reading."""

    def cells(self, column: str) -> list[str]:
        return [row.cells.get(column, "") for row in self.listing.rows]

    @cached_property
    def labels(self) -> Sequence[str]:
        if self.relabelled:
            return self.relabelled.values
        return self.listing.strata or self.cells("label")

    @cached_property
    def files(self) -> NamePart:
        return NamePart([row.path for row in self.listing.rows], Form.STATED)

    @cached_property
    def stated(self) -> NamePart:
        """The people, as far as a column or the paths have named them outright."""
        return NamePart(self.cells("subject"), Form.STATED, "subject")

    @cached_property
    def is_eeg(self) -> bool:
        return self.listing.opened[self.listing.rows[0].path].modality == "eeg"

    @cached_property
    def originals(self) -> dict[str, str]:
        is_file = (row for row in self.listing.rows if isinstance(row.origin, Path))
        return find_originals({row.path: row for row in is_file})

    @cached_property
    def paths(self) -> list[str]:
        """Each row's path, with the name of its original if it has one."""
        return [
            path[: path.rfind("/") + 1] + self.originals.get(path, path).rpartition("/")[2]
            for path in self.files.values
        ]

    @cached_property
    def parts(self) -> list[NamePart]:
        if not isinstance(self.listing.rows[0].origin, Path) or len(set(self.paths)) < 2:
            return []
        parts = path_parts([without_suffix(path) for path in self.paths], self.labels)
        # Where paths differ in depth, a level may hold the class in some and not in others.
        own = (sum(map(str.__eq__, part.values, self.labels)) / len(self.paths) for part in parts)
        return [p for p, share in zip(parts, own, strict=True) if share < 0.2 or self.is_class(p)]

    @cached_property
    def pattern_fields(self) -> Mapping[str, str]:
        given = self.options.pattern
        return (Pattern(given).cells(self.files.values[0]) if given else None) or {}

    @cached_property
    def timbres(self) -> Timbres:
        return Timbres([self.listing.opened[row.path] for row in self.listing.rows], self.labels)

    def voice_share(self, part: NamePart) -> float:
        """How far a part goes with the sound. Only asked where the names leave a doubt."""
        if self.is_eeg or any(self.stated.values) or self.repeating(part) < 0.5:
            return 0.0
        return self.timbres.explained_by(part.groups)

    def distinct(self, parts: Iterable[NamePart]) -> list[NamePart]:
        """The first of each set of parts that divide the items alike."""
        firsts: dict[tuple[int, ...], NamePart] = {}
        for part in parts:
            firsts.setdefault(tuple(part.groups), part)
        return list(firsts.values())

    def per_class(self, groups: Sequence[int]) -> Counter[str]:
        """How many of the groups each class has."""
        return Counter(label for label, _ in set(zip(self.labels, groups, strict=True)) if label)

    def is_pure(self, part: NamePart) -> bool:
        """Whether each value keeps to one class, so that knowing it gives the class away."""
        counts = self.per_class(part.groups)
        return len(counts) > 1 and counts.total() <= 1.05 * len(set(part.groups))

    def is_class(self, part: NamePart) -> bool:
        """Whether it only names the classes again."""
        counts = self.per_class(part.groups)
        return max(counts.values(), default=0) == 1 and part.count <= len(set(self.labels))

    def spells_the_label(self, part: NamePart) -> bool:
        """Whether it is an item's number or a word of its tags, as in `dog+rain_01`."""
        if not self.listing.strata:
            return False
        pairs = zip(part.values, self.cells("label"), strict=True)
        spelled = [_words(value) <= _words(label) for value, label in pairs if value and label]
        return 2 * sum(spelled) > len(spelled)

    def repeating(self, part: NamePart) -> float:
        """The share of the files that have their value in common with another."""
        is_id = part.column and part.form >= Form.ID
        units = range(len(part.groups)) if is_id else self.files.values
        sizes = Counter(group for group, _ in set(zip(part.groups, units, strict=True)))
        return sum(size for size in sizes.values() if size > 1) / sizes.total()

    def candidates(self) -> list[NamePart]:
        """The parts that repeat as a person or a source would, the likeliest first."""
        names = dict.fromkeys(name for row in self.listing.rows for name in row.cells)
        for taken in ("subject", column_key(self.options.label_column or "")):
            names.pop(taken, None)
        columns = [
            part
            for part in column_parts({name: self.cells(name) for name in names}, self.labels)
            # What changes within a file is a measurement, unless its name says otherwise.
            if part.form >= Form.ID or nests(self.files.values, part.values)
        ]
        found = list(filter(self.could_tie, map(self.demote_counter, [*columns, *self.parts])))
        # Two values are more often two conditions than two people, unless s01 and s02 come first.
        first = min(
            (part.span for part in found if part.span and part.form > Form.BATCH), default=None
        )
        found = [
            part
            for part in found
            if part.count > 2 or part.form >= (Form.SHORT_ID if part.span == first else Form.ID)
        ]
        if all(sources := self.cells("source")):
            found = [part for part in found if self.adds_to(NamePart(sources, Form.STATED), part)]
        return self.distinct(sorted(found, key=lambda p: (-p.form, not self.is_enough(p.groups))))

    def adds_to(self, sources: NamePart, part: NamePart) -> bool:
        """Whether a part is still of use where the sources are stated."""
        if nests(part.groups, sources.groups):
            return False
        return part.form >= Form.ID or self.join(sources.groups, part) is not None

    def could_tie(self, part: NamePart) -> bool:
        if part.form < Form.BATCH or part.count < 2 or self.is_class(part):
            return False
        if self.spells_the_label(part):
            return False
        is_plain = part.form >= Form.CODE and not part.is_piece
        if self.repeating(part) <= (0 if is_plain else 0.3):
            return False
        if part.form == Form.BATCH or (part.column and part.form < Form.CODE):
            fewest = _FEWEST_AFTER_JOINING if part.form <= Form.NUMBER else 0
            return part.count >= fewest and self.is_enough(part.groups)
        return True

    def is_enough(self, groups: Sequence[int]) -> bool:
        """Whether every class has the groups that a score needs, or as many as it has files."""
        files = self.per_class(self.files.groups)
        counts = self.per_class(groups)
        return all(counts[label] >= min(_FEWEST_IN_A_CLASS, files[label]) for label in files)

    def demote_counter(self, part: NamePart) -> NamePart:
        """A number that ends the names usually counts them, as do `b`, and `a01` in class `a`."""
        if not part.is_last or part.form < Form.NUMBER or part.is_stem:
            return part
        digits = [
            pair for pair in zip(self.labels, part.values, strict=True) if pair[1].isdecimal()
        ]
        if len(digits) < 0.9 * sum(map(bool, part.values)):
            letters = NamePart([value.rstrip("0123456789") for value in part.values], Form.WORD)
            is_lettered = set(part.values) <= set(ascii_lowercase[: part.count])
            is_counted = is_lettered or (letters.count > 1 and self.is_class(letters))
            return replace(part, form=Form.BATCH, is_piece=True) if is_counted else part
        numbers = defaultdict(set)
        for label, value in digits:
            numbers[label].add(float(value))
        if self.is_eeg:
            # One recording of each person in each state is the usual design, so only runs of
            # different lengths are surely counters.
            runs = [len(run) for run in numbers.values() if max(run) <= len(run)]
            counts = len(runs) == len(numbers) and len(set(runs)) > 1
        else:
            # In take2_07, the counting is done already.
            has_take = _TAKE_THEN_NUMBER.search(without_suffix(self.paths[0]))
            counts = not has_take and is_dense([value for _, value in digits])
            if counts and part.count > 2 and self.voice_share(part) >= VOICE_SHARE:
                return replace(part, form=Form.CODE, is_piece=True)
        return replace(part, form=Form.FACTOR if counts else Form.BATCH, is_piece=True)

    def join(self, groups: Sequence[int], part: NamePart) -> list[int] | None:
        """The groups that both make together, unless too few are left for a score."""
        joined = linked(len(groups), {*enumerate(groups), *enumerate(part.groups)})
        sizes = Counter(joined)
        if len(sizes) == len(set(groups)):
            return joined
        # The letters of ann1 and ann2 need no more backing than any name does.
        is_name = part.is_stem and part.is_last and len(part.values[0]) > 1
        fewest = _FEWEST_IN_A_CLASS if is_name else _FEWEST_AFTER_JOINING
        # Parts that cross each other sparsely leave one huge group and some crumbs.
        largest = max(max(Counter(groups).values()), max(Counter(part.groups).values()))
        is_even = max(sizes.values()) <= max(largest, len(groups) / 3)
        return joined if len(sizes) >= fewest and is_even and self.is_enough(joined) else None

    def cross(self, one: NamePart, other: NamePart) -> bool:
        """Whether two parts cannot both be held out, as speakers and their sentences cannot."""
        nested = nests(one.groups, other.groups) or nests(other.groups, one.groups)
        return not (nested or self.join(one.groups, other) or self.join(other.groups, one))

    def beats(self, one: NamePart, other: NamePart) -> bool:
        """Whether the evidence leaves no doubt that, of two crossing parts, this is the person."""
        own, rival = self.voice_share(one), self.voice_share(other)
        if max(own, rival) >= max(VOICE_SHARE, 1.5 * min(own, rival)):
            return own > rival
        # Paths run from the general to the particular, so people come before what they did.
        earlier = 0
        if one.span and other.span:
            earlier = 1 if one.span < other.span else -1
        purer = self.is_pure(one) - self.is_pure(other)
        # An EEG study has more people than conditions, but a speech corpus may have more sentences.
        more = (one.count >= 2 * other.count) - (other.count >= 2 * one.count)
        weight = 1 if purer * earlier < 0 else 2
        lead = one.form - other.form + earlier + weight * purer + self.is_eeg * more
        return lead >= 2

    def choose(self) -> tuple[list[NamePart], list[NamePart]]:
        """The parts that tie items, the likeliest person first, and the parts that contend."""
        found, stated = self.candidates(), self.stated
        is_stated = any(stated.values)
        if is_stated and not (self.is_class(stated) and self.is_pure(stated)):
            challengers = list(filter(self.challenges, found))
            return self.with_further_ties(stated, found), challengers and [stated, *challengers]
        if is_stated:
            # The classes are the people, and what they all did or said ties nothing.
            found = list(filter(self.is_pure, found))
        found, undecided = self.without_losers(found)
        if not found:
            return [], []
        return self.with_further_ties(found[0], found), [] if is_stated else undecided

    def without_losers(self, parts: list[NamePart]) -> tuple[list[NamePart], list[NamePart]]:
        """The parts that no crossing part beats, and those of them that still cross each other."""
        strong = [part for part in parts if part.form > Form.BATCH]
        pairs = [pair for pair in combinations(strong, 2) if self.cross(*pair)]
        losers = {b for pair in pairs for a, b in (pair, pair[::-1]) if self.beats(a, b)}
        crossing = {part for pair in pairs if losers.isdisjoint(pair) for part in pair}
        kept = [part for part in parts if part not in losers]
        return kept, [part for part in kept if part in crossing]

    def with_further_ties(self, first: NamePart, parts: list[NamePart]) -> list[NamePart]:
        """`first`, and the parts that join some of its groups. The surer it is, the fewer may."""
        if not all(first.values):
            weakest = Form.BATCH  # Those whom it does not name still need their ties.
        elif first.form >= Form.ID and self.repeating(first) > 0:
            weakest = Form.CODE
        else:
            weakest = Form.WORD if first is self.stated else Form.BATCH
        is_given = first is self.stated and "subject" not in self.listing.guessed
        chosen, groups = [first], first.groups
        for part in parts:
            if part.form >= weakest or (part.is_stem and not is_given):
                joined = self.join(groups, part)
                if joined and len(set(joined)) < len(set(groups)):
                    chosen, groups = [*chosen, part], joined
        return chosen

    def challenges(self, part: NamePart) -> bool:
        """Whether a column has as good a claim to name the people as the one that we took."""
        stated = self.stated
        is_chosen = "subject" in self.options.mapped or "subject" in self.pattern_fields
        if is_chosen or not part.column or part.form < Form.CODE or part.is_piece:
            return False
        if not self.cross(stated, part):
            return part.form == Form.ID and stated.count < _FEWEST_IN_A_CLASS <= part.count
        numbers = defaultdict(list)
        for person, value in zip(stated.groups, part.values, strict=True):
            numbers[person].append(value)
        # Numbers that start anew for each person count their recordings.
        is_counter = all(all(map(str.isdecimal, own)) and is_dense(own) for own in numbers.values())
        if is_counter and not self.is_pure(part) and stated.count >= _FEWEST_AFTER_JOINING:
            return False
        return not self.beats(stated, part)

    def could_label(self, part: NamePart) -> bool:
        """Whether it gives every item one of a few values, which are not the people."""
        is_few = 1 < part.count <= len(self.paths) / 2
        return is_few and all(part.values) and part.groups != self.stated.groups

    def possible_classes(self) -> list[NamePart]:
        """The parts that could label the files, the likeliest first."""
        parts = [
            part
            for part in self.distinct(p for p in self.parts if p.form != Form.BATCH)
            if part.form < Form.SHORT_ID
            and self.could_label(part)
            and not (part.is_piece and part.form == Form.NUMBER)
            and not (part.form == Form.FACTOR and any(self.labels))
        ]
        plain = [part for part in parts if part.form == Form.CLASS]
        likely = [
            p for p in parts if p.form > Form.BATCH and not (p.is_last and p.form == Form.NUMBER)
        ]
        return sorted(plain or likely or parts, key=lambda part: part.count)

    def rival_classes(self) -> list[NamePart]:
        """The folders that gave the labels and the parts that could as well, or else nothing."""
        parts = self.distinct(part for part in self.parts if part.form != Form.BATCH)
        own = next((part for part in parts if part.is_folder and self.is_class(part)), None)
        if own is None or self.options.pattern or self.options.label or self.options.events:
            return []
        is_plain = form_of(self.labels) == Form.CLASS

        def has_a_claim(part: NamePart) -> bool:
            if part.form == Form.CLASS:
                return part.is_folder or not is_plain
            return part.is_folder and not is_plain and Form.NUMBER <= part.form <= Form.CODE

        rivals = [
            part
            for part in filter(self.could_label, parts)
            if has_a_claim(part) and self.per_class(part.groups).total() >= 1.5 * part.count
        ]
        return sorted([own, *rivals], key=lambda part: part.form != Form.CLASS) if rivals else []

    def role(self, part: NamePart) -> str:
        """`subject` or, where that would claim too much, `source`."""
        # Sounds that keep to one class may as well come from one dog or one machine.
        is_thing = not self.is_eeg and part.form < Form.SHORT_ID and self.is_pure(part)
        # Three or four plain words may as well be conditions.
        is_doubtful = part.form <= Form.WORD and part.count < _FEWEST_AFTER_JOINING
        return "source" if part.names_sources or is_thing or is_doubtful else "subject"


def _words(text: str) -> set[str]:
    return {word.lstrip("0") for word in re.findall(r"[^\W_]+", text.casefold())}
