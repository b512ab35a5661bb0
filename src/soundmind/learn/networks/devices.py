"""Where a network runs, in which precision, and how its runs are made to repeat."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from soundmind.errors import InputError

# Torch's generator belongs to the process, so two fits in threads would disturb each other.
_GENERATOR_LOCK = threading.RLock()


def choose_device(name: str) -> torch.device:
    """`auto`, or a name that torch knows."""
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = [*gpus, *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]
    wanted = {"auto": present[0], "cuda": "cuda:0"}.get(name, name)
    if wanted not in present:
        raise InputError(
            f"There is no device {name} here: torch {torch.__version__} finds "
            f"{', '.join(present)}. Pass --device auto, or install a torch built for your GPU."
        )
    return torch.device(wanted)


def has_native_bfloat16(device: torch.device) -> bool:
    """Emulated, it is several times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


@contextmanager
def repeatable(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch and keep to deterministic kernels; afterwards all is as the caller had it."""
    with _GENERATOR_LOCK, ExitStack() as stack:
        if device.type == "cpu":
            stack.enter_context(torch.random.fork_rng([]))
            torch.default_generator.manual_seed(seed)
        else:
            every = range(torch.get_device_module(device).device_count())
            stack.enter_context(torch.random.fork_rng(every, device_type=device.type))
            torch.manual_seed(seed)
        if device.type == "cuda" and not torch.are_deterministic_algorithms_enabled():
            os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
            torch.use_deterministic_algorithms(True, warn_only=True)
            stack.callback(torch.use_deterministic_algorithms, False)
        yield


@contextmanager
def cpu_threads(count: int) -> Iterator[None]:
    with _GENERATOR_LOCK:
        before = torch.get_num_threads()
        torch.set_num_threads(count)
        try:
            yield
        finally:
            torch.set_num_threads(before)


@contextmanager
def exact_inference() -> Iterator[None]:
    """CUDA's convolutions round to TF32 by default, and would disagree with the saved graph."""
    with torch.no_grad(), torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        yield
