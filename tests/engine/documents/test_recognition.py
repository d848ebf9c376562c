import pytest

from mcp_gateway.engine.documents.recognition import near_misses

VALUE = "Fake-Xq7Lm2Vt9Zr4Kp8w"


@pytest.mark.parametrize(
    "misread",
    [
        "Fake-Xq7Lm2Vt9Zr4Kp8w",
        "fake Xg7Lm2Vt9Zr4KpBw",
        "Fake-Xq7Lrn2Vt9Zr4Kp8w",
        "Fake-Xq7Lm2\nVt9Zr4Kp8w",
        "Fake-Xq7Lm2Yt9Zr4Xp8w",
    ],
)
def test_a_value_is_found_though_ocr_got_some_of_it_wrong(misread):
    text = f"The key is {misread} now, and again {misread}."
    found = [text[start:end] for start, end in near_misses(text, [VALUE])]
    assert len(found) == 2 and all(misread[2:-2] in each for each in found)


@pytest.mark.parametrize("text", ["", "Fake", "A fake key, 7 of 9, for Mr Kepler.", "secret"])
def test_other_text_is_not_taken_for_a_value(text):
    assert not list(near_misses(text, [VALUE, "secre7"]))
