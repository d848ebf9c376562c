"""The README and the manual say what the product does."""

import json
import re
import shlex
import tomllib
from dataclasses import asdict

import pytest

from mcp_gateway import clean_result
from mcp_gateway.config.schema import Settings
from tests.support.agent_files import examples_in
from tests.support.setups import PDF, PNG, TESTS, blob, cli, file_name

ROOT = TESTS.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page, language):
    return [text for kind, text in examples_in(ROOT / page) if kind == language]


def test_the_readme_shows_the_demos_real_output():
    tag = re.compile(r"REDACTED:\w+")  # It differs by run.
    (shown,) = examples("README.md", "text")
    assert tag.sub("", shown) == tag.sub("", cli("demo").stdout)


def test_the_readmes_snippet_starts_a_gateway(lab):
    (entry,) = json.loads(examples("README.md", "json")[0])["mcpServers"].values()
    own = entry["args"][1 : entry["args"].index("--") + 1]
    server = lab.server("stdio")
    assert "result" in lab.attach(*own, server["command"], *server["args"]).open()


@pytest.mark.parametrize(
    "example",
    [*examples("docs/configuration.md", "toml"), *examples("docs/hosting.md", "toml")],
    ids=lambda text: text.split()[0],
)
def test_each_example_of_settings_is_accepted(tmp_path, example):
    (tmp_path / ".env").write_text("CRM_KEY=fake-key-01\nCRM_TOKEN=fake-token-01\n")
    (path := tmp_path / "gateway.toml").write_text(f'{example}\n[servers.extra]\ncommand = "x"\n')
    done = cli("run", "-c", path, input="", env={"CI_TOKEN": "fake-token-02"})
    assert (done.returncode, done.stderr) == (0, "")


def test_the_defaults_shown_are_the_defaults():
    defaults = json.loads(json.dumps(asdict(Settings())))
    defaults["serve"] = {key: each for key, each in defaults["serve"].items() if each is not None}
    shown = tomllib.loads(
        examples("docs/configuration.md", "toml")[1] + examples("docs/hosting.md", "toml")[1]
    )
    assert all(table.items() <= defaults[name].items() for name, table in shown.items())
    assert all(shown[name] == defaults[name] for name in ("redact", "limits", "serve"))


@pytest.mark.parametrize("page", ["docs/hosting.md", "docs/security.md"])
def test_each_command_line_is_understood(tmp_path, page):
    (line,) = examples(page, "sh")
    assert "gateway.toml: cannot be read" in cli(*shlex.split(line)[1:], cwd=tmp_path).stderr


def test_the_table_of_names_holds():
    page = (ROOT / "docs/files.md").read_text("utf-8")
    rows = re.findall(r"^\| `(.+?)` \| `(.+?)` \| (\w+) \| `?(.+?)`? \|$", page, re.MULTILINE)
    assert len(rows) == 7
    for uri, declared, kind, name in rows:
        result = clean_result({"content": [blob(uri, {"PDF": PDF, "PNG": PNG}[kind], declared)]})
        assert (file_name(result["content"][0]) or "none") == name


def test_the_librarys_examples_run():
    names = {}
    for example in examples("docs/library.md", "python"):
        exec(example, names)
    assert names["clean"]["uri"].startswith("mcp-gateway://") and names["server"].name == "crm"


def test_each_security_claim_names_a_test_that_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/security.md").read_text("utf-8")))
    source = "".join(path.read_text("utf-8") for path in TESTS.rglob("test_*.py"))
    assert named and named <= set(re.findall(r"def (test_\w+)", source))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_each_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text("utf-8")):
        text = (page.parent / (target or page.name)).read_text("utf-8")
        headings = re.findall(r"^#+ (.+)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]
