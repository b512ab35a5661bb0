"""Frozen pretrained networks, as ONNX graphs from samples or pictures to embeddings.

Each has one module, which lists it in `ENCODERS` with its weights and their licence. That is all
that `--set encoder=NAME` needs. The graph is written once, and cached.
"""
