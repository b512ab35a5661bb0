"""One module for each format. Each has `open_file(path, hints)`."""
