"""Whether a placeholder would take the place of a value. Anywhere else it is only a word."""

from collections import Counter
from dataclasses import dataclass, field

from mcp_gateway.rules.secrets.write_back.memory import FileState
from mcp_gateway.rules.secrets.write_back.places import File
from mcp_gateway.rules.secrets.write_back.readings import Sighting
from mcp_gateway.rules.secrets.write_back.sites import Site, normal


@dataclass(slots=True)
class FileChange:
    """What one call takes out of a file, and what it puts in."""

    file: File
    old: list[Site] = field(default_factory=list)
    new: list[Site] = field(default_factory=list)
    # The texts that it replaces. With none, it replaces everything.
    old_texts: list[str] = field(default_factory=list)

    def new_placeholders(self, state: FileState) -> list[Site]:
        there = [*(each.site for each in state.current), *self.old]
        lines = {(each.text, each.line) for each in there}
        placeholders = (each for each in self.new if each.kind == "placeholder")
        return [each for each in placeholders if (each.text, each.line) not in lines]

    def dropped(self, state: FileState) -> list[Sighting]:
        """List the values that were shown in the file, and that the call would remove."""
        values = [each for each in state.current if not each.is_literal]
        written = Counter(each.text for each in self.new)
        if not self.old_texts:
            gone = state.counts - written
            return [each for each in values if each.site.text in gone]
        gone, old_text = Counter(each.text for each in self.old) - written, "".join(self.old_texts)
        # A pattern can match a value without quoting its mask.
        names = {normal(word) for word in old_text.replace("=", " ").split()}
        return [
            each
            for each in values
            if each.site.text in gone
            or (normal(each.site.name) in names - {""} and each.site.text not in written)
        ]

    def takes_place_of(self, placeholder: Site, value: Site) -> bool:
        """Tell whether it may stand for a dropped value. In a sentence elsewhere, it does not."""
        is_sentence = not (self.old_texts or placeholder.is_value)
        return not (is_sentence and value.is_setting and placeholder.before != value.before)
