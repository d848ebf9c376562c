import base64
import re

import pytest

from tests.support.documents import pdf
from tests.support.reading import TOOL, all_parts, body, deliver, file_id, follow, words
from tests.support.setups import SECRET

PRICES = "item,price\nTea,£5\nFilm,49 µm\n"


def test_bytes_that_do_not_fit_are_not_guessed_and_the_offered_call_reads_them(agent):
    first = deliver(agent, "prices.csv", PRICES.encode("cp1252"))
    assert "Tea,\ufffd5" in body(first) and "are not utf-8" in words(first)
    again = follow(agent, words(first))
    assert body(again) == PRICES and "another encoding" not in words(again)


def test_the_parts_and_searches_of_that_reading_stay_in_its_encoding(agent):
    content = "".join(f"{number},東京の天気\n" for number in range(4000))
    first = deliver(agent, "weather.txt", content.encode("shift_jis"))
    wrong = agent.call(TOOL, file=file_id(first), encoding="koi8-r")
    again = agent.call(TOOL, file=re.search(r"FILE:(.*?)]", words(wrong))[1], encoding="Shift JIS")
    assert "".join(map(body, all_parts(agent, again))) == content
    found = agent.call(TOOL, file=file_id(first), encoding="sjis", search="3999")
    assert "3999,東京の天気" in words(found)


@pytest.mark.parametrize("line", [f"API_TOKEN={SECRET}", "DB_PASSWORD=fake-Xq7vL2m9Rt"])
def test_a_file_that_held_a_credential_is_not_read_in_another_encoding(agent, line):
    first = deliver(agent, "settings.txt", f"PRICE=£5\n{line}\n".encode("cp1252"))
    assert "cannot be read in another encoding" in words(first)
    for arguments in ({"encoding": "utf-16le"}, {"file": f"{file_id(first)}.as-utf-16le"}):
        again = agent.call(TOOL, **{"file": file_id(first), **arguments})
        assert again["isError"] and "held a credential" in words(again)


@pytest.mark.parametrize(
    ("name", "data", "encoding", "reason"),
    [
        ("a.pdf", pdf(["Hi"]), "cp1252", "no text file"),
        ("a.txt", b"\xa35", "rot13", "no encoding that the gateway knows"),
        ("a.txt", b"\xa35", "../\0" * 50, "no encoding that the gateway knows"),
    ],
    ids=["no text", "no text's encoding", "nonsense"],
)
def test_a_reading_that_makes_no_sense_says_why(agent, name, data, encoding, reason):
    again = agent.call(TOOL, file=file_id(deliver(agent, name, data)), encoding=encoding)
    assert again["isError"] and reason in words(again)


@pytest.mark.parametrize("declared", [None, "application/vnd.ms-excel"])
def test_windows_text_that_is_not_typed_as_text_is_still_masked(lab, declared):
    data = "PRICE=£5\nDB_PASSWORD=fake-Xq7vL2m9Rt\n".encode("cp1252")
    blob = deliver(lab.run(), "settings", data, declared)["content"][0]["resource"]["blob"]
    assert base64.b64decode(blob).startswith(b"PRICE=\xa35\nDB_PASSWORD=[REDACTED:")


def test_the_source_of_a_page_stays_in_the_encoding_that_was_asked_for(agent):
    first = deliver(agent, "a.html", "<p>Tea: £5</p>".encode("cp1252"))
    source = re.search(r'source is the file "(.*?)"', words(follow(agent, words(first))))[1]
    assert body(agent.call(TOOL, file=source)) == "<p>Tea: £5</p>"
