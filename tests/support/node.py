"""The official Node programs, which .ci/external installs."""

import json
import subprocess

from tests.support.agents import PATIENCE
from tests.support.setups import TESTS

FOLDER = TESTS / "external" / "node"


def program(package):
    return ["node", str(FOLDER / "node_modules/@modelcontextprotocol" / package / "dist/index.js")]


def typescript_client(sdk, *calls, **target):
    """Make each (tool, arguments) call. Returns the tool names and the results."""
    calls = [{"name": name, "arguments": arguments} for name, arguments in calls]
    command = ["node", FOLDER / "client.js", json.dumps({"sdk": sdk, "calls": calls, **target})]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=PATIENCE * 2)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
