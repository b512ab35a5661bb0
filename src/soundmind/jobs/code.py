"""Tells one state of soundmind's code from another."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def source_digest() -> str:
    """The version would not do, since an install from git changes without a new one."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
