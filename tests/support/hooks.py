"""Playing an agent's part before its installed hooks.

hook_events.json has an event for each stage. Those of Codex 0.177.3, Gemini CLI 0.72.0 and Copilot
CLI 1.0.102 were recorded, and those of Cursor and VS Code follow their documents.
"""

import json
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.agent_files import Home, data_of
from tests.support.agents import PATIENCE
from tests.support.setups import TESTS

EVENTS = (TESTS / "agents" / "hook_events.json").read_text()
PLACES = {
    "claude-code": ".claude/skills/mcp-gateway/hooks/register.js",
    "opencode": ".config/opencode/plugins/mcp-gateway.js",
    "codex": ".codex/hooks.json",
    "gemini": ".gemini/settings.json",
    "copilot": ".copilot/hooks/mcp-gateway.json",
    "cursor": ".cursor/hooks.json",
    "vscode": ".copilot/hooks/mcp-gateway-vscode.json",
}
SHELLS = {
    "claude-code": "Bash",
    "opencode": "bash",
    "codex": "Bash",
    "gemini": "run_shell_command",
    "copilot": "bash",
    "cursor": "Shell",
    "vscode": "run_in_terminal",
}


def leaves(value):
    """Yield each (key, scalar) in a JSON value."""
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from leaves(item) if isinstance(item, dict | list) else [(key, item)]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def has_closed_its_files(process):
    """A dying process has no working folder some time before its last thread frees its sockets."""
    try:
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except (psutil.Error, OSError):
        return True


class HookedHome(Home):
    """A home with a project in it. Its helper ends with the test."""

    def __init__(self, lab):
        super().__init__(lab)
        self.project = self.folder / "project"
        self.project.mkdir()
        self.helper_folder = lab.folder / "state/mcp-gateway/helper-v1"
        lab.cleanup.callback(self.kill_helper)

    def helpers(self):
        found = []
        for each in psutil.process_iter():
            with suppress(psutil.Error, OSError):  # Older versions let the second through.
                if each.cwd() == str(self.helper_folder) and "-m" in each.cmdline():
                    found.append(each)
        return found

    def kill_helper(self):
        helpers = self.helpers()
        for each in helpers:
            with suppress(psutil.Error):
                each.kill()
        wait_until(lambda: all(map(has_closed_its_files, helpers)))

    def command(self, agent, stage):
        """The command line that `install` gave the agent."""
        path = self.folder / PLACES[agent]
        if path.suffix == ".js":
            setup = json.loads(re.search(r"const SETUP = (.*);", path.read_text())[1])
            return [*setup["command"], stage]
        commands = (x for key, x in leaves(data_of(path)) if key in ("command", "bash"))
        return ["sh", "-c", next(each for each in commands if each.endswith(f"{agent} {stage}"))]

    def event(self, agent, stage, tool, arguments):
        event = json.loads(EVENTS.replace("HOME", str(self.folder)))[agent][stage]
        for key in event.keys() & {"tool", "tool_name", "toolName"}:
            event[key] = tool
        for key in event.keys() & {"input", "tool_input", "toolArgs"}:
            event[key] = arguments
        return event

    def send(self, agent, stage, event, env=None):
        data = event if isinstance(event, bytes) else json.dumps(event).encode()
        options = {"capture_output": True, "timeout": PATIENCE, "env": env}
        done = subprocess.run(self.command(agent, stage), input=data, **options)
        assert done.returncode == (agent == "cursor" and done.stdout == b"{}"), done
        return json.loads(done.stdout)

    def before(self, agent, tool, **arguments):
        return self.send(agent, "before", self.event(agent, "before", tool, arguments))

    def after(self, agent, output, tool=None, arguments=None, env=None, **more):
        arguments = arguments or {"command": "make"}
        event = self.event(agent, "after", tool or SHELLS[agent], arguments) | more
        if agent == "gemini":
            event["tool_response"]["llmContent"] = output
        elif agent == "copilot":
            event["toolResult"]["textResultForLlm"] = output
        else:
            event["tool_response" if agent == "codex" else "output"] = output
        return self.send(agent, "after", event, env)

    def shown(self, agent, output, *arguments, **more):
        """What the model gets for a tool's output."""
        answer = dict(leaves(self.after(agent, output, *arguments, **more)))
        if "file_path" in answer:
            return Path(answer["file_path"]).read_text()
        keys = ("output", "document", "reason", "textResultForLlm")
        return next((answer[key] for key in keys if key in answer), output)

    def write(self, name, text):
        return self.save(f"project/{name}", text)


def refusal(answer):
    """The reason for which an answer stops a call, in any agent's form, or None."""
    fields = dict(leaves(answer))
    if "deny" not in fields.values():
        return None
    keys = ("reason", "permissionDecisionReason", "agent_message")
    return next(fields[key] for key in keys if key in fields)
