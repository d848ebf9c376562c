"""Token formats that their vendors made recognisable. Each has a prefix; none is guessed."""

import re

_WORD = "[A-Za-z0-9]"
_URL_SAFE = "[A-Za-z0-9_-]"

_FORMATS = {
    "anthropic": rf"sk-ant-[a-z]+\d\d-{_URL_SAFE}{{32,}}",
    "atlassian": rf"ATATT3{_URL_SAFE}{{40,}}(?:=[0-9A-F]{{8}})?",
    "databricks": r"dapi[0-9a-f]{32}\b",
    "digitalocean": r"do[opr]_v1_[0-9a-f]{64}",
    "docker": rf"dckr_(?:pat|oat)_{_URL_SAFE}{{27,}}",
    "github": rf"gh[pousr]_{_WORD}{{36,}}|github_pat_\w{{50,}}",
    "gitlab": rf"gl(?:pat|dt|rt|ptt)-{_URL_SAFE}{{20,}}(?:\.\w\w\.\w{{9}})?",
    "google": rf"AIza{_URL_SAFE}{{35}}|GOCSPX-{_URL_SAFE}{{28}}|ya29\.[\w.-]{{40,}}{_WORD}",
    "groq": rf"gsk_{_WORD}{{52}}",
    "huggingface": rf"hf_{_WORD}{{34,}}",
    "linear": rf"lin_api_{_WORD}{{40}}",
    "notion": rf"ntn_{_WORD}{{40,}}",
    "npm": rf"npm_{_WORD}{{36,}}",
    "openai": rf"sk-(?:proj|svcacct|admin)-{_URL_SAFE}{{40,}}|sk-{_WORD}{{48}}\b",
    "openrouter": r"sk-or-v1-[0-9a-f]{64}",
    "pypi": rf"pypi-AgE{_URL_SAFE}{{50,}}",
    "sendgrid": rf"SG\.{_URL_SAFE}{{22}}\.{_URL_SAFE}{{43}}",
    "shopify": r"shp(?:at|ca|pa|ss)_[0-9a-fA-F]{32}",
    "slack": r"xox[abeprscd]-\d+-[A-Za-z0-9-]{20,}|xapp-\d-[A-Za-z0-9-]{30,}",
    "stripe": rf"[sr]k_(?:live|test)_{_WORD}{{24,}}|whsec_{_WORD}{{32,}}",
    "supabase": rf"sbp_[0-9a-f]{{40}}|sb_secret_{_URL_SAFE}{{30,}}",
    "vault": rf"hv[sb]\.{_URL_SAFE}{{24,}}",
}

# Markdown escapes the underscore of a prefix.
VENDOR_FORMATS = {
    vendor: re.sub(r"(?<=[a-z1\])])_", r"\\\\?_", pattern) for vendor, pattern in _FORMATS.items()
}

_DUMMY = re.compile(rb"example|placeholder|dummy|your[_-]|redacted|(.)\1{9}", re.IGNORECASE)
# A token starts a word, or follows an escape or a terminal's colour code.
_BOUNDARY = re.compile(rb"(?:\A|[\W_]|\\\w|(?:%|%25|\\x|\\u00)[0-9A-Fa-f]{2}|\[[0-9;]*[mK])\Z")
_LONGEST_BOUNDARY = 20


def is_real_token(data: bytes, start: int, end: int) -> bool:
    """Whether a match is neither an obvious dummy nor a chance run inside encoded data."""
    if not _BOUNDARY.search(data[max(start - _LONGEST_BOUNDARY, 0) : start]):
        return False
    return not _DUMMY.search(data, start, end)
