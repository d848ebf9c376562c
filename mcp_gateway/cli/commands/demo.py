import argparse
import sys
from collections.abc import Iterator
from functools import partial

from mcp_gateway.cli import agent, terminal
from mcp_gateway.config import load
from mcp_gateway.config.schema import ServerSettings
from mcp_gateway.core import logs, messages
from mcp_gateway.core.background import open_background
from mcp_gateway.core.call import Call, Caller, Channel
from mcp_gateway.core.messages import Json, field, objects
from mcp_gateway.demo import FAKE_TOKEN
from mcp_gateway.gateway import Gateway, link
from mcp_gateway.state.client import Client

EXAMPLES = "mcp-gateway demo"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    pass


def execute(arguments: argparse.Namespace) -> int:
    command = [sys.executable, "-m", "mcp_gateway.demo.server", "--token", FAKE_TOKEN]
    gateway = Gateway(load.in_place(ServerSettings(command=command[0], args=tuple(command[1:]))))
    logs.configure(gateway.redactor.text, "warning")
    try:
        with terminal.waiting("Starting the example server"):
            rows = agent.run_until_stopped(partial(_compare, gateway))
    except agent.CallFailed as failure:
        terminal.complain(str(failure))
        return 1
    terminal.table(("Case", "The server sent", "The agent gets"), rows)
    return 0


async def _compare(gateway: Gateway) -> list[tuple[str, str, str]]:
    rows: list[tuple[str, str, str]] = []
    async with open_background() as background:
        direct = link(gateway.new_context(Client(), background), Channel())
        async with agent.connect(gateway) as session:
            await direct.exchange(agent.handshake(), Call(Caller()))
            await direct.notify(messages.notification(messages.INITIALIZED))
            for tool in await session.tools():
                params = {"name": tool["name"], "arguments": {}}
                sent = await direct.exchange(
                    messages.new_request("tools/call", params), Call(Caller())
                )
                given = await session.request("tools/call", params)
                rows += _rows(tool["description"], field(sent, "result"), given)
    return rows


def _rows(case: str, sent: Json, given: Json) -> Iterator[tuple[str, str, str]]:
    before, after = objects(sent["content"])[0], objects(given["content"])[0]
    if before["type"] == "text":
        yield case, before["text"], after["text"]
        return
    before, after = before["resource"], after["resource"]
    yield case, before["uri"], field(after, "_meta").get("filename", "(the file, with no name)")
    if before["mimeType"] != after["mimeType"]:
        yield "", before["mimeType"], after["mimeType"]
