"""The EEG channels that a data set can be trained on."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from soundmind.data.dataset import Item
from soundmind.data.discovery.listing import Listing
from soundmind.errors import InputError
from soundmind.findings import Finding
from soundmind.phrases import counted, examples
from soundmind.recording import Array, Recording
from soundmind.signal.electrodes import canonical, select


def common_channels(
    items: Sequence[Item], wanted: Sequence[str] | None, listing: Listing
) -> tuple[str, ...]:
    """The wanted channels that every item has, in the first item's order."""
    named = {canonical(name).casefold() for name in wanted or ()}
    listing.not_eeg = {name for name in listing.not_eeg if name.casefold() not in named}
    _note_other_channels(items, listing)
    montages: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for path, channels in {item.path: item.recording.channels for item in items}.items():
        montages[channels].append(path)
    offered = list(
        dict.fromkeys(name for names in montages for name in names if name not in listing.not_eeg)
    )
    if listing.not_eeg and not offered:
        raise InputError(
            f"channels.tsv gives none of {examples(sorted(listing.not_eeg), 6)} the type EEG. "
            "Correct its type column."
        )
    chosen = set(select(offered, wanted) if wanted else offered)
    lacking = {
        name: [path for names, paths in montages.items() if name not in names for path in paths]
        for name in offered
        if name in chosen
    }
    common = tuple(name for name, paths in lacking.items() if not paths)
    if not common:
        described = (f"{paths[0]} has {examples(names, 6)}" for names, paths in montages.items())
        raise InputError(
            f"No {'chosen ' if wanted else ''}channel is in every recording: "
            f"{'; '.join(list(described)[:4])}. Name the channels of files that state none with "
            "--channel-names, or leave out the recordings that differ."
        )
    if dropped := [name for name, paths in lacking.items() if paths]:
        paths = list(dict.fromkeys(path for name in dropped for path in lacking[name]))
        listing.note(
            "channels",
            f"Using the {counted(len(common), 'channel')} that every recording has. Dropped "
            f"{', '.join(dropped)}, not all of which are in {examples(paths)}.",
            paths,
            "To keep more channels, leave out the recordings that lack them.",
        )
    return common


def with_dead_channels(recording: Recording, bad: Sequence[str]) -> Recording:
    """The recording with these channels flat. The other recordings keep theirs."""
    keys = {canonical(name).casefold() for name in bad}
    rows = [at for at, name in enumerate(recording.channels) if name.casefold() in keys]
    if not rows:
        return recording

    def fetch(start: int, stop: int) -> Iterator[Array]:
        for block in recording.fetch(start, stop):
            # A reader may hand out samples that it keeps.
            flattened = block.copy()
            flattened[rows] = 0
            yield flattened

    names = ", ".join(recording.channels[at] for at in rows)
    message = f"has channels that channels.tsv marks as bad, and they count as dead: {names}."
    origin = recording.origin
    return replace(
        recording,
        fetch=fetch,
        # Cached features are found by the origin.
        origin=origin and replace(origin, options=f"{origin.options}, dead {rows}"),
        findings=(*recording.findings, Finding("channels", message)),
    )


def _note_other_channels(items: Sequence[Item], listing: Listing) -> None:
    """What a channel is follows from its name or stated type, and either can mislead."""
    by_path = {item.path: item.recording for item in items}
    others = {
        path: [*recording.other_channels, *filter(listing.not_eeg.__contains__, recording.channels)]
        for path, recording in by_path.items()
    }
    if names := list(dict.fromkeys(name for names in others.values() for name in names)):
        listing.note(
            "channels",
            f"Left out {counted(len(names), 'channel')} as not EEG: {examples(names, 12)}.",
            (path for path, names in others.items() if names),
        )
