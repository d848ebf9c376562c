"""Known values and vendors' tokens that are broken, cut short or inside other data."""

import base64
import json
import logging
import random
import textwrap

import pytest

from mcp_gateway import clean_result
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.stderr import Diagnostics
from tests.support.found import generated
from tests.support.setups import SECRET, text

MASK = "[REDACTED]"
RNG = random.Random(0)
KNOWN = generated(RNG, "alnum", 40)
VALUES = {
    "known": KNOWN,
    "known words": SECRET,
    "github": "ghp_" + generated(RNG, "alnum", 36),
    "google": "AIza" + generated(RNG, "alnum", 35),
    "openai": "sk-proj-" + generated(RNG, "alnum", 120),
}
REDACTOR = Redactor([KNOWN, SECRET])
GAPS = [
    "\x1b[01;31m\x1b[K",
    "\\u001b[0m",
    "\n",
    "\r\n",
    "  \n    ",
    "\\n",
    " \\\n",
    "\u200b",
    "\xad",
]


@pytest.mark.parametrize("gap", GAPS)
@pytest.mark.parametrize("name", VALUES)
def test_a_secret_is_masked_wherever_it_is_broken(name, gap):
    value = VALUES[name]
    for cut in range(1, min(len(value), 100)):
        assert REDACTOR.redact(f"é {value[:cut]}{gap}{value[cut:]} b") == f"é {MASK} b", cut


@pytest.mark.parametrize("name", VALUES)
def test_a_secret_is_masked_over_many_lines_or_with_a_gap_after_each_character(name):
    value = VALUES[name]
    for broken in (
        "\n".join(value[at : at + 10] for at in range(0, len(value), 10)),
        "\u200b".join(value),
    ):
        assert REDACTOR.redact(f"a {broken} b") == f"a {MASK} b"


@pytest.mark.parametrize(
    "following", ["Then more", "S3_BUCKET=a", "0a1b2c3d4e5f6a7b", "myFunc2(x)"]
)
def test_a_whole_token_does_not_swallow_the_next_line(following):
    assert REDACTOR.redact(f"{VALUES['github']}\n{following}") == f"{MASK}\n{following}"


def test_tokens_on_lines_of_their_own_are_each_masked():
    assert REDACTOR.redact(f"{VALUES['openai']}\n" * 5) == f"{MASK}\n" * 5


def test_a_known_value_is_masked_when_most_of_it_shows():
    for length in range(21, 40):
        assert REDACTOR.redact(f"a {KNOWN[:length]}... b") == f"a {MASK}... b"
        assert REDACTOR.redact(f"a …{KNOWN[-length:]} b") == f"a …{MASK} b"
    assert REDACTOR.redact(f"{SECRET[:-4]}…") == f"{MASK}…"
    assert REDACTOR.redact(f"{KNOWN[:8]}… {SECRET[:12]}") == f"{KNOWN[:8]}… {SECRET[:12]}"


@pytest.mark.parametrize(
    "spell",
    [
        bytes.hex,
        lambda data: data.hex().upper(),
        lambda data: data.hex(":"),
        lambda data: textwrap.fill(data.hex(" ", 2), 30),
        lambda data: "\\x".join(f"{byte:02x}" for byte in data),
        lambda data: (
            f"{data[:16].hex(' ', 2)}  {data[:16].decode()}\n00000010: {data[16:].hex(' ', 2)}"
        ),
    ],
)
def test_a_known_value_is_masked_in_hexadecimal(spell):
    assert REDACTOR.redact(f"<{spell(KNOWN.encode())}>") == f"<{MASK}>"


@pytest.mark.parametrize("padding", ["", "é " * 3000])
@pytest.mark.parametrize("name", VALUES)
def test_a_secret_that_is_split_across_blocks_is_masked_in_each(name, padding):
    value = VALUES[name]
    pieces = [f"{padding}a {value[:5]}", value[5:14], f"{value[14:]} b{padding}"]
    result = clean_result({"content": list(map(text, pieces))}, secrets=[KNOWN, SECRET])
    shown = [block["text"] for block in result["content"][:3]]
    assert shown == [f"{padding}a {MASK}", MASK, f"{MASK} b{padding}"]


@pytest.mark.parametrize("is_one_write", [True, False])
def test_a_known_value_that_is_wrapped_on_standard_error_is_masked(caplog, is_one_write):
    diagnostics = Diagnostics("s", REDACTOR, 10_000)
    lines = [f"using {KNOWN[:12]}", f"  {KNOWN[12:24]}", f"  {KNOWN[24:]} now", "ready"]
    with caplog.at_level(logging.INFO, "mcp_gateway"):
        for write in ["\n".join(lines)] if is_one_write else lines:
            diagnostics.add(write)
    assert diagnostics.tail.replace(MASK, "").split() == ["using", "now", "ready"]
    assert "ready" in caplog.text and not any(KNOWN[at : at + 4] in caplog.text for at in range(37))


@pytest.mark.parametrize("width", [0, 76])
@pytest.mark.parametrize("planted", ["-hf_", "_AIza", "-sk-proj-"])
def test_a_vendors_prefix_inside_base64_is_left(planted, width):
    encoded = base64.urlsafe_b64encode(random.Random(1).randbytes(3000)).decode()
    for at in (40 if not width else 100, 1519, 1520, 3900):
        payload = encoded[:at] + planted + KNOWN[::-1] + encoded[at + len(planted) + 40 :]
        if width:
            payload = "\n".join(payload[at : at + width] for at in range(0, len(payload), width))
        assert REDACTOR.redact(json.dumps({"data": payload})) == json.dumps({"data": payload})


def test_one_login_cannot_push_out_anothers_tokens_or_its_own_current_ones():
    redactor, rng = Redactor(), random.Random(2)
    first, client_secret = generated(rng, "alnum", 30), generated(rng, "alnum", 30)
    redactor.learn(first, source="first")
    for _ in range(20):
        redactor.learn(generated(rng, "alnum", 30), client_secret, source="second")
        assert redactor.redact(f"{first} {client_secret}") == f"{MASK} {MASK}"


def test_new_settings_reach_every_fork_and_view():
    redactor = Redactor()
    view = redactor.fork(KNOWN).finding()
    redactor.update_settings(Redactor(["pin42"]))
    assert [view.redact("pin42"), view.redact(KNOWN)] == [MASK, MASK]


@pytest.mark.parametrize("ellipsis", ["...", "…"])
def test_a_known_value_without_its_middle_is_masked_if_most_of_it_shows(ellipsis):
    for head, tail in ((12, 13), (4, 18), (19, 4)):
        assert REDACTOR.redact(f"'{KNOWN[:head]}{ellipsis}{KNOWN[-tail:]}'") == f"'{MASK}'"
    little = f"{KNOWN[:10]}{ellipsis}{KNOWN[-4:]}"
    assert REDACTOR.redact(little) == little


def test_each_of_hundreds_of_known_values_can_be_masked():
    rng = random.Random(1)
    values = [generated(rng, "alnum", 43) for _ in range(200)]
    redactor, first, last = Redactor(values), min(values), max(values)
    assert redactor.redact(f"a {last} b {first[:30]} c") == f"a {MASK} b {MASK} c"
    assert redactor.holds_known_value(base64.b64encode(last.encode()))
    assert not redactor.holds_known_value(first[:30].encode())


@pytest.mark.parametrize("secret", ["7", "q", "é", "語", "+", "\\", "\0", "zq", "zqj"])
def test_a_very_short_secret_is_masked_where_it_stands_and_nowhere_else(secret):
    around = "cX N3 enE ABCDEFGHIJKLMNOPQRSTUVWXYZ w6"
    result = clean_result({"content": [text(f"{around} {secret} .")]}, secrets=["", secret])
    assert result["content"][0] == text(f"{around} {MASK} .")


@pytest.mark.parametrize("secret", ["E", "[", "]", ":", "RED", "REDACTED", "12", "a"])
def test_a_secret_that_occurs_in_masks_does_not_damage_them(secret):
    masks = f"{MASK} [REDACTED:0123abcd]"
    assert Redactor([secret]).redact(f"{masks} x{secret}x") == f"{masks} x{MASK}x"


def test_a_secret_is_not_spared_for_standing_where_a_tag_would():
    assert "0123abcd" not in Redactor(["0123abcd"]).redact("[REDACTED:0123abcd]")


@pytest.mark.parametrize("secret", [KNOWN, f"{KNOWN[:4]}\x02{KNOWN[4:]}"])
def test_a_known_value_is_found_in_each_part_of_a_large_file(secret):
    redactor, half = Redactor([secret]), b"\x02\xff" * (1 << 20)
    assert not redactor.holds_known_value(half * 2)
    for before, after in ((b"", half * 2), (half * 2, b""), (half, half[len(secret) - 4 :])):
        assert redactor.holds_known_value(before + secret.encode() + after)
