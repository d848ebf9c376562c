"""Rewrites an agent's strings for gateway.toml: its variables, and its literal credentials."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from mcp_gateway.agents.formats import SettingsFormat, editor_variables
from mcp_gateway.engine.secrets.discovery import Finding
from mcp_gateway.engine.secrets.redactor import Redactor

_BARE_VALUE = re.compile(r"[\w./:@%+=,?&~-]*")
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class ValueTranslator:
    """Translates strings, and collects what the env file must hold for them."""

    def __init__(self, agent: SettingsFormat, redactor: Redactor, workspace: Path | None) -> None:
        self._syntax = agent.variables
        self._redactor = redactor
        self._known = editor_variables(workspace)
        self.stored: dict[str, str] = {}
        # Variables with no default, which the agent took from its environment.
        self.inherited: set[str] = set()
        # Variables that stand for what only the agent knows, and how the agent spelt that.
        self.unknown: dict[str, str] = {}

    def translate(self, text: str, name: str, findings: Iterable[Finding] = ()) -> str:
        """Translate a string, and store the credentials that `findings` name under `name`."""
        credentials = [each.value for each in findings if each.left != "a stock value"]
        translated = ""
        for part in self._parts(text):
            if isinstance(part, str):
                piece = self._literal(part, name, credentials, is_whole=part == text)
            else:
                piece = self._reference(part)
            if translated.endswith("$") and piece.startswith(("${", "$$")):
                translated = translated[:-1] + self._store(name, "$")  # $${ would be an escape.
            translated += piece
        return translated

    def variable(self, name: str) -> str:
        """Return a reference to one of the user's variables, and record that it is needed."""
        self.inherited.add(name)
        return f"${{{name}}}"

    def env_file(self) -> str:
        """Return the env file's text. What the user has yet to set is commented out."""
        lines = [f"{name}={_quoted(value)}" for name, value in self.stored.items()]
        lines += (f"# {name}=" for name in (*sorted(self.inherited), *self.unknown))
        return "".join(f"{line}\n" for line in lines)

    def _parts(self, text: str) -> Iterator[str | re.Match[str]]:
        done = 0
        for reference in self._syntax.finditer(text) if self._syntax else ():
            yield from (text[done : reference.start()], reference)
            done = reference.end()
        yield text[done:]

    def _reference(self, reference: re.Match[str]) -> str:
        name, default, other = map(reference.groupdict().get, ("name", "default", "other"))
        if name:
            if default is None:
                return self.variable(name)
            if self._redactor.redact(reference[0]) == reference[0]:
                return f"${{{name}:-{default}}}"
            self.stored.setdefault(name, default)  # The environment beats the env file too.
            return f"${{{name}}}"
        if other in self._known:
            return _escaped(self._known[other])
        name = _variable_name(str(other))
        while self.unknown.setdefault(name, reference[0]) != reference[0]:
            name += "_"
        return f"${{{name}}}"

    def _literal(self, text: str, name: str, credentials: list[str], *, is_whole: bool) -> str:
        inside = [each for each in credentials if each in text]
        if len(inside) == 1:
            rest = text.split(inside[0])
            if all(self._redactor.redact(each) == each and each[-1:] != "$" for each in rest):
                return self._store(name, inside[0]).join(map(_escaped, rest))
        # One that is encoded, or in several pieces as a private key is, takes the text with it.
        if inside or (is_whole and credentials) or self._redactor.redact(text) != text:
            return self._store(name, text)
        return _escaped(text)

    def _store(self, name: str, value: str) -> str:
        name = _variable_name(name)
        while name in os.environ or self.stored.setdefault(name, value) != value:
            name += "_"
        return f"${{{name}}}"


def _variable_name(text: str) -> str:
    # With a prefix, because an exported GITHUB_TOKEN would silently beat the stored one.
    return "MCP_" + "_".join(re.findall(r"[A-Z0-9]+", text.upper()))


def _escaped(text: str) -> str:
    return text.replace("${", "$${")


def _quoted(value: str) -> str:
    return value if _BARE_VALUE.fullmatch(value) else f'"{value.translate(_ESCAPES)}"'
