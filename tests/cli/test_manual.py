"""The README and the manual say what the product does."""

import argparse
import json
import re
import shlex
import tomllib
from importlib import import_module

import pytest
from msgspec import to_builtins

from mcp_gateway import clean_result
from mcp_gateway.cli.main import COMMANDS
from mcp_gateway.config import load
from mcp_gateway.config.schema import Settings
from tests.support.agent_files import examples_in
from tests.support.setups import PDF, PNG, TESTS, blob, cli, file_name

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
WITH_DEFAULTS = ("limits", "redact", "hub", "serve")


def examples(page, language):
    return [text for kind, text in examples_in(ROOT / page) if kind == language]


def parser_of(command):
    module = import_module(f"mcp_gateway.cli.commands.{command.replace('import', 'import_')}")
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    module.add_arguments(parser)
    return parser


def test_the_readme_shows_the_start_of_the_demos_real_output():
    tag = re.compile(r"REDACTED:\w+")  # It differs by run.
    (shown,) = examples("README.md", "text")
    assert tag.sub("", cli("demo").stdout).startswith(tag.sub("", shown))


def test_the_entry_for_any_other_agent_starts_a_gateway(lab):
    entry = json.loads(examples("docs/getting-started.md", "json")[-1])
    own = entry["args"][1 : entry["args"].index("--") + 1]
    server = lab.server("stdio")
    assert "result" in lab.attach(*own, server["command"], *server["args"]).open()


@pytest.mark.parametrize(
    "example",
    [
        example
        for page in ("getting-started", "configuration", "compatibility", "hosting", "operations")
        for example in examples(f"docs/{page}.md", "toml")
    ],
    ids=lambda text: text.split()[0],
)
def test_each_example_of_settings_is_accepted(tmp_path, monkeypatch, example):
    monkeypatch.setenv("CI_TOKEN", "fake-token-02")
    monkeypatch.setenv("STORE_KEY", "fake-store-key-0123456789-abcdefghij")
    (tmp_path / ".env").write_text("CRM_KEY=fake-key-01\nCRM_TOKEN=fake-token-01\n")
    (path := tmp_path / "gateway.toml").write_text(f'{example}\n[servers.extra]\ncommand = "x"\n')
    assert not any(server.problem for server in load.from_file(path).servers.values())


@pytest.mark.parametrize("name", WITH_DEFAULTS)
def test_the_defaults_shown_are_the_defaults(name):
    defaults = json.loads(json.dumps(to_builtins(Settings())[name]))
    tables = map(tomllib.loads, examples("docs/configuration.md", "toml"))
    (shown,) = (each[name] for each in tables if name in each)
    assert shown == {key: value for key, value in defaults.items() if value is not None}


def test_each_command_line_is_understood():
    lines = "".join(example for page in PAGES for example in examples(page, "sh")).splitlines()
    commands = [line.partition(" -- ")[0] for line in lines if line.startswith("mcp-gateway ")]
    assert commands
    for line in commands:
        _, command, *arguments = shlex.split(line, comments=True)
        assert parser_of(command).parse_known_intermixed_args(arguments)[1] == [], line


def test_the_page_of_commands_has_every_command_and_option():
    page = (ROOT / "docs/commands.md").read_text("utf-8")
    assert set(re.findall(r"^\| `([a-z]+)", page, re.MULTILINE)) == set(COMMANDS)
    usage = " ".join(parser_of(command).format_usage() for command in COMMANDS)
    option = re.compile(r"(?<=[\[` ])--?[a-z][a-z-]*")
    assert set(option.findall(usage)) <= set(option.findall(page))


def test_the_readme_lists_every_page():
    listed = re.findall(r"\(docs/([\w-]+\.md)\)", PAGES[0].read_text("utf-8"))
    assert set(listed) == {page.name for page in PAGES[1:]}


def test_the_table_of_names_holds():
    page = (ROOT / "docs/files.md").read_text("utf-8")
    rows = re.findall(r"^\| `(.+?)` \| `(.+?)` \| (\w+) \| `?(.+?)`? \|$", page, re.MULTILINE)
    assert len(rows) == 7
    for uri, declared, kind, name in rows:
        result = clean_result({"content": [blob(uri, {"PDF": PDF, "PNG": PNG}[kind], declared)]})
        assert (file_name(result["content"][0]) or "none") == name


def test_the_librarys_examples_run():
    names = {}
    for _, example in examples_in("library.md", "# Using it as a library", "In an SDK server"):
        exec(example, names)
    assert names["clean"]["uri"].startswith("mcp-gateway://") and names["server"].name == "crm"


def test_each_security_claim_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (TESTS / "README.md").read_text("utf-8")))
    source = "".join(path.read_text("utf-8") for path in TESTS.rglob("test_*.py"))
    assert named and named <= set(re.findall(r"def (test_\w+)", source))


@pytest.mark.parametrize(
    "page",
    [*PAGES, ROOT / "CHANGELOG.md", ROOT / "deploy/README.md", TESTS / "README.md"],
    ids=lambda page: page.relative_to(ROOT).as_posix(),
)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        text = (page.parent / (target or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.+)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]
