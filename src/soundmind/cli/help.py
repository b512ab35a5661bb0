"""The layout of --help: options under headings, and examples that are never wrapped."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

from typer import Typer
from typer.core import TyperCommand

Command: TypeAlias = Callable[..., None]

# Typer adds a number's limits to its help, as in "; 0<=x<=4294967295".
_RANGE = re.compile(r"; \d+<=x<=\d+")


class _Sectioned(TyperCommand):
    """Typer itself heeds `rich_help_panel` only with Rich, which is slow to import."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Typer would put braces around an argument, which here mark the parts of a pattern."""
        arguments = [p for p in self.params if p.param_type_name == "argument"]
        return [
            *(f"{p.metavar}" if p.required else f"[{p.metavar}]" for p in arguments),
            "[OPTIONS]",
        ]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for title, rows in option_sections(self, ctx).items():
            with formatter.section(title):
                formatter.write_dl(rows)

    def format_epilog(self, ctx: Any, formatter: Any) -> None:
        with formatter.section("Examples"):
            formatter.write("".join(f"  {line}\n" for line in (self.epilog or "").splitlines()))


def option_sections(command: Any, context: Any) -> dict[str, list[tuple[str, str]]]:
    """Under each heading, how each option is written and what it does."""
    sections = defaultdict(list)
    for parameter in command.get_params(context):
        if parameter.param_type_name == "argument":
            sections["Arguments"].append((parameter.metavar, parameter.help))
        else:
            written, text = parameter.get_help_record(context)
            title = getattr(parameter, "rich_help_panel", None) or "Options"
            sections[title].append((written, _RANGE.sub("", text)))
    return sections


def command(app: Typer, *examples: str) -> Callable[[Command], Command]:
    """Add a command to `app`. Each example is what follows the command's name."""

    def register(function: Command) -> Command:
        return app.command(
            cls=_Sectioned,
            # Left to itself, the list of commands cuts each summary at the end of the line.
            short_help=(inspect.getdoc(function) or "").partition("\n")[0],
            epilog="\n".join(f"soundmind {function.__name__} {e}".strip() for e in examples),
        )(function)

    return register
