"""The paths of `serve`, below serve.path_prefix."""

METADATA = "/.well-known/oauth-protected-resource"
ONE_SERVER = "/servers/"
# The endpoints that a client is not given itself, and the one that it is.
_GIVEN = {"/mcp/": "/mcp", "/messages": "/sse"}


def split_server(path: str) -> tuple[str | None, str]:
    """The server that a path names, if it names one, and the endpoint."""
    if not path.startswith(ONE_SERVER):
        return None, path
    name, slash, rest = path.removeprefix(ONE_SERVER).partition("/")
    return name, slash + rest


def route_of(path: str) -> str:
    """The path that the client was given, for one that it calls."""
    _, endpoint = split_server(path)
    return path.removesuffix(endpoint) + _GIVEN.get(endpoint, endpoint)
