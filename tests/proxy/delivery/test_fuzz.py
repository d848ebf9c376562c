"""Generated input for the parsers of this layer."""

import base64
import json
import random
import textwrap
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft7Validator, Draft202012Validator
from mcp.types import CallToolResult

from mcp_gateway.engine import notes
from mcp_gateway.engine.documents.outline import outline
from mcp_gateway.engine.documents.parts import Size
from mcp_gateway.engine.files import spelling
from mcp_gateway.engine.presenting import base64_files, repairs
from mcp_gateway.engine.profiles import Provider
from mcp_gateway.proxy.delivery.schemas import IrreparableSchemaError, repair_schema
from tests.core.test_fuzz import mutated
from tests.proxy.delivery.test_finding import found, plain
from tests.support.setups import PNG, SECRET, b64

brief = settings(max_examples=100, deadline=None, derandomize=True)


def made_of(*pieces):
    return st.lists(st.sampled_from(pieces), max_size=30).map("".join)


def values(keys, leaves):
    def nested(inner):
        return st.lists(inner, max_size=3) | st.dictionaries(
            st.sampled_from(keys), inner, max_size=4
        )

    return st.recursive(st.sampled_from(leaves), nested, max_leaves=15)


SPELLINGS = [
    b64,
    lambda data: base64.urlsafe_b64encode(data).decode().rstrip("="),
    lambda data: "\r\n".join(textwrap.wrap(b64(data), 76)),
    lambda data: "\\n".join(textwrap.wrap(b64(data), 60)),
    lambda data: "&#13;\n".join(textwrap.wrap(b64(data), 76)),
    lambda data: "\n\t\t".join(textwrap.wrap(b64(data).rstrip("="), 68)),
    lambda data: "\\n    ".join(textwrap.wrap(b64(data), 64)),
    lambda data: b64(base64.encodebytes(data)),
    lambda data: b64(data).replace("/", "\\/").replace("+", "\\u002B").replace("=", "\\u003d"),
]


@brief
@given(st.text(max_size=600), st.integers(300, 900), st.sampled_from(SPELLINGS))
def test_a_file_is_found_whole_in_any_spelling_and_can_be_spelled_so_again(before, size, spell):
    tail = random.Random(size).randbytes(size)
    written = spell(PNG + tail)
    text = f'{before} "{written}" and more'
    (file,) = base64_files.files_in(text)
    assert (file.data, text[file.start : file.end]) == (PNG + tail, written)
    assert spelling.spell(file.data, file.rounds) == written


@brief
@given(
    made_of(b64(PNG * 30), "A" * 64, "\n", "\\", "\\n", "\\/", "=", '"name":"', "{", "[REDACTED]")
)
def test_what_is_found_in_any_text_is_in_order_and_inside_it(text):
    edges = [edge for file in base64_files.files_in(text) for edge in (file.start, file.end)]
    assert edges == sorted(edges) and all(0 <= edge <= len(text) for edge in edges)


@pytest.mark.parametrize(
    "unit",
    [
        *("A", "A" * 59 + " ", "A" * 64 + "\n", "A" * 64 + "\n" + " " * 65, " ", "\n "),
        *("\\", "\\n", "\\/", "[", "[quoted ", "\0a", "[FILE:"),
    ],
)
def test_text_made_to_be_slow_is_got_through(unit):
    """Quadratic work on this much would take hours."""
    text = unit * (1_000_000 // len(unit))
    assert list(base64_files.files_in(text)) == [] and "\0" not in repairs.make_readable(text)
    assert notes.unquote(notes.quote(text)) == text


@brief
@given(made_of("[", "]", "quoted ", "The gateway", "the\u200bGATEWAY", " ", "FILE:", "a1", "\n"))
def test_quoting_leaves_no_note_and_can_be_undone(text):
    quoted = notes.quote(text)
    assert notes.NOTE_START not in quoted and "[FILE:a1]" not in quoted
    assert notes.unquote(quoted) == text


@brief
@given(
    st.sampled_from(["text", "resource", "resource_link", "json", None, 5]),
    values(["text", "resource", "uri", "name", "mimeType", "_meta", "size"], [None, 1, "", "a:b"]),
)
def test_any_block_is_mended_into_one_that_the_sdk_accepts(kind, value):
    block = {**value, "type": kind} if isinstance(value, dict) else value
    CallToolResult.model_validate({"content": [repairs.repair_block(block)]})


@brief
@given(
    values(
        ["type", "properties", "items", "anyOf", "allOf", "$ref", "$defs", "required", "not", "a"],
        [None, True, 1, "a", "object", "array", "null", "#", "#/$defs/a", "#/anyOf/0"],
    ),
    st.sampled_from(list(Provider)),
)
def test_any_schema_becomes_a_valid_one_or_is_given_up_on(written, provider):
    with suppress(IrreparableSchemaError):
        schema = repair_schema(written, provider)
        Draft7Validator.check_schema(schema)
        Draft202012Validator.check_schema(schema)
        assert schema["type"] == "object" and not schema.keys() & {"anyOf", "allOf", "$ref"}
        assert json.dumps(repair_schema(schema, provider), sort_keys=True) == json.dumps(
            schema, sort_keys=True
        )


@brief
@given(
    made_of("İ", "ß", "word " * 900, "\n", "1,000", "(", "\\", "# Title\n"), st.text(max_size=12)
)
def test_any_query_gives_only_the_files_own_text(content, query):
    document = plain(f"{content}.", "text/markdown")
    assert all(match.text in f"{content}." for match in found(document, query or "word"))
    assert Size.of(outline(document, 100)).bytes <= 100


@pytest.mark.parametrize("name", ["claude-code", "Zed"])
def test_no_result_or_list_however_broken_is_an_internal_error(lab, name):
    agent, rng = lab.run(name=name), random.Random(name)
    blocks = [
        {"type": "text", "text": f"{SECRET}\0", "annotations": {"priority": 1}},
        {"type": "resource_link", "uri": "x://h/a", "name": "n", "text": "t", "title": "T"},
        {"type": "resource", "resource": {"uri": "ui://a", "text": "t", "mimeType": "text/html"}},
        {"type": "audio", "data": "AA==", "text": "t", "resource": {"uri": "x://b"}},
    ]
    result = {
        "structuredContent": {"result": ["t"], "gatewayNotes": [1.5]},
        "isError": False,
        "tools": [{"name": "a.b", "inputSchema": {"properties": {"$": {}}}, "_meta": {"ui": {}}}],
    }
    payloads = {
        "tools/call": {"content": blocks},
        "prompts/get": {"messages": [{"role": "user", "content": each} for each in blocks]},
        "resources/read": {"contents": [blocks[2]["resource"], {"uri": "x://c", "blob": "AA=="}]},
        "tools/list": {},
    }
    for method, payload in [*payloads.items()] * 40:
        script = [{"result": mutated(rng, result | payload, 0.1) or {}}]
        if isinstance(script[0]["result"], dict):
            sent = json.loads(json.dumps(script).replace("\\ud83d", ""))
            response = agent.request(method, {"name": "act", "uri": "x://c", "script": sent})
            assert "result" in response and SECRET not in json.dumps(response), sent
