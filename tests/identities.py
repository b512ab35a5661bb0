"""Simulated people: EEG, a voice and a drawn portrait, each like their own and new at each take."""

import numpy as np
import simulated
import soundfile
import torch
from mobilenet import MobileNetV3Small
from onnx import TensorProto, helper
from PIL import Image, ImageDraw, ImageFilter
from safetensors.torch import save_file

READING = {"rate": simulated.EEG_RATE, "channel_names": simulated.CHANNELS}


def _generators(person, take):
    return np.random.default_rng([1, person]), np.random.default_rng([2, person, take])


def eeg(person, take=0, seconds=20):
    """Six sources, each with the person's own rhythm and its own share in every channel."""
    own, now = _generators(person, take)
    count = round(seconds * simulated.EEG_RATE)
    hertz = np.fft.rfftfreq(count, 1 / simulated.EEG_RATE)
    shapes = 1 / (hertz + 1) + 0.5 * np.exp(-((hertz - own.uniform(4, 30, (6, 1))) ** 2) / 4)
    sources = np.fft.irfft(np.fft.rfft(now.standard_normal((6, count))) * shapes, count)
    return 50 * (0.5 + own.standard_normal((4, 6))) @ sources


def voice(person, take=0, seconds=3):
    """A buzz of the person's pitch and timbre, in syllables."""
    own, now = _generators(person, take)
    times = np.arange(round(seconds * simulated.SOUND_RATE)) / simulated.SOUND_RATE
    harmonics = own.uniform(90, 260) * now.uniform(0.995, 1.005) * np.arange(1, 17)
    buzz = own.lognormal(0, 1, 16) @ np.sin(2 * np.pi * harmonics[:, None] * times)
    syllables = np.sin(np.pi * now.uniform(3, 4) * times) ** 4
    return 0.4 * syllables * buzz / np.abs(buzz).max() + 0.002 * now.standard_normal(len(times))


def portrait(person, take=0):
    own, now = _generators(person, take)
    skin, hair, lips = own.integers(170, 235, 3), own.integers(10, 110, 3), own.integers(40, 110, 3)
    image = Image.new("RGB", (120, 140), (90, 90, 90))
    shapes = [((18, 8, 102, 100), hair), ((24, int(own.integers(18, 34)), 96, 128), skin)]
    for x in (44, 76):
        shapes += [((x - 12, 53, x + 12, 70), 0.65 * skin), ((x - 6, 59, x + 6, 66), 0.15 * skin)]
        shapes += [((x - 12, 51, x + 12, 54), hair)]
    for box, colour in [*shapes, ((51, 84, 69, 91), 0.6 * skin), ((44, 100, 76, 107), lips)]:
        ImageDraw.Draw(image).ellipse(box, tuple(map(int, colour)))
    levels = np.asarray(image.filter(ImageFilter.GaussianBlur(2))) + now.normal(0, 2, (140, 120, 3))
    tints = Image.fromarray(own.integers(0, 60, (4, 4, 3), np.uint8)).resize(image.size)
    levels += np.asarray(tints) - np.mean(tints, axis=2, keepdims=True)
    return levels.clip(0, 255).astype(np.uint8)


def write(path, person, take=0):
    """The person's EEG, voice or portrait, by the suffix."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".edf":
        simulated.write_edf(path, eeg(person, take))
    elif path.suffix == ".wav":
        soundfile.write(path, voice(person, take), simulated.SOUND_RATE)
    else:
        Image.fromarray(portrait(person, take)).save(path)
    return path


def write_video(path, pictures, rate=5):
    import av

    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("mpeg4", rate, bit_rate=10**6)
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())
    return path


def random_mobilenet(folder):
    """A folder of weights. Its batch norms have seen portraits, so that the signal gets through."""
    with torch.random.fork_rng([]), torch.no_grad():
        torch.manual_seed(0)
        network = MobileNetV3Small()
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        pictures = torch.tensor(np.stack([portrait(100 + n) for n in range(4)]))
        network(pictures.permute(0, 3, 1, 2) / 58 - 2)
    (folder / "mobilenet").mkdir()
    save_file(network.state_dict(), folder / "mobilenet" / "model.safetensors")
    return folder / "mobilenet"


def tiny_face_encoder():
    """A graph that stands in for the network: the colours of a 4x4 grid."""
    nodes = [
        helper.make_node("Transpose", ["pictures"], ["planes"], perm=[0, 3, 1, 2]),
        helper.make_node(
            "AveragePool", ["planes"], ["grid"], kernel_shape=[56] * 2, strides=[56] * 2
        ),
        helper.make_node("Flatten", ["grid"], ["face_bands"]),
        helper.make_node("Identity", ["face_bands"], ["face"]),
    ]
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names]
        for names in (["pictures"], ["face", "face_bands"])
    )
    graph = helper.make_graph(nodes, "faces", inputs, outputs)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9)
    return model.SerializeToString()
