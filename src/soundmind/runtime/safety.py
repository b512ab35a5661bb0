"""Finds what a stranger's graph or front end could abuse, before either is run."""

from google.protobuf.message import DecodeError

from soundmind.frontend.companions import companions_of
from soundmind.frontend.description import FrontEnd
from soundmind.graph_builder import schema
from soundmind.io.limits import MAX_CHANNELS

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_SPARSE = "holds a sparse tensor, which can unpack to any size"
MOST_WINDOWS_PER_SAMPLE = 20
_MOST_WINDOW_VALUES = 2**26
_MOST_EEG_RATE_HZ = 4096
_MOST_SECTIONS = 64


def hazard(serialised: bytes) -> str | None:
    """What makes the graph unsafe, worded to follow its name. ValueError if it is no graph."""
    try:
        model = schema().ModelProto.FromString(serialised)
    except DecodeError as error:
        raise ValueError("a graph is not in the ONNX format") from error
    if model.training_info:
        return "holds training graphs"
    if model.functions:
        return "defines functions of its own"
    graphs, tensors = [model.graph], []
    for graph in graphs:  # The list grows by the graphs that nodes hold.
        if graph.sparse_initializer:
            return _SPARSE
        tensors += graph.initializer
        for node in graph.node:
            if node.domain not in _STANDARD_DOMAINS:
                return "needs operators from outside the ONNX standard"
            if node.op_type == "Loop":
                return "holds a loop, which might never end"
            for attribute in node.attribute:
                if attribute.HasField("sparse_tensor") or attribute.sparse_tensors:
                    return _SPARSE
                tensors += [attribute.t, *attribute.tensors]
                graphs += [attribute.g, *attribute.graphs]
    if any(tensor.external_data or tensor.data_location for tensor in tensors):
        return "keeps a tensor in another file"
    return None


def excess(front_end: FrontEnd) -> str | None:
    """What would take memory or time out of proportion, worded to follow "its front end"."""
    if max(front_end.width, len(front_end.reference), front_end.channel_count or 0) > MAX_CHANNELS:
        return f"has over {MAX_CHANNELS:,} channels"
    if front_end.modality == "eeg" and front_end.rate > _MOST_EEG_RATE_HZ:
        return f"resamples EEG to over {_MOST_EEG_RATE_HZ:,} Hz"
    if front_end.width * front_end.window_samples > _MOST_WINDOW_VALUES:
        return f"has windows of over {_MOST_WINDOW_VALUES:,} values"
    if front_end.window_samples > MOST_WINDOWS_PER_SAMPLE * front_end.hop_samples:
        return f"puts each sample into over {MOST_WINDOWS_PER_SAMPLE} windows"
    if len(front_end.sections) > _MOST_SECTIONS:
        return f"has a filter of over {_MOST_SECTIONS} sections"
    return None


def contradiction(front_end: FrontEnd) -> str | None:
    """What could not be run at all, worded to follow "its front end"."""
    if bool(front_end.channels) != (front_end.modality == "eeg"):
        return "has channels that do not suit its modality"
    if front_end.repairs and front_end.modality != "eeg":
        return "repairs channels of sound"
    if not set(front_end.reference) <= set(front_end.channels):
        return "refers to a channel that it lacks"
    # Both poles of a section lie inside the unit circle if this holds.
    if not all(abs(a2) < a0 and abs(a1) < a0 + a2 for *_, a0, a1, a2 in front_end.sections):
        return "has an unstable filter"
    if front_end.baseline_s and not 0 <= front_end.baseline_s[0] <= front_end.baseline_s[1] <= 600:
        return "has a baseline outside its windows"
    causes = (each.contradiction(front_end) for each in companions_of(front_end).values())
    return next(filter(None, causes), None)
