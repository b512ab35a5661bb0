"""One file in, a Recording out."""

from soundmind.io.formats import TEXT_SUFFIXES, is_recording, read
from soundmind.io.tables.header import looks_like_signal_table
from soundmind.keywords import Reading

__all__ = ["TEXT_SUFFIXES", "Reading", "is_recording", "looks_like_signal_table", "read"]
