"""ADHD from EEG (Bai, Hou and Wu 2025). See docs/reference/papers/adhd-conformer.md."""
