"""Urban sound (Zhu 2025). See docs/reference/papers/convnext-feca.md."""
