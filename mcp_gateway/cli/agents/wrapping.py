"""Putting the gateway in front of one entry, and taking it out again.

A wrapped entry holds all that it held before, so it is unwrapped from what it says now, with any
later edits, and not from a record. A remote server's URL and headers move to the entry's
environment: never to its arguments, which other users of the machine can read.
"""

import os
import re
import shutil
import sys
from copy import deepcopy
from itertools import pairwise
from typing import Any

from mcp_gateway.cli.agents import entries
from mcp_gateway.cli.agents.entries import Entry, Local, Remote, Unsupported
from mcp_gateway.cli.agents.formats import CODEX, Format
from mcp_gateway.system.private import LOCATION_VARIABLE

# -E and -P keep the server's PYTHONPATH and the working folder out of the gateway's imports.
_RUN = ["-E", "-P", "-m", "mcp_gateway", "run"]
_URL_VARIABLE = "MCP_SERVER_URL"
# What the gateway needs to connect as the agent did, and to find its logins.
SURROUNDINGS = (
    *("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "SSL_CERT_FILE", "SSL_CERT_DIR"),
    *("http_proxy", "https_proxy", "all_proxy", "no_proxy", LOCATION_VARIABLE),
)
# With any of these the agent does something for the connection that the gateway would not.
_AGENTS_OWN = (
    *("oauth", "auth", "scopes", "oauth_resource", "authProviderType", "bearer_token"),
    *("headersHelper", "http_headers_helper", "insecure", "dev", "experimental_environment"),
)
_BEARER = re.compile(r"Bearer \$\{(\w+)\}")
_HEADER_VARIABLE = re.compile(r"\$\{(\w+):-\}")


def gateway_command(*arguments: Any) -> list[Any]:
    return [sys.executable, *_RUN, *arguments]


def gateway_arguments(server: Local | Remote) -> list[Any] | None:
    """What follows `run`, if `install` wrote this entry."""
    words = server.words[1:] if isinstance(server, Local) else []
    return words[len(_RUN) :] if words[: len(_RUN)] == _RUN else None


def is_gateway(server: Local | Remote) -> bool:
    """Whether an entry starts the gateway, whoever wrote it."""
    return isinstance(server, Local) and any(
        second == "run" and re.search(r"(?:\A|[/\\])mcp[-_]gateway(?:\.exe)?\Z", str(first))
        for first, second in pairwise(server.words)
    )


def wrap(agent: Format, entry: Entry) -> Entry:
    server, wrapped = entries.read(agent, entry), deepcopy(entry)
    if (arguments := gateway_arguments(server)) is not None:
        entries.set_local(agent, wrapped, gateway_command(*arguments))  # It may have moved.
    elif is_gateway(server):
        pass
    elif own := [key for key in _AGENTS_OWN if entry.get(key)]:
        raise Unsupported(f"{agent.title} acts on its {own[0]} setting, and the gateway would not")
    elif isinstance(server, Remote):
        _wrap_remote(agent, wrapped, server)
    elif _is_command_line(agent, server.words[0]):
        raise Unsupported("its command holds a space and is no file. Move the arguments to args")
    else:
        entries.set_local(agent, wrapped, gateway_command("--", *server.words))
    return wrapped


def unwrap(agent: Format, entry: Entry) -> Entry:
    """The entry without the gateway; an equal one if `wrap` did not make it."""
    arguments, unwrapped = gateway_arguments(entries.read(agent, entry)), deepcopy(entry)
    if arguments is None or arguments[:1] == ["-c"]:
        return unwrapped
    if arguments[:1] == ["--"] and arguments[1:]:
        entries.set_local(agent, unwrapped, arguments[1:])
        return unwrapped
    server = _read_remote(arguments, entries.texts(entry, agent.env_key))
    if _is_more_than(agent, entry, server):
        raise Unsupported("it was given settings that a remote server cannot have. Remove those")
    for key in ("command", "args", "env_vars", agent.env_key):
        unwrapped.pop(key, None)
    entries.set_remote(agent, unwrapped, server)
    return unwrapped


def pass_surroundings(agent: Format, entry: Entry, *variables: str) -> None:
    """Have an agent that withholds the environment pass on what the gateway needs of it."""
    if agent is CODEX:
        if names := [*variables, *(name for name in SURROUNDINGS if name in os.environ)]:
            entry["env_vars"] = list(dict.fromkeys(names))
    elif agent.withholds_environment and LOCATION_VARIABLE in os.environ:
        entry.setdefault(agent.env_key, {})[LOCATION_VARIABLE] = os.environ[LOCATION_VARIABLE]


def _is_command_line(agent: Format, command: str) -> bool:
    """Cursor splits such a command into words."""
    has_variable = agent.variables is not None and agent.variables.match(command)
    return " " in command and not has_variable and shutil.which(command) is None


def _wrap_remote(agent: Format, entry: Entry, server: Remote) -> None:
    # `env:NAME`, because most agents would expand ${NAME} themselves or report it as missing.
    arguments, env = ["--url", f"env:{_URL_VARIABLE}"], {_URL_VARIABLE: server.url}
    if server.transport:
        arguments += ("--transport", server.transport)
    for header, value in server.headers.items():
        name = "MCP_HEADER_" + re.sub(r"[^A-Z0-9]", "_", header.upper())
        while name in env:
            name += "_"
        env[name] = value
        arguments += ("--header", f"{header}: env:{name}")
    variables = list(server.header_variables.values())
    for header, name in server.header_variables.items():
        arguments += ("--header", f"{header}: ${{{name}:-}}")
    if server.bearer_variable:
        variables.append(server.bearer_variable)
        arguments += ("--header", f"Authorization: Bearer ${{{server.bearer_variable}}}")
    if entry.get(agent.env_key) or entry.get("args"):
        raise Unsupported(f"it has a url, so its args and {agent.env_key} do nothing. Remove them")
    for key in (*entries.connection_keys(agent), "oauth"):
        entry.pop(key, None)
    if "type" in entry:
        entry["type"] = agent.local_type or "stdio"
    entries.set_local(agent, entry, gateway_command(*arguments))
    entry[agent.env_key] = env
    pass_surroundings(agent, entry, *variables)


def _read_remote(arguments: list[Any], env: dict[str, str]) -> Remote:
    def value_of(text: str) -> str:
        return env.get(text.removeprefix("env:"), text) if text.startswith("env:") else text

    options: dict[str, Any] = {}
    headers, variables, bearer = {}, {}, None
    for flag, value in zip(arguments[::2], [*map(str, arguments[1::2]), ""], strict=False):
        header, _, text = map(str.strip, value.partition(":"))
        if flag in ("--url", "--transport"):
            options[flag] = value_of(value)
        elif flag != "--header":
            raise Unsupported("its gateway was given other options. Remove those")
        elif found := _BEARER.fullmatch(text):
            bearer = found[1]
        elif found := _HEADER_VARIABLE.fullmatch(text):
            variables[header] = found[1]
        else:
            headers[header] = value_of(text)
    if options.get("--url", "env:").startswith("env:"):
        raise Unsupported(f"its URL is gone. Put it back in {_URL_VARIABLE}")
    return Remote(options["--url"], options.get("--transport"), headers, variables, bearer)


def _is_more_than(agent: Format, entry: Entry, server: Remote) -> bool:
    """Whether unwrapping would drop, or make invalid, something that the user has added."""
    used = (server.url, *server.headers.values())
    passed = (*SURROUNDINGS, server.bearer_variable, *server.header_variables.values())
    env = entries.texts(entry, agent.env_key)
    return (
        any(value not in used and name != LOCATION_VARIABLE for name, value in env.items())
        or any(name not in passed for name in entry.get("env_vars") or ())
        or (agent is CODEX and "cwd" in entry)
        or (agent is not CODEX and bool(server.bearer_variable or server.header_variables))
    )
