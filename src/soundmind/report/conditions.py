"""Words for a sound model's scores in noise, in a room and over a phone."""

from soundmind.report.wording import Results, span, written

_NAMES = {
    "clean": "As recorded",
    "noise": "In noise, 10 dB below the sound",
    "room": "In a room with 0.6 s of decay",
    "phone": "Over a phone, 300 to 3,400 Hz",
}


def rows(results: Results) -> list[tuple[str, str, str]]:
    scores = ((name, results["robustness"][key]) for key, name in _NAMES.items())
    return [(name, written(results, own["value"]), span(results, own)) for name, own in scores]


def summary(results: Results) -> str:
    """One sentence, for the terminal."""
    found = results["robustness"]
    clean, noise, room, phone = (value for _, value, _ in rows(results))
    return (
        f"On {found['clips']} of the clips, it goes from {clean} to {noise} in "
        f"{'simulated' if found['noise_is_simulated'] else 'your'} noise, {room} in a simulated "
        f"room and {phone} over a simulated phone."
    )


def explanation(results: Results) -> str:
    found = results["robustness"]
    origin = (
        "The noise, the room and the phone are simulated, in other ways than for training. "
        "To train and test in the noise of your own site, pass --background FOLDER."
        if found["noise_is_simulated"]
        else "The noise is from the last third of your background files, which training never "
        "heard. The room and the phone are simulated, in other ways than for training."
    )
    if found["trained_on_copies"]:
        origin += " The model also trained on degraded copies of its clips."
    elif found["copies_made"]:
        origin += (
            " The model was trained without degraded copies, which did harm on inner folds: noise, "
            "the room or the channel may be part of what tells the labels apart."
        )
    phone = (
        "holds up over a phone, so it may"
        if found["holds_over_a_phone"]
        else "does not hold up over a phone, so it will not"
    )
    if found["recorded_top_hz"] <= 4000:
        return f"Each clip is one window. {origin}"
    return f"Each clip is one window. {origin} The model {phone} be sure of a recording at 8 kHz."


def hearing(results: Results) -> str:
    found = results["robustness"]
    text = f"The model hears up to {found['top_hz'] / 1000:.3g} kHz"
    if found["top_hz"] < 0.99 * found["recorded_top_hz"]:
        text += f", of the {found['recorded_top_hz'] / 1000:.3g} kHz that the recordings reach"
        if (
            "fullband" in results["front_end"]["steps"]
            and found["top_hz"] < results["front_end"]["rate"] / 2
        ):
            text += ": the rest did not clearly help on inner folds"
        elif results["settings"].get("full_band"):
            text += ": some of them have a lower rate, and all are heard alike"
    return text + (". It uses their loudness." if found["uses_level"] else ".")
