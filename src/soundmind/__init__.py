"""EEG or sound recordings in; a classifier whose score holds on new people out."""

__version__ = "0.1.0"
