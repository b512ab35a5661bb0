"""The plain install is whole: what its code imports is a dependency, and never an extra's."""

import ast
import re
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
    wanted = set(map(distribution, requirements))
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
