"""The plain install is whole: what its code imports is a dependency, and never an extra's."""

import ast
import re
import runpy
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions, requires
from pathlib import Path

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
PROVIDERS = packages_distributions()
TREES = {
    ".".join(path.relative_to(ROOT / "src").with_suffix("").parts): ast.parse(path.read_bytes())
    for path in sorted((ROOT / "src").rglob("*.py"))
}
# These are loaded only after `import_extra` has found their libraries.
BEHIND_AN_EXTRA = {
    f"soundmind.apps.server.{name}" for name in ("app", "guard", "sockets", "uploads")
}


def distribution(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def libraries(requirements):
    """The top-level modules of these requirements, and of those that they always bring."""
    wanted = set(map(distribution, requirements)) - {"soundmind"}
    brought = [each for name in wanted for each in requires(name) or () if ";" not in each]
    wanted |= set(map(distribution, brought))
    return {top for top, owners in PROVIDERS.items() if wanted & set(map(distribution, owners))}


def imported(node, *, in_functions):
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom):
        yield from (node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    elif isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
        return
    elif in_functions or not isinstance(node, ast.FunctionDef):
        for child in ast.iter_child_nodes(node):
            yield from imported(child, in_functions=in_functions)


def extras_asked_for(tree):
    return [
        node.args
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) == "import_extra"
    ]


def test_plain_code_imports_only_what_the_plain_install_has():
    """A function may import more, if its module asks for the extra."""
    allowed = libraries(PROJECT["dependencies"]) | sys.stdlib_module_names | {"soundmind"}
    # Networks are reached only through recipes, and the test without torch covers those.
    allowed.add("torch")
    assert BEHIND_AN_EXTRA.issubset(TREES)
    assert not [
        (module, name)
        for module, tree in TREES.items()
        if module not in BEHIND_AN_EXTRA
        for name in imported(tree, in_functions=not extras_asked_for(tree))
        if name.partition(".")[0] not in allowed or name in BEHIND_AN_EXTRA
    ]


def test_a_missing_library_names_the_extra_that_has_it():
    asked = [pair for tree in TREES.values() for pair in extras_asked_for(tree)]
    assert asked
    for module, extra in asked:
        provided = libraries(PROJECT["optional-dependencies"][extra.value])
        if isinstance(module, ast.Constant):
            assert module.value.partition(".")[0] in provided


WITHOUT_TORCH = """
import sys
from importlib.machinery import PathFinder

class WithoutExtras(PathFinder):
    @classmethod
    def find_spec(cls, name, *rest):
        return None if name in ("torch", "onnxscript", "numba") else super().find_spec(name, *rest)

    @staticmethod
    def find_distributions(context):
        return () if context.name == "torch" else PathFinder.find_distributions(context)

sys.meta_path[sys.meta_path.index(PathFinder)] = WithoutExtras
sys.path.append(sys.argv[1])
import pytest, simulated, soundmind
from soundmind.recipes.registry import build_recipe

for listed in soundmind.models():
    name, modality = listed["name"], listed["modality"]
    if name not in ("auto", "classic"):
        with pytest.raises(soundmind.SoundmindError, match="pip install .*networks"):
            build_recipe(name, modality)
        continue
    study, folder = simulated.study(modality, 4), f"{name}-{modality}"
    encoders = {"whisper": "whisper", "convnext": "convnext"} if folder == "auto-sound" else {}
    run = soundmind.train(**study, model=name, settings=encoders, output=folder)
    assert "torch" not in run.results["versions"]
    reading = {"rate": study["rate"], "channel_names": study["channel_names"]}
    model = soundmind.load(folder).adapt(study["data"], labels=study["labels"], **reading)
    assert model.predict(study["data"][0], **reading).label == study["labels"][0]
    soundmind.export(folder, f"{folder}.onnx")
with pytest.raises(soundmind.SoundmindError, match="pip install .*features"):
    soundmind.features_table(**simulated.study("eeg", 1))
"""


def test_without_torch_auto_and_classic_work_and_the_other_recipes_name_the_extra(tmp_path):
    quick = runpy.run_path(str(ROOT / "tests" / "recipes" / "quick" / "auto.py"))
    quick["settings"]("sound", tmp_path)
    command = [sys.executable, "-c", WITHOUT_TORCH, ROOT / "tests"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert len(list(tmp_path.glob("*.onnx"))) == 4
