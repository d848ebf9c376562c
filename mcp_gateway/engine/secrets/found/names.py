"""Tells the names that mean a credential in running text from those that mean an id."""

import re
from functools import lru_cache

from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.found.harmless import is_sentence
from mcp_gateway.engine.secrets.randomness import looks_generated, looks_random
from mcp_gateway.engine.secrets.vocabulary import word_set

_PLACES = word_set(
    "page paging pagination next prev previous continuation continue cursor sync delta resume "
    "scroll skip after before start end last more forward backward marker offset sequence"
)
# A token or a key of one of these is its id. An agent must be able to hand it back.
_THINGS = _PLACES | word_set(
    # Units of work.
    "request idempotency dedup dedupe cancel cancellation progress task lock lease change batch "
    "version creation query search run execution trace correlation tracking concurrency "
    "aggregation grouping group alert incident event message thread "
    # What services keep.
    "doc docx document file folder node obj object parent child sheet spreadsheet wiki space image "
    "board whiteboard table form comment attachment media asset record item entity resource row "
    "column field component card cart checkout order transaction invoice payment design color "
    "product offer quote booking property listing place post article report pool"
)
_OTHER_TOKENS = _THINGS | word_set(
    "client csrf xsrf verification authenticity device push upload key fcm apns"
)
_OTHER_KEYS = _THINGS | word_set(
    "unique index hash range shard map lookup surrogate natural business composite customer "
    "workspace tenant team "
    "translation storage s routing site host pub ssh gpg pgp verify anon evaluated job recv "
    "socket websocket"
)
_SERVICES_TOO = word_set(
    "client upload page verification primary routing storage search sync payment"
)
# Before the word, these say that the value is made from a credential, or is the name of one.
_DERIVED = word_set("hashed encrypted checksum masked existing pull")
# Ids, digests and one-off codes, when they stand in a server's text.
_NOT_IN_TEXT = word_set("session sessionid sid sig signature code")
_LABEL = re.compile(
    r"[\w./:#${}\[\]-]{1,80}(?: [\w./-]{1,24}){0,4}(?: ?\([\w ,]+\))?[ :*]{0,3}", re.ASCII
)
_DIGITS_INSIDE = re.compile(r"[a-z]\d\d+[A-Za-z]")  # As in the name of a cipher's class.
# Before the word, these make the name of a button or a page.
_ACTIONS = word_set(
    "forgot reset change show hide copy reveal generate create delete revoke rotate"
)
_FILE_NAME = re.compile(
    r"\.(?:[cm]?[jt]sx?|py|go|rb|rs|java|php|png|svg|jpg|css|html|md|vue|map)\Z"
)
_START_OF_LINK = re.compile(r"https?://[^\s\"'?]*+\Z")
_END_OF_LINK = re.compile(r"[\s\"'?#),\\]|\Z")
_BESIDE_AN_ID = re.compile(
    r"(?i)(?<![a-z])(?:pagination|paging|page_?info|has_?(?:more|next)|next_?page|page_?size"
    r"|symbol|decimals|mint|chain_?id|last_?(?:four|4)|logprob)\b"
)
_GRANTS_ACCESS = re.compile(r"(?i:access|api|auth|refresh|private|secret|session|bot|hook)|TOKEN")


@lru_cache(maxsize=256)
def names_credential_in_text(name: str) -> bool:
    """Tell whether what could name a credential in a setting also does in running text."""
    meaning = vocabulary.meaning(name)
    if meaning.certainty == "no" or meaning.word in _NOT_IN_TEXT or meaning.qualifier in _DERIVED:
        return False
    if name == "_token" or _FILE_NAME.search(name):  # The first is a form's, against CSRF.
        return False
    if not (meaning.is_last or name.isupper()) and looks_random(name) and looks_generated(name):
        return False  # Base64 has words by chance, and ends in =.
    if meaning.word.endswith("token"):
        kind = meaning.word.removesuffix("token") or meaning.qualifier
        # PAGE_TOKEN in a dotenv file is a service's, and no place in a list.
        return (
            kind not in _OTHER_TOKENS or "/" in name or (name.isupper() and kind in _SERVICES_TOO)
        )
    if meaning.word == "key" and meaning.qualifier in _OTHER_KEYS:
        return name.isupper() and meaning.qualifier in _SERVICES_TOO
    return True


@lru_cache(maxsize=1024)
def is_label(text: str) -> bool:
    """Tell whether a text is a credential's name and no more, as a heading or a label is."""
    if not _LABEL.fullmatch(text) or is_sentence(text.lower().removeprefix("your ")):
        return False
    meaning = vocabulary.meaning(text)
    is_name = names_credential_in_text(text) and (meaning.is_last or text.isupper())
    is_name = is_name and not _DIGITS_INSIDE.search(text)
    return (
        is_name
        and not looks_generated(text)
        and not (" " in text and meaning.qualifier in _ACTIONS)
    )


def names_a_thing(word: str) -> bool:
    """Tell whether a word is the noun for something that has an id, or for a field."""
    return word.lower() in _OTHER_KEYS or vocabulary.is_about(word)


def names_a_place(name: str) -> bool:
    """Tell whether a name is that of a place in a list, as `nextPageToken` and `cursor` are."""
    return not _PLACES.isdisjoint(vocabulary.name_words(name))


def may_name_id(name: str) -> bool:
    """Tell whether this is a token's name that does not say that it grants access."""
    return name[-5:].lower() == "token" and _GRANTS_ACCESS.search(name) is None


def is_id_by_neighbours(names: str) -> bool:
    """Tell from the names round a bare `token` that it is a place in a list, a coin or a card."""
    return _BESIDE_AN_ID.search(names) is not None


def ends_link(value: str, text: str) -> bool:
    """Tell whether a value is the last segment of a web link in a text, and so is an id."""
    at = text.find(f"/{value}")
    if at == -1 or not _END_OF_LINK.match(text, at + 1 + len(value)):
        return False
    link = _START_OF_LINK.search(text[max(at - 200, 0) : at])
    return link is not None and "hook" not in link[0].lower()
