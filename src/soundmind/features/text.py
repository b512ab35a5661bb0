"""Cleaning a transcript, cutting it into tokens, and giving each token a number."""

import hashlib
import html
import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from soundmind.errors import import_extra
from soundmind.recording import Array

_MARKUP = re.compile(r"\[[^\[\]]*\]|</?[a-z][^<>]*>")
_HAN = "\u3400-\u9fff\uf900-\ufaff\U00020000-\U000323af"
# Thai, Lao, Burmese, Khmer and Japanese kana are written without spaces too.
_UNSPACED = f"{_HAN}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff"
_UNIT = re.compile(f"[{_UNSPACED}]|[^ {_UNSPACED}]+")
_HAN_RUN = re.compile(f"([{_HAN}]+)")


def clean(text: str) -> str:
    """Lower-case letters and single spaces: no markup, punctuation, digits or symbols."""
    plain = _MARKUP.sub("", unicodedata.normalize("NFKC", html.unescape(text)).lower())
    plain = re.sub("['\u2019]", "", plain)
    # Marks are the vowels of Indian scripts.
    kept = (c if unicodedata.category(c)[0] in "LM" else " " for c in plain)
    return " ".join("".join(kept).split())


def units(text: str) -> list[str]:
    """The characters of scripts that are written without spaces, and the words of the others."""
    return _UNIT.findall(clean(text))


def words(text: str) -> list[str]:
    """As `units`, but Chinese is cut into words by jieba, which needs the `speech` extra."""
    found: list[str] = []
    for number, piece in enumerate(_HAN_RUN.split(clean(text))):
        found += import_extra("rjieba", "speech").cut(piece) if number % 2 else _UNIT.findall(piece)
    return found


@lru_cache(maxsize=2**16)
def token_number(token: str) -> int:
    """A positive hash of 62 bits. It stands for the token, so front ends need no vocabulary."""
    return int.from_bytes(hashlib.blake2b(token.encode(), digest_size=8).digest()) >> 2 | 1


def numbered(tokens: Sequence[str], length: int) -> Array:
    """The tokens' numbers, cut or padded with zeros to `length`."""
    numbers = np.zeros(length, np.int64)
    numbers[: len(tokens)] = [token_number(token) for token in tokens[:length]]
    return numbers


def pair_numbers(numbers: Array) -> Array:
    """A number for each pair of neighbours along the last axis, and 0 in the padding.

    The start and the end count as tokens, so there is one pair more than there are tokens.
    """
    framed = np.pad(numbers, [(0, 0)] * (numbers.ndim - 1) + [(1, 1)])
    return (framed[..., :-1] >> 1) ^ framed[..., 1:]
