"""Gives each syntax an RE2 pattern that matches wherever that syntax holds a value.

They are part of the one pass over every text, so they must be rare in prose, and they must also
match text that is still escaped inside JSON, or coloured.
"""

from mcp_gateway.engine.secrets.spellings import UNSEEN

_CERTAIN = (
    "pass(?:wd|wor[dt]|phrase|code)|(?:bind|root)pw|secret|token|api[_. -]?key|credential"
    "|authorization"
)
_DOUBTFUL = "pass|pwd?|pswd|psk|key|auth|cred|jwt|pat|bearer|salt|pepper"
# A name from its credential's word on.
NAME = rf"(?i:{_CERTAIN}|{_DOUBTFUL})[\w.-]*"
# How each of those words begins. A new word needs its beginning here.
NAME_BEGINNINGS = (
    b"pass pw pswd psk bindpw rootpw secret token api key auth cred jwt pat bearer salt pepper"
).split()

_CLOSE = r"""[\\"'`\]*]*"""
_QUOTE = r"""\\*["'`]"""
_VALUE = r"\S{6}"
_SYMBOL = r"[0-9!@#$%^&*+=]"
_AFTER_ANY_NAME = "|".join(
    [
        rf"{_CLOSE}[ \t]*(?:[=:,(>|?\t]|<-)[ \t=>|?@-]*(?:{_QUOTE}|{_VALUE})",
        rf"{_CLOSE}[ \t]*[=:][ \t|>+-]*(?:[\r\n\[(]|\\[rn])",
        # Not after any word, or RE2 would read the rest of many a line of prose in other states.
        r"(?:[:?\[]| +(?:is|to|or|of|for) | +[a-z]*[A-Z0-9_\[\]&|<>'])[\w\[\]&|.<>' ]*=",
        r" +[\w.]* *=",
        rf"{_CLOSE},?(?:\s|\\[nr])+[^\n]?[\s\d]*{_CLOSE}(?i:[a-z]*value|type)\\*[\"']? ?[:=]",
        r"</",
        r"""\\*"(?:\s|\\+[nr]|[+-])*\}""",  # As the last field, after its value.
        UNSEEN,
    ]
)
_AFTER_CERTAIN_NAME = "|".join(
    [
        rf"{_CLOSE}[ \t]*[=:>(,|\t{{]",
        rf"{_CLOSE}\)?(?: [\w()-]+)* ?[:=]",
        rf"{_CLOSE} +(?:is +|to +|or +)?(?:{_QUOTE}|\S*{_SYMBOL}|\S+[A-Z]|\S{{12}})",
    ]
)
_END_OF_A_FLAG = "(?:[_-]|ENV )(?i:key|pass|pwd?|pswd|psk|pat|auth)"
_END_OF_CELL = r"(?: *(?:[,;|\t\r\n]|\\[rnt]|\xe2\x94)|  )"
_PROGRAMS = "mysql|mariadb|sshpass|redis-cli|valkey-cli|sqlcmd|ldap[a-z]+ -|mongo[a-z]* |htpasswd"

CUES = {
    "assignments": "|".join(
        [
            f"{NAME}(?:{_AFTER_ANY_NAME})",
            rf"(?i:{_CERTAIN})[\w.-]*(?:{_AFTER_CERTAIN_NAME})",
            rf"(?:{_END_OF_A_FLAG}|(?:require|store|key)pass|masterauth) +{_VALUE}",
            r"password +\S",
            rf"[A-Za-z]{UNSEEN}+[A-Za-z]",  # It may stand inside the name.
        ]
    ),
    "headers": r"(?i:bearer|basic)(?: +|%20)[\w+/.~-]{8}|(?i:cookie|authorization)\W",
    "urls": r"://[^\s/@]*:[^\s@]*@|://[\w.~%-]{16,}@|@(?:tcp|unix)\(|@[\w.-]+:\d|:thin:"
    r"|(?i:hook)|/bot\d+:",
    "commands": "|".join(
        [
            _PROGRAMS,
            r"login[ (]| -[uU] ?\S+:|-user[ =]\S+:|pass:|(?i:identified (?:by|with)|SecureString)",
            r"[Aa]uth ?[=(]|Credentials?\(|getConnection\(|-stdin|chpasswd|&sig=",
        ]
    ),
    "pgpass": r":(?:\d{4,5}|\*):[\w*.-]+:[\w*@.-]+:\S",
    "kubernetes": r"""kind[\\"']*: *[\\"']*Secret""",
    "tables": rf"(?i:{_CERTAIN}|[_ ]key|pwd)[\w.-]*{_CLOSE}{_END_OF_CELL}",
}
