"""Calls one tool, and shows the result as an agent would get it."""

import argparse
import difflib
from functools import partial
from pathlib import Path

from mcp_gateway.cli import agent, results, terminal
from mcp_gateway.cli.source import open_gateway
from mcp_gateway.config.options import add_server_options
from mcp_gateway.config.resolved import Server
from mcp_gateway.core import codec, tool_names
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.messages import PROGRESS, Json, field, objects, strings
from mcp_gateway.proxy.gateway import Gateway

EXAMPLES = """\
mcp-gateway call read_media_file path=report.pdf --save out -c gateway.toml
mcp-gateway call search query=invoices limit=5 --json --url https://crm.example/mcp"""

_MAX_REFERENCES = 4


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("tool", metavar="TOOL")
    parser.add_argument(
        "pairs",
        nargs="*",
        default=[],
        metavar="KEY=VALUE",
        help="VALUE is JSON, unless the tool's schema says string",
    )
    parser.add_argument("--json", action="store_true", help="print the whole result as JSON")
    parser.add_argument("--save", type=Path, metavar="DIR", help="save its files; never overwrites")
    add_server_options(parser, log_level="error")


def execute(arguments: argparse.Namespace) -> int:
    """Make the call. Exit with 1 if it fails, or its result is an error."""
    if not all("=" in pair for pair in arguments.pairs):
        raise ConfigError("Write each argument as KEY=VALUE. A server's command goes after --.")
    values = dict(pair.split("=", 1) for pair in arguments.pairs)
    gateway = open_gateway(Gateway, arguments)
    try:
        result = agent.run_until_stopped(_call, gateway, arguments.tool, values)
    except agent.CallFailedError as failure:
        terminal.show_error(str(failure))
        return 1
    files, settings = results.files_in(result, gateway.redactor), gateway.config.settings.files
    if arguments.json:
        terminal.show_json(result)
    else:
        results.show(result, files)
        if files and settings.deliver == settings.agent == "auto":
            terminal.show_hint(
                "To see files as a model gets them, add --deliver text or --agent NAME."
            )
    for file, _ in files if arguments.save else ():
        try:
            terminal.show_hint(f"Saved {results.save(file, arguments.save)}")
        except OSError as error:
            terminal.show_error(f"Cannot save into {arguments.save}: {error.strerror}.")
            return 1
    return 1 if result.get("isError") else 0


async def _call(gateway: Gateway, name: str, values: dict[str, str]) -> Json:
    with terminal.spinner("Connecting") as set_status:

        async def on_notification(notification: Json) -> None:
            if notification["method"] == PROGRESS:
                params = field(notification, "params")
                total = f" of {params['total']}" if "total" in params else ""
                progress = params.get("message") or params.get("progress")
                set_status(f"Calling {name}: {progress}{total}")

        server = _server_of(gateway, name)
        async with agent.connect(gateway, server) as session:
            shown = partial(gateway.config.tool_name, server)
            tools = {shown(str(tool.get("name"))): tool for tool in await session.list_tools()}
            if name not in tools:
                raise _no_such_tool(gateway, server, name, list(tools))
            schema = field(tools[name], "inputSchema")
            typed = {key: _parse(key, text, schema) for key, text in values.items()}
            set_status(f"Calling {name}")
            params = {
                "name": tools[name]["name"],
                "arguments": typed,
                "_meta": {"progressToken": 1},
            }
            return await session.request("tools/call", params, on_notification)


def _no_such_tool(gateway: Gateway, server: Server, name: str, tools: list[str]) -> Exception:
    causes = f"There is no tool {gateway.redactor.redact(name)}"
    if server.deny or server.allow is not None:
        causes += f", or the rules in [{server.place}] withhold it"
    if gateway.lock is not None and gateway.lock.path.exists():
        causes += ", or it is not pinned as it now is"
    nearest = difflib.get_close_matches(name, tools, n=1, cutoff=0.5)
    hint = f"Did you mean {nearest[0]}?" if nearest else "`check` lists the tools."
    return agent.CallFailedError(f"{causes}. {hint}")


def _server_of(gateway: Gateway, tool: str) -> Server:
    """Find a tool's server by its prefix, so that no other has to be started."""
    servers = list(gateway.config.servers.values())
    by_prefix = {server.tool_prefix: server for server in servers}
    server = by_prefix.get(tool_names.split(tool)[0]) or by_prefix.get("")
    if len(servers) > 1 and server is None:
        starts = ", ".join(prefix + tool_names.SEPARATOR for prefix in by_prefix)
        raise agent.CallFailedError(
            f"With several servers, a tool's name starts with one of: {starts}"
        )
    return server or servers[0]


def _parse(key: str, text: str, schema: Json) -> object:
    """Read an argument as JSON, unless its schema allows only a string."""
    types = _types(field(schema, "properties", key), schema)
    if "string" in types and types <= {"string", "null"}:
        return text
    try:
        return codec.decode(text.encode(errors="replace"))
    except ValueError:
        if types and "string" not in types:
            expected = " or ".join(sorted(types))
            raise ConfigError(f"The value of {key} must be JSON of type {expected}.") from None
        return text


def _types(schema: Json, root: Json, depth: int = 0) -> set[str]:
    """Collect the JSON types that a schema allows, through its choices and references."""
    declared = schema.get("type", [])
    types = set(map(str, declared if isinstance(declared, list) else [declared]))
    if any(strings([schema.get("enum"), schema.get("const")])):
        types.add("string")
    choices = [each for key in ("anyOf", "oneOf", "allOf") for each in objects(schema.get(key))]
    if "$ref" in schema:
        choices.append(field(root, *str(schema["$ref"]).split("/")[1:]))
    for choice in choices if depth < _MAX_REFERENCES else ():
        types |= _types(choice, root, depth + 1)
    return types
