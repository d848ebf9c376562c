"""Searching a file's members, comparing two files, and opening one by its path."""

import json
import os
import re
import sys

import openpyxl
import pytest

from mcp_gateway.engine.presenting import read_tool
from tests.support.containers import mail, zipped
from tests.support.documents import clauses, pdf, run, saved, scan, spreadsheet, word
from tests.support.found import untagged
from tests.support.reading import TOOL, all_parts, deliver, file_id, follow, words
from tests.support.setups import SECRET, text

PASSWORD = "fake-Pw7-k3Qz9-xT2mB"


def ask(agent, result, **question):
    return words(agent.call(TOOL, file=file_id(result), **question))


def test_the_definition_is_short():
    assert len(json.dumps(read_tool.definition(TOOL), separators=(",", ":"))) < 1000


def test_a_search_names_the_member_that_matched_and_what_it_could_not_search(agent):
    files = {f"invoice-{n}.pdf": pdf([f"Invoice {n}", "Late orders ship free."]) for n in range(4)}
    files["mail.eml"] = mail(
        [("terms.docx", word(run("A late penalty of 2% applies.")))]
    ).as_bytes()
    files |= {"paper.pdf": pdf(scan()), "broken.pdf": b"%PDF-1.4 cut off"}
    answer = agent.call(
        TOOL, file=file_id(deliver(agent, "a.zip", zipped(files))), search="late penalty"
    )
    assert "matches 1 to 1 of 1:" in words(answer)
    member = re.search(r"In terms.docx \[FILE:(\w+\.5\.1)\]: \[part 1\]\nA late", words(answer))[1]
    assert "penalty of 2%" in words(agent.call(TOOL, file=member))
    missed = words(answer).partition("Not searched:")[2]
    assert re.search(r"paper.pdf \S+ scanned pages \(1\)", missed) and "broken.pdf" in missed


def test_each_member_of_a_large_archive_is_itself_in_a_search(agent):
    files = {f"{n}.txt": f"invoice {n}".encode() for n in range(40)}
    files["20.txt"] = bytes(10_000_001)  # It is too large to be unpacked ahead.
    result = deliver(agent, "many.zip", zipped(files))
    for number in (7, 33):
        found = ask(agent, result, search=f'"invoice {number}"')
        assert f"In {number}.txt [FILE:{file_id(result)}.{number + 1}]" in found


def test_a_password_that_a_later_member_gives_away_is_in_no_match(agent):
    files = {"notes.txt": f"the spare is {PASSWORD}", "z.env": f"DB_PASSWORD={PASSWORD}\n"}
    answer = ask(agent, deliver(agent, "b.zip", zipped(files)), search="spare")
    assert "the spare is [REDACTED]" in untagged(answer) and "replaced credentials" in answer


@pytest.mark.parametrize(
    ("query", "count"),
    [('"Customer 17"', 3), ("“customer  17” north", 3), ('"Customer 17" "south"', 1)],
)
def test_quoted_words_are_a_phrase(agent, query, count):
    lines = (f"Customer {n % 200},{n % 19},{('north', 'south', 'east')[n % 3]}" for n in range(600))
    result = deliver(agent, "c.csv", "\n".join(["name,count,region", *lines]).encode())
    assert f"matches 1 to {count} of {count}:" in ask(agent, result, search=query)


def test_words_are_found_however_they_are_typeset(agent):
    typeset = "Lee\u2019s \ufb01nal late pen-\nalty, third-\nparty Mu\u0308ller in\xaddemnity"
    result = deliver(agent, "terms.txt", typeset.encode())
    for query in ("Lee's", "final", "late penalty", "third-party", "party", "Müller indemnity"):
        assert "matches 1 to 1" in ask(agent, result, search=f'"{query}"')


def test_a_word_that_stands_nowhere_is_named(agent):
    result = deliver(agent, "d.docx", word(run("Late orders ship free.")))
    assert "(none has: penalty)" in ask(agent, result, search="late penalty")
    assert "Try it without quotes" in ask(agent, result, search='"late penalty"')


def test_two_formats_are_compared_by_their_words_and_no_mask_is_opened(agent):
    old = deliver(agent, "v1.docx", word(run("Pay within 30 days."), run(f"Use {SECRET} now.")))
    new = deliver(agent, "v2.pdf", pdf(["Pay within", "45 days."], ["Use nothing now."]))
    answer = untagged(ask(agent, old, compare=file_id(new)))
    assert "[page 1" in answer and "[-30 days. Use [REDACTED]-] {+45 days. Use nothing+}" in answer
    assert "replaced credentials" in answer
    assert "the same, byte for byte" in ask(agent, old, compare=file_id(old))


def test_workbooks_are_compared_by_their_rows_and_by_what_stands_around_them(agent):
    stock = [[f"SKU-{n}", n % 7] for n in range(200)]
    edited = [["SKU-new", 1], *stock[:100], ["SKU-100", 50], *stock[101:]]
    old, new = (
        deliver(
            agent, "stock.xlsx", spreadsheet([f"Stock in {month}"], [], ["Item", "Count"], *rows)
        )
        for month, rows in (("May", stock), ("June", edited))
    )
    caption, june, added, changed, may, _ = ask(agent, old, compare=file_id(new)).splitlines()
    assert ", 4 in all" in caption and "{+Stock in June" in june and "[-Stock in May" in may
    assert added.endswith("row 4] {+SKU-new | 1+}")
    assert changed.endswith("row 105] Item: SKU-100; Count: [-2-] {+50+}")
    exported = "Item;Count\r\n" + "".join(f"{item};{count}\r\n" for item, count in stock)
    as_csv = ask(agent, old, compare=file_id(deliver(agent, "stock.csv", exported.encode())))
    assert ", 1 in all:" in as_csv and "[-Stock in May" in as_csv


def test_a_change_in_what_a_sheet_hides_is_a_difference(agent):
    def version(items, hidden_rows, hidden_column):
        book = openpyxl.Workbook()
        for row in [["Item", "Count", "Cost"], *([f"SKU-{n}", n, 2 * n] for n in items)]:
            book.active.append(row)
        for number in hidden_rows:
            book.active.row_dimensions[number].hidden = True
        book.active.column_dimensions[hidden_column].hidden = True
        return deliver(agent, "stock.xlsx", saved(book))

    # SKU-1 stays hidden, a row further down.
    old, new = version(range(1, 9), [2, 4], "B"), version(range(9), [3, 7, 8, 10], "C")
    assert ask(agent, old, compare=file_id(new)).replace("Sheet: ", "").splitlines()[1:-1] == [
        "[Sheet, row 2] {+SKU-0 | 0 | 0+}",
        "[Sheet] Column Count: [-hidden-]",
        "[Sheet] Column Cost: {+hidden+}",
        "[Sheet] Rows 7 to 8, 10: {+hidden+}",
        "[Sheet] Row 5: [-hidden-]",
    ]


def test_a_renamed_sheet_is_one_difference(agent):
    def version(title):
        book = openpyxl.Workbook()
        book.active.title = title
        for row in [["Item", "Count"], ["SKU-1", 1]]:
            book.active.append(row)
        return deliver(agent, "stock.xlsx", saved(book))

    caption, change, _ = ask(agent, version("May"), compare=file_id(version("June"))).splitlines()
    assert ", 1 in all" in caption and "[-May-] {+June+}" in change


def test_a_mail_with_a_mask_inside_an_attachment_is_not_passed_on_as_the_original(agent):
    logins = mail([("logins.csv", f"user,password\nann,{PASSWORD}\n".encode())])
    result = deliver(agent, "logins.eml", logins.as_bytes())
    assert "A masked copy is saved at" in words(result)
    refused = agent.call("act", data=f"[FILE:{file_id(result)}]")
    assert refused["isError"] and "Credentials in it were masked" in words(refused)


def test_a_long_comparison_comes_in_parts(agent):
    old = deliver(agent, "v1.txt", "\n".join(clauses(300)).encode())
    new = deliver(agent, "v2.txt", "\n".join(f"{each} Really." for each in clauses(300)).encode())
    parts = all_parts(agent, agent.call(TOOL, file=file_id(old), compare=file_id(new)))
    assert len(parts) > 1 and sum(words(each).count("{+Really.+}") for each in parts) == 300


@pytest.fixture(scope="module")
def downloads(shared_lab):
    folder = shared_lab.folder / "downloads"
    for name in (".hidden", "state", "a b"):
        (folder / name).mkdir(parents=True)
    for name in ("a b/memo.docx", ".hidden/memo.docx", ".memo.docx", "state/x", "../outside.docx"):
        (folder / name).write_bytes(word(run(f"crimson lynx {SECRET}")))
    return folder


@pytest.fixture(scope="module")
def local(shared_lab, downloads):
    """An agent that may open what is in `downloads`."""
    config = shared_lab.config(files={"folders": ["downloads"]})
    env = {"MCP_GATEWAY_STATE_DIR": str(downloads / "state")}
    agent = shared_lab.attach("-c", config, env=env, cwd=downloads, name="codex-mcp-client")
    agent.open()
    return agent


def test_a_file_in_a_listed_folder_is_read_by_its_path_and_masked(local, downloads):
    path = downloads / "a b" / "memo.docx"
    for spelling in (str(path), path.as_uri(), "a b/memo.docx"):
        shown = untagged(words(local.call(TOOL, file=spelling)))
        assert "crimson lynx [REDACTED]" in shown and "replaced credentials" in shown
    assert "matches 1 to 1" in words(local.call(TOOL, file=str(path), search="lynx"))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("../outside.docx", "files.folders"),
        ("../missing.docx", "files.folders"),
        (".memo.docx", "hidden"),
        (".hidden/memo.docx", "hidden"),
        ("state/x", "its own folders"),
        ("missing.docx", "cannot be opened"),
        ("nul\0.docx", "no valid path"),
    ],
)
def test_any_other_path_is_refused(local, downloads, name, reason):
    result = local.call(TOOL, file=f"{downloads}/{name}")
    assert result["isError"] and reason in words(result)


@pytest.mark.skipif(sys.platform == "win32", reason="needs links and named pipes")
def test_a_link_is_judged_by_where_it_leads(local, downloads):
    links = {"out.docx": "../outside.docx", "dot.docx": ".memo.docx", "in.docx": "a b/memo.docx"}
    for name, target in links.items():
        (downloads / name).symlink_to(target)
    os.mkfifo(downloads / "pipe.txt")
    for name in ("out.docx", "dot.docx", "pipe.txt", "a b/"):
        assert local.call(TOOL, file=str(downloads / name))["isError"]
    assert "crimson lynx" in words(local.call(TOOL, file=str(downloads / "in.docx")))


def test_no_path_is_opened_without_the_setting_or_under_serve(agent, lab, downloads):
    hosted = lab.serve("--allow-anonymous", files={"folders": [str(downloads)]})
    visitor = lab.visit(hosted, name="codex-mcp-client")
    visitor.open()
    for each in (agent, visitor):
        result = each.call(TOOL, file=str(downloads / "a b" / "memo.docx"))
        assert result["isError"] and "files.folders" in words(result)


def test_a_binary_file_that_was_read_as_text_comes_with_a_way_to_read_it(agent, local, downloads):
    path = downloads / "a b" / "memo.docx"
    spoilt = {"content": [text(path.read_bytes().decode(errors="replace"))]}

    def read_as_text(reader):
        return words(reader.call("act", path=str(path), script=[{"result": spoilt}]))

    assert "crimson lynx" in words(follow(local, read_as_text(local)))
    assert "mcp-gateway read" in read_as_text(agent) and "files.folders" in read_as_text(agent)
