"""What is said in an item, as hashes of its tokens. Every window gets the item's whole text.

The arrays are padded with 0, and are all 0 where there is no text:

- `units`: its characters, or its words if the script has spaces.
- `ngrams`: the buckets of its units and of their pairs, each bucket once.
- `words`, if the setting `max_words` is given: its words, with Chinese cut by jieba.

With the settings `transcriber`, `transcriber_revision` and `language`, an item that comes with no
text is transcribed.
"""

from collections.abc import Callable, Mapping

import numpy as np

from soundmind.features.sentences import sentence_numbers
from soundmind.features.text import numbered, pair_numbers, units, words
from soundmind.frontend.description import FrontEnd
from soundmind.frontend.source import Source
from soundmind.frontend.transcriber import Transcriber
from soundmind.graphs import Graph
from soundmind.recording import Array

VERSION = 1

ARRAYS = ("units", "ngrams", "words")
BUCKETS = 2**17
MOST_WORDS = 1024
_MOST_NGRAMS = 256


def start(
    source: Source, front_end: FrontEnd, graphs: Mapping[str, Graph]
) -> Callable[[Array, Array], dict[str, Array]]:
    settings, text = front_end.step_settings, source.text
    if text is None and settings.get("transcriber"):
        named = (settings.get(key) for key in ("transcriber", "transcriber_revision", "language"))
        text = Transcriber(*(str(value or "") for value in named))(source.recording)
    arrays = {"units": sentence_numbers(text or ""), "ngrams": _ngrams(text or "")}
    if length := settings.get("max_words"):
        arrays["words"] = numbered(words(text or ""), min(max(int(length), 1), MOST_WORDS))
    return lambda start_s, _: {
        name: np.tile(row, (len(start_s), 1)) for name, row in arrays.items()
    }


def identity(source: Source) -> bytes:
    return repr(source.text).encode()


def _ngrams(text: str) -> Array:
    """In float32, like every table of features. It holds such numbers exactly."""
    singles = numbered(units(text), _MOST_NGRAMS // 2 - 1)
    numbers = np.concatenate([singles, pair_numbers(singles)])
    buckets = np.unique(1 + numbers[numbers > 0] % (BUCKETS - 1))
    return np.pad(buckets, (0, _MOST_NGRAMS - len(buckets))).astype(np.float32)
