"""The commands of the gallery."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Exit, Option, Typer

from soundmind import cache
from soundmind.cli import display
from soundmind.cli.help import command
from soundmind.cli.options import AsJson, data_options, reading_options, taking
from soundmind.errors import InputError, raise_together

if TYPE_CHECKING:
    from soundmind.apps.gallery.gallery import Gallery
    from soundmind.apps.gallery.judge import Decision

app = Typer()

GalleryPath = Annotated[Path, Argument(metavar="GALLERY", help="The gallery's file.")]
Person = Annotated[str, Argument(metavar="PERSON", help="The name that they are enrolled under.")]
_PROBE = "EEG, a voice, a photograph, a folder of photographs or a video."
_SHOWN_SCORES = 3


def probe_options(
    face: Annotated[
        Path | None, Option(metavar="PATH", help="Photographs or a video of the same person.")
    ] = None,
    voice: Annotated[
        Path | None, Option(metavar="FILE", help="The voice of the same person.")
    ] = None,
    false_accepts: Annotated[
        float, Option(metavar="SHARE", help="The share of strangers that the threshold aims at.")
    ] = 0.01,
    threshold: Annotated[
        float | None,
        Option(metavar="SCORE", help="Accept above this score, from -1 to 1, instead."),
    ] = None,
) -> dict[str, Any]:
    """Traits and threshold"""
    return {"face": face, "voice": voice, "false_accepts": false_accepts, "threshold": threshold}


@command(app, "staff.gallery people", "staff.gallery ann.edf --person ann")
@taking(reading_options, data_options)
def enroll(
    gallery: GalleryPath,
    data: Annotated[
        Path, Argument(metavar="DATA", help="A folder for each person, a table, or one file.")
    ],
    person: Annotated[
        str | None, Option(metavar="NAME", help="All of the data is this person.")
    ] = None,
    model: Annotated[
        Path | None, Option(metavar="FILE", help="Use this trained model's embedding.")
    ] = None,
    mobilenet: Annotated[
        str | None, Option(metavar="FOLDER", help="Local weights for the face encoder.")
    ] = None,
    cropped: Annotated[
        bool, Option("--cropped", help="Every picture is a face that is cropped already.")
    ] = False,
    **options: Any,
) -> None:
    """Add people to a gallery, by their EEG, face or voice."""
    opened = _open(gallery)
    options |= {"mobilenet": mobilenet} if mobilenet else {}
    done = opened.enroll(data, person=person, model=model, find_faces=not cropped, **options)
    for name, traits in done.enrolled.items():
        display.say(f"Enrolled {name}: {', '.join(traits)}")
    for refusal in done.refused:
        display.say(f"Refused {refusal}")
    _show_state(opened)


@command(app, "staff.gallery probe.edf --face probe.jpg")
@taking(probe_options, reading_options)
def identify(
    gallery: GalleryPath,
    files: Annotated[list[Path], Argument(metavar="FILE...", help=_PROBE)],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Name the person in each file, or say that it is a stranger.

    Files that cannot be used are listed after the others' results, and the exit status is 2.
    """
    failures: list[InputError] = []
    decisions = _open(gallery).identify_each(files, on_failure=failures.append, **options)
    _show_decisions(decisions, as_json=as_json)
    raise_together(list(map(str, failures)))


@command(app, "staff.gallery ann probe.edf")
@taking(probe_options, reading_options)
def verify(
    gallery: GalleryPath,
    person: Person,
    file: Annotated[Path, Argument(metavar="FILE", help=_PROBE)],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Check that a file is of this person. Exits with 1 if it is not."""
    decision = _open(gallery).verify(person, file, **options)
    _show_decisions([decision], as_json=as_json)
    raise Exit(0 if decision else 1)


@command(app, "staff.gallery ann")
def forget(
    gallery: GalleryPath,
    person: Person,
    clear_cache: Annotated[
        bool, Option("--clear-cache", help="Also delete all features that `train` has cached.")
    ] = False,
) -> None:
    """Remove a person, and all that the gallery learnt from them."""
    opened = _open(gallery)
    display.say(f"Forgot {' and '.join(opened.forget(person))}.")
    if clear_cache:
        cache.clear_cache(keep_encoders=True)
    elif cache.holds_features():
        display.say(
            f"Enrolling caches nothing, but `train` has cached features in {cache.cache_root()}, "
            "under no name. If it read this person's recordings, delete its models and run "
            "`soundmind cache --clear`."
        )
    _show_state(opened)


def _open(path: Path) -> "Gallery":
    from soundmind.apps.gallery.gallery import Gallery

    return Gallery(path)


def _show_state(gallery: "Gallery") -> None:
    from soundmind.apps.gallery.scoring import FEWEST_PEOPLE

    count, thresholds = len(gallery.people), gallery.thresholds()
    display.say(f"The gallery holds {count:,} {'person' if count == 1 else 'people'}.")
    for traits, threshold in thresholds.items():
        display.say(f"Threshold for {traits}: {threshold}.")
    if not thresholds:
        display.say(
            f"It has no threshold until {FEWEST_PEOPLE} people, new to its model if it has one, "
            "share a trait. Until then `identify` and `verify` need --threshold."
        )


def _show_decisions(decisions: "list[Decision]", *, as_json: bool) -> None:
    if as_json:
        for decision in decisions:
            display.show_json(asdict(decision))
        return
    for decision in decisions:
        best = list(decision.scores.items())[:_SHOWN_SCORES]
        scores = ", ".join(f"{name} {score:.3f}" for name, score in best)
        verdict = decision.label or f"rejected, {decision.reason}"
        unused = "".join(f"  not used: {reason}" for reason in decision.left_out)
        line = f"{decision.path}: {verdict}" + (f"  ({scores})" if best else "") + unused
        display.show_line(line)
    for traits, threshold in dict.fromkeys((d.traits, d.threshold) for d in decisions if d.scores):
        display.say(f"Threshold for {'+'.join(traits)}: {threshold}.")
