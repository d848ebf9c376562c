"""Works out how each of an agent's servers stands. The structs are what `status --json` prints."""

import os
import shutil
import subprocess
from contextlib import suppress
from datetime import datetime
from typing import Literal

import msgspec
from msgspec import Struct

from mcp_gateway.agents import entries, launcher, wrapping
from mcp_gateway.agents.allowlist import Allowlist
from mcp_gateway.agents.entries import UnsupportedEntryError
from mcp_gateway.agents.inventory import GatewayLaunch, ListedEntry
from mcp_gateway.agents.private_paths import find_private_paths
from mcp_gateway.config import load
from mcp_gateway.config.options import load_options
from mcp_gateway.config.pins import LockFile, Pins, lock_path
from mcp_gateway.config.resolved import Config, Server
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.engine.secrets import discovery
from mcp_gateway.engine.secrets.redactor import Redactor
from mcp_gateway.links.oauth import stored
from mcp_gateway.links.programs import launch_problem
from mcp_gateway.proxy.activity import Activity, Failure
from mcp_gateway.sandbox.spawning import layout_problem
from mcp_gateway.system import isolation
from mcp_gateway.system.processes import merged
from mcp_gateway.system.wording import quote_command

_MAX_START_SECONDS = 60
_SEARCH_IS_ON = (
    "Tool search is on. The agent asks about gateway_call_tool, and not about the tool inside it."
)

Login = Literal[
    "signed in", "header", "client credentials", "client secret", "client certificate", "none"
]


class Protection(Struct):
    """What holds for one server behind the gateway. None is for what it does not have."""

    server: str
    login: Login | None
    pinned_tools: int | None
    has_sandbox: bool
    # Whether it masks the credentials that it finds, besides the known ones.
    masks_found: bool
    has_tool_rules: bool


class RecentActivity(Struct):
    """The activity record's totals for one entry."""

    last_used: datetime
    last_error: Failure | None
    calls: int = 0
    files_converted: int = 0
    credentials_masked: int = 0
    writes_refused: int = 0
    calls_denied: int = 0
    # How often its list of tools was cut short, with a search for the rest.
    lists_searched: int = 0


class Health(Struct):
    """How one entry of an agent's file stands."""

    label: str
    is_wrapped: bool = False
    is_turned_off: bool = False
    # What [wrapped.NAME] and --name call it.
    name: str | None = None
    # None if that cannot be told.
    starts: bool | None = None
    # Whether --start tried it, so that `starts` is what happened.
    was_tried: bool = False
    warnings: list[str] = msgspec.field(default_factory=list, name="notes")
    protections: list[Protection] = []
    recent: RecentActivity | None = None


class HealthChecker:
    """Looks at entries without running them, unless asked to and they are the user's own."""

    def __init__(self, record: list[Activity], *, starts_servers: bool) -> None:
        self._record = {(each.agent, each.name): _recent(each) for each in record}
        self._starts_servers = starts_servers
        self._users_settings = load.wrapped_path(None)
        # An entry's variables are filled in from here, also in a path that an error then quotes.
        found = discovery.in_variables("", os.environ)
        self._redactor = Redactor(each.value for each in found if each.left is None)

    def check(self, listed: ListedEntry) -> Health:
        """Check one entry. Its label and warnings are masked."""
        health = self._check_unmasked(listed)
        health.label = self._redactor.redact(health.label)
        health.warnings = list(map(self._redactor.redact, health.warnings))
        return health

    def _check_unmasked(self, listed: ListedEntry) -> Health:
        health = Health(listed.label, is_turned_off=entries.is_turned_off(listed.entry))
        try:
            launch = listed.launch()
        except UnsupportedEntryError:
            return health
        if launch is None:
            return health
        health.is_wrapped = True
        try:
            health.name = launch.arguments().name
            if health.is_turned_off:
                return health
            self._check_settings(health, listed, launch)
        except ConfigError as error:
            if launch.is_uncertain:
                health.warnings.append(f"Only {listed.agent.title} knows {launch.unknown[0]}.")
            else:
                health.starts = False
                health.warnings.append(str(error))
                if listed.agent.withholds_environment and "is not set" in str(error):
                    health.warnings.append(
                        f"{listed.agent.title} withholds your environment, so use the env_file."
                    )
        for problem in filter(None, (_gateway_problem(listed, launch), _list_problem(listed))):
            health.starts = False
            health.warnings.append(problem)
        if health.starts is not False and (ban := _evaded_ban(listed)):
            health.warnings.append(ban)
        elif health.starts and self._starts_servers:
            if not listed.is_users_own:
                health.warnings.append("It was not started: anyone may have written its file.")
            elif launch.unknown:
                known_only = f"only {listed.agent.title} knows {launch.unknown[0]}"
                health.warnings.append(f"It was not started: {known_only}.")
            else:
                _start(health, launch)
        return health

    def _check_settings(self, health: Health, listed: ListedEntry, launch: GatewayLaunch) -> None:
        arguments = launch.arguments()
        with launch.simulated():
            config = load_options(arguments, trust_working_folder=False)
            health.protections = [_protection(config, each) for each in config.servers.values()]
            problems = [each.problem or launch_problem(each) for each in config.servers.values()]
            refusals = [] if any(problems) else _layout_problems(config)
        # Outside the entry's environment, whose PATH may lead to a stranger's programs.
        if any(each.has_sandbox for each in health.protections):
            missing = isolation.find_problem()
            problems += [missing] if missing else refusals
        health.recent = self._record.get((config.settings.files.agent, config.title or ""))
        has_searched = health.recent is not None and health.recent.lists_searched > 0
        search = config.settings.hub.search
        if search == "on" or (search == "auto" and has_searched):
            health.warnings.append(_SEARCH_IS_ON)
        if config.title is None:
            health.warnings.append(
                "It has no --name, so it takes no settings and is not counted. "
                "`install --upgrade` gives one to the entries that install wrote."
            )
        elif not config.settings.status.record:
            health.warnings.append("It is not counted: status.record is false.")
        if config.wrapped and not arguments.config and config.path != self._users_settings:
            health.warnings.append(
                f"It takes its settings from {config.path}, not from {self._users_settings}. "
                f"Unless you meant that, run: {_install_command(listed, '--upgrade')}"
            )
        if any(problems):
            raise ConfigError(config.new_redactor().redact("\n".join(filter(None, problems))))
        health.starts = True


def _layout_problems(config: Config) -> list[str | None]:
    if all(each.sandbox is None for each in config.servers.values()):
        return []
    servers = config.with_agent_files(find_private_paths()).servers.values()
    return [layout_problem(each, config.settings) for each in servers if each.sandbox is not None]


def _recent(activity: Activity) -> RecentActivity:
    moments = {"last_used": activity.last_used, "last_error": activity.last_error}
    return msgspec.convert({**activity.totals(), **moments}, RecentActivity)


def _protection(config: Config, server: Server) -> Protection:
    pinned = None
    if config.path is not None:
        locked = LockFile(lock_path(config.path, config.wrapped)).read()
        if locked is not None:
            pinned = len(locked.get(server.name, Pins()).tools)
    return Protection(
        server.name,
        _login(server),
        pinned,
        has_sandbox=server.sandbox is not None,
        masks_found=config.settings.redact.found if server.found is None else server.found,
        has_tool_rules=server.allow is not None or bool(server.deny),
    )


def _login(server: Server) -> Login | None:
    if server.url is None or server.problem:
        return None
    if not stored.uses_login(server):
        return "header"
    if server.oauth.grant == "client_credentials":
        return "client credentials"
    if stored.signed_in_file(server.url).exists():
        return "signed in"
    # Only the issuer can tell whether `auto` comes to client credentials.
    if server.oauth.grant == "auto" and server.oauth.client_secret:
        return "client secret"
    return "client certificate" if server.client_cert else "none"


def _gateway_problem(listed: ListedEntry, launch: GatewayLaunch) -> str | None:
    program = launch.program
    if any(each in program for each in launch.unknown):
        return None
    hint = f"Run: {_install_command(listed, '--upgrade')}"
    if shutil.which(program, path=launch.env.get("PATH")) is None:
        return f"The gateway is not at {program}. {hint if launch.is_installed else ''}".strip()
    if launch.is_installed and listed.is_users_own and not launcher.has_gateway(program):
        return f"The gateway is no longer installed in {program}. {hint}"
    return None


def _list_problem(listed: ListedEntry) -> str | None:
    allowlist = Allowlist(listed.agent, listed.path, listed.workspace)
    if (reason := allowlist.why_dropped(listed.name, listed.entry)) is None:
        return None
    undo = _install_command(listed, "--undo")
    return f"Claude Code drops it, since {reason}. To take the gateway out, run: {undo}"


def _evaded_ban(listed: ListedEntry) -> str | None:
    """Say so if the server was banned after it was wrapped, which Claude Code cannot see."""
    allowlist = Allowlist(listed.agent, listed.path, listed.workspace)
    with suppress(UnsupportedEntryError):
        if reason := allowlist.why_banned(listed.name, wrapping.unwrap(listed.agent, listed.entry)):
            undo = _install_command(listed, "--undo")
            return f"It runs only because it is wrapped: {reason}. Remove it, or run: {undo}"
    return None


def _install_command(listed: ListedEntry, action: str) -> str:
    file = [] if listed.is_users_own else ["--file", listed.path]
    return quote_command("mcp-gateway", "install", listed.agent.name, action, *file)


def _start(health: Health, launch: GatewayLaunch) -> None:
    """Start the server through `check`, which takes the options of `run` and masks its output."""
    python = launch.program if launch.is_installed else launcher.stable_python()
    health.was_tried = True
    try:
        done = subprocess.run(
            [python, *launcher.MODULE, "check", *launch.words],
            env=merged(launch.inherited, launch.variables()),
            cwd=launch.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_MAX_START_SECONDS,
        )
        health.starts, complaint = done.returncode == 0, done.stderr.strip()
    except subprocess.TimeoutExpired:
        health.starts, complaint = False, f"It gave no answer in {_MAX_START_SECONDS} s."
    if not health.starts:
        health.warnings.append(complaint.removeprefix("mcp-gateway: "))
