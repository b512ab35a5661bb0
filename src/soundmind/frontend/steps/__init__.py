"""Steps turn windows into the arrays that learners take. Each is one module, named for its array.

A step module has:

- `VERSION`. Model files name the version that they were trained with, so a change beyond rounding
  needs a new module, and the old one stays for as long as those files must open.
- `compute(windows, front_end)`, from (windows, channels, samples) to (windows, ...). It sees each
  window by itself, and gives one shape for windows of any length.
- `TAKES_ANALYSIS`, if `compute` wants the windows' shared `Analysis` as a third argument.
- `column_names(front_end)`, if its array is a table of features that people can read.
"""

import pkgutil
from importlib import import_module
from types import ModuleType

NAMES = frozenset(module.name for module in pkgutil.iter_modules(__path__))


def step(name: str) -> ModuleType:
    # The name may come from a stranger's model file.
    if name not in NAMES:
        raise KeyError(name)
    return import_module(f"{__name__}.{name}")


def exists(name: str, version: int) -> bool:
    return name in NAMES and version == step(name).VERSION


def versions(*names: str) -> dict[str, int]:
    return {name: step(name).VERSION for name in names}
