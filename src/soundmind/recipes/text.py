"""How a recipe asks its front end for text."""

from collections import Counter
from typing import Any

from soundmind.data.dataset import Dataset, Item
from soundmind.frontend.companions import versions
from soundmind.frontend.companions.transcriber import LOCAL, REVISIONS, Transcriber


def named_transcriber(mark: str) -> Transcriber:
    """The one that a cell of the `transcriber` column names, as `openai/whisper-small zh` does."""
    name, _, language = mark.partition(" ")
    return Transcriber(name, REVISIONS.get(name, ""), language)


def is_automatic(item: Item) -> bool:
    """People's own tables may have a `transcriber` column too, which names a person."""
    return (item.transcriber or "").partition(" ")[0] in (LOCAL, *REVISIONS)


def text_fields(dataset: Dataset, **settings: int) -> dict[str, Any]:
    """Fields for a `FrontEnd`. It transcribes new clips if any training text was automatic."""
    marks = Counter(item.transcriber or "" for item in dataset.items if is_automatic(item))
    described: dict[str, int | str] = dict(settings)
    if marks:
        transcriber = named_transcriber(marks.most_common(1)[0][0])
        described |= {
            "transcriber": transcriber.name,
            "transcriber_revision": transcriber.revision,
            "language": transcriber.language,
        }
    return {"side_steps": versions("text"), "step_settings": described}
