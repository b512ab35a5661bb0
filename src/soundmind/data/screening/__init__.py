"""What one pass over the samples shows: quality, copies and likeness."""
