import sys

import numpy as np
import pytest

from soundmind.errors import SoundmindError
from soundmind.features.sentences import repeats, sentence_numbers
from soundmind.features.text import clean, units, words


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("[over/]还给他点[/over]饭。", "还给他点饭"),
        ("<b>Don't</b> pay 42&nbsp;euros!", "dont pay euros"),
        ("\uff2f\uff2b, Grüße", "ok grüße"),
        ("मैं खुश हूँ।", "मैं खुश हूँ"),
        ("123 ...", ""),
    ],
)
def test_cleaning_leaves_only_the_words(text, cleaned):
    assert clean(text) == cleaned


def test_chinese_is_cut_into_characters_or_words_and_other_scripts_at_spaces():
    pytest.importorskip("rjieba")
    assert units("我喜欢Hot Pot。") == ["我", "喜", "欢", "hot", "pot"]
    assert words("我喜欢Hot Pot。") == ["我", "喜欢", "hot", "pot"]


def test_only_chinese_words_need_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "rjieba", None)
    assert words("so glad") == ["so", "glad"]
    with pytest.raises(SoundmindError, match=r"pip install .*\[speech\]"):
        words("高兴")


def test_a_sentence_repeats_despite_punctuation_and_a_misheard_character():
    def numbers(*texts):
        return np.array([sentence_numbers(text) for text in texts])

    others = numbers("今天的会议推迟到下个星期三", "It is on the fridge.", "好", "")
    same = numbers(
        "今天的会议、推迟到下个星期三!", "今天的会意推迟到下个星期三", "it is ON the fridge", "好。"
    )
    different = numbers("今天的天气让人高兴", "It is in my bag", "好的没问题", "", "42")
    assert repeats(same, others).all()
    assert not repeats(different, others).any()
    assert not repeats(numbers(""), numbers("")).any()
