"""The other gateways, each in an environment of its own."""

import shlex
import subprocess
import sys
import venv
from pathlib import Path

from benchmarks.programs import BARE, PORT

FOLDER = Path(__file__).parents[1] / ".tools" / "peers"
VERSIONS = {"fastmcp": "4.2.10", "mcp-proxy": "0.13.0", "supergateway": "4.0.0"}

_FASTMCP = """
import sys
from fastmcp.client.transports import StdioTransport
from fastmcp.server import create_proxy

port, command, *args = sys.argv[1:]
where = {"transport": "http", "host": "127.0.0.1", "port": int(port)} if port else {}
create_proxy(StdioTransport(command, args)).run(show_banner=False, log_level="error", **where)
"""


def _home(name: str) -> Path:
    return FOLDER / f"{name}-{VERSIONS[name]}"


def install() -> None:
    for name, version in VERSIONS.items():
        home = _home(name)
        if (home / "installed").exists():
            continue
        print(f"Installing {name} {version} ...", file=sys.stderr)
        if name == "supergateway":
            flags = ["--ignore-scripts", "--no-audit", "--no-fund"]
            command = ["npm", "install", "--prefix", str(home), *flags, f"{name}@{version}"]
        else:
            venv.create(home, with_pip=True)
            command = [str(home / "bin/pip"), "install", "--quiet", f"{name}=={version}"]
        subprocess.run(command, check=True, stdout=sys.stderr)
        (home / "installed").touch()


def _fastmcp(port: str) -> list[str]:
    return [str(_home("fastmcp") / "bin/python"), "-c", _FASTMCP, port, *BARE]


# The other two cannot put stdio in front of stdio.
ON_STDIO = {"FastMCP": _fastmcp("")}
ON_HTTP = {
    "FastMCP": _fastmcp(PORT),
    "mcp-proxy": [
        str(_home("mcp-proxy") / "bin/mcp-proxy"),
        *["--port", PORT, "--log-level", "ERROR", "--", *BARE],
    ],
    "supergateway": [
        *["node", str(_home("supergateway") / "node_modules/supergateway/dist/index.js")],
        *["--stdio", shlex.join(BARE), "--outputTransport", "streamableHttp", "--stateful"],
        *["--port", PORT, "--logLevel", "none"],
    ],
}
