import gzip

import numpy as np
import pytest

from soundmind.errors import InputError
from soundmind.features.text import token_number
from soundmind.papers.speech_text.learner import read_vectors, train_vectors

pytest.importorskip("gensim")

VECTORS = {"高兴": [1, 0.5, 0], "Glad": [1, 0.5, 0], "sad": [-1, 0, 2], "glad": [9, 9, 9]}


def write(path, *, binary):
    def line(word, vector):
        values = np.float32(vector).tobytes() if binary else " ".join(map(str, vector)).encode()
        return word.encode() + b" " + values + b"\n"

    content = b"4 3\n" + b"".join(line(*pair) for pair in VECTORS.items())
    path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)
    return path


@pytest.mark.parametrize("name", ["vectors", "vectors.gz"])
@pytest.mark.parametrize("binary", [False, True])
def test_both_formats_load_whatever_the_name(tmp_path, name, binary):
    path = write(tmp_path / name, binary=binary)
    read = read_vectors(path, 100)
    found = dict(zip(read.numbers.tolist(), read.vectors, strict=True))
    happy, glad, sad = (found[token_number(word)] for word in ("高兴", "glad", "sad"))
    np.testing.assert_array_equal(happy, glad)
    np.testing.assert_allclose((glad - sad) / (glad - sad)[0], [1, 0.25, -1], rtol=1e-5)
    assert len(read_vectors(path, 2).numbers) == 1 + 2


@pytest.mark.parametrize("content", ["", "glad 1 2 3\n", "2 2\nglad 1 2\n", "1 2\nglad nan 1\n"])
def test_a_bad_file_is_named_with_the_format(tmp_path, content):
    (tmp_path / "bad.txt").write_text(content)
    with pytest.raises(InputError, match=r"bad\.txt is not in word2vec's"):
        read_vectors(tmp_path / "bad.txt", 100)


def test_trained_vectors_repeat_and_leave_out_words_seen_once():
    sentences = np.array([[5, 7, 9, 0], [7, 5, 11, 0]])
    first, second = (train_vectors(sentences, 4, seed=3) for _ in range(2))
    assert first.numbers.tolist() == [0, 5, 7]
    np.testing.assert_array_equal(first.vectors, second.vectors)
    assert train_vectors(sentences[:1], 4, seed=3).vectors.shape == (1, 4)
