"""Urban sound (Zhu 2025). See docs/urban-sound.md."""
