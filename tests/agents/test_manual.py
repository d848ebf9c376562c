import json
import sys

from mcp_gateway.config.reading import read_settings
from tests.support.agent_files import examples_in


def test_the_manuals_examples_do_what_it_says(home):
    examples = [text for language, text in examples_in("agents.md") if language != "text"]
    start, wrapping, wrapped, rules, importing, config = examples
    home.save(".config/mcp-gateway/gateway.toml", rules)
    path = home.save("cursor", start)

    def run(line):
        home.cli(*line.split("#")[0].split()[1:])
        return path.read_text()

    after_dry_run, after_wrap, after_undo = map(run, wrapping.splitlines())
    assert after_dry_run == after_undo == start
    entry = json.loads(wrapped) | {"command": sys.executable}
    assert json.loads(after_wrap)["mcpServers"] == {"docs": entry}

    assert "docs" in read_settings(home.folder / ".config/mcp-gateway/gateway.toml").wrapped

    _, after_install = map(run, importing.splitlines())
    assert (home.folder / "gateway.toml").read_text() == config
    assert list(json.loads(after_install)["mcpServers"]) == ["docs", "gateway"]
