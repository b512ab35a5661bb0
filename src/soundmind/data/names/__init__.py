"""Who or what was recorded, as far as names and columns tell."""
