"""Judges what a call does by the words of its tool's name."""

from mcp_gateway.core.messages import Json
from mcp_gateway.engine.secrets.vocabulary import word_set
from mcp_gateway.engine.write_back import places
from mcp_gateway.engine.write_back.places import Role

_EDITING = word_set("write edit editor replace patch save insert append prepend overwrite modify")
_STORING = word_set("create add put update upsert set apply push commit deploy")
_MAKING = word_set("create add post send submit publish share")
_REMARKS = word_set("comment review reply")
_UPDATING = word_set("update upsert edit")
_READING = word_set("read cat view content")
_ADDING = word_set("append insert prepend")
_FILES = word_set("file object content blob document text note notebook line commit")
# Such a tool takes a path, but its result or its text is not that file's.
_NOT_OF_A_FILE = word_set(
    "search grep find list comment review issue message thread discussion reply request draft"
)
_ENTERING = word_set("activate switch change set select")
_FOLDERS = word_set("project dir workspace cwd context cluster account team")
_FETCHING = word_set("get list fetch search find query describe show retrieve lookup inspect")
# These say nothing of what kind of record a tool is about.
_GENERAL = word_set("record item row entry resource data value detail info api by id all one")
_NO_KINDS = _EDITING | _STORING | _MAKING | _READING | _FETCHING | _GENERAL


class Action:
    """A tool's words, with those of an argument such as `command: "create"`."""

    def __init__(self, tool: str, arguments: Json) -> None:
        manners = places.scalars_in(arguments, Role.MANNER).values()
        self._last_word = places.last_word_of(tool[:128])
        self._words = {word for name in (tool, *manners) for word in places.words_of(name[:128])}

    @property
    def is_about_files(self) -> bool:
        """Whether a path that it takes may be of the file that it reads or writes."""
        if "replace" in self._words:
            return True
        makes_something_else = self._has(_MAKING) and not self._has(_FILES | _EDITING)
        return not (self._has(_NOT_OF_A_FILE) or (makes_something_else and len(self._words) > 1))

    @property
    def edits_files(self) -> bool:
        """Whether it surely writes the file that it names."""
        stores_a_file = self._has(_STORING) and self._has(_FILES)
        return self.is_about_files and (self._has(_EDITING) or stores_a_file)

    @property
    def reads_text(self) -> bool:
        """Whether its result is surely the text of the file that it names."""
        return self._has(_READING) and not self._has({"info", "metadata", "media"})

    @property
    def updates(self) -> bool:
        """Whether it surely replaces what a record held."""
        return self._has(_EDITING | _UPDATING | {"put", "set"}) and not self.makes

    @property
    def makes(self) -> bool:
        """Whether it makes something new, such as a comment on the record that it names."""
        return self._has(_MAKING | _REMARKS | {"insert", "clone"}) and not self._has(_UPDATING)

    @property
    def stores(self) -> bool:
        return self._has(_EDITING | _STORING)

    def has_kind_of(self, tool: str) -> bool:
        """Tell whether another tool may be about the same kind of record, going by their nouns."""
        own, other = self._words - _NO_KINDS, set(places.words_of(tool[:128])) - _NO_KINDS
        return not (own and other and own.isdisjoint(other))

    @property
    def appends(self) -> bool:
        return self._has(_ADDING)

    @property
    def switches_context(self) -> bool:
        """Whether a relative path, or a record's name, may mean another one after it."""
        return self._has({"cd", "chdir"}) or (self._has(_ENTERING) and self._last_word in _FOLDERS)

    def _has(self, words: set[str] | frozenset[str]) -> bool:
        return not self._words.isdisjoint(words)
