"""What a call says of where its result comes from."""

from msgspec import Struct

from mcp_gateway.core.messages import Json, field, objects, strings
from mcp_gateway.rules.secrets.masks import TAGGED
from mcp_gateway.rules.secrets.vocabulary import word_set
from mcp_gateway.rules.secrets.write_back import places
from mcp_gateway.rules.secrets.write_back.places import File, Role, Scalars, Server

_MAX_FILES = 256
_READING = word_set("read cat view open content")
_FETCHING = word_set("get fetch download load show")
_ABOUT_A_FILE = word_set("info stat metadata history log blame diff")
# Such a tool takes a path, but its result or its text is not that file's.
_NOT_OF_A_FILE = word_set("search grep find list comment review issue message thread")


class Origin(Struct, frozen=True):
    """A call, reduced to what decides where its values may go back to."""

    server: str
    tool: str
    # The files that it is about, by their paths as it spelt them.
    files: dict[str, File]
    scalars: Scalars
    names_a_path: bool
    # The branch or commit that it asked for.
    version: Scalars
    # The part that it asked for. Empty for all.
    extent: Scalars
    writes: bool
    # Whether its result is all that its files now hold.
    reads_whole: bool
    # The masks in its arguments, which its result may only be repeating.
    masks: frozenset[str]


def origin_of(server: Server, request: Json) -> Origin:
    params = field(request, "params")
    if request["method"] == "resources/read":
        tool, arguments = request["method"], {"uri": params.get("uri")}
    else:
        tool, arguments = str(params.get("name")), field(params, "arguments")
    holders = [arguments, *(each for value in arguments.values() for each in objects(value))]
    scalars, words = places.scalars_in(arguments), tool_words(tool, arguments)
    files = {
        path: places.file_at(server, path, scalars | places.scalars_in(holder))
        for holder in holders[:_MAX_FILES]
        for path in places.paths_in(holder)[:_MAX_FILES]
    }
    extent = {
        name: str(value)
        for holder in holders[:_MAX_FILES]
        for name, value in holder.items()
        if value and places.role_of(name) is Role.EXTENT
    }
    writes = any(
        value and places.role_of(name) is Role.CONTENT
        for holder in holders
        for name, value in holder.items()
    )
    is_search = not writes and bool(places.scalars_in(arguments, Role.SEARCH))
    reads = bool(words & _READING or (words & _FETCHING and "file" in words))
    return Origin(
        server.name,
        tool,
        {} if is_search or not is_about_files(words) else files,
        scalars,
        bool(files),
        places.scalars_in(arguments, Role.VERSION),
        extent,
        writes,
        reads_whole=reads and not (writes or extent or words & _ABOUT_A_FILE),
        masks=frozenset(mask for text in strings(arguments) for mask in TAGGED.findall(text)),
    )


def tool_words(tool: str, arguments: Json) -> set[str]:
    """Collect the words that say what a call does: its tool's, and those of a `command` or such."""
    manners = places.scalars_in(arguments, Role.MANNER).values()
    return {word for name in (tool, *manners) for word in places.words_of(name[:128])}


def is_about_files(words: set[str]) -> bool:
    return "replace" in words or words.isdisjoint(_NOT_OF_A_FILE)
