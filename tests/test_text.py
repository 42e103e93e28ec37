import pytest
from hypothesis import given
from hypothesis import strategies as st

from lightning_vqa.text import fold, tokenise


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("What's on the T-shirt?", ["what's", "on", "the", "t", "shirt"]),
        ("At 10:30, for $2.50.", ["at", "10:30", "for", "$", "2.50"]),
        ("HER2+ or HER2-", ["her2", "+", "or", "her2", "-"]),
        ("¿Qué color?", ["qué", "color"]),
        ("यह क्या है", ["यह", "क्या", "है"]),
        ("什么颜色", ["什", "么", "颜", "色"]),
        ("?", ["?"]),
    ],
)
def test_tokens(text, tokens):
    assert tokenise(text) == tokens


@given(st.text())
def test_every_text_has_a_token(text):
    assert tokenise(text)


@given(st.text(st.characters(codec="ascii")))
def test_folding_ignores_case_and_spacing_and_keeps_all_else(text):
    assert fold(f" {text.upper()}\t") == fold(text)
    assert fold(text).replace(" ", "") == "".join(text.lower().split())
