"""What is said in an item, as hashes of its tokens. Every window gets the item's whole text.

The arrays are padded with 0, and are all 0 where there is no text:

- `units`: its characters, or its words if the script has spaces.
- `ngrams`: the buckets of its units and of their pairs, each bucket once.
- `words`, if the setting `max_words` is given: its words, with Chinese cut by jieba.

With the settings `transcriber`, `transcriber_revision` and `language`, an item that comes with no
text is transcribed.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from soundmind.data.dataset import Dataset, Item
from soundmind.features.sentences import repeats, sentence_numbers
from soundmind.features.text import numbered, pair_numbers, units, words
from soundmind.findings import Finding
from soundmind.frontend.companions import Companion, Reader, Source
from soundmind.frontend.companions.transcriber import Transcriber, is_automatic
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.windows import FoldWindows, Windows
from soundmind.graphs import Graph
from soundmind.phrases import counted, examples
from soundmind.recording import Array

BUCKETS = 2**17
MOST_WORDS = 1024
_MOST_NGRAMS = 256


class Text(Companion):
    version: ClassVar[int] = 1
    arrays: ClassVar[tuple[str, ...]] = ("units", "ngrams", "words")

    def reader(self, source: Source, front_end: FrontEnd, graphs: Mapping[str, Graph]) -> Reader:
        settings, text = front_end.step_settings, source.text
        if text is None and settings.get("transcriber"):
            named = (
                settings.get(key) for key in ("transcriber", "transcriber_revision", "language")
            )
            text = Transcriber(*(str(value or "") for value in named))(source.recording)
        arrays = {"units": sentence_numbers(text or ""), "ngrams": _ngrams(text or "")}
        if length := settings.get("max_words"):
            arrays["words"] = numbered(words(text or ""), min(max(int(length), 1), MOST_WORDS))
        return lambda start_s, _: {
            name: np.tile(row, (len(start_s), 1)) for name, row in arrays.items()
        }

    def identity(self, source: Source) -> bytes:
        return repr(source.text).encode()

    def present(self, windows: Windows) -> Array:
        return windows.arrays["units"][windows.rows, 0] != 0

    def separate(self, train: Windows, test: Windows) -> FoldWindows:
        """Training rows lose their text if their sentence is tested. Their sound stays."""
        sentences = train["units"]
        repeated = repeats(sentences, test.one_per_item()["units"])
        # A badly misheard copy may be like another copy, and yet unlike those that are tested.
        hidden = train.rows[repeats(sentences, np.unique(sentences[repeated], axis=0))]
        own = {name: np.array(train.arrays[name]) for name in self.arrays if name in train.arrays}
        for array in own.values():
            array[hidden] = 0
        return replace(train, arrays={**train.arrays, **own}), test

    def findings(
        self, items: Sequence[Item], windows: Windows, folds: Sequence[FoldWindows]
    ) -> Iterator[Finding]:
        shared, tested = [], 0
        for train, test in ((a.one_per_item(), b.one_per_item()) for a, b in folds):
            shared += test.item[repeats(test["units"], train["units"])].tolist()
            tested += len(test)
        if concerned := [items[index] for index in sorted(shared)]:
            quoted = examples(repr(item.text) if item.text else item.path for item in concerned)
            yield Finding(
                "confound",
                f"The same sentence is on both sides of the split for {len(shared):,} of "
                f"{counted(tested, 'tested item')}: {quoted}. "
                "A text model could score by remembering sentences, so it trains without them.",
                tuple(dict.fromkeys(item.path for item in concerned)),
                "If the sentences were scripted, use a model that listens to the sound instead.",
            )


COMPANION = TEXT = Text()


def without_transcriber(front_end: FrontEnd) -> FrontEnd:
    settings = front_end.step_settings | {"transcriber": None}
    return front_end.model_copy(update={"step_settings": settings})


def _ngrams(text: str) -> Array:
    """In float32, like every table of features. It holds such numbers exactly."""
    singles = numbered(units(text), _MOST_NGRAMS // 2 - 1)
    numbers = np.concatenate([singles, pair_numbers(singles)])
    buckets = np.unique(1 + numbers[numbers > 0] % (BUCKETS - 1))
    return np.pad(buckets, (0, _MOST_NGRAMS - len(buckets))).astype(np.float32)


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
    return {"side_steps": {"text": Text.version}, "step_settings": described}
