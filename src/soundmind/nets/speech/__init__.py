"""The network of `speech-text`, and its parts."""
