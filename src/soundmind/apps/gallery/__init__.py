"""A gallery of enrolled people, which rejects strangers. See docs/identification.md."""
