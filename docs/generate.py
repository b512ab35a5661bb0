"""A MkDocs hook that makes the reference of functions, commands and settings from the code.

It reads the imported objects, so the site says what `help()` and `--help` say, including the
keywords that `spelled_out` adds.
"""

import html
import inspect
import re
from functools import cache, cached_property
from pathlib import Path

from typer import Context
from typer.main import get_command

import soundmind
from soundmind.apps.gallery.gallery import Enrolment
from soundmind.apps.gallery.judge import Decision
from soundmind.apps.gallery.thresholds import Threshold
from soundmind.apps.live.events import Notice
from soundmind.cli import app
from soundmind.cli.help import option_sections
from soundmind.nets.eegnet import EEGNet
from soundmind.nets.network import Network, Shape
from soundmind.runtime.export import Export
from soundmind.workflows.transcribe import Transcription

ROOT = Path(__file__).parents[1]
HOME_PAGES = "README.md", "CHANGELOG.md", "CONTRIBUTING.md"
ORDER = "README.md", "tutorials", "how-to", "reference", "explanation"
PUBLIC = {
    package.__name__: [
        thing for name in package.__all__ if callable(thing := getattr(package, name))
    ]
    for package in (soundmind, soundmind.features, soundmind.signal, soundmind.learn)
} | {"soundmind.nets": [EEGNet, Network, Shape]}
# Functions return these, and nobody imports them.
RESULTS = [Decision, Enrolment, Export, Notice, Threshold, Transcription]
API_PAGES = PUBLIC | {"Results": RESULTS}

_SECTION = re.compile(r"^([A-Z][\w ]+)\n-+\n", re.MULTILINE)
_ENTRY = re.compile(r"^(\S.*?)(?: : (.*))?\n((?:    .*\n?)+)", re.MULTILINE)
_EXAMPLE = re.compile(r"^>>> .*(?:\n.+)*", re.MULTILINE)
_LINK = re.compile(r"(?:(?<=s for )|(?=`[A-Z]))`([\w.]+)`")


def sections(thing):
    """The parts of a NumPy docstring by their titles. The opening has an empty one."""
    parts = ["", *_SECTION.split(inspect.getdoc(thing) or "")]
    return dict(zip(parts[::2], parts[1::2], strict=True))


def described(thing, *titles):
    """The names that have a description in these sections."""
    entries = (
        entry for title in titles for entry in _ENTRY.findall(sections(thing).get(title, ""))
    )
    return [name.lstrip("*") for names, _, _ in entries for name in names.split(", ")]


def members(thing):
    """A function or class, and the methods that a class lists as public, by name."""
    methods = {f"{thing.__name__}.{m}": getattr(thing, m) for m in described(thing, "Methods")}
    return {thing.__name__: thing} | methods


def on_files(files, config):
    from mkdocs.structure.files import File, Files

    pages = {name: (ROOT / name).read_text("utf-8").replace("](docs/", "](") for name in HOME_PAGES}
    pages["reference/commands.md"] = _commands()
    pages["reference/settings.md"] = _settings()
    for title, things in API_PAGES.items():
        entries = (_entry(*member) for thing in things for member in members(thing).items())
        pages[f"reference/API/{title}.md"] = "\n\n".join([f"# {title}", *entries])
    made = [File.generated(config, path, content=text) for path, text in pages.items()]

    def place(file):
        top = file.src_uri.partition("/")[0]
        return ORDER.index(top) if top in ORDER else len(ORDER)

    return Files(sorted([*files, *made], key=place))


def _entry(name, thing):
    parts = [f"{'###' if '.' in name else '##'} {name}"]
    if inspect.isfunction(thing) or "Parameters" in sections(thing):
        parts.append(f"<pre><code>{html.escape(_call(name, thing))}</code></pre>")
    for title, text in sections(thing).items():
        if title == "Examples":
            text = _EXAMPLE.sub(lambda example: f"```pycon\n{example[0]}\n```", text)
        else:
            text = _LINK.sub(_link, _ENTRY.sub(_definition, text))
        parts += [f"**{title}**", text] if title else [text]
    properties = [
        f"`{key}`\n:   {value.__doc__}"
        for key, value in vars(thing).items()
        if isinstance(value, property | cached_property) and value.__doc__
    ]
    return "\n\n".join([*parts, *(["**Properties**", *properties] if properties else [])])


def _call(name, thing):
    """The signature without its annotations, which the descriptions give in words."""
    parameters = inspect.signature(thing).parameters.values()
    bare = [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    prefix = next((title for title, things in PUBLIC.items() if thing in things), "")
    prefix = thing.__module__ if prefix == "soundmind.nets" else prefix
    call = f"{prefix}.{name}".lstrip(".") + str(inspect.Signature(bare))
    return re.sub(r"(.{1,80})(?: |$)", "\\1\n    ", call).rstrip()


def _definition(entry):
    name, kind, text = entry.groups()
    return f"`{name}`{f' : `{kind}`' if kind else ''}\n:   {' '.join(text.split())}\n\n"


@cache
def _anchors():
    return {
        name: f"{title}.md#{name.replace('.', '').lower()}"
        for title, things in API_PAGES.items()
        for thing in things
        for name in members(thing)
    }


def _link(mention):
    return f"[{mention[0]}]({_anchors()[mention[1]]})" if mention[1] in _anchors() else mention[0]


def _commands():
    parts = ["# Commands", "`soundmind COMMAND --help` prints the same."]
    for name, command in get_command(app).commands.items():
        context = Context(command, info_name=f"soundmind {name}")
        parts += [f"## {name}", f"`{command.get_usage(context)}`", command.help]
        parts.append(f"```sh\n{command.epilog}\n```")
        for title, rows in option_sections(command, context).items():
            parts.append(_table(title, rows))
    return "\n\n".join(parts)


def _settings():
    parts = ["# Settings", "`--set KEY=VALUE` changes one. `soundmind models` prints the same."]
    for model in soundmind.models():
        settings = model["settings"].items()
        rows = [(_assignment(key, own["default"]), own["help"]) for key, own in settings]
        parts += [f"## {model['name']} ({model['modality']})", model["summary"]]
        parts.append(_table("Setting and default", rows))
        for preset, values in model["presets"].items():
            changes = ", ".join(f"`{_assignment(*pair)}`" for pair in values.items())
            parts.append(f"`--preset {preset}` sets {changes}.")
    return "\n\n".join(parts)


def _assignment(key, value):
    text = ",".join(map(str, value)) if isinstance(value, tuple) else value
    return f"{key}={'none' if text in (None, '') else text}"


def _table(title, rows):
    cells = [(f"`{name}`", html.escape(text, quote=False)) for name, text in rows]
    table = [(title, "Meaning"), ("---", "---"), *cells]
    return "\n".join(f"| {left} | {right} |" for left, right in table)
