"""How a recipe asks its front end for text."""

from collections import Counter
from typing import Any

from soundmind.data.dataset import Dataset
from soundmind.frontend.companions import versions
from soundmind.frontend.companions.transcriber import Transcriber, is_automatic


def text_fields(dataset: Dataset, **settings: int) -> dict[str, Any]:
    """Fields for a `FrontEnd`. It transcribes new clips if any training text was automatic."""
    marks = Counter(item.transcriber or "" for item in dataset.items if is_automatic(item))
    described: dict[str, int | str] = dict(settings)
    if marks:
        transcriber = Transcriber.of_mark(marks.most_common(1)[0][0])
        described |= {
            "transcriber": transcriber.name,
            "transcriber_revision": transcriber.revision,
            "language": transcriber.language,
        }
    return {"side_steps": versions("text"), "step_settings": described}
