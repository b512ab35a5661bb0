"""The 1-back task in a browser, between two rests that are labelled by sleepiness."""
