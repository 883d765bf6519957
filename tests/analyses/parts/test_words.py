import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lime_cli.analyses.lime.sampling.words import split_words
from lime_cli.rows import Excerpts


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("Don't pay $1,200 - 'never'!", ["Don't", "pay", "1", "200", "never"]),
        ("cafe\u0301 über Москва", ["cafe\u0301", "über", "Москва"]),
        ("यह फिल्म अच्छी है।", ["यह", "फिल्म", "अच्छी", "है"]),
        ("نمی\u200cخواهم مَرْحَبًا", ["نمی\u200cخواهم", "مَرْحَبًا"]),
        ("이 영화 좋아요", ["이", "영화", "좋아요"]),
        ("电影很好，iPhone不好", ["电", "影", "很", "好", "iPhone", "不", "好"]),
        ("电影 很 好看", ["电影", "很", "好看"]),
        ("このコーヒーは熱い", ["こ", "の", "コーヒー", "は", "熱", "い"]),
        ("ไม่ดีมาก", ["ไม่", "ดี", "มา", "ก"]),
        ("หนัง ไม่ ดี", ["หนัง", "ไม่", "ดี"]),
        ("ภาพยนตร์ สนุกสนาน มากมาย", ["ภาพยนตร์", "สนุกสนาน", "มากมาย"]),
        (
            "ありがとうございました Tシャツ 中华人民共和国",
            ["ありがとうございました", "Tシャツ", "中华人民共和国"],
        ),
        ("I love 北京 now", ["I", "love", "北京", "now"]),
        ("好看　这部电影真的非常好看", ["好看", *"这部电影真的非常好看"]),
        ("col·lecció צה״ל", ["col·lecció", "צה״ל"]),
        ("ok😡😡 👍🏽 ❤️ ↔️", ["ok", "😡", "😡", "👍🏽", "❤️", "↔️"]),
        ("👨\u200d👩\u200d👧🇩🇪🇫🇷", ["👨\u200d👩\u200d👧", "🇩🇪", "🇫🇷"]),
        (" ?! ", []),
    ],
)
def test_words_in_any_script(text, words):
    assert split_words(text)[1::2] == words


@given(st.text() | st.text("ab '\n好ไม่"), st.sampled_from([1, 70, 600]))
def test_an_excerpt_lacks_its_words_and_nothing_else(text, rows):
    pieces = split_words(text)
    assert "".join(pieces) == text
    kept = np.random.default_rng(0).random((rows, len(pieces) // 2)) < 0.5
    expected = ["".join(p for at, p in enumerate(pieces) if at % 2 == 0 or row[at // 2]) for row in kept]
    assert Excerpts(pieces, kept).levels.tolist() == expected
