"""Recordings in, arrays of windows out. Nothing here sees a label."""
