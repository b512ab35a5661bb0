"""Text tables, and the signals that headsets export as such."""
