"""Networks on a spectrogram: what they share, and a body for each recipe."""
