"""What a file's channels are called, which are kept, and in what unit they are."""

import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from soundmind.io.marks import MARKER_NAME
from soundmind.io.refusals import Refusal
from soundmind.recording import Modality
from soundmind.signal.electrodes import canonical, eeg_indices

_MICROVOLTS = {"v": 1e6, "volts": 1e6, "mv": 1e3, "millivolts": 1e3, "nv": 1e-3}
_OTHER_ORGAN = re.compile(r"e[ck]g|eog|emg", re.I)
_MARKER_KIND = re.compile(r"marker|event|trig|trg|stim", re.I)


@dataclass(frozen=True)
class Hints:
    """What the user says about files that do not say it themselves."""

    rate: float | None = None
    channel_names: tuple[str, ...] | None = None
    modality: Modality | None = None
    encoding: str | None = None
    stream: str | None = None
    label_column: str | None = None
    channels: tuple[str, ...] | None = None

    def rate_or(self, stated: float | None) -> float:
        """The rate that the file states, or else the user's."""
        rate = self.rate if stated is None else stated
        if rate is None:
            raise Refusal("has no sampling rate. Pass --rate, for example --rate 128.")
        return float(rate)

    def names(self, count: int) -> tuple[str, ...]:
        """Names for `count` channels that have none."""
        if self.channel_names is None:
            return numbered(count)
        if len(self.channel_names) != count:
            raise Refusal(
                f"has {count} channels, but --channel-names gives {len(self.channel_names)}. "
                "Give one name for each channel, in the file's order."
            )
        return self.channel_names


def numbered(count: int) -> tuple[str, ...]:
    return tuple(f"ch{number}" for number in range(1, count + 1))


def pick_eeg(
    names: Sequence[str], named: Sequence[str] | None = (), kinds: Sequence[str] = ()
) -> dict[int, str]:
    """The index and canonical name of each EEG channel.

    A channel that the user has `named` is always one. Next comes the type that the file states in
    `kinds`, which is empty where it states none. Only the rest are judged by their names.
    """
    return dict(_picked(tuple(names), tuple(named or ()), tuple(kinds) or ("",) * len(names)))


@lru_cache(maxsize=16)
def _picked(
    given: tuple[str, ...], named: tuple[str, ...], stated: tuple[str, ...]
) -> list[tuple[int, str]]:
    """A study's files share their channels, and reading the names can outlast reading a file."""
    names = [name.strip() or f"ch{number}" for number, name in enumerate(given, 1)]
    kinds = [kind.strip().lower() for kind in stated]
    # Many programs call every channel EEG, so the type says most where others have another.
    is_sorted = any(kind not in ("", "eeg") and not is_marker_kind(kind) for kind in kinds)
    typed = {
        index
        for index, (name, kind) in enumerate(zip(names, kinds, strict=True))
        if kind == "eeg" and (eeg_indices([name]) or (is_sorted and not _OTHER_ORGAN.search(name)))
    }
    unsorted = [index for index, kind in enumerate(kinds) if kind in ("", "eeg")]
    guessed = {unsorted[index] for index in eeg_indices([names[index] for index in unsorted])}
    wanted = {canonical(name).casefold() for name in named}
    asked = {index for index, name in enumerate(names) if canonical(name).casefold() in wanted}
    indices = sorted(typed | guessed | asked)
    return list(zip(indices, _distinct(canonical(names[i]) for i in indices), strict=True))


def is_marker_kind(kind: str) -> bool:
    """Whether a stream or a channel of this stated type holds event codes."""
    return bool(_MARKER_KIND.search(kind))


def other_channels(names: Iterable[str], picks: Container[int]) -> tuple[str, ...]:
    """The names of those that are neither picked as EEG nor read as markers."""
    others = (name.strip() for index, name in enumerate(names) if index not in picks)
    return tuple(dict.fromkeys(name for name in others if name and not MARKER_NAME.fullmatch(name)))


def microvolts_per(unit: str) -> float:
    """The factor to microvolts. A missing or unknown unit is taken to be microvolts."""
    return _MICROVOLTS.get(unit.strip().lower(), 1.0)


def microvolts_per_lsl(unit: str) -> float:
    """The same in an LSL stream, where MNE-LSL writes a power of ten: 0 for volts, -6 for µV."""
    return 10.0 ** (int(unit) + 6) if re.fullmatch(r"0|-[369]", unit) else microvolts_per(unit)


def _distinct(names: Iterable[str]) -> Iterable[str]:
    seen: Counter[str] = Counter()
    for name in names:
        seen[name] += 1
        yield name if seen[name] == 1 else f"{name}#{seen[name]}"
