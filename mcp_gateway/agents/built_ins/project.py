"""Keeps the settings and credentials that apply to one agent in one project up to date."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from threading import Lock

from mcp_gateway.agents import locations
from mcp_gateway.agents.built_ins import folder, servers
from mcp_gateway.agents.built_ins.pool import Pool
from mcp_gateway.agents.credentials import find_credentials
from mcp_gateway.agents.formats import FORMATS, VSCODE
from mcp_gateway.config import load
from mcp_gateway.config.schema import Settings
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.engine.secrets.found.memory import FoundValues
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.state import Memory, Options, ServerOptions
from mcp_gateway.engine.tag_key import load_tag_key
from mcp_gateway.system.agent_files import user_files

# What the engine calls the agent's own tools.
SERVER = "default"

# Reading settings changes the process's environment.
_loading = Lock()


def stamp_of(path: Path) -> tuple[int, ...]:
    """Return what changes when a file does. It is empty if there is no such file."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Project:
    """One running agent's view. Call `refresh` before each use."""

    def __init__(self, agent: str, root: Path, variables: dict[str, str], pool: Pool) -> None:
        self.agent = agent
        self.root = root
        self.settings = Settings()
        self.servers: servers.Servers = {}
        self.tags = Tags(load_tag_key)
        self._format = FORMATS.get(agent, VSCODE)  # Copilot CLI shares its files.
        self.variables = variables
        self._pool = pool
        self.found = FoundValues()
        # How many of the pool's values that has been given.
        self._count = 0
        self._stamps: dict[Path, tuple[int, ...]] = {}
        self._secrets: tuple[str, ...] | None = None

    def refresh(self) -> None:
        """Read the files that have changed, and learn what others found. Raises ConfigError."""
        with _loading:
            if self._secrets is None or any(stamp_of(k) != x for k, x in self._stamps.items()):
                self._load()
            self.found.begin_result()
            values, self._count = self._pool.since(self._count)
            for value, is_restored in values:
                if value.decode(errors="replace") not in self.settings.redact.not_secrets:
                    self.found.adopt(value, is_restored=is_restored)

    def new_engine(self, *, restores: bool = False, is_exempt: bool = False) -> Engine:
        """Make an engine that knows the found values, and nothing of where they were shown."""
        settings = self.settings
        options = Options(
            settings.files,
            settings.limits,
            tags_masks=True,
            restores_masks=restores,
            limits_masking=True,
        )
        server = ServerOptions(SERVER, settings.redact.found and not is_exempt, is_local=True)
        redactor = self._only_known if is_exempt else self._redactor
        return Engine(redactor, Memory(tags=self.tags, found=self.found), options, [server])

    def is_exempt(self, path: Path) -> bool:
        """Tell whether the user's settings exempt a file, or a folder that it is in."""
        if not self.settings.built_ins.exempt_paths:
            return False
        real = locations.real_path(path)
        return any(
            fnmatchcase(str(each), pattern)
            for pattern in map(_absolute_pattern, self.settings.built_ins.exempt_paths)
            for each in (real, *real.parents)
        )

    def record_use(self) -> None:
        """Record the time, for `status`. A full disk must not stop the check."""
        if self.settings.status.record:
            with suppress(OSError):
                folder.record_of(self.agent).touch()

    def _load(self) -> None:
        path, agent = load.wrapped_path(None), self._format
        files = [*locations.known_files(agent), *(self.root / each for each in agent.project_files)]
        stamps = {each: stamp_of(each) for each in (path, *user_files(agent.name), *files)}
        with _added_variables(self.variables):
            credentials = find_credentials(agent.name, folder=self.root)
            secrets = credentials.values
            try:
                load.wrapped_settings(None)
                settings = load.read_secrets(path)[0] if stamps[path] else Settings()
            except ConfigError:
                if self._secrets is None:
                    raise
                # The user may be in the middle of an edit, so the last valid ones still hold.
                settings, secrets = self.settings, tuple(dict.fromkeys(self._secrets + secrets))
        if (settings, secrets) != (self.settings, self._secrets):
            self._adopt(settings, secrets)
        self.servers = servers.list_servers(agent, files)
        self._stamps = {each: stamp_of(each) for each in credentials.files} | stamps

    def _adopt(self, settings: Settings, secrets: tuple[str, ...]) -> None:
        redact = settings.redact
        redactor = Redactor(secrets, patterns=redact.patterns, not_secrets=redact.not_secrets)
        self._redactor, self._only_known = redactor, Redactor(secrets, patterns=False)
        found, self._count = FoundValues(lambda *value: self._pool.add([value])), 0
        # So that `echo $DB_PASSWORD` shows nothing.
        findings = discovery.in_variables("", self.variables) if redact.found else ()
        usable = (x for x in findings if x.left is None and x.value not in redact.not_secrets)
        found.learn([(os.fsencode(each.value), each.place) for each in usable])
        self.found, self.settings, self._secrets = found, settings, secrets


def _absolute_pattern(pattern: str) -> str:
    """Spell a pattern for real paths. A relative one matches at any depth."""
    path = Path(pattern).expanduser()
    return str(locations.real_path(path)) if path.is_absolute() else f"*/{path}"


@contextmanager
def _added_variables(variables: dict[str, str]) -> Iterator[None]:
    """Give this process an agent's variables meanwhile, since settings refer to them."""
    names = variables.keys() - os.environ.keys() - {"", *folder.PINNED_VARIABLES}
    os.environ.update({name: variables[name] for name in names})
    try:
        yield
    finally:
        for name in names:
            del os.environ[name]
