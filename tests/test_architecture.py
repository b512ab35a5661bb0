import ast
import subprocess
import sys
from pathlib import Path

import pytest

import soundmind

ROOT = Path(soundmind.__file__).parent
LAYERS = [
    *(
        "errors",
        "keywords",
        "findings",
        "phrases",
        "machine",
        "progress",
        "storage",
        "cache",
        "jobs",
        "recording",
        "graphs",
        "graph_builder",
        "graph_layers",
        "cells",
        "rows",
        "tasks",
    ),
    *("signal", "features", "io", "data", "frontend", "runtime", "nets", "encoders", "learn"),
    *("recipes", "papers", "evaluation", "report", "workflows", "apps", "cli"),
]
MODULES = [path for path in sorted(ROOT.rglob("*.py")) if not path.match("soundmind/__*__.py")]


def layer(path):
    return LAYERS.index(path.relative_to(ROOT).parts[0].removesuffix(".py"))


def imports(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def importers(library):
    return {path for path in MODULES if any(name[0] == library for name in imports(path))}


def test_a_layer_imports_only_from_those_above_it():
    upward = [
        (str(path.relative_to(ROOT)), name[1])
        for path in MODULES
        for name in imports(path)
        if name[0] == "soundmind" and name[1:2] and name[1] in LAYERS[layer(path) + 1 :]
    ]
    assert not upward


@pytest.mark.parametrize("library", ["torch", "sklearn"])
def test_nothing_up_to_the_runtime_needs_a_training_library(library):
    assert min(map(layer, importers(library))) > LAYERS.index("runtime")


def test_onnxruntime_is_imported_only_where_its_telemetry_is_switched_off():
    assert importers("onnxruntime") == {ROOT / "graphs.py"}


@pytest.mark.parametrize("arguments", [["--help"], ["train", "--help"], ["models"]])
def test_help_loads_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "soundmind", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = {line.rsplit("|")[-1].strip() for line in log.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"torch", "numba", "mne", "sklearn", "scipy", "pandas"}


@pytest.mark.parametrize("package", ["", ".features", ".signal", ".learn"])
def test_every_public_name_exists(package):
    module = __import__(f"soundmind{package}", fromlist=["__all__"])
    assert module.__all__
    assert all(getattr(module, name) for name in module.__all__)
