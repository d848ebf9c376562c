import itertools
import os
from contextlib import ExitStack

import pytest

from tests.support.agents import Process, StdioAgent
from tests.support.setups import GATEWAY, SECRET, scripted, write_config


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture(autouse=True, scope="session")
def private_home(tmp_path_factory):
    """No test reads or writes the user's own folders, or goes through the user's proxy."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME"):
            patch.setenv(name, str(tmp_path_factory.mktemp("home")))
        patch.delenv("MCP_GATEWAY_CONFIG", raising=False)
        patch.setenv("no_proxy", "127.0.0.1,localhost")
        yield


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


@pytest.fixture
def lab(tmp_path):
    with ExitStack() as cleanup:
        yield Lab(tmp_path, cleanup)


@pytest.fixture(scope="module")
def shared_lab(tmp_path_factory):
    with ExitStack() as cleanup:
        yield Lab(tmp_path_factory.mktemp("lab"), cleanup)


@pytest.fixture(params=["handshake", "stateless"])
def era(request):
    return request.param
