"""Reads a file as `gateway_read_file` would, for a person or an agent that has only a shell."""

import argparse
import shlex
from pathlib import Path

from mcp_gateway.agents.credentials import find_credentials
from mcp_gateway.cli import results, terminal
from mcp_gateway.config import load
from mcp_gateway.core.errors import GatewayError
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.engine import Engine
from mcp_gateway.engine.presenting import read_tool
from mcp_gateway.engine.profiles import SHELL_READER
from mcp_gateway.engine.secrets.tags import Tags
from mcp_gateway.engine.services import Services
from mcp_gateway.engine.state import Memory, Options, ServerOptions
from mcp_gateway.engine.tag_key import load_tag_key

EXAMPLES = """\
mcp-gateway read contract.pdf --search '"late penalty"'
mcp-gateway read sales.xlsx --sql 'SELECT region, sum(amount) FROM t1 GROUP BY 1'
mcp-gateway read contract.pdf --compare contract-v2.docx
mcp-gateway read contract.pdf --page 3 --save out"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", type=Path, metavar="FILE")
    add = parser.add_argument
    add("--search", metavar="WORDS", help='find words, or a "phrase", also in its members')
    add("--sql", metavar="QUERY", help="one SQLite query of its tables, t1, t2 and so on")
    add("--compare", type=Path, metavar="FILE", help="show what differs in this newer file")
    add("--part", type=int, metavar="N", help="a later part of the text, or of an answer")
    add("--page", type=int, metavar="N", help="one page")
    add("--text-only", action="store_true", help="with --page and --save: no image")
    add("--picture", type=int, metavar="N", help="one picture; give --save")
    add("--encoding", help="read a text file in this one, such as windows-1252")
    add("--member", metavar="N", help="a file inside it: 2, or 2.1 for one inside that")
    add("--save", type=Path, metavar="DIR", help="save the images there; never overwrites")
    add("-c", "--config", type=Path, metavar="FILE", help="a gateway.toml; default: your own")


def execute(arguments: argparse.Namespace) -> int:
    """Print the answer. Exit with 1 if there is none."""
    engine = _new_engine(arguments.config)
    try:
        blocks = _ask(engine, arguments)
        _show(engine, blocks, arguments.save)
    except GatewayError as error:
        terminal.show_error(engine.redactor.redact(str(error)))
        return 1
    except OSError as error:
        if error.filename is None:
            raise
        terminal.show_error(engine.redactor.redact(f"{error.filename}: {error.strerror}."))
        return 1
    return 0


def _new_engine(path: Path | None) -> Engine:
    config = load.without_servers(path)
    found = find_credentials("auto", config.path)  # Any agent may be the one that runs this.
    config = config.with_findings(found.findings)
    settings = config.settings
    redactor = config.new_redactor()
    for problem in found.problems:
        terminal.show_error(redactor.redact(f"Some credentials may not be masked: {problem}"))
    options = Options(settings.files, settings.limits, tags_masks=True, quotes_notes=True)
    server = ServerOptions(finds_credentials=settings.redact.found)
    return Engine(redactor, Memory(tags=Tags(load_tag_key)), options, [server])


def _ask(engine: Engine, arguments: argparse.Namespace) -> list[Json]:
    def keep(path: Path) -> str:
        return engine.keep_file(path, path.read_bytes(), SHELL_READER, Services())

    names = ("search", "sql", "part", "page", "text_only", "picture", "encoding")
    request = {name: getattr(arguments, name) for name in names}
    request["file"] = ".".join(filter(None, [keep(arguments.file), arguments.member]))
    request["text_only"] |= arguments.save is None
    command = read_tool.command_for(str(arguments.file))
    if arguments.compare:
        request["compare"] = keep(arguments.compare)
        command += f" --compare={shlex.quote(str(arguments.compare))}"
    return engine.read_file(request, SHELL_READER, Services(), tool_name=command)


def _show(engine: Engine, blocks: list[Json], folder: Path | None) -> None:
    for block in blocks:
        if block["type"] == "text":
            terminal.show(block["text"])
        elif folder is None:
            terminal.show("[An image stands here. To save it, add --save DIR.]")
        else:
            for file, _ in results.files_in({"content": [block]}, engine.redactor):
                terminal.show(
                    f"[An image stands here, and is saved at: {results.save(file, folder)}]"
                )
