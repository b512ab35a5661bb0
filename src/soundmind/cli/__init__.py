"""Options in, progress and tables out."""
