import argparse
from functools import partial

from mcp_gateway.cli.source import add_source, open_gateway
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.fronts.http.host import listen, serve_http
from mcp_gateway.system import loop

EXAMPLES = """\
mcp-gateway serve -- npx -y @modelcontextprotocol/server-filesystem ~/Documents
mcp-gateway serve --host 0.0.0.0 --port 8080 -c gateway.toml"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    parser.add_argument("--port", type=int, default=8000, help="default: %(default)s; 0 for any")
    parser.add_argument(
        "--allow-anonymous",
        action="store_true",
        help="listen beyond loopback although no client has a token",
    )
    add_source(parser, log_level="info")


def execute(arguments: argparse.Namespace) -> int:
    if not 0 <= arguments.port <= 65535:
        raise ConfigError("--port must be between 0 and 65535.")
    gateway = open_gateway(arguments)
    settings = gateway.config.settings
    if settings.inline.enabled and arguments.allow_anonymous and not settings.clients:
        raise ConfigError("With inline servers and no [clients], it would be an open proxy.")
    may_be_public = bool(settings.clients) or arguments.allow_anonymous
    with listen(arguments.host, arguments.port, may_be_public=may_be_public) as listener:
        loop.allow_many_connections()
        loop.run(partial(serve_http, gateway, listener, arguments.host))
    return 0
