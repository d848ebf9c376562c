import re
import shlex
import tomllib
from dataclasses import asdict

import pytest

from mcp_gateway.config.files import FileSettings
from mcp_gateway.layers.delivery.agents import AGENTS
from tests.support.node import program
from tests.support.setups import SAMPLES, TESTS, cli

PAGE = (TESTS.parent / "docs" / "delivery.md").read_text("utf-8")


def example(language):
    return re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1]


def test_the_settings_shown_are_the_defaults(lab):
    shown = tomllib.loads(example("toml"))["files"]
    assert shown | {"rewrite_uris": True} == asdict(FileSettings())
    assert cli("check", "-c", lab.config(files=shown)).returncode == 0


def test_the_table_of_agents_is_the_one_in_use():
    rows = re.findall(r"^\|[^|]+\| `([\w-]+)` \|([^|]*)\| (\w+) \|$", PAGE, re.MULTILINE)
    assert {name: (len(types.split()), evidence) for name, types, evidence in rows} == {
        name: (len(agent.native), agent.evidence) for name, agent in AGENTS.items()
    }


@pytest.mark.external
def test_the_command_shows_a_document_as_text():
    words = shlex.split(example("sh"))
    server = [*program("server-filesystem"), words[-1]]
    done = cli(*words[1 : words.index("npx")], *server, cwd=SAMPLES)
    assert done.stdout.startswith("memo.docx") and "crimson lynx memo" in done.stdout
