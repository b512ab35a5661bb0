"""What the rows of `transcribe` share. Whisper needs real speech, which is EmoDB's."""

import csv
import json
import os
from difflib import SequenceMatcher
from pathlib import Path

from huggingface_hub import snapshot_download

from soundmind.frontend.companions.transcriber import REVISIONS

from .by_hand import WHISPER, rows_of


def clips(inputs, large):
    """A table, and what it lists."""
    count = 4 if large else 1

    def write(table):
        paths = sorted(Path(os.environ["SOUNDMIND_DATA"], "emodb").resolve().glob("*.flac"))
        chosen = inputs.rng("speech").choice(paths, count, replace=False)
        with table.open("w", newline="") as file:
            csv.writer(file).writerows([("path", "label"), *((path, "said") for path in chosen)])

    return inputs.made(f"speech-{count}.csv", write), f"{count} of EmoDB's clips, `base`"


def peer_weights(inputs):
    """The same Whisper, in the format of faster-whisper."""

    def convert(folder):
        from ctranslate2.converters import TransformersConverter

        wanted = ["*.json", "*.txt", "*.safetensors"]
        source = snapshot_download(WHISPER, revision=REVISIONS[WHISPER], allow_patterns=wanted)
        TransformersConverter(source, copy_files=["tokenizer.json"]).convert(folder)

    return inputs.made("faster-whisper", convert)


def said(table):
    return [row["text"] for row in rows_of(table)]


def agree(ours, theirs):
    """The two pad a clip differently, which changes a word now and then."""
    theirs = json.loads(theirs) if isinstance(theirs, str) else theirs
    return SequenceMatcher(None, " ".join(ours), " ".join(theirs), autojunk=False).ratio() > 0.8
