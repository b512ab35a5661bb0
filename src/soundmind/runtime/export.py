"""A model as one ONNX file, for programs that do not have soundmind."""

import json
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Unpack

import onnx
from onnx import compose, helper

from soundmind import __version__
from soundmind.errors import InputError
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import SHORTEST_ENCODED_S
from soundmind.frontend.steps import step
from soundmind.graph_builder import GraphBuilder, rename
from soundmind.keywords import OperatingPoint, spelled_out
from soundmind.runtime.model import Model, load
from soundmind.runtime.model_file import Manifest, ModelFile
from soundmind.storage import output_file, require_free


@dataclass(frozen=True)
class Export:
    """What a program must know to use an exported file. Its metadata says the same.

    Attributes
    ----------
    path : Path
        The ONNX file.
    classes : tuple of str
        The classes or tags, in the order of the probabilities.
    inputs : dict
        The shape of each input. A name stands for any size.
    preparation : list of str
        What must be done to a recording before the graph, in order.
    outputs : list of str
        The graph's answers, named as the fields of a `Prediction` are.
    """

    path: Path
    classes: tuple[str, ...]
    inputs: dict[str, list[int | str]]
    preparation: list[str]
    outputs: list[str]


@spelled_out
def export(
    model: Model | str | PathLike[str],
    output: str | PathLike[str],
    *,
    force: bool = False,
    **point: Unpack[OperatingPoint],
) -> Export:
    """Write a model as one ONNX file, for programs that do not have soundmind.

    The graph holds the encoders and the learner, and gives the answer for each window.

    Parameters
    ----------
    model : Model or path
        A model, its file, or the folder of its run.
    output : path
        The file to write, whose name ends in .onnx.
    force : bool
        Replace a file that is there.
    **point
        The operating point, as for `Model.at`.

    Returns
    -------
    Export
        The graph's inputs and outputs, and what must be done to a recording before it.

    Examples
    --------
    >>> exported = soundmind.export("run/model.smind", "model.onnx")
    >>> exported.classes, "probabilities" in exported.outputs
    (('calm', 'tense'), True)
    """
    path = Path(output).expanduser()
    if path.suffix != ".onnx" or path.is_dir():
        raise InputError(f"{path} is no name for an ONNX file. Give one such as model.onnx.")
    require_free(path, force=force)
    # Loading refuses graphs that do not run, which would be joined all the same.
    file = load(model, **point).file
    joined, clip = _joined(file)
    joined = _with_decision(joined, file.manifest)
    inputs = {value.name: _shape(value) for value in joined.graph.input}
    stages = preparation(file.manifest, list(inputs), clip)
    helper.set_model_props(joined, _metadata(file.manifest, list(inputs), stages))
    joined.producer_name, joined.producer_version = "soundmind", __version__
    with output_file(path, force=force) as partial:
        partial.write_bytes(joined.SerializeToString())
    outputs = [value.name for value in joined.graph.output if value.name != "embedding"]
    return Export(path, file.manifest.classes, inputs, stages, outputs)


def _joined(file: ModelFile) -> tuple[onnx.ModelProto, str | None]:
    """The learner with the encoders before it, and the name of their input if there are any."""
    learner = onnx.load_from_string(file.learner)
    graph = learner.graph
    for value in (*graph.input, *graph.output):
        if sizes := value.type.tensor_type.shape.dim:
            sizes[0].dim_param = "windows"
    needed = {value.name for value in graph.input}
    # A network may take the samples too, but padded to a whole window.
    clip = "clip" if "samples" in needed else "samples"
    nodes, made = [], set()
    for name, serialised in file.encoders.items():
        encoder = onnx.load_from_string(serialised)
        wanted = [value.name for value in encoder.graph.output if value.name in needed]
        if not wanted or [value.name for value in encoder.graph.input] != ["samples"]:
            continue
        compose.add_prefix(encoder, f"{name}/", inplace=True)
        # Each encoder names its sizes alike, and onnxruntime takes equal names for equal sizes.
        for value in encoder.graph.value_info:
            for size in value.type.tensor_type.shape.dim:
                if size.dim_param:
                    size.dim_param = f"{name}/{size.dim_param}"
        axis = helper.make_tensor(f"{name}/channel axis", onnx.TensorProto.INT64, [1], [1])
        graph.initializer.extend([axis, *encoder.graph.initializer])
        graph.value_info.extend(encoder.graph.value_info)
        nodes.append(helper.make_node("Squeeze", [clip, axis.name], [f"{name}/samples"]))
        nodes += encoder.graph.node
        nodes += [helper.make_node("Identity", [f"{name}/{each}"], [each]) for each in wanted]
        made.update(wanted)
        known = {opset.domain for opset in learner.opset_import}
        learner.opset_import.extend(o for o in encoder.opset_import if o.domain not in known)
        learner.ir_version = max(learner.ir_version, encoder.ir_version)
    if not made:
        return learner, None
    # 8-bit encoders scale by the loudest value in a call, so windows must not share one.
    inputs = [helper.make_tensor_value_info(clip, onnx.TensorProto.FLOAT, [1, 1, "samples"])]
    inputs += [value for value in graph.input if value.name not in made]
    for field, content in (("node", [*nodes, *graph.node]), ("input", inputs)):
        graph.ClearField(field)
        getattr(graph, field).extend(content)
    return learner, clip


def _with_decision(learner: onnx.ModelProto, manifest: Manifest) -> onnx.ModelProto:
    """The graph with the rule after it that gives a prediction's fields."""
    target, builder = manifest.target, GraphBuilder()
    outputs = builder.input("outputs", target.width)
    answers = manifest.calibration.decider.export(builder, outputs, target.width)
    rule = onnx.load_from_string(builder.finish(answers))
    rule.graph.ClearField("output")
    inferred = onnx.shape_inference.infer_shapes(rule).graph.value_info
    rule.graph.output.extend(next(v for v in inferred if v.name == name) for name in answers)
    graph, names = learner.graph, {name: name for name in answers}
    rename(graph, lambda name: "decision/outputs" if name == target.output else name)
    rename(rule.graph, lambda name: name and names.get(name, f"decision/{name}"))
    graph.node.extend(rule.graph.node)
    graph.initializer.extend(rule.graph.initializer)
    graph.output[0].CopyFrom(rule.graph.output[0])
    graph.output.extend(rule.graph.output[1:])
    return learner


def _shape(value: onnx.ValueInfoProto) -> list[int | str]:
    return [size.dim_param or size.dim_value for size in value.type.tensor_type.shape.dim]


def _metadata(manifest: Manifest, inputs: list[str], stages: list[str]) -> dict[str, str]:
    """Every value is JSON."""
    front_end = manifest.front_end
    tables = {name: step(name) for name in inputs if name in front_end.steps}
    values = manifest.summary() | {
        "window_samples": front_end.window_samples,
        "hop_samples": front_end.hop_samples,
        "reference": front_end.reference,
        "filter_sections": front_end.sections,
        "preparation": stages,
        "features": {
            name: module.column_names(front_end)
            for name, module in tables.items()
            if hasattr(module, "column_names")
        },
        "front_end": front_end.model_dump(mode="json"),
        "calibration": manifest.calibration.model_dump(mode="json"),
    }
    return {key: json.dumps(value, ensure_ascii=False) for key, value in values.items()}


def preparation(manifest: Manifest, inputs: list[str], clip: str | None) -> list[str]:
    """The stages from a recording to the graph's `inputs`, of which `clip` feeds the encoders."""
    front_end = manifest.front_end
    stages = []
    if manifest.trials and manifest.trials.epoch:
        start_s, stop_s = manifest.trials.epoch
        stages.append(
            f"Cut from {start_s:g} to {stop_s:g} s around each event, and treat each alone."
        )
    if front_end.reads_signal:
        stages += _conditioning(front_end, manifest.reading.channels)
    if "samples" in inputs and clip != "samples":
        filling = "repeating it" if front_end.modality == "sound" else "each channel's mean"
        stages.append(f"Pass windows as `samples`, in float32. Fill a short one up with {filling}.")
    if clip:
        stages.append(
            f"Pass one window at a time as `{clip}`, in float32. A short one keeps its length, "
            f"but is filled up to {SHORTEST_ENCODED_S} s with zeros."
        )
    if computed := [name for name in inputs if name not in ("samples", clip)]:
        sources = ["each window"] if front_end.steps else []
        sources += (f"the {name}" for name in front_end.side_steps)
        stages.append(
            f"Compute {', '.join(f'`{name}`' for name in computed)} from {' and '.join(sources)}. "
            "That is not in the graph: in Python, `model.extractor.extract(model.open([path])[0])` "
            "does it, with all that comes before."
        )
    return stages


def _conditioning(front_end: FrontEnd, picked: tuple[str, ...] | None) -> list[str]:
    if front_end.modality == "sound":
        stages = [f"Of several channels, keep only {', '.join(picked)}."] if picked else []
        stages.append("Average the channels, with full scale at 1.")
    else:
        stages = [
            f"Pick the channels {', '.join(front_end.channels)}, in microvolts.",
            "Subtract each channel's first sample from it.",
        ]
    if front_end.repairs:
        stages.append(
            "Pass no dead channel or spike: soundmind repairs those, and this graph does not."
        )
    stages.append(f"Resample to {front_end.rate:g} Hz, if the recording has another rate.")
    if front_end.reference:
        stages.append(f"Subtract the mean of {', '.join(front_end.reference)} from each channel.")
    if front_end.sections:
        stages.append(
            f"Filter forwards from rest with the {len(front_end.sections)} second-order sections "
            "in `filter_sections` (b0 b1 b2 a0 a1 a2), keeping the state from block to block."
        )
    stages.append(
        f"Cut windows of {front_end.window_samples} samples, one every {front_end.hop_samples}."
    )
    if front_end.baseline_s:
        first, last = (round(edge_s * front_end.rate) for edge_s in front_end.baseline_s)
        stages.append(
            f"Subtract from each channel its mean over samples {first} to {last}, both in."
        )
    if front_end.cleaning_opening_s:
        stages.append(
            "Remove artefacts with `soundmind.signal.cleaning.calibrate`, given the first "
            f"{front_end.cleaning_opening_s:g} s."
        )
    return stages
