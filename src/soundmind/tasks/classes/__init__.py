"""One class for each item."""
