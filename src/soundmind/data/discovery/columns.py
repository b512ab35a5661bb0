"""Our column names, and the other names that people give the same columns."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import lru_cache

from soundmind.errors import InputError

_PEOPLE = (
    "subject participant speaker patient person subj sub spk actor talker singer child infant "
    "user client volunteer individual proband sprecher sujet sujeto "
    "被试 受试者 说话人 患者 参与者"
)
_IDS = ("", "id", "ids", "code", "name", "no", "nr", "num", "number", "idx", "index", "s", "编号")

# In order of preference, where a table has several.
_NAMES = {
    "path": "path filepath filename file fname audiopath audiofile wavpath wavfile eegpath "
    "eegfile audio wav 路径 文件 文件名 文件路径",
    "label": "label labels class classname category emotion diagnosis condition target 标签 类别",
    "subject": " ".join(who + what for who in _PEOPLE.split() for what in _IDS) + " pid 姓名",
    "session": "session sessionid sess ses visit",
    "source": "source sourceid sourcefile srcfile fsid",
    "fold": "fold",
    "split": "split",
    "trial": "trial",
    "start": "start starts startsec starttime onset begin",
    "stop": "stop stops stopsec stoptime end ends endsec endtime",
    "text": "text transcript transcription 文本",
    "transcriber": "transcriber",
    "face": "face",
}
COLUMNS = tuple(_NAMES)
_RANKED = {ours: names.split() for ours, names in _NAMES.items()}
_KNOWN = {name for names in _RANKED.values() for name in names}

SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validation", "valid", "val", "dev", "devel"], "validation"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@lru_cache(maxsize=1024)
def column_key(name: str) -> str:
    """Equal for ` Subject ID `, `subject_id` and `SubjectId`, and for `Start (s)` and `start`."""
    name = unicodedata.normalize("NFKC", name).casefold()
    return re.sub(r"[(\[](s|sec|seconds)[)\]]|[\W_]", "", name)


def is_known(name: str) -> bool:
    return column_key(name) in _KNOWN


def names_people(name: str) -> bool:
    return column_key(name) in _RANKED["subject"]


def match_columns(
    header: Sequence[str], mapped: Mapping[str, str] | None, table_name: str
) -> dict[str, int]:
    """Where in the header each of our columns lies. The user's mapping comes before any guess."""
    keys = [column_key(name) for name in header]
    places = {}
    for ours, theirs in (mapped or {}).items():
        if column_key(ours) not in COLUMNS:
            raise InputError(
                f"--column {ours}={theirs}: {ours} is not one of our columns "
                f"({', '.join(COLUMNS)}). Ours comes first, as in --column subject=Patient."
            )
        if column_key(theirs) not in keys:
            raise InputError(
                f"{table_name} has no column {theirs}. Give --column one of: {', '.join(header)}."
            )
        places[column_key(ours)] = keys.index(column_key(theirs))
    # A column mapped to the label keeps its own role too: people can be classes and groups.
    taken = {keys[index] for ours, index in places.items() if ours != "label"}
    for ours, names in _RANKED.items():
        name = next((name for name in names if name in keys and name not in taken), None)
        if name and ours not in places:
            if keys.count(name) > 1:
                raise InputError(f"{table_name} has two {name} columns. Rename or remove one.")
            places[ours] = keys.index(name)
    return places
