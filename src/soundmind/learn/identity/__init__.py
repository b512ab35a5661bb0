"""Telling people apart: templates, and the learner of `eeg-face`."""
