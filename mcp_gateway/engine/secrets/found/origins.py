"""Tells from where a text comes that it may be nothing but a credential, as `master.key` is."""

from mcp_gateway.core import lazy
from mcp_gateway.core.messages import Json
from mcp_gateway.engine.secrets import vocabulary
from mcp_gateway.engine.secrets.found.fields import is_public_entry
from mcp_gateway.engine.secrets.found.source import Form, Label

_MAX_ARGUMENT_LENGTH = 1024
_TELLING = lazy.regex("key|secret|token|pass|pw|cred|cookie|code|pgbouncer")
_SEPARATOR = lazy.regex(r"[/\\]")
# What is left of a file's name once an extension that says nothing of its format is gone.
_STEM = lazy.regex(
    r"(\.?[\w-]+(?:\.(?:key|secret|token|pass(?:word)?|pwd?|cookie))?)(?:\.(?:txt|b64))?"
)
_STORE = lazy.regex(r"\.?(?:secret|credential)s\.(?:ya?ml|json|toml|ini|env|properties)")
_FOLDERS = vocabulary.word_set("secrets .secrets secret credentials .credentials")
_OTHER_FILES = lazy.regex(r"(?i).*(?:readme|license|version|public|\.git|keep|owners)")
_PASSED_ON = lazy.regex(r" (?:-e|--env) \S+")
_SELECT = lazy.regex(r"(?i)\bselect\s([^()*]+?)\sfrom\s")
_BEFORE_A_NAME = lazy.regex(r"(?s)\A.*\W")
# Such a tool or command gives names, counts or digests.
_LISTS = lazy.regex(
    r"(?i)(?:\A|[^a-z])(?:list|ls|find(?!-)|search|count|delete|git|hash|\w+sum|wc)(?![a-z])"
)


def label_for_path(path: str) -> Label | None:
    """Return a label if a file at this path exists to hold credentials."""
    *folders, name = _SEPARATOR.split(path[-_MAX_ARGUMENT_LENGTH:])
    if _STORE.fullmatch(name):
        return Label("secret", Form.ALONE)
    if (folders[-1:], name) == (["pgbouncer"], "userlist.txt"):
        return Label("password", Form.ALONE)
    stem = _STEM.fullmatch(name)
    if stem is None or ".git" in folders or _OTHER_FILES.match(name):
        return None
    is_named = vocabulary.is_certainly_credential(stem[1]) or stem[1].endswith(("_key", ".key"))
    is_kept = not _FOLDERS.isdisjoint(folders[-3:]) and not is_public_entry(stem[1])
    if not (is_named or (is_kept and not vocabulary.is_about(stem[1]))):
        return None
    # A list of a tokenizer's words or of common passwords is no secret.
    is_list = stem[1].lower().endswith(("tokens", "passwords"))
    return Label("token" if is_list else "password", Form.ALONE)


def label_for_request(request: Json | None) -> Label | None:
    """Return a label if a call asks for credentials: by their file, name or column, or its tool."""
    params = request.get("params") if request else None
    if not isinstance(params, dict):
        return None
    tool, arguments = str(params.get("name", "")), params.get("arguments")
    given = arguments.values() if isinstance(arguments, dict) else ()
    for subject in (params.get("uri"), *given, tool):
        if not isinstance(subject, str) or len(subject) > _MAX_ARGUMENT_LENGTH:
            continue
        if _TELLING.search(subject.lower()):
            if select := _SELECT.search(subject):
                return _label_for_columns(select[1])
            if not _LISTS.search(tool) and (label := _label_for(subject, is_tool=subject is tool)):
                return label
    return None


def _label_for(subject: str, *, is_tool: bool) -> Label | None:
    if "\n" in subject or (" " in subject and _LISTS.search(subject)):
        return None
    words = [each.strip("\"'${}") for each in _PASSED_ON.sub("", subject).split()]
    if not is_tool and (label := next(filter(None, map(_as_file, words)), None)):
        return label
    is_named = ".git/" not in subject and any(map(vocabulary.is_certainly_credential, words))
    return Label("secret", Form.ALONE) if is_named else None


def _label_for_columns(selected: str) -> Label | None:
    names = [_BEFORE_A_NAME.sub("", each.strip('"`] \r\n')) for each in selected.split(",")]
    is_named = any(map(vocabulary.is_certainly_credential, names))
    return Label(",".join(names), Form.ROWS) if is_named else None


def _as_file(word: str) -> Label | None:
    return label_for_path(word) if "." in word or _SEPARATOR.search(word) else None
