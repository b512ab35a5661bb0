"""Identification by EEG and face (Verma, Indora and Dhiman 2025).

See docs/reference/papers/eeg-face.md.
"""
