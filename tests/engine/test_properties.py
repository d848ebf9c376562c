"""What holds for any input. conftest.py seeds hypothesis, so every run tries the same ones."""

import base64
import copy
import html
import json
import random
import re
import string
import unicodedata
from urllib.parse import quote, quote_plus, unquote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mcp_gateway import clean_result
from mcp_gateway.core.messages import strings
from mcp_gateway.core.processed import Counts, Origin
from mcp_gateway.engine.cleaning.cleaner import clean_message
from mcp_gateway.engine.cleaning.rules import Rules
from mcp_gateway.engine.secrets.found.memory import FoundValues
from mcp_gateway.engine.secrets.randomness import looks_random
from mcp_gateway.engine.secrets.redactor import Redactor
from tests.support.masking import Session
from tests.support.setups import PDF, PNG, SECRET, blob, file_name, text

STARTS = [
    "https://h.test/",
    "file:///",
    "x://",
    "urn:",
    "",
    "C:\\",
    "mcp-gateway://s/",
    "//",
    "a:b/",
]
PIECES = [
    *"/\\.?#%@: -_é\u0301\0\n\x7f\x85\u202e\u2066\u3000\U0001f600\ud800",
    *["..", "%2F", "%00", "%ff", "%25", "%2e", "%20", ".pdf", ".PDF", ".txt", "sse/", "report"],
    *[SECRET, quote(SECRET.replace("-", "%2D")), SECRET[:9], SECRET[9:], "long" * 70, "語" * 90],
]
FILES = [(PDF, "application/pdf"), (PNG, None), (b"a,b", "text/plain"), (b"\x9c\0", None)]

PATHS = st.lists(st.sampled_from(PIECES) | st.characters(), max_size=8).map("".join)
ANY_FILE = st.builds(
    lambda start, path, file: blob(start + path, *file),
    st.sampled_from(STARTS),
    PATHS,
    st.sampled_from(FILES),
)


def clean(block):
    return clean_result({"content": [block]}, secrets=[SECRET])["content"][0]


@settings(max_examples=1000)
@given(ANY_FILE.map(clean))
def test_any_uri_gives_a_safe_name_or_none(block):
    uri, name = block["resource"]["uri"], file_name(block)
    assert re.match(r"[a-z][a-z-]*:[^?#\0-\x1f]*\Z", uri) and SECRET not in unquote(uri)
    if name is not None:
        assert len(name.encode()) <= 255 and SECRET not in name
        assert re.fullmatch(r"[^/\\\u202a-\u202e\u2066-\u2069]+\.[a-z0-9_+-]+", name)
        assert not any(unicodedata.category(each) in ("Cc", "Cs") for each in name)
        assert name == unicodedata.normalize("NFC", name).strip()
        assert unquote(uri).endswith(name)


@settings(max_examples=1000)
@given(ANY_FILE.map(clean))
def test_a_cleaned_name_is_stable(block):
    if name := file_name(block):
        assert file_name(clean(block)) == name


def in_base64(offset, encode=base64.b64encode):
    return lambda secret: encode(b"u:x"[:offset] + secret.encode() + b"!").decode()


SPELLINGS = [
    lambda secret: secret,
    quote,
    quote_plus,
    html.escape,
    lambda secret: quote(quote(secret, safe=""), safe=""),
    lambda secret: "".join(f"%{byte:02x}" for byte in secret.encode()),
    lambda secret: json.dumps(secret)[1:-1].replace("/", "\\/"),
    lambda secret: json.dumps(json.dumps(secret)[1:-1])[1:-1],
    lambda secret: re.sub(r"([_*\[\]`\\#+!-])", r"\\\1", secret),
    lambda secret: "\0".join(secret) if secret.isascii() else secret,
    lambda secret: secret.encode().hex(),
    lambda secret: f"{secret[:3]}\x1b[31m{secret[3:5]}\n{secret[5:]}",
    *map(in_base64, range(3)),
    in_base64(1, base64.urlsafe_b64encode),
]


def random_json(rng, leaf, depth=3):
    kind = rng.randrange(5 if depth else 3)
    if kind < 3:
        return [leaf(), leaf(), rng.choice([None, True, 0.1, -(10**30)])][kind]
    items = [random_json(rng, leaf, depth - 1) for _ in range(rng.randrange(4))]
    return items if kind == 3 else {leaf(): item for item in items}


def random_message(rng, leaf, files=True):
    """A server's message with `leaf()` wherever a string can stand, and the request it answers."""

    def data():
        return random_json(rng, leaf)

    def block():
        link = {"type": "resource_link", "uri": f"x://h/{leaf()}", "name": leaf()}
        embedded = {"type": "resource", "resource": {"uri": f"x:{leaf()}", "text": leaf()}}
        choices = [text(leaf()), link, embedded, {"type": leaf(), leaf(): data()}]
        if files:
            choices.append(blob(f"https://h.test/{leaf()}", PDF, leaf(), _meta={leaf(): data()}))
        return {**rng.choice(choices), "annotations": data()}

    turns = [{"role": "user", "content": block()}]
    described = {"name": leaf(), "icons": [{"src": leaf()}], "inputSchema": data()}
    answers, body = rng.choice(
        [
            (
                "tools/call",
                {"result": {"content": [block(), block()], "structuredContent": data()}},
            ),
            ("tools/list", {"result": {"tools": [described], "_meta": data()}}),
            ("prompts/get", {"result": {"messages": turns, leaf(): data()}}),
            ("resources/list", {"result": {"resources": [{"uri": leaf()}], "content": data()}}),
            ("tools/call", {"error": {"code": 1, "message": leaf(), "data": data()}}),
            ("future/method", {"result": data(), leaf(): data()}),
            (None, {"id": 1, "method": "sampling/createMessage", "params": {"messages": turns}}),
            (None, {"method": "notifications/future", "params": data()}),
        ]
    )
    return {"jsonrpc": "2.0", **body}, answers and {"method": answers}


def all_text(value):
    return "\n".join([json.dumps(value, ensure_ascii=False), *strings(value)])


ALPHABET = string.ascii_letters + string.digits + '/+=_-*&?#%@\\" '
ANY_SECRET = st.one_of(
    st.text(letters, min_size=6, max_size=40) for letters in (ALPHABET, f"{ALPHABET}é語\U0001f600")
).map("fk{}z".format)


def cleaner_for(redactor):
    rules = Rules(redactor)
    return lambda message, request: (
        clean_message(rules, message, Origin("s", request), Counts()).message
    )


@given(ANY_SECRET, st.randoms(use_true_random=True))
def test_no_spelling_of_a_secret_survives_anywhere(secret, rng):
    cleaner = cleaner_for(Redactor([secret]))
    for spell in SPELLINGS * 2:
        spelt = spell(secret)
        message, request = random_message(rng, lambda spelt=spelt: f"{rng.randrange(9)} {spelt}.")
        shown = all_text(cleaner(message, request))
        assert spelt not in shown and secret not in unquote(shown)


@pytest.fixture(scope="module")
def cleaner():
    return cleaner_for(Redactor([SECRET]).finding())


@settings(max_examples=500)
@given(rng=st.randoms(use_true_random=False))
def test_a_message_with_nothing_to_change_is_unchanged(cleaner, rng):
    words = ["application/json", "[REDACTED]", SECRET[:12], "\0é\n", "%41", "", "blob", "a/b.PDF"]
    message, request = random_message(rng, lambda: rng.choice(words), files=False)
    before = copy.deepcopy(message)
    assert json.dumps(cleaner(message, request)) == json.dumps(before)
    assert message == before


@pytest.mark.parametrize(
    "alphabet",
    [
        string.ascii_letters + string.digits,
        string.ascii_letters + string.digits + "-_",
        string.ascii_lowercase + string.digits,
        "0123456789abcdef",
    ],
)
def test_nearly_every_generated_token_is_recognised(alphabet):
    rng = random.Random(0)
    tokens = ["".join(rng.choices(alphabet, k=32)) for _ in range(2000)]
    assert sum(map(looks_random, tokens)) >= 1990


REDACTOR = Redactor([SECRET])
FOUND = "Fk3Qx7Lm2Rt5Yc0HZx81"
SYNTAX = [
    *"=:\"'`\\ \n\t,;&|<>/{}[]()@$#-é",
    *["\\n", '\\"', "\r\n", "\x1b[0m", "\u200b", "  1\t", "://", "Bearer ", "Cookie: ", "mysql -p"],
    *["PASSWORD=", "token", '"api_key": "', "kind: Secret\ndata:\n  ", "value", "[REDACTED]"],
    *[FOUND, FOUND[::-1], SECRET, SECRET[:-2], f"ghp_{FOUND * 2}"],
]


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(SYNTAX), max_size=14).map("".join))
def test_any_text_that_is_read_and_written_back_is_restored_exactly_or_refused(original):
    session = Session()
    shown = session.read(original)
    assert SECRET not in shown and "\ufffd" not in shown
    assert session.write(shown) in (original, None)


@given(st.randoms(use_true_random=True))
def test_a_found_credential_survives_nowhere_but_in_definitions(rng):
    message, request = random_message(rng, lambda: f"{rng.randrange(9)} api_key={FOUND}")
    shown = all_text(cleaner_for(REDACTOR.finding(FoundValues()))(message, request))
    assert FOUND not in shown or request == {"method": "tools/list"}
