"""Bytes become text by what they declare, and no encoding uncovers a credential."""

import gzip
from base64 import b64encode

import pytest

from mcp_gateway.engine.documents.conversion import Conversion
from mcp_gateway.engine.documents.file import File
from mcp_gateway.engine.documents.limits import ConversionLimits
from mcp_gateway.engine.files.charsets import is_known_encoding
from mcp_gateway.engine.files.identify import identify
from mcp_gateway.engine.secrets.redactor import Redactor
from tests.support.converting import ROOM

WESTERN, RUSSIAN = "fake-€uro-paßword", "ненастоящий"
TOKEN = "ghp_" + "Fake0Token1x" * 3
CONVERSION = Conversion(Redactor([WESTERN, RUSSIAN]).finding(), ConversionLimits())


def read(name, data, encoding="", declared=None):
    file = File(name, identify(data, declared, name.rpartition(".")[2]), data)
    return CONVERSION.read(file, ROOM, encoding=encoding)


def shown(document):
    return "".join(part.text for part in document.parts)


@pytest.mark.parametrize(
    ("name", "start"), [("a.csv", ""), ("a.html", "<p>"), ("a.eml", "\n"), ("a.eml", "Subject: ")]
)
def test_bytes_that_do_not_fit_are_reported_and_can_be_read_in_another_encoding(name, start):
    data = f"{start}£5, 49 µm".encode("cp1252")
    first, again = read(name, data), read(name, data, "windows-1252")
    assert shown(first).endswith("\ufffd5, 49 \ufffdm") and "not utf-8" in first.heading
    assert first.is_misencoded and first.is_text_file
    assert shown(again).endswith("£5, 49 µm") and not again.is_misencoded


def test_an_encoding_that_is_asked_for_beats_the_declared_one():
    assert shown(read("a.txt", "Да".encode("cp1251"), "cp1251", "text/plain;charset=l1")) == "Да"
    assert shown(read("a.txt", b"\xfe\xff" + "Щи".encode("utf-16-be"), "utf-16")) == "Щи"


def test_xml_is_read_as_it_declares():
    source = '<?xml version="1.0" encoding="ISO-8859-1"?><a>£5</a>'
    assert shown(read("a.xml", source.encode("latin-1"))) == source


def test_a_replacement_character_in_the_file_itself_is_no_misfit():
    assert not read("a.txt", "a \ufffd b".encode()).is_misencoded


def test_only_charsets_are_known_encodings():
    known = "windows-1252 cp1252 latin-1 Shift_JIS cp932 utf-16le UTF-16 utf-32 cp437 utf-8-sig"
    assert all(map(is_known_encoding, known.split()))
    others = "rot13 zlib hex unicode_escape raw_unicode_escape utf-7 U7 idna punycode undefined"
    assert not any(map(is_known_encoding, [*others.split(), "", "a\0", "\ud800", "replacement"]))


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize("name", ["a.txt", "a.html"])
def test_a_credential_is_masked_in_wide_text_that_has_no_byte_order_mark(name, encoding):
    data = f"Use {TOKEN} or {WESTERN} now".encode(encoding)
    first = read(name, data)
    assert first.is_misencoded and first.withheld
    assert shown(first).startswith("Use [REDACTED] or [REDACTED] now")
    assert shown(read(name, data, encoding)) == "Use [REDACTED] or [REDACTED] now"


@pytest.mark.parametrize(
    ("name", "secret", "written", "asked"),
    [
        ("a.txt", WESTERN, "cp1252", ""),
        ("a.eml", WESTERN, "cp1252", ""),
        ("a.txt", WESTERN, "utf-8", "cp1252"),
        ("a.txt", RUSSIAN, "cp1251", "cp1252"),
        ("a.txt", RUSSIAN, "cp1251", "cp1251"),
    ],
)
def test_a_known_value_is_masked_however_it_is_misread(name, secret, written, asked):
    document = read(name, f"\nUse {secret} now".encode(written), asked)
    assert shown(document).strip() == "Use [REDACTED] now" and document.withheld


@pytest.mark.parametrize("secret", [WESTERN, RUSSIAN])
def test_a_known_value_in_an_undeclared_encoding_withholds_the_original(secret):
    data = f"Use {secret} now".encode("cp1252" if secret == WESTERN else "cp1251")
    assert read("a.txt", data).withheld and read("a.txt.gz", gzip.compress(data)).withheld
    assert read("a.eml", b"Content-Transfer-Encoding: base64\n\n" + b64encode(data)).withheld


@pytest.mark.parametrize(
    ("name", "data", "asked"),
    [
        ("a.txt", f"Use {TOKEN}".encode(), "utf-16le"),
        ("a.txt", f"Use {TOKEN}".encode(), "cp037"),
        ("a.txt", f"Use {TOKEN}".encode("utf-16-le"), "utf-16be"),
        ("a.txt", f"a {RUSSIAN} ".encode("cp1251"), "utf-32"),
        ("a.eml", b"Content-Type: text/plain; charset=cp037\n\n" + TOKEN.encode("cp037"), "l1"),
        ("a.html", f"<p>Hello<!-- {TOKEN} -->".encode(), "utf-16le"),
    ],
)
def test_an_encoding_that_would_garble_a_credential_is_refused(name, data, asked):
    document = read(name, data, asked)
    assert "would uncover" in document.problem and document.withheld and not document.parts
