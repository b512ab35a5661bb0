"""The face encoder, as `eeg-face` names it."""

from soundmind.encoders import encoder, mobilenet
from soundmind.encoders.encoder import Weights as Weights

MOBILENET = mobilenet.MOBILENET.default


def frozen_encoder(embedding: str, weights: Weights) -> bytes:
    return encoder.frozen_encoder(mobilenet.MOBILENET, weights)
