"""Any layout that a person may have saved, edited into any other data."""

import json
import random
from pathlib import Path

import pytest

from mcp_gateway.agents import formats, installation, settings_file
from mcp_gateway.core.errors import ConfigError


def random_value(chance, depth=0):
    kind = (
        "object" if depth == 0 else chance.choice(["object", "array", "scalar"][depth // 3 * 2 :])
    )
    if kind == "scalar":
        return chance.choice([None, 7, "é", "// text", '"/*', "\\"])
    items = [random_value(chance, depth + 1) for _ in range(chance.randrange(4))]
    return items if kind == "array" else dict(zip(chance.sample("abcd", 4), items, strict=False))


def untidy(chance, value, comments):
    def gap():
        form = chance.choice(["", "", " ", "\n", "\r\n\t", " // {}\n", "/* {} */", "\n// {}\n  "])
        if "{}" in form:
            comments.append(f"note-{len(comments)}.")
        return form.format(*comments[-1:])

    if not isinstance(value, dict | list):
        return gap() + json.dumps(value) + gap()
    if isinstance(value, dict):
        items = [f'{gap()}"{key}"{gap()}:{untidy(chance, value[key], comments)}' for key in value]
    else:
        items = [untidy(chance, each, comments) for each in value]
    inside = ",".join(items) + ("," if items and chance.random() < 0.3 else "") + gap()
    return gap() + (f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]") + gap()


def test_an_edit_of_json_gives_the_wanted_data_and_keeps_every_comment():
    for chance in map(random.Random, range(2000)):
        comments, before, wanted = [], random_value(chance), random_value(chance)
        saved = settings_file.parse(Path("a.json"), untidy(chance, before, comments).encode())
        assert saved.data == before
        edited = saved.with_data(wanted)
        assert edited.data == wanted
        assert all(edited.content.decode().count(each) == 1 for each in comments)


def test_strict_json_stays_strict():
    for chance in map(random.Random, range(2000)):
        saved = json.dumps(random_value(chance), indent=chance.choice([None, 2, "\t"]))
        wanted = random_value(chance)
        edited = settings_file.parse(Path("a.json"), saved.encode()).with_data(wanted)
        assert json.loads(edited.content) == wanted


@pytest.mark.parametrize(
    "saved",
    [
        '[mcp_servers]\na = { command = "x" } # one\nb = { url = "https://h.test" } # two\n',
        'mcp_servers = { a = { command = "x" }, b = { url = "https://h.test" } } # one\n# two',
        '[mcp_servers]\na.command = "x" # one\nb.url = "https://h.test" # two\n[z]\ny = 1',
        '[mcp_servers.a]\ncommand = "x" # one\n[z]\n[mcp_servers.a.env]\nK = "v" # two',
        '[mcp_servers.b]\nurl = "https://h.test"\n[z]\n[mcp_servers.b.http_headers] # one\n'
        'K = "v" # two',
        '[mcp_servers."a b"] # one\n  command = """x""" # two\n  args = []',
    ],
)
def test_every_way_to_write_a_table_in_toml_is_edited(saved):
    before = settings_file.parse(Path("config.toml"), saved.encode())
    wrapped = installation.wrap(formats.CODEX, before, {}).after
    after = installation.register(formats.CODEX, wrapped, {"-c": "gateway.toml"}).after
    assert all("mcp_gateway" in each["args"] for each in after.data["mcp_servers"].values())
    assert b"# one" in after.content and b"# two" in after.content
    restored = installation.undo(formats.CODEX, after).after
    assert restored.data["mcp_servers"].keys() == before.data["mcp_servers"].keys()
    assert b"mcp_gateway" not in restored.content


def test_an_edit_that_would_change_other_data_is_refused():
    # A new [header] among dotted keys would take those after it for its own.
    saved = b'mcp_servers.a.command = "x"\nmcp_servers.b.command = "y"\nmodel = "z"\n'
    before = settings_file.parse(Path("config.toml"), saved)
    assert installation.wrap(formats.CODEX, before, {}).after.data["model"] == "z"
    with pytest.raises(ConfigError, match="cannot be edited safely"):
        installation.register(formats.CODEX, before, {"-c": "gateway.toml"})
