"""Applications: programs that people run, built on the workflows."""
