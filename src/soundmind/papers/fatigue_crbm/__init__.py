"""Fatigue from EEG (Dong and Gao 2025). See docs/reference/papers/fatigue-crbm.md."""
