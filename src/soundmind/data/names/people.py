"""People and sessions that a path names outright, as `sub-01/ses-2` or `Subject07_1.edf` do."""

import re
from collections.abc import Sequence
from unicodedata import normalize

# The word starts a name, follows a separator or digit, or is the hump of `restSubject07`.
_WORD_START = r"(?:(?<![A-Za-z])|(?<=[a-z])(?=[A-Z]))"
_PERSON_WORDS = "subject|subj|sub|participant|actor|speaker|spk|patient|person|user|被试|受试者"
PERSON = re.compile(
    # Without a number, only after the words that cannot begin a sound: not `person_sneeze`.
    rf"{_WORD_START}(?i:(?:{_PERSON_WORDS})[-_ ]*(?:id[-_ ]*)?(?P<number>[0-9]+)"
    r"|(?:sub-|(?:subject|participant)[-_ ])(?P<name>[^\W_]+)"
    r"|(?:speaker|actor|patient)[-_ ](?P<code>[a-z]{1,3}[0-9]+))"
)
PERSON_CODE = re.compile(r"(?:p|pp|pt|pat|vp|sbj|id)[-_ ]?[0-9]+|s[-_ ]?[0-9]{2,}", re.IGNORECASE)
"""Short ids, which count as people where they make up a whole name or a whole piece of one."""
_CONTROL = re.compile(rf"{_WORD_START}(?i:(?:control|ctrl|healthy|hc)[-_ ]*(?P<number>[0-9]+))")
SESSION = re.compile(
    rf"{_WORD_START}(?i:(?:session|sess|ses)[-_ ]*(?P<number>[0-9]+)|ses-(?P<name>[^\W_]+))"
)
_LEADING_WORD = re.compile(rf"(?:{_PERSON_WORDS})(?:id)?")
_RUN = re.compile(r"\d+|[^\d\s_.,:#'/\\()\u2010-\u2015-]+")


def people_in(paths: Sequence[str]) -> list[str | None]:
    """Who each path names. `sub-01`, `Subject1` and `SUB_001` all get the first one's spelling."""
    found = [list(PERSON.finditer(path)) for path in paths]
    # A name that every path starts with, as in `user1_export/sub-03`, tells nobody apart.
    while all(len(matches) > 1 for matches in found) and _is_one([m[0] for m in found]):
        found = [matches[1:] for matches in found]
    named = [matches[0] for matches in found if matches]
    if _is_one(named) and (named[0]["name"] or "").isalpha():
        return [None] * len(paths)  # Such as subject_data/.
    spellings: dict[str, str] = {}
    people = [spellings.setdefault(id_key(m[0][0]), m[0][0]) if m else None for m in found]
    # Alone, control1 could be a condition. Beside patient1 it is a person.
    if any(key.startswith("patient") for key in spellings):
        for index, path in enumerate(paths):
            if not people[index] and (control := _CONTROL.search(path)):
                people[index] = spellings.setdefault(f"control{int(control['number'])}", control[0])
    return people


def session_in(path: str) -> str | None:
    match = SESSION.search(path)
    return match and (match["name"] or str(int(match["number"])))


def id_key(text: str) -> str:
    """The form that all spellings of one id share.

    Case, separators, leading zeros and a word such as `subject` in front make no difference.

    >>> id_key("P-01") == id_key("p1"), id_key("sub-001") == id_key("1")
    (True, True)
    """
    runs = _RUN.findall(
        re.sub(r"^(\d+)[.,]0{1,2}$", r"\1", normalize("NFKC", text).casefold().strip())
    )
    # Patients are often numbered apart from the healthy subjects beside them.
    if len(runs) > 1 and runs[0] != "patient" and _LEADING_WORD.fullmatch(runs[0]):
        runs = runs[2:] if runs[1] == "id" and runs[2:] else runs[1:]
    key = ""
    for run in runs:
        # Two numbers stay two: 1-12 is not 11-2.
        between = "-" if run.isdecimal() and key[-1:].isdecimal() else ""
        key += between + (run.lstrip("0") or "0")
    return key or text.strip()


def _is_one(matches: Sequence[re.Match[str]]) -> bool:
    return len({id_key(match[0]) for match in matches}) == 1
