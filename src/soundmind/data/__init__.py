"""A folder or a table in, a Dataset out; its groups and splits."""
