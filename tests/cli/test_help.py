import re
import shlex

import pytest
from typer.main import get_command

from soundmind.cli import app

COMMANDS = get_command(app).commands


def words(text):
    """Without what wrapping changes."""
    return re.sub(r"\s", "", text)


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_every_option_and_gives_examples_that_parse(name, command):
    _, shown, _ = command(name, "--help")
    for parameter in COMMANDS[name].params:
        assert words(parameter.help) in words(shown)
    assert not re.search(r"<\w|<=|{[A-Z]", shown), "Typer's notation for types and limits"
    examples = shown.partition("Examples:\n")[2].splitlines()
    assert examples
    for example in examples:
        program, called, *arguments = shlex.split(example)
        assert (program, called) == ("soundmind", name)
        COMMANDS[name].make_context(name, arguments)


def test_options_stand_under_their_headings(command):
    _, shown, _ = command("train", "--help")
    sections = dict(re.findall(r"^(\w[\w ]*):\n((?: .*\n)+)", shown, re.MULTILINE))
    assert "--output" in sections["Options"]
    assert "--rate" in sections["Reading files"]
    assert "--false-alarms" in sections["Detectors"]


def test_the_list_of_commands_has_whole_sentences_in_a_narrow_terminal(command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "60")
    _, shown, _ = command("--help")
    for name, own in COMMANDS.items():
        assert words(name + own.help.partition("\n")[0]) in words(shown)
