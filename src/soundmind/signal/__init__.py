"""Arrays in, arrays out. Time is the last axis and leading axes pass through."""
