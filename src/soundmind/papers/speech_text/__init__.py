"""Emotion from speech and its words (Wei and Sun 2025).

See docs/reference/papers/speech-text.md.
"""
