"""Starting gateways, servers and agents for a test."""

import itertools
import json
import os
import re

from tests.support.agents import Process, StdioAgent
from tests.support.http_agents import SseAgent, StreamableAgent
from tests.support.setups import GATEWAY, SCRIPTED_HTTP, SECRET, scripted, write_config

PATHS = {"sse": "/sse", "http": "/mcp"}


class Lab:
    """Starts processes, and ends them with the test."""

    def __init__(self, folder, cleanup):
        self.folder = folder
        self.cleanup = cleanup
        self._numbers = itertools.count()

    def start(self, command, env=None, **options):
        process = Process(list(map(str, command)), env=os.environ | (env or {}), **options)
        self.cleanup.callback(process.close)
        return process

    def config(self, **settings):
        """By default: one scripted server, which has SECRET in its environment."""
        settings.setdefault("servers", {"s": scripted(env={"API_TOKEN": SECRET})})
        return write_config(self.folder / f"gateway{next(self._numbers)}.toml", settings)

    def attach(self, *arguments, env=None, cwd=None, **options):
        """An agent on `run ARGUMENTS`, which has not greeted it yet."""
        return StdioAgent(self.start([*GATEWAY, "run", *arguments], env, cwd=cwd), **options)

    def run(self, era="handshake", name="test-agent", **settings):
        """An agent that has greeted `run` with these settings."""
        agent = self.attach("-c", self.config(**settings), era=era, name=name)
        assert "result" in (greeting := agent.open()), greeting
        return agent

    def remote(self, *flags, command=SCRIPTED_HTTP, answers=None, **options):
        """A server on HTTP. Its `url` has no path."""
        answering = ["--answers", json.dumps(answers)] if answers else []
        process = self.start([*command, *flags, *answering], **options)
        process.port = int(process.logged("port ").split()[1])
        process.url = f"http://127.0.0.1:{process.port}"
        return process

    def server(self, transport, *flags, answers=None):
        """The table for a scripted server that has SECRET among its settings."""
        if transport == "stdio":
            return scripted(*flags, answers=answers, env={"API_TOKEN": SECRET})
        url = self.remote(*flags, answers=answers).url + PATHS[transport]
        return {"url": url, "headers": {"X-Api-Key": SECRET}}

    def serve(self, *flags, env=None, **settings):
        """`serve` with these settings. Its `url` has no path."""
        command = [*GATEWAY, "serve", "--port", 0, *flags, "-c", self.config(**settings)]
        process = self.start(command, env)
        process.port = int(re.search(r":(\d+) \(", process.logged("listening on"))[1])
        process.url = f"http://127.0.0.1:{process.port}"
        return process

    def visit(self, gateway, transport="http", folder="", **options):
        """An agent on a running `serve`, which has not greeted it yet."""
        kind = SseAgent if transport == "sse" else StreamableAgent
        agent = kind(gateway.url + folder + PATHS[transport], **options)
        agent.process = gateway
        self.cleanup.callback(agent.close)
        return agent

    def connect(self, gateway, transport="http", **options):
        agent = self.visit(gateway, transport, **options)
        assert "result" in (greeting := agent.open()), greeting
        return agent

    def through(self, transport, era="handshake", **settings):
        """An agent that has greeted a new gateway over this transport."""
        if transport == "stdio":
            return self.run(era, **settings)
        return self.connect(self.serve(**settings), transport, era=era)
