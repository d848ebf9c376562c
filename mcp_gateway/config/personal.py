"""What `login = "per-person"` needs of the other settings."""

from collections.abc import Iterable, Iterator
from urllib.parse import urlsplit

from mcp_gateway.config.hosting import is_safe_url
from mcp_gateway.config.resolved import Server
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.errors import ConfigError


def check(settings: Settings, servers: Iterable[Server]) -> None:
    problems = [
        f"{server.place}.login: {problem}"
        for server in servers
        if server.login == "per-person"
        for problem in _problems(settings, server)
    ]
    if problems:
        raise ConfigError("\n".join(problems))


def _problems(settings: Settings, server: Server) -> Iterator[str]:
    if settings.auth is None or not settings.auth.client_id:
        yield "needs [auth] with a client_id, with which the gateway signs a person's browser in."
    if server.url is None:
        yield "only a server with a url has a login, so it cannot go with command or shared."
    elif not server.problem:
        if not is_safe_url(server.url):
            yield "people's tokens go only to a url with https://, or to a loopback address."
        if "authorization" in map(str.lower, server.headers) or "@" in urlsplit(server.url).netloc:
            yield "remove its Authorization header, or the password in its url. That is not theirs."
