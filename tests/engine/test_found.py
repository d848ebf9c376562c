"""Credentials that no setting names."""

import json
import random

import pytest

from mcp_gateway import clean_result
from mcp_gateway.engine.secrets import automata
from mcp_gateway.engine.secrets.found import memory, search
from mcp_gateway.engine.secrets.found.cues import CUES
from mcp_gateway.engine.secrets.found.memory import FoundValues
from mcp_gateway.engine.secrets.redactor import Redactor
from tests.support.found import ALNUM, TAGGED, expected, filled, generated, untagged
from tests.support.setups import SECRET, b64, blob, cases, scripted, text

CASES = cases("found")
MASK = "[REDACTED]"
VALUE, OTHER = (generated(random.Random(seed), "alnum", 20) for seed in range(2))
FINDING = Redactor().finding()

WRAPPINGS = {
    "as it is": lambda lines: lines,
    "escaped in JSON": lambda lines: json.dumps({"output": lines}),
    "numbered": lambda lines: "".join(
        f"{number:6}\t{line}" for number, line in enumerate(lines.splitlines(keepends=True), 1)
    ),
    "with CRLF": lambda lines: lines.replace("\r\n", "\n").replace("\n", "\r\n"),
    "among other text": lambda lines: f"Résumé of the file:\n\n{lines}\n\nThat is all. 語",
}


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_each_example_has_only_its_secrets_masked(wrapping):
    wrap = WRAPPINGS[wrapping]
    shown = {
        name: FINDING.redact(wrap(filled(template, random.Random(name))))
        for name, template in CASES["secret"].items()
    }
    assert shown == {name: wrap(expected(each)) for name, each in CASES["secret"].items()}


def test_a_second_masking_changes_nothing():
    mask = "[REDACTED:0a1b2c3d]"
    shown = [expected(each).replace(MASK, mask) for each in CASES["secret"].values()]
    assert list(map(FINDING.redact, shown)) == shown


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_what_only_stands_beside_a_credentials_name_is_left(wrapping):
    plain = list(map(WRAPPINGS[wrapping], CASES["plain"].values()))
    assert list(map(FINDING.redact, plain)) == plain


@pytest.mark.parametrize("wrapping", WRAPPINGS)
def test_a_cue_opens_wherever_a_syntax_finds_a_credential(wrapping, monkeypatch):
    templates = [*CASES["secret"].values(), "--psk tangerine", "ENV PSK tangerine"]
    # A line at a time too, so that another line's cue cannot stand in.
    texts = [each for template in templates for each in (template, *template.splitlines())]
    data = [WRAPPINGS[wrapping](filled(each, random.Random(each))).encode() for each in texts]
    cued = [{(found.start, found.end) for found in search.find_credentials(each)} for each in data]
    gate = search._CUES.matching
    monkeypatch.setattr(search._CUES, "matching", lambda each: {*gate(each), *CUES})
    assert [
        {(found.start, found.end) for found in search.find_credentials(each)} for each in data
    ] == cued


@pytest.mark.parametrize(
    ("kind", "length"), [("alnum", 12), ("hex", 32), ("b64", 40), ("punct", 16), ("uuid", 36)]
)
def test_nearly_every_generated_value_is_found(kind, length):
    rng = random.Random(0)
    lines = ["DB_PASSWORD={}", "  secret: {}", 'api_key = "{}"']
    shown = [
        FINDING.redact(line.format(generated(rng, kind, length))) == line.format(MASK)
        for line in lines * 200
    ]
    assert sum(shown) >= 0.98 * len(shown)


WORDPRESS = ALNUM + "!@#$%^&*()-_ []{}<>~`+=,.;:/?|"
DJANGO = "abcdefghijklmnopqrstuvwxyz0123456789!@#$%^&*(-_=+)"


@pytest.mark.parametrize(
    ("line", "alphabet", "length"),
    [
        ("define('AUTH_KEY', '{}');", WORDPRESS, 64),
        ("define('NONCE_SALT', '{}');", WORDPRESS, 64),
        ("SECRET_KEY = os.environ.get('SECRET_KEY', '{}')", DJANGO, 50),
    ],
    ids=["a key", "a salt", "a default"],
)
def test_a_key_with_symbols_is_found_whatever_syntax_it_seems_to_hold(line, alphabet, length):
    rng = random.Random(0)
    keys = ["".join(rng.choices(alphabet, k=length)) for _ in range(200)]
    shown = [key for key in keys if key[8:-8] in FINDING.redact(line.format(key))]
    assert len(shown) <= 4


@pytest.mark.parametrize(
    ("data", "masks"),
    [
        ({"user": "app", "password": VALUE}, 1),
        ({"headers": {"Authorization": f"Bearer {VALUE}", "Cookie": f"a=b; sid={OTHER}"}}, 2),
        ([{"name": "API_TOKEN", "value": VALUE}, {"name": "BUILD", "value": OTHER}], 1),
        ({"args": ["--token", VALUE, "--build", OTHER]}, 1),
        ({"api_keys": [VALUE, OTHER]}, 2),
        ({"kind": "Secret", "data": {"dsn": VALUE, "username": OTHER}}, 1),
        ({"nextPageToken": VALUE, "id": OTHER, "password": "Passwort"}, 0),
    ],
)
def test_a_json_field_is_judged_by_its_name(data, masks):
    result = clean_result({"content": [], "structuredContent": data}, found=True)
    shown = json.dumps(result["structuredContent"])
    assert shown.count(MASK) == masks
    assert shown.replace(MASK, VALUE, 1).replace(MASK, OTHER) == json.dumps(data)


def test_the_library_finds_credentials_unless_told_not_to():
    result = {"content": [text(f"DB_PASSWORD={VALUE}")]}
    assert clean_result(result, found=False) == result
    assert clean_result(result)["content"][0] == text(f"DB_PASSWORD={MASK}")


def test_no_name_is_matched_inside_a_file_in_base64():
    encoded = b64(random.Random(0).randbytes(9000))
    for planted in (f"{encoded}/password={VALUE}"[:-21], f"{encoded[:4000]}+token+{encoded}"):
        assert FINDING.redact(f'{{"secret": "{planted}"}}') == f'{{"secret": "{planted}"}}'


def test_values_are_remembered_only_within_a_bound():
    redactor, rng = Redactor().finding(FoundValues()), random.Random(1)
    values = [generated(rng, "alnum", 400) for _ in range(memory.CAPACITY_BYTES // 400 + 1)]
    for value in values:
        redactor.begin_result()
        redactor.redact(f"TOKEN={value}\n")
    assert redactor.redact(" ".join(values)) == " ".join([values[0], *[MASK] * len(values[1:])])


def test_each_of_many_fields_is_remembered_and_masked_where_it_comes_back_bare():
    redactor, rng = Redactor().finding(FoundValues()), random.Random(2)
    # Several begin alike, and the automaton is renewed on the way.
    values = ["Zq8vN2x" + generated(rng, "hex", 16) for _ in range(1500)]
    for at, value in enumerate(values):
        assert redactor.redact_with_originals(value, name="password").text == MASK
        for earlier in (value, values[at // 2]):
            assert redactor.redact(f"as {earlier}") == f"as {MASK}"


def test_an_export_is_masked_whole_and_its_last_values_are_remembered():
    redactor, rng = Redactor().finding(FoundValues()), random.Random(3)
    values = [generated(rng, "hex", 200) for _ in range(5 * memory.CAPACITY_BYTES // 200)]
    shown = redactor.redact("user,password\n" + "".join(f"a,{value}\n" for value in values))
    assert shown == "user,password\n" + f"a,{MASK}\n" * len(values)
    kept = values[-(memory.CAPACITY_BYTES // 200) :]
    assert redactor.redact(" ".join(kept)) == " ".join([MASK] * len(kept))


def test_names_and_remembered_values_are_found_across_the_stretches_of_a_long_text():
    for padding in range(automata._STRETCH_BYTES - 30, automata._STRETCH_BYTES + 2, 4):
        redactor, spaces = Redactor().finding(FoundValues()), " " * padding
        assert redactor.redact(f"{spaces}password={VALUE}").strip() == f"password={MASK}"
        assert redactor.redact(f"{spaces}{VALUE}{VALUE}").strip() == MASK * 2


def test_a_password_that_is_a_word_is_not_masked_in_other_text():
    redactor = Redactor().finding(FoundValues())
    assert redactor.redact("DB_PASSWORD=tangerine") == f"DB_PASSWORD={MASK}"
    assert redactor.redact("I ate a tangerine") == "I ate a tangerine"


@pytest.fixture(scope="module")
def agent(shared_lab):
    servers = {"s": scripted(env={"API_TOKEN": SECRET}, prefix=""), "off": scripted(found=False)}
    redact = {"not_secrets": ["wrongly-taken-01"]}
    return shared_lab.run(servers=servers, redact=redact, hub={"wait_seconds": 30})


def shown_by(agent, *texts):
    return [block["text"] for block in agent.echo(*map(text, texts))["content"]]


def test_each_example_holds_through_the_gateway(agent):
    for plain in CASES["plain"].values():
        assert shown_by(agent, plain) == [plain]
    for name, template in CASES["secret"].items():
        shown, note = shown_by(agent, filled(template, random.Random(name)))
        assert untagged(shown) == expected(template) and MASK not in shown
        assert "may have missed others" in note


def test_equal_values_get_equal_tags_whether_known_or_found(agent):
    shown = shown_by(agent, f"A_TOKEN={VALUE}\nB_TOKEN={OTHER}\nC_TOKEN={VALUE}\nD_TOKEN={SECRET}")
    first, second, third, known = TAGGED.findall(shown[0])
    assert first == third and len({first, second, known}) == 3


def test_a_value_is_masked_where_it_comes_back_bare(agent):
    value = f"{VALUE[::-1]}/b"
    earlier, named, _ = shown_by(agent, f"saw {value}", f"DB_PASSWORD={value}")
    (mask,) = TAGGED.findall(named)
    assert earlier == f"saw {mask}"
    assert untagged(shown_by(agent, f"at ?x={VALUE[::-1]}%2Fb")[0]) == f"at ?x={MASK}"


def test_a_text_file_is_masked_and_its_name_and_the_log_get_no_tags(agent):
    file = blob(f"https://u:{OTHER}@h.test/{OTHER}.txt", f"PASSWORD={OTHER}".encode(), "text/plain")
    resource = agent.echo(file)["content"][0]["resource"]
    assert resource["blob"] == b64(shown_by(agent, f"PASSWORD={OTHER}")[0].encode())
    assert resource["_meta"]["filename"] == f"{MASK}.txt"
    steps = {"stderr": f"with token={VALUE}x"}, {"error": {"code": 1, "message": f"pwd={VALUE}y"}}
    assert TAGGED.fullmatch(agent.act(*steps)["error"]["message"].removeprefix("pwd="))
    assert agent.process.logged("with token").endswith(f"token={MASK}\n")


def test_it_can_be_turned_off_for_a_server_or_a_value(agent):
    step = {"result": {"content": [text(f"DB_PASSWORD={VALUE}")]}}
    assert agent.act(step, tool="off__act")["result"] == step["result"]
    assert shown_by(agent, "DB_PASSWORD=wrongly-taken-01") == ["DB_PASSWORD=wrongly-taken-01"]


def test_a_tools_definition_is_left_as_it_is(lab):
    tool = {"name": "a", "description": f"Such as api_key={VALUE}", "inputSchema": {}}
    listed = lab.run().request("tools/list", {"script": [{"result": {"tools": [tool]}}]})
    assert listed["result"]["tools"] == [tool]
