"""The learners that read text, and their fusion with the sound."""
