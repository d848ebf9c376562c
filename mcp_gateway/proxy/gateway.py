"""Holds what all of a process's connections share.

The `Gateway` owns the settings and the known secrets. A `Client` owns what is remembered of one
caller. A connection is one session, or one client's stateless requests: it has a stack of its own,
and owns its links, their children, and the secrets learned from them.
"""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING, ClassVar

from mcp_gateway.config.pins import LockFile, lock_path
from mcp_gateway.config.resolved import Config
from mcp_gateway.config.servers import resolve_path
from mcp_gateway.core.backoff import FailedStarts
from mcp_gateway.core.call import Caller
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.logs import log
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.tag_key import load_tag_key, load_tag_key_of
from mcp_gateway.proxy.audit import AuditLog, Observer
from mcp_gateway.proxy.client import Client
from mcp_gateway.proxy.outbound import OutboundCheck
from mcp_gateway.proxy.turns import Turns

if TYPE_CHECKING:
    from mcp_gateway.proxy.store import Store


class Gateway:
    """The settings, secrets and workers that every client shares."""

    is_hosted: ClassVar[bool] = False

    def __init__(self, config: Config) -> None:
        self.use(config)
        self.redactor = config.new_redactor()
        self.workers = Turns(config.settings.files.workers)
        self.observers: list[Observer] = []
        self.failed_starts: defaultdict[str, FailedStarts] = defaultdict(FailedStarts)
        # Under `run`, its name in the record that `status` reads.
        self.recorded_as: str | None = None
        # Reads the settings anew. Under `serve` there is none: a reload brings them.
        self.load_config: Callable[[], Config] | None = None
        # Given an agent and the name of gateway_call_tool, makes the test for a tool that the
        # agent's own settings restrict. Only `run` can see those.
        self.load_tool_rules: Callable[[str, str], Callable[[Json], bool]] | None = None
        self._open_files(config)

    @cached_property
    def store(self) -> "Store":
        """The store in which calls and answered questions are counted."""
        from mcp_gateway.proxy.store import MemoryStore

        return MemoryStore()

    def new_client(self, caller: Caller, scope: str = "") -> Client:
        """Make what remembers a caller. Under another `scope`, the same one is a client apart."""
        if caller.is_local:
            return Client(caller, tags=Tags(load_tag_key))
        return Client(caller, tags=Tags(partial(load_tag_key_of, caller.name, scope)))

    def check_file_access(self, caller: Caller, server: str) -> None:
        """Raise RefusedError if the caller may no longer read the files that this server sent."""

    def reload(self, config: Config) -> None:
        """Take new settings, secrets and files. If it raises ConfigError, it has taken none."""
        redactor = config.new_redactor()
        self._open_files(config)
        self.use(config)
        self.redactor.update_settings(redactor)
        for starts in self.failed_starts.values():  # The new settings may be their mend.
            starts.clear()

    def latest_config(self) -> Config | None:
        """Read the settings as they are now written, which blocks. None if they are not valid."""
        try:
            return self.load_config() if self.load_config else self.config
        except ConfigError as error:
            log.warning("no may_receive applies, since the settings are not valid: %s", error)
            return None

    def use(self, config: Config) -> None:
        """Set the settings that calls read from now on. The known secrets stay as they are."""
        self.config = config
        self.outbound = OutboundCheck(config)

    def _open_files(self, config: Config) -> None:
        lock, audit_log = None, None
        observers = [each for each in self.observers if not isinstance(each, AuditLog)]
        if config.path is not None:
            lock = LockFile(lock_path(config.path, config.wrapped))
            lock.read()  # A damaged one stops the gateway now, rather than every call.
            if config.settings.audit.file is not None:
                path = resolve_path(config.settings.audit.file, config.path.parent)
                observers.append(audit_log := AuditLog(path))
        self.lock, self.audit_log, self.observers = lock, audit_log, observers
