"""How reading fails: every failure becomes an InputError that starts with the file's name."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from soundmind.errors import InputError, SoundmindError
from soundmind.findings import Finding
from soundmind.recording import Array, Recording


class Refusal(Exception):
    """Why a file cannot be used and what to do, worded to follow its name: "has no rate. ..."."""


def cut_short(claimed: str, held: str) -> Refusal:
    return Refusal(
        f"is cut short: its header claims {claimed}, but it holds {held}. "
        "Copy or download it again."
    )


def other_length(claimed_s: float, held_s: float) -> Finding:
    """For a file that is read as far as it goes, although its header gives another length."""
    return Finding(
        "repaired",
        f"holds {held_s:g} s where its header claims {claimed_s:g} s, and was read as it is.",
        next_step="If the recorder was not stopped abruptly, copy or download the file again.",
    )


def with_place(recording: Recording, place: str) -> Recording:
    """One of many recordings in memory, whose errors then say which it is, such as `item 4`."""

    def fetch(start: int, stop: int) -> Iterator[Array]:
        try:
            yield from recording.fetch(start, stop)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error

    return replace(recording, fetch=fetch)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turn whatever goes wrong inside into an InputError about `name`."""
    try:
        yield
    except SoundmindError:
        raise
    except Refusal as refusal:
        raise InputError(f"{name} {refusal}") from None
    except UnicodeDecodeError as error:
        raise InputError(
            f"{name} is not {error.encoding.upper().removesuffix('-SIG')} text. Name its encoding "
            "with --encoding, such as cp1252, gbk or utf-16, or save it as UTF-8."
        ) from error
    except PermissionError as error:
        raise InputError(f"{name} may not be read by this user. Check its permissions.") from error
    # On a damaged file the libraries raise anything from IndexError to a bare Exception.
    except Exception as error:
        cause = " ".join(str(error).split())[:200].rstrip(".") or type(error).__name__
        raise InputError(
            f"{name} cannot be read ({cause}). It may be damaged, or not what its name says. "
            "Copy or export it again."
        ) from error
