"""Predicting from a source as it records."""
