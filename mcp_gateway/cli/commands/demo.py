"""Shows what the gateway makes of the example server, which misbehaves."""

import argparse
import sys
from itertools import zip_longest

from mcp_gateway.cli import agent, terminal
from mcp_gateway.config import load
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.core import logs, messages
from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call, Caller, Channel
from mcp_gateway.core.messages import Json, field, objects
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.context import Context
from mcp_gateway.proxy.gateway import Gateway
from mcp_gateway.proxy.stack import link

EXAMPLES = "mcp-gateway demo"

_SERVER_ARGUMENTS = ("-m", "mcp_gateway.demo.server", "--token", "fake-demo-token-0123")
# Nothing of a caller that is not local is kept in the user's folders.
_CALLER = Caller(is_local=False)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add nothing: it takes no options."""


def execute(arguments: argparse.Namespace) -> int:
    """Call each tool with and without the gateway, and print the two results side by side."""
    server = ServerSettings(command=sys.executable, args=_SERVER_ARGUMENTS)
    gateway = Gateway(load.from_command_line(server))
    logs.configure(gateway.redactor.redact, "warning")
    try:
        with terminal.spinner("Starting the example server"):
            rows = agent.run_until_stopped(_compare, gateway)
    except agent.CallFailedError as failure:
        terminal.show_error(str(failure))
        return 1
    terminal.show_table(("Case", "The server sent", "The agent gets"), rows)
    return 0


async def _compare(gateway: Gateway) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = []
    async with open_background() as background:
        direct = link(Context.create(gateway, Client(_CALLER), background), Channel())
        async with agent.connect(gateway, client=Client(_CALLER)) as session:
            await direct.exchange(agent.initialize_request(), Call(_CALLER))
            await direct.notify(messages.notification(messages.INITIALIZED))
            for tool in await session.list_tools():
                params = {"name": tool["name"], "arguments": {}}
                request = messages.new_request("tools/call", params)
                sent = field(await direct.exchange(request, Call(_CALLER)), "result")
                # The other cases are about names, which conversion would hide in a heading.
                deliver = "text" if tool["name"] == "spreadsheet" else "native"
                gateway.use(gateway.config.with_files(deliver=deliver))
                given = await session.request("tools/call", params)
                columns = [tool["description"]], *_before_and_after(sent, given)
                rows += zip_longest(*columns, fillvalue="")
    return rows


def _before_and_after(sent: Json, given: Json) -> tuple[list[str], list[str]]:
    before, after = objects(sent["content"])[0], objects(given["content"])[0]
    if before["type"] == "text":
        return before["text"].splitlines(), after["text"].splitlines()
    before = before["resource"]
    if after["type"] == "text":
        lines = objects(given["content"])[-1]["text"].splitlines()
        return [before["uri"]], [line for line in lines if not line.startswith("#") and line]
    after = after["resource"]
    name = field(after, "_meta").get("filename", "(the file, with no name)")
    if before["mimeType"] == after["mimeType"]:
        return [before["uri"]], [name]
    return [before["uri"], before["mimeType"]], [name, after["mimeType"]]
