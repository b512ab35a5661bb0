"""Learners: everything that is fitted."""
