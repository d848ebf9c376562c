"""Turns an agent's list of servers into a gateway.toml and its env file."""

import argparse
import os
from contextlib import ExitStack
from pathlib import Path

from mcp_gateway.agents import formats, settings_file
from mcp_gateway.agents.translation import Translation, translate
from mcp_gateway.cli import terminal
from mcp_gateway.config.load import FILE_NAME
from mcp_gateway.core.errors import ConfigError
from mcp_gateway.core.logs import printable
from mcp_gateway.system.files import write_atomically
from mcp_gateway.system.wording import quote_command

EXAMPLES = """\
mcp-gateway import .mcp.json
mcp-gateway import ~/.codex/config.toml -o ~/mcp/gateway.toml"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE", help="an agent's list of servers")
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        default=Path(FILE_NAME),
        metavar="FILE",
        help="default: %(default)s; credentials go beside it, in a file that ends in .env",
    )


def execute(arguments: argparse.Namespace) -> int:
    """Write the new files. No file is overwritten."""
    if arguments.server_command is not None:
        raise ConfigError("import takes an agent's file, and no command.")
    source = settings_file.read(arguments.file.expanduser().absolute())
    agent = formats.recognise(source.path, source.data)
    config = arguments.output.expanduser().absolute()
    if os.path.isdir(config) or config.suffix == ".env":  # noqa: PTH112  (it raises nothing)
        raise ConfigError(f"{config}: -o takes the name of a new file, such as {FILE_NAME}.")
    env_file = config.with_suffix(".env")
    result = translate(agent, source, env_file)
    if not result.names:
        raise ConfigError("\n".join([*result.warnings, f"{source.path}: has no server to import."]))
    try:
        _create({env_file: result.env_file, config: result.config})
    except OSError as error:
        raise ConfigError(f"{config}: cannot be written: {error.strerror}.") from None
    terminal.show(f"Read {source.path} as a file of {agent.title}.")
    _report(result, config, env_file)
    return 0


def _create(files: dict[Path, str]) -> None:
    """Write all of them, or leave nothing behind."""
    try:
        contents = {path: text.encode() for path, text in files.items() if text}
    except UnicodeEncodeError:
        raise ConfigError("A setting holds half of a Unicode character. Type it again.") from None
    for path in contents:
        if path.exists() or path.is_symlink():
            raise ConfigError(f"{path}: exists already. Move it, or give another name with -o.")
    with ExitStack() as undo:
        for path, content in contents.items():
            for folder in reversed(path.parents):
                if not folder.exists():
                    folder.mkdir()
                    undo.callback(folder.rmdir)
            write_atomically(path, content, mode=0o600)
            undo.callback(path.unlink)
        undo.pop_all()


def _report(result: Translation, config: Path, env_file: Path) -> None:
    terminal.show_table(("Server", f"Name in {config.name}"), result.names.items())
    terminal.show()
    for warning in result.warnings:
        terminal.show(printable(warning), "yellow")
    if result.stored:
        names = ", ".join(result.stored)
        terminal.show(f"Credentials are in {env_file}; keep it out of version control: {names}.")
    terminal.show(f"Wrote {config}. Its servers get only basic variables and their own env.")
    terminal.show(f"Next: {quote_command('mcp-gateway', 'check', '-c', config)}")
