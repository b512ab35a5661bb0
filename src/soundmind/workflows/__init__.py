"""What the Python API and the commands both call."""
