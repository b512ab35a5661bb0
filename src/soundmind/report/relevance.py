"""The section on what the model relies on, with its scalp maps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup

from soundmind.recording import Array
from soundmind.report import bars, heatmaps
from soundmind.report.charts import Chart
from soundmind.report.colours import SIGNED, STRENGTH, Scale
from soundmind.report.svg import PERCENT_TICKS, element, picture
from soundmind.report.wording import MINUS, Results, band_name, percent
from soundmind.signal.electrodes import position

_MOST_ROWS = 20
_MOST_CHANNEL_BARS = 10
# The colours never stretch further than this, so that a weak pattern looks weak.
_LEAST_LIMIT = 0.4
# A smaller loss is within the noise of a few hundred swaps.
_LEAST_FALL = 0.02
_PIXELS = 48
_RADIUS, _CENTRE = 50, 57
# In head radii: about the distance between neighbours of the 10-20 system.
_REACH = 0.4
_FEWEST_PLACED = 2
_ARRAYS = {
    "rhythms": "the strength of each rhythm in each channel",
    "coupling": "how channels vary together in the slow rhythms",
    "synchrony": "how channels vary together in the fast rhythms, and which lead",
    "partial": "which channels are linked directly",
    "lags": "how channels echo each other a moment later",
    "influence": "how well one channel predicts another",
    "waveform": "the trial's slow waves and their timing",
    "evoked": "the waves that follow the event, freed of background",
    "bank": "how channels vary together in narrow bands",
    "course": "how each rhythm rises and falls during the trial",
    "flicker": "steady responses at single frequencies",
    "harmonics": "responses at the stimulus frequencies",
    "shape": "how spiky, lopsided and fast the waves are",
    "timbre": "the sound's timbre and pitch",
    "fullband": "the whole spectrum, with what lies above 8 kHz",
    "level": "how loud the sound is",
    "whisper_early": "the sound as a speech model's early layers hear it",
    "whisper_middle": "the sound as a speech model's middle layers hear it",
    "whisper_late": "the sound as a speech model's late layers hear it",
    "whisper_neurons": "the single units of one layer of a speech model",
    "convnext": "the spectrogram as an image model sees it",
    "second_convnext": "the spectrogram as a larger image model sees it",
    "own_encoder": "the sound as your own encoder hears it",
}


@dataclass(frozen=True)
class Pattern:
    """Correlations of channels or classes with the bands."""

    noun: str
    key: Markup
    table: Chart
    maps: Sequence[Chart] = ()


def patterns(results: Results) -> list[Pattern]:
    """One for the channels if there are several, and one for the classes unless that says all."""
    found, classes = results["association"], results["classes"]
    channels, two = found["channels"], len(classes) == 2
    bands = [band_name(band, results) for band in found["bands_hz"]]
    shown = []
    if len(channels) > 1:
        values = np.array(found["by_channel"])
        scale = SIGNED.between(-_limit(values), _limit(values))
        ends = f"more in {classes[0]}", f"more in {classes[1]}"
        if not two:
            scale, ends = STRENGTH.between(0, _limit(values)), ("no link", "over all classes")
        maps = [
            Chart(band, scalp_map(channels, column, scale))
            for band, column in zip(bands, values.T, strict=True)
            if _electrode_places(channels)
        ]
        shown.append(
            Pattern("channel", _key(ends, scale), _table(channels, bands, values, scale), maps)
        )
    if not (two and shown):
        values = np.array(found["by_class"])
        scale = SIGNED.between(-_limit(values), _limit(values))
        key = _key(("less in that class", "more in that class"), scale)
        shown.append(Pattern("class", key, _table(classes, bands, values, scale)))
    return shown


def channel_importance(results: Results) -> Array:
    """Of each of the front end's channels: its measured reliance, or else its closest link."""
    if results["reliance"] and results["reliance"]["channels"]:
        return np.array(results["reliance"]["by_channel"])
    if results["association"]:
        return np.abs(results["association"]["by_channel"]).max(axis=1)
    return np.zeros(len(results["front_end"]["channels"]))


def greatest_losses(results: Results) -> str:
    """What was measured, in a sentence."""
    found, parts = results["reliance"], []
    bands = [band_name(band, results, " ") for band in found["bands_hz"]]
    for noun, names in (("band", bands), ("channel", found["channels"])):
        if not names:
            continue
        fall, name = max(zip(found[f"by_{noun}"], names, strict=True))
        parts.append(
            f"The {noun} that the model needs most is {name}: without it, the probability of the "
            f"right class falls by {100 * fall:.0f} points."
            if fall >= _LEAST_FALL
            else f"No single {noun} is needed: the model does almost as well without any one."
        )
    return " ".join(parts)


def closest_link(results: Results) -> str:
    found, classes = results["association"], results["classes"]
    values = np.array(found["by_channel" if len(classes) == 2 else "by_class"])
    row, column = np.unravel_index(np.abs(values).argmax(), values.shape)
    rises = values[row, column] > 0
    part = band_name(found["bands_hz"][column], results, " ")
    measured = results["reliance"]
    places = [_place("band", measured["by_band"], int(column))] if measured else []
    if len(classes) == 2:
        favoured, direction = classes[int(rises)], "rises"
        part += f" at {found['channels'][row]}" if found["channels"] else ""
        if measured and measured["channels"]:
            places.append(_place("channel", measured["by_channel"], int(row)))
    else:
        favoured, direction = classes[row], "rises" if rises else "falls"
    text = (
        f"The closest link: the score for {favoured} rises as the share of {part} {direction} "
        f"(correlation {abs(values[row, column]):.2f})."
    )
    return text + (f" In what the model needs, {' and '.join(places)}." if places else "")


def _place(noun: str, falls: Sequence[float], own: int) -> str:
    rank = 1 + sum(fall > falls[own] for fall in falls)
    return f"that {noun} ranks {rank} of {len(falls)}"


def view_weights(results: Results) -> Markup | None:
    """The mean over the folds, the heaviest first. A view without weight is left out."""
    folds = [fold["view_weights"] for fold in results["fold_details"] if "view_weights" in fold]
    names = list(dict.fromkeys(name for fold in folds for name in fold))
    if len(names) < 2:
        return None
    shares = np.mean([[fold.get(name, 0) for name in names] for fold in folds], axis=0)
    ranked = sorted(zip(shares, names, strict=True), reverse=True)
    drawn = [
        bars.Bar(view_meaning(name), share, percent(share), note=name)
        for share, name in ranked
        if share
    ]
    return bars.draw(drawn, PERCENT_TICKS, style="wordy")


def view_meaning(view: str) -> str:
    """A name such as `lags+partial (kernel)`, in plain words."""
    arrays = view.partition(" (")[0].split("+")
    meanings = [_ARRAYS.get(re.sub(r"_\d+$", "", name), name) for name in arrays]
    text = ", with ".join(meanings)
    return text[0].upper() + text[1:]


def reliance(results: Results) -> list[Chart]:
    found = results["reliance"]
    bands = [band_name(band, results, " ") for band in found["bands_hz"]]
    everything = found["by_band"] + found["by_channel"]
    charts = [Chart("By band", bars.falls(bands, found["by_band"], everything))] if bands else []
    if found["channels"]:
        ranked = sorted(zip(found["by_channel"], found["channels"], strict=True), reverse=True)
        values, names = zip(*ranked[:_MOST_CHANNEL_BARS], strict=True)
        title = "By channel" + (f": the top {len(names)}" if len(names) < len(ranked) else "")
        charts.append(Chart(title, bars.falls(names, values, everything)))
    return charts


def _limit(values: Array) -> float:
    return max(float(np.ceil(10 * np.abs(values).max())) / 10, _LEAST_LIMIT)


def _table(names: Sequence[str], bands: Sequence[str], values: Array, scale: Scale) -> Chart:
    kept = np.sort(np.argsort(-np.abs(values).max(axis=1), kind="stable")[:_MOST_ROWS])
    table = heatmaps.correlations([names[row] for row in kept], bands, values[kept], scale)
    caption = f"The {len(kept)} of {len(names):,} with the closest links."
    return Chart("", table, caption if len(kept) < len(names) else "")


def _key(ends: tuple[str, str], scale: Scale) -> Markup:
    address = scale.png_address(np.linspace(scale.low, scale.high, 64)[None])
    strip = element("i", style=f"background-image:url({address})")
    low = element("span", ends[0], " ", element("b", f"{scale.low:g}".replace("-", MINUS)))
    high = element("span", element("b", f"{scale.high:g}"), " ", ends[1])
    return element("p", low, strip, high, class_="key")


def _electrode_places(channels: Sequence[str]) -> dict[int, tuple[float, float]]:
    """The known positions by channel number, or none if they are too few for a map."""
    known = {number: at for number, name in enumerate(channels) if (at := position(name))}
    # Where most names are no electrodes', those like C3 are a cap's own numbering.
    return known if len(known) >= max(_FEWEST_PLACED, 0.75 * len(channels)) else {}


def scalp_map(channels: Sequence[str], values: Array, scale: Scale) -> Markup:
    """Values are interpolated, and fade to zero where no electrode is near."""
    known = _electrode_places(channels)
    spots = np.array(list(known.values()))
    steps = (np.arange(_PIXELS) + 0.5) * 2 / _PIXELS - 1
    pixels = np.stack(np.meshgrid(steps, -steps), axis=-1).reshape(-1, 2)

    def nearness(points: Array) -> Array:
        squares = ((points[:, None] - spots) ** 2).sum(axis=-1)
        return np.exp(-squares / (2 * _REACH**2))

    strengths = np.linalg.solve(nearness(spots) + 0.03 * np.eye(len(spots)), values[list(known)])
    field = (nearness(pixels) @ strengths).reshape(_PIXELS, _PIXELS)
    corner, side = _CENTRE - _RADIUS, 2 * _RADIUS
    address = scale.png_address(field)
    parts = [
        element("image", href=address, x=corner, y=corner, width=side, height=side, class_="round"),
        element("circle", cx=_CENTRE, cy=_CENTRE, r=_RADIUS, class_="head"),
        element(
            "path", d="M50 7.5l7-6.5 7 6.5M7.5 49c-6-1-6 17 0 16m99-16c6-1 6 17 0 16", class_="head"
        ),
    ]
    for number, (x, y) in known.items():
        hint = element("title", f"{channels[number]}: {values[number]:.2f}")
        at = {"cx": _CENTRE + _RADIUS * x, "cy": _CENTRE - _RADIUS * y}
        parts.append(element("circle", hint, r=1.3, class_="electrode", **at))
    return picture("Scalp map, nose up", 2 * _CENTRE, 2 * _CENTRE - 4, parts)
