"""A gallery of enrolled people, which rejects strangers. See docs/how-to/identification.md."""
