"""Paths and columns taken apart: what varies between the items, and what each part looks like."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property
from os.path import splitext

from soundmind.cells import NUMBER
from soundmind.data.discovery.columns import SPLITS, is_known, names_people
from soundmind.data.discovery.paths import Pattern
from soundmind.data.names.people import PERSON, PERSON_CODE, id_key


class Form(IntEnum):
    """What a part's values look like. From `NUMBER` up, each is more like a person's id."""

    CLASS = -3
    """`angry`, `rest`."""
    FACTOR = -2
    """`take3`, `female`, `noise`, a time of day."""
    BATCH = 0
    """A date, or a name less its last piece: at most a hint of a shared source."""
    NUMBER = 1
    WORD = 2
    CODE = 3
    """`EB0`, `1001`, `0a7c2a8d`."""
    SHORT_ID = 4
    """`s01` or `f2`, which may also be a session or a sentence."""
    ID = 5
    STATED = 6


def _words(text: str) -> str:
    return "|".join(text.split())


_CLASS_WORD = re.compile(
    _words(
        "angry anger ang happy happiness hap joy sad sadness neutral neu calm fear fearful fea "
        "disgust disgusted dis surprise surprised bored boredom excited frustrated amused sleepy "
        "positive negative pos neg rest resting task baseline arithmetic math sums relax relaxed "
        "focus focused stress stressed meditation eo ec eyesopen eyesclosed open closed left right "
        "low high lo hi awake alert drowsy fatigue fatigued tired sleep wake ill sick healthy "
        "patients? controls? hc adhd asd mdd pd ad depressed normal abnormal anomaly faulty "
        "seizure ictal interictal preictal real fake target nontarget"
    )
)
COUNTER_WORD = _words(
    "clip take rec record recording file sample trial run r rep seg segment chunk slice part block "
    "fold day night week visit ses sess session utt utterance sent sentence audio sound eeg epoch "
    "window ch channel mic track item"
)
_VARIANTS = _words(
    "orig originals? raw clean cleaned aug augmented noise noisy pitch pitched shift shifted "
    "stretch stretched speed fast slow reverb gain copy filtered denoised"
)
VARIANT_WORD = re.compile(rf"(?:{_VARIANTS})[0-9]*")
_FACTOR = re.compile(
    rf"(?:{COUNTER_WORD})[0-9]*|{VARIANT_WORD.pattern}|[0-9]+(?:k?hz|db|ms|s)|"
    + _words("m f male female man woman men women boy girl young old adult child pre post")
    + "|"
    + "|".join(SPLITS)
)
_DATE = r"(?:19|20)\d\d[-_.]?(?:0[1-9]|1[0-2])[-_.]?(?:0[1-9]|[12]\d|3[01])"
_TIME = r"(?:[01]\d|2[0-3])[-_.:]?[0-5]\d(?:[-_.:]?[0-5]\d)?"
_TOKEN = re.compile(
    rf"(?P<date>{_DATE})(?:[-_ T]?{_TIME})?(?!\d)|\0+"
    rf"|(?:{COUNTER_WORD}|subject|subj|sub|speaker|spk|patient|id|pt|p|s)[-_ ]\d+(?![^\W_])"
    r"|[^\W_]+",
    re.IGNORECASE,
)
_CHUNK = re.compile(r"\D*\d+|\D+")

_ID_COLUMN = re.compile(r"id|name|(?:first|last|full|sur|nick)name|[su]id|mrn|initials|who|编号")
_SOURCE_COLUMN = re.compile(r"source|origin|parent|video|youtube|ytid|record|tape|track|song")
_FACTOR_COLUMN = re.compile(
    "(?:"
    + _words(
        "age sex gender hand handedness education race ethnicity height weight bmi iq language "
        "accent dialect country sentence statement phrase prompt word digit stim stimulus question "
        "task event class label category emotion intensity take trial run rep repetition block "
        "epoch segment chunk slice part channel device mic microphone technician operator "
        "experimenter rater annotator duration length time rate samplerate score predicted "
        "notes? comments? 年龄 性别"
    )
    + ")(?:id|no|nr|num|number|idx|index|name|code|type|group|years?|s)?"
)

Span = tuple[int, int]


@dataclass(frozen=True, eq=False)
class NamePart:
    """A column, a folder level or a piece of the names, with its value for each item."""

    values: Sequence[str]
    """Empty where an item lacks it."""
    form: Form
    column: str | None = None
    span: Span | None = None
    """Where it lies in the first path, if it is a part of the paths."""
    is_folder: bool = False
    is_last: bool = False
    """Whether it ends the names, as a counter does."""
    is_stem: bool = False
    """Whether it is the letters of a longer code: `AL` of `AL1`."""
    is_piece: bool = False
    """Whether we cut it out of a longer code, so that a few repeats may be chance."""

    @cached_property
    def groups(self) -> list[int]:
        """For each item, the first that has the same value in any spelling."""
        keys = {value: id_key(value) for value in set(self.values)}
        firsts: dict[str, int] = {}
        return [firsts.setdefault(keys[v], at) if v else at for at, v in enumerate(self.values)]

    @cached_property
    def count(self) -> int:
        """How many different values it has."""
        return len({group for group, value in zip(self.groups, self.values, strict=True) if value})

    @property
    def names_sources(self) -> bool:
        return self.form == Form.BATCH or bool(_SOURCE_COLUMN.search(self.column or ""))


def form_of(values: Sequence[str]) -> Form:
    """The form that most of the different values have."""
    distinct = sorted(set(values) - {""})
    # A few hundred, evenly spread, tell as much as all of them.
    forms = Counter(map(_form, distinct[:: len(distinct) // 300 + 1]))
    if forms[Form.CLASS] * 2 >= forms.total():
        return Form.CLASS
    form = max(forms, key=lambda form: (forms[form], form))
    if form == Form.NUMBER and not is_dense(numbers := list(filter(str.isdecimal, distinct))):
        return Form.CODE if min(map(len, numbers)) > 2 else Form.WORD
    return form


def is_dense(numbers: Sequence[str]) -> bool:
    """Whether whole numbers count up from 0 or 1, with at most some left out."""
    distinct = {float(number) for number in numbers}
    return max(distinct) <= 1.6 * len(distinct)


def _form(value: str) -> Form:
    key = id_key(value)
    if PERSON.fullmatch(value):
        return Form.ID
    if re.match(rf"{_DATE}(?:\D|$)", value):
        return Form.BATCH
    if _CLASS_WORD.fullmatch(key):
        return Form.CLASS
    if re.fullmatch(r"(?:s|f|m|female|male)\d+", key):
        return Form.SHORT_ID
    if PERSON_CODE.fullmatch(value):
        return Form.ID
    if _FACTOR.fullmatch(key):
        return Form.FACTOR
    if value.isdecimal():
        return Form.NUMBER
    if NUMBER.fullmatch(value.replace(",", ".").replace(":", "")):
        return Form.FACTOR
    return Form.CODE if re.search(r"\d", key) else Form.WORD


def column_parts(columns: Mapping[str, Sequence[str]], labels: Sequence[str]) -> Iterator[NamePart]:
    """The columns that could hold an id, by their `column_key`. Names outweigh values."""
    for name, values in columns.items():
        if names_people(name) or _ID_COLUMN.fullmatch(name):
            part = NamePart(values, Form.ID, name)
            yield part
            if part.count == len(values):
                # An id for each row, such as P07_2, may still begin with the person's.
                yield from (replace(p, column=name, span=None) for p in path_parts(values, labels))
        elif name and not is_known(name) and not _FACTOR_COLUMN.fullmatch(name):
            form = form_of(values)
            if name.endswith(("id", "code")) or _SOURCE_COLUMN.search(name):
                form = max(form, Form.CODE)
            elif all(value.isdecimal() for value in values if value):
                form = min(form, Form.NUMBER)  # It may as well be a score.
            yield NamePart(values, form, name)


def path_parts(paths: Sequence[str], labels: Sequence[str]) -> list[NamePart]:
    """All that varies between paths without suffixes, from the outermost folder to the name's end.

    Where paths differ in length, their pieces are lined up from both ends.
    """
    folders = [[found.span() for found in re.finditer("[^/]+(?=/)", path)] for path in paths]
    parts = []
    for level in _lined_up(folders):
        whole = _part(paths, level, is_folder=True)
        if whole.count > 1:
            pieces = list(_pieces(paths, _tokens(paths, labels, level)))
            named = zip(whole.values, labels, strict=True)
            # Of rest_p01/ or ADHD_part1/, only what is not the class tells anything new.
            if all(label and label in name and label != name for name, label in named):
                parts += pieces
            else:
                parts += [whole, *(piece for piece in pieces if piece.groups != whole.groups)]
    starts = [path.rfind("/") + 1 for path in paths]
    tokens = _tokens(paths, labels, [(at, len(p)) for at, p in zip(starts, paths, strict=True)])
    while all(tokens) and len({p[slice(*t[-1])] for p, t in zip(paths, tokens, strict=True)}) == 1:
        tokens = [found[:-1] for found in tokens]
    heads = [(at, t[-1][0] - 1 if t[1:] else at) for at, t in zip(starts, tokens, strict=True)]
    return [
        *parts,
        replace(_part(paths, heads), form=Form.BATCH, is_piece=True),
        *_pieces(paths, tokens, ends_name=True),
    ]


def _tokens(paths: Sequence[str], labels: Sequence[str], spans: Sequence[Span]) -> list[list[Span]]:
    """What lies between the separators within each path's span, less the item's own label."""
    written = {label: _as_written(label) for label in set(labels) if re.search(r"\D", label)}

    @cache  # The trials of one file ask the same.
    def within(path: str, label: str, span: Span) -> list[Span]:
        masked = written[label].sub(lambda m: "\0" * len(m[0]), path) if label in written else path
        own = []
        for token in _TOKEN.finditer(masked, *span):
            if token["date"] and token["date"] != token[0]:
                own += [token.span("date"), (token.end("date"), token.end())]
            elif token[0][0] != "\0":
                own.append(token.span())
        return own

    return list(map(within, paths, labels, spans))


def _as_written(label: str) -> re.Pattern[str]:
    """Finds a label as a word of a name, also in `p01rest1` and `AnnaAngry`."""
    text = f"(?i:{re.escape(label)})"
    if len(label) == 1:
        return re.compile(rf"(?<![^\W_]){text}(?![^\W_])")
    hump, letter = "(?<=[a-z])(?=[A-Z])", r"[^\W\d_]"
    return re.compile(rf"(?:(?<!{letter})|{hump}){text}(?:(?!{letter})|{hump})(?!(?<=\d)\d)")


def _lined_up(spans: Sequence[Sequence[Span]]) -> list[list[Span]]:
    """The first span of every path, then the second, and so on, as far as half of them reach."""
    lengths = sorted(map(len, spans))
    reach = lengths[len(lengths) // 2]
    places = [*range(reach), *(range(-reach, 0) if lengths[0] < lengths[-1] else ())]
    return [[own[at] if -len(own) <= at < len(own) else (0, 0) for own in spans] for at in places]


def _pieces(
    paths: Sequence[str], tokens: Sequence[Sequence[Span]], *, ends_name: bool = False
) -> Iterator[NamePart]:
    for spans in _lined_up(tokens):
        ending = sum(span in own[-1:] for span, own in zip(spans, tokens, strict=True))
        is_last = ends_name and 2 * ending > len(paths)
        # A time of day follows a date, and its span begins with the separator between them.
        if re.search(f"{_DATE}$", paths[0][: spans[0][0]]):
            continue
        chunks = [s for s in _chunks(paths, spans) if len(set(_texts(paths, s))) > 1]
        for chunk in chunks:
            part = _part(paths, chunk, is_piece=chunk is not spans)
            part = replace(part, is_last=is_last and chunk is chunks[-1])
            yield part
            yield from _beginnings(part)


def _chunks(paths: Sequence[str], spans: Sequence[Span]) -> list[Sequence[Span]]:
    """`S001R03` as `S001` and `R03`, if all are built alike. A random id is left whole."""
    texts = _texts(paths, spans)
    if form_of(texts) == Form.BATCH:
        return [spans]
    chunks_in = cache(lambda path, span: [found.span() for found in _CHUNK.finditer(path, *span)])
    chunks = list(map(chunks_in, paths, spans))
    lengths = Counter(map(len, filter(None, chunks)))
    beginnings = {text[0].isdecimal() for text in texts if text}
    if max(lengths) == 1 or max(lengths) > min(lengths) + 1 or len(beginnings) > 1:
        return [spans]
    return [[own[at] if own[at:] else (0, 0) for own in chunks] for at in range(max(lengths))]


def _beginnings(part: NamePart) -> Iterator[NamePart]:
    """What is left of codes without a counter at their end: `AL` of `AL3`, `12` of `1203`."""
    codes = {v: re.fullmatch(r"(\D*)(\d+)", v) for v in set(part.values) if v}
    matches = [match for match in codes.values() if match]
    if len(matches) < 0.9 * len(codes) or part.form < Form.NUMBER:
        return

    def cut(shorten: Callable[[str], str]) -> NamePart:
        values = [shorten(value) for value in part.values]
        span = part.span and (part.span[0], part.span[0] + len(values[0]))
        return replace(part, values=values, form=Form.NUMBER, span=span, is_piece=True)

    if all(match[1] for match in matches):
        stem = cut(lambda value: value.rstrip("0123456789"))
        yield replace(stem, form=min(form_of(stem.values), Form.WORD), is_stem=True)
    digits = min(len(match[2]) for match in matches)
    for width in range(1, digits if digits > 2 else 0):
        # A counter that starts anew for each person never gets far through its digits.
        if all(int(match[2][-width:]) < 10**width / 2 for match in matches):
            head = cut(lambda value: value[:-width])  # noqa: B023 (used at once)
            if head.count <= 0.6 * part.count:
                yield replace(head, is_last=False)
                return


def _texts(paths: Sequence[str], spans: Sequence[Span]) -> list[str]:
    return [path[start:stop] for path, (start, stop) in zip(paths, spans, strict=True)]


def _part(paths: Sequence[str], spans: Sequence[Span], **kind: bool) -> NamePart:
    values = _texts(paths, spans)
    return NamePart(values, form_of(values), None, spans[0] if values[0] else None, **kind)


def write_pattern(paths: Sequence[str], fields: Mapping[str, NamePart]) -> str | None:
    """The `--pattern` that reads these parts of the paths under these names, if there is one."""
    spans = sorted((part.span, name) for name, part in fields.items() if part.span)
    if len(spans) < len(fields):
        return None
    path = without_suffix(paths[0])
    suffix = paths[0][len(path) :]
    text, done = "", path.rfind("/", 0, spans[0][0][0]) + 1
    for (start, stop), name in spans:
        lengths = set(map(len, fields[name].values))
        width = ""
        if path[stop : stop + 1].isalnum() or not path[start:stop].replace("/", "").isalnum():
            kind = (
                "d" if path[start:stop].isdecimal() else "l" if path[start:stop].isalpha() else ""
            )
            width = f":{lengths.pop()}" if len(lengths) == 1 else f":{kind}" if kind else ""
        width *= not fields[name].is_folder
        text += _passing_over(path[done:start], is_end=False) + f"{{{name}{width}}}"
        done = stop
    text += _passing_over(path[done:], is_end=True)
    text += suffix if all(other.endswith(suffix) for other in paths) else ""

    found = list(map(Pattern(text).cells, paths))
    read = defaultdict(list)
    for cells in found:
        for name in fields:
            read[name].append((cells or {}).get(name, ""))
    is_right = all(NamePart(read[name], p.form).groups == p.groups for name, p in fields.items())
    return text if is_right else None


def _passing_over(text: str, *, is_end: bool) -> str:
    """The piece of a pattern that matches this text, and what other paths have in its place."""
    *ended, last = text.split("/")
    if is_end:
        ended.append(last)
    # The first is the rest of a name in which a field lay.
    pieces = [
        "{}" if at else re.sub(r"(?s)^([^\w{}]|_)?.+", r"\1{}", rest)
        for at, rest in enumerate(ended)
    ]
    if not is_end:
        glued = re.search(r"[^\W_]*$", last)
        before = re.sub(r"[^\W_]+|[{}]", "{}", last[: glued.start()] if glued else last)
        pieces.append(before + (f"{{:{len(glued[0])}}}" if glued and glued[0] else ""))
    return "/".join(pieces)


def nests(inner: Sequence[object], outer: Sequence[object]) -> bool:
    """Whether items that share the inner value always share the outer one."""
    return len(set(zip(inner, outer, strict=True))) == len(set(inner))


def without_suffix(path: str) -> str:
    return splitext(path)[0]  # noqa: PTH122 (a path here is text)
