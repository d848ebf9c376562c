import base64
import io
import zipfile

import pytest

from mcp_gateway import clean_result
from tests.support.found import untagged
from tests.support.setups import PDF, PNG, SAMPLES, SECRET, b64, blob, cases, file_name, scripted

NAMES = cases("names")
DOCX = "application/vnd.openxmlformats-officedocument.wordprocessingml.document"
OCTETS = "application/octet-stream"


@pytest.fixture(scope="module")
def agent(shared_lab):
    return shared_lab.run(redact={"secrets": [SECRET, *NAMES["secrets"]]})


def clean(block, **options):
    return clean_result({"content": [block]}, secrets=[SECRET], **options)["content"][0]


@pytest.mark.parametrize("case", NAMES["cases"], ids=lambda case: case["why"])
def test_each_example_holds_through_the_gateway(agent, case):
    data = bytes.fromhex(NAMES["bytes"][case["bytes"]])
    (block,) = agent.echo(blob(case["uri"], data, case["mimeType"]))["content"]
    assert case["want"] == {
        "filename": file_name(block),
        "mimeType": block["resource"]["mimeType"],
        "uri_kept": block["resource"]["uri"] == case["uri"],
    }
    assert block["resource"]["blob"] == b64(data)


@pytest.mark.parametrize(
    ("uri", "name"),
    [
        ("C:\\Users\\me\\Q3.pdf", "Q3.pdf"),
        ("file:///a/re%CC%81sume%CC%81.pdf", "r\u00e9sum\u00e9.pdf"),
        ("file:///a/%20report.pdf..%20", "report.pdf"),
        ("file:///a/100%2525.pdf", "100%25.pdf"),
        ("file:///a/" + "é" * 200, "é" * 125 + ".pdf"),
        ("attachment:///12/Q3 plan.pdf", "Q3 plan.pdf"),
        ("https://x.test/" + "0a1b" * 10, "0a1b" * 10 + ".pdf"),
        ("https://x.test/" + "0a1b" * 8, "[REDACTED].pdf"),
        ("https://x.test/sse/" + "0a1b" * 10, "[REDACTED].pdf"),
        ("https://x.test/IMG_20260101_123456_HDR", "IMG_20260101_123456_HDR.pdf"),
        ("https://x.test/Q3FinancialReport2026FinalV2", "Q3FinancialReport2026FinalV2.pdf"),
        ("https://x.test/export-2026-01-15T10-30-00Z", "export-2026-01-15T10-30-00Z.pdf"),
        ("https://x.test/2024Q3-10K-MSFT-FY24Q4", "2024Q3-10K-MSFT-FY24Q4.pdf"),
        ("file:///a/%ff.pdf", None),
        ("file:///a/line%0Abreak.pdf", None),
        ("file:///a/..", None),
        ("data:application/pdf;base64,JVBERi0=", None),
        ("urn:isbn:0451450523", None),
        ("https://x.test?name=a.pdf", None),
        ("", None),
    ],
)
def test_a_uri_gives_this_name(uri, name):
    assert file_name(clean(blob(uri))) == name


@pytest.mark.parametrize(
    ("uri", "declared", "data", "media_type", "name"),
    [
        ("x:///a", "text/CSV; Charset=UTF-16; q=1", b"a,b", "text/csv; charset=utf-16", "a.csv"),
        ("x:///a", "image/jpg", b"\x01\x02", "image/jpeg", "a.jpg"),
        ("x:///a", None, b"BMW sales", "text/plain", "a.txt"),
        ("x:///a", None, b"BM\x36\0\0\0", "image/bmp", "a.bmp"),
        ("x:///a", None, "hi".encode("utf-16"), "text/plain", "a.txt"),
        ("x:///a", None, b"\x9c\0", OCTETS, None),
        ("x:///a.pdf", "text/plain", b"words", "text/plain", "a.pdf.txt"),
        ("x:///a.m4a", None, b"\0\0\0\x18ftypisom", "audio/mp4", "a.m4a"),
        (
            "x:///a.xls",
            None,
            bytes.fromhex("d0cf11e0a1b11ae1"),
            "application/vnd.ms-excel",
            "a.xls",
        ),
        ("x:///a.docx", "application/zip", b"PK\x03\x04", DOCX, "a.docx"),
        ("x:///a.pdf", "application/pdf", b"PK\x03\x04", "application/zip", "a.pdf.zip"),
        ("x:///12", None, (SAMPLES / "memo.docx").read_bytes(), DOCX, "12.docx"),
        ("x:///a", "application/vnd.api+json", b"{}", "application/vnd.api+json", "a.json"),
        ("x:///a", "text/x-sql", b"select 1", "application/sql", "a.sql"),
        ("x:///a.key", None, b"PK\x03\x04", "application/vnd.apple.keynote", "a.key"),
        ("x:///a.key", "text/plain", b"words", "text/plain", "a.key"),
        ("x:///a.flac", "audio/flac", b"ID3\x04\0", "audio/flac", "a.flac"),
        ("x:///a", "image/jpeg", b"\0\0\0\x18ftypmif1", "image/heif", "a.heif"),
        ("x:///a", "nonsense\0", PDF, "application/pdf", "a.pdf"),
    ],
    ids=lambda value: repr(value)[:20],
)
def test_a_file_gets_this_type_and_name(uri, declared, data, media_type, name):
    block = clean(blob(uri, data, declared))
    assert (block["resource"]["mimeType"], file_name(block)) == (media_type, name)


def test_an_archive_that_merely_holds_a_document_is_an_archive():
    with zipfile.ZipFile(output := io.BytesIO(), "w") as archive:
        archive.write(SAMPLES / "memo.docx", "memo.docx")
    assert file_name(clean(blob("x:///all", output.getvalue(), None))) == "all.zip"


def test_an_image_block_takes_the_type_of_its_bytes():
    block = {"type": "image", "mimeType": "image/jpeg", "data": b64(PNG)}
    assert clean(block) == {**block, "mimeType": "image/png"}


def test_the_servers_own_filename_is_replaced_or_removed():
    meta = {"filename": "../evil\0", "other": 1}
    named, nameless = (clean(blob(uri, _meta=meta)) for uri in ("file:///a.pdf", "urn:a"))
    assert named["resource"]["_meta"] == {"filename": "a.pdf", "other": 1}
    assert nameless["resource"]["_meta"] == {"other": 1}
    assert nameless["resource"]["uri"].endswith("/file.pdf")


def test_without_rewriting_a_uri_is_only_masked():
    block = clean(blob(f"https://h.test/sse/{SECRET}?page=2"), rewrite_uris=False)
    assert block["resource"]["uri"] == "https://h.test/sse/[REDACTED]?page=2"


def test_changing_the_extension_does_not_reassemble_a_secret():
    (block,) = clean_result({"content": [blob("x:///fake-key.PDF")]}, secrets=["fake-key.pdf"])[
        "content"
    ]
    assert file_name(block) == "[REDACTED].pdf"


@pytest.mark.parametrize(
    "spell",
    [
        lambda data: base64.encodebytes(data).decode(),
        lambda data: b64(data).rstrip("="),
        lambda data: base64.urlsafe_b64encode(data).decode(),
        lambda data: f"data:application/pdf;base64,{b64(data)}",
    ],
    ids=["wrapped", "unpadded", "url-safe", "data-uri"],
)
def test_untidy_base64_is_repaired(spell):
    data = PDF + bytes(range(256))
    assert clean(blob("file:///a.pdf", blob=spell(data)))["resource"]["blob"] == b64(data)


@pytest.mark.parametrize("broken", ["not base64!", "A", "é", 7])
def test_invalid_base64_costs_only_its_own_block(broken):
    content = [blob("file:///a.pdf", blob=broken), blob("file:///b.pdf")]
    note, good = clean_result({"content": content})["content"]
    assert "a.pdf" in note["text"] and "invalid base64" in note["text"]
    assert file_name(good) == "b.pdf"


def test_an_image_in_the_shape_of_anthropics_api_is_an_image_or_a_link():
    def image(**source):
        return clean({"type": "image", "source": source})

    inline = image(type="base64", media_type="image/png", data=b64(PNG))
    assert inline == {"type": "image", "mimeType": "image/png", "data": b64(PNG)}
    assert image(type="url", url=f"data:image/png;base64,{b64(PNG)}") == inline
    linked = image(type="url", url="https://h.test/a.png")
    assert linked == {"type": "resource_link", "uri": "https://h.test/a.png", "name": "image"}
    assert "credentials" in image(type="base64", data=b64(PNG + SECRET.encode()))["text"]
    assert "sent no data" in image(type="file", file_id="file_1")["text"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1", "utf-16", "utf-16-be", "utf-32"])
def test_a_text_file_is_masked_and_its_other_bytes_stay(encoding):
    def saved(value):
        return f"café\r\nKEY={value}\r\n".encode(encoding)

    block = clean(blob("file:///a.txt", saved(SECRET), "text/plain"))
    assert base64.b64decode(block["resource"]["blob"]) == saved("[REDACTED]")


def test_a_binary_file_with_a_secret_is_withheld_and_so_is_its_copy():
    block = blob("file:///a.pdf", PDF + SECRET.encode())
    result = clean_result({"content": [block], "structuredContent": block}, secrets=[SECRET])
    assert "withheld a.pdf" in result["content"][0]["text"]
    assert result["structuredContent"]["resource"]["blob"] == ""


@pytest.mark.parametrize("secret", [SECRET, "fake\x02secret"])
@pytest.mark.parametrize("offset", [-2_000_000, -12, -3, 0, 3, 2_000_000])
def test_a_secret_is_found_anywhere_in_a_large_file(secret, offset):
    before, after = (b"\x02" * (2_000_000 + sign * offset) for sign in (1, -1))
    block = blob("file:///a.pdf", PDF + before + secret.encode() + after)
    assert "withheld" in clean_result({"content": [block]}, secrets=[secret])["content"][0]["text"]


def test_each_copy_follows_its_own_file_and_gains_no_field():
    blocks = [blob("file:///1", PDF, OCTETS), blob("file:///2", PNG, OCTETS)]
    result = clean_result({"structuredContent": {"all": blocks, "n": 2}, "content": blocks})
    for block in result["content"]:
        del block["resource"]["_meta"]
    assert result["structuredContent"] == {"all": result["content"], "n": 2}
    assert result["content"][1]["resource"]["mimeType"] == "image/png"


FILE = blob("https://x.test/12")
TURN = {"role": "user", "content": FILE}
SAMPLING = {
    "method": "sampling/createMessage",
    "params": {
        "messages": [{"role": "user", "content": [{"type": "tool_result", "content": [FILE]}]}]
    },
}


@pytest.mark.parametrize(
    ("method", "result"),
    [
        ("prompts/get", {"messages": [TURN]}),
        ("resources/read", {"contents": [FILE["resource"]]}),
        ("tasks/result", {"content": [FILE]}),
        ("tasks/get", {"taskId": "t", "result": {"content": [FILE]}}),
        ("tools/call", {"resultType": "input_required", "inputRequests": {"q": SAMPLING}}),
    ],
)
def test_a_file_is_named_in_any_result(agent, method, result):
    assert "'filename': '12.pdf'" in str(agent.request(method, {"script": [{"result": result}]}))


def test_a_file_is_named_in_a_servers_request_or_notification(agent):
    done = {"method": "notifications/tasks", "params": {"result": {"content": [FILE]}}}
    agent.start_act({"send": done}, {"ask": SAMPLING})
    for method in ("notifications/tasks", "sampling/createMessage"):
        assert "'filename': '12.pdf'" in str(agent.expect(method))


def test_a_handle_leads_back_to_the_original_and_a_read_keeps_it(agent):
    original = "https://x.test/files/7?sig=abc"
    handle = agent.echo(blob(original))["content"][0]["resource"]["uri"]
    assert handle.startswith("mcp-gateway://s/") and handle.endswith("/7.pdf")

    arguments = {"files": [handle], "note": f"see {handle}"}
    arrived = agent.call("act", **arguments)["structuredContent"]["request"]["params"]["arguments"]
    assert arrived == {"files": [original], "note": f"see {handle}"}

    script = [{"result": {"contents": [blob(original)["resource"]]}}]
    (read,) = agent.request("resources/read", {"uri": handle, "script": script})["result"][
        "contents"
    ]
    assert (read["uri"], read["_meta"]) == (handle, {"filename": "7.pdf"})


def test_an_update_names_the_handle_that_was_subscribed_to(agent):
    handle = agent.echo(blob("https://x.test/live"))["content"][0]["resource"]["uri"]
    updated = {
        "method": "notifications/resources/updated",
        "params": {"uri": "https://x.test/live"},
    }
    agent.request("resources/subscribe", {"uri": handle, "script": [{"announce": updated}]})
    assert agent.expect(updated["method"])["params"]["uri"] == handle


def test_an_unknown_handle_is_a_clear_error(agent):
    response = agent.request("resources/read", {"uri": f"mcp-gateway://s/{'0' * 16}/a.pdf"})
    assert "no longer knows" in response["error"]["message"]


def test_only_a_link_that_holds_a_secret_gets_a_handle(agent):
    uris = ["https://x.test/Zx81kQp7Vb3Nw9Lm2Rt5Yc0H?sig=1", f"https://x.test/{SECRET}/a"]
    links = [{"type": "resource_link", "name": "a", "uri": uri} for uri in uris]
    kept, replaced = agent.echo(*links)["content"]
    assert kept == links[0]
    arrived = agent.request("resources/read", {"uri": replaced["uri"]})["result"]
    assert (
        untagged(arrived["structuredContent"]["request"]["params"]["uri"])
        == "https://x.test/[REDACTED]/a"
    )


def test_a_template_that_holds_a_secret_still_works(lab):
    templates = [{"name": "t", "uriTemplate": f"https://x.test/{SECRET}/{{id}}"}]
    answers = {"resources/templates/list": [{"result": {"resourceTemplates": templates}}]}
    agent = lab.run(servers={"s": scripted(answers=answers)}, redact={"secrets": [SECRET]})
    (shown,) = agent.request("resources/templates/list")["result"]["resourceTemplates"]
    arrived = agent.request("resources/read", {"uri": shown["uriTemplate"].format(id=5)})["result"]
    assert (
        untagged(arrived["structuredContent"]["request"]["params"]["uri"])
        == "https://x.test/[REDACTED]/5"
    )
