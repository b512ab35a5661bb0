"""One file in, a Recording out."""
