"""Torch modules."""

OPSET = 20
"""The ONNX operator set of every graph. Graphs are joined, so all must have the same."""
