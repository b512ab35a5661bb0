"""The part of a front end that lies outside an exported graph, as instructions for a programmer."""

from soundmind.frontend.description import FrontEnd
from soundmind.frontend.extractor import SHORTEST_ENCODED_S, takes_text_alone
from soundmind.runtime.model_file import Manifest


def preparation(manifest: Manifest, inputs: list[str], clip: str | None) -> list[str]:
    """The stages from a recording to the graph's `inputs`, of which `clip` feeds the encoders."""
    front_end = manifest.front_end
    stages = []
    if manifest.trials:
        start_s, stop_s = manifest.trials.epoch
        stages.append(
            f"Cut from {start_s:g} to {stop_s:g} s around each event, and treat each alone."
        )
    if not takes_text_alone(front_end):
        stages += _conditioning(front_end)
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


def _conditioning(front_end: FrontEnd) -> list[str]:
    if front_end.modality == "sound":
        stages = ["Average the channels, with full scale at 1."]
    else:
        stages = [
            f"Pick the channels {', '.join(front_end.channels)}, in microvolts.",
            "Subtract each channel's first sample from it.",
        ]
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
