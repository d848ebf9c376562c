"""Gives each syntax an RE2 pattern that matches wherever that syntax holds a value.

They are part of the one pass over every text, so they must be rare in prose, and they must also
match text that is still escaped inside JSON, or coloured.
"""

from mcp_gateway.engine.secrets.automata import literal
from mcp_gateway.engine.secrets.spellings import UNSEEN
from mcp_gateway.engine.secrets.vocabulary import TRANSLATIONS

_CERTAIN = (
    "pass(?:wd|wor[dt]|phrase|code)|(?:bind|root)pw|requirepass|secret|token|api[_. -]?key"
    "|credential|authorization|mnemonic|totp|(?:seed|recovery)[_ -]?phrase"
    "|(?:backup|recovery)[_ -]?code|authtok"
)
_DOUBTFUL = "pass|pwd?|pswd|psk|key|auth|cred|jwt|pat|bearer|salt|pepper|seed"
# A name from its credential's word on.
NAME = rf"(?i:{_CERTAIN}|{_DOUBTFUL})[\w.-]*"
# How each of those words begins. A new word needs its beginning here.
NAME_BEGINNINGS = (
    b"pass pw pswd psk bindpw rootpw secret token api key auth cred jwt pat bearer salt pepper "
    b"mnemonic totp seed recovery backup"
).split()

TRANSLATED = "|".join(literal(each.encode()) for each in sorted(TRANSLATIONS))

_CLOSE = r"""[\\"'`\]*]*"""
_QUOTE = r"""\\*["'`]"""
_VALUE = r"\S{6}"
_SYMBOL = r"[0-9!@#$%^&*+=]"
_AFTER_ANY_NAME = "|".join(
    [
        rf"{_CLOSE}(?: \d)?[ \t]*(?:[=:,(>|?\t]|<-)[ \t=>|?@-]*(?:{_QUOTE}|{_VALUE})",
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
        rf"{_CLOSE}[ \t]*(?:[=:>(,|\t{{]|\xe2\x94|\.\.\.|--?[bvs])",
        rf"{_CLOSE}\)?(?: [\w()`@./-]+)*(?: ?[:=]| (?:is|to|as|-|/) \S*[\d\x22'`])",
        rf"{_CLOSE}(?: *(?:[\r\n}})]|\\[rn]| \[|/>)|%5D=)",
        r"""[ \w*]*\\*" \[""",  # In a browser's snapshot.
        rf"{_CLOSE} +(?:is +|to +|or +)?(?:{_QUOTE}|\S*{_SYMBOL}|\S+[A-Z]|\S{{12}})",
    ]
)
_END_OF_A_FLAG = "(?:[_-]|ENV )(?i:(?:auth|app|access)?key|pass|pwd?|pswd|psk|pat|auth)"
_END_OF_CELL = r"(?: *(?:[,;|\t\r\n]|\\[rnt]|\xe2[\x94\x95]|\) FROM|\}:)|  )"
_END_OF_LINE = r"(?:[\r\n]|\\[rn])"
# The end of a name that can stand by itself, as a column's or a record's does.
_LABEL = rf"(?:(?i:(?:{_CERTAIN}|[_ .-]key|[_.-](?:pass|pw|pat)|pwd)s?)"
_LABEL += r"|[a-z]Keys?|Pass|[Kk]ey\d)(?:_[A-Z\d_]+|\d|[ _]?(?i:value))?"
_FLAG = "(?i:sensitive|masked|secret|secured?|protected|concealed|encrypted|protectinmemory|noecho)"
_SAYS_SECRET = "|".join(
    [
        rf"{_FLAG}{_CLOSE} *[:=|>][ *]*{_CLOSE}(?:[Tt]rue|[Yy]es|1\b)",
        r"""Secure(?:String|Text)|CONCEALED|kty\\*["']""",
        rf"(?:[Tt]ype|[Kk]ind|visibility|object){_CLOSE} ?[:=] ?{_CLOSE}(?:1\b|{_FLAG}|[Hh]idden)",
        r"""/secrets/|:secret:|lease_duration|httpOnly|[Ss]ecret_?(?:[Vv]alue|String|Text)\\*["':]""",
        r"""PasswordParameter|is_?[Pp]assword|Opaque["\r\n\\]""",
        r"""public\\*": ?false|(?:hidden|writeOnly)\\*": ?true""",
    ]
)
# How a session token of AWS begins.
AWS_SESSION = "IQoJb3JpZ2lu|FwoGZXIvYXdz"
_PROGRAMS = (
    "mysql|mariadb|sshpass|redis-cli|valkey-cli|sqlcmd|ldap[a-z]+ -|mongo[a-z]* |htpasswd|sqlplus"
    "|expdp|impdp|rman |7z [ax] |zip -P|mosquitto_|smbclient|lftp|net user? |rabbitmqctl"
    "|service install|nuget push|user-secrets set"
)
# Functions that take a host or a database, a user and a password, and those that take a key.
CONNECTING = "getConnection|mysqli|mysqli?_connect|PDO|Sequelize"
WITH_A_KEY = r"Client|\.sign|\.verify|Hmac|Fernet|cookieParser|twilio"
# These services have their key in the URL, as webhooks do.
KEY_IN_URL = r"api\.telegram\.org|infura\.io|alchemy\.com|azurewebsites\.net"

CUES = {
    "assignments": "|".join(
        [
            f"{NAME}(?:{_AFTER_ANY_NAME})",
            rf"(?i:{_CERTAIN})[\w.-]*(?:{_AFTER_CERTAIN_NAME})",
            rf"(?:{_END_OF_A_FLAG}|(?:require|store|key)pass|masterauth) +{_VALUE}",
            r"""password +\S|(?i:"pw|"pass|password field)\\*",|- code \[""",
            r"(?i:this|your|the) key [a-zA-Z ]*: |(?:creds|pwd?|pass) (?:is \S*\d|for [a-z ]*:)",
            rf"[A-Za-z]{UNSEEN}+[A-Za-z]",  # It may stand inside the name.
        ]
    ),
    "headers": r"(?i:bearer|basic)(?: +|%20)[\w+/.~-]{8}|(?i:cookie|authorization)\W"
    r"|(?:TRUE|FALSE)(?:\t|\\t)\d| \(domain: |(?i:sess(?:ion)?(?:_?id)?|[._]sid)=\S{16}",
    "urls": r"://[^\s/@]*:[^\s@]*@|://[\w.~%-]{16,}@|@(?:tcp|unix)\(|@[\w.-]+:\d|:thin:"
    rf"|(?i:hook)|{KEY_IN_URL}",
    "commands": "|".join(
        [
            _PROGRAMS,
            r"login[ (]| -[uU] ?\S*(?::| -p )|-user[ =]\S+:|pass:",
            r"(?i:identified (?:by|with)|SecureString|set password for)|-stdin|chpasswd",
            r"SETUSER|user \w+ on |[Aa]uth ?[=(]|jwt\.\w+\(",
            rf"(?:Credentials?|{CONNECTING}|WiFi\.begin|Oracle\.connect)\(",
            rf"""(?:{WITH_A_KEY})\((?:[^\s,]+, )?b?\\*["'][\w+/=-]{{24}}""",
            r"A[KS]IA[A-Z0-9]{4}|&sig=|@[\w.-]+\.[a-z]+(?: / |:)\S{6}",
            r"-server (?:community|key) |isakmp key|enable secret|key ascii-text|: PSK ",
            r"PASS \S+\r?\n<|Key Content|New value: |is generated for|sonar\.login|stats auth ",
            r"""special": |accounts: \[|AuthIdent: |BUNDLE_\w+__|btoa\(|user\.info=|\]:\d+\s\S+:""",
            r"""(?:-oauth|gitlab-token|bearer)\\*": *\{|routing_key|appid=""",
            r"\.(?:fill|type|send_?[kK]eys|pressSequentially)\(\\*[\"']",
        ]
    ),
    "pgpass": r":(?:\d{4,5}|\*):[\w*.-]+:[\w*@.-]+:\S",
    "paths": r"(?:[._-](?:key|token|secret|pass(?:word)?)|password\.txt|secrets/[\w.-]+)"
    rf"(?:\.txt)?(?::\S|[ `*:<=-]*{_END_OF_LINE})",
    "tables": rf"(?:{_LABEL}|(?i:value)[\\\x22 ,;|\t\x80-\xff]+(?i:is_?)?{_FLAG}){_CLOSE}"
    rf"(?: \(\w+\))?{_END_OF_CELL}|[,;|\t] ?(?:pass|pw){_END_OF_CELL}",
    "trees": _SAYS_SECRET,
    "unnamed": AWS_SESSION + r"|\d:AA[\w-]{8}|eyJ[\w-]+\.eyJ|[A-Z][A-Z\d]=\\*[\"']?[\w+/-]{32}",
    "translated": TRANSLATED,
}
# Where one of those has matched, these say more exactly which readers of data to run, and where.
DATA_CUES = {
    "trees": "|".join(
        [
            _SAYS_SECRET,
            rf"""(?:{_LABEL}(?:[\]}}]| field|: ?)?|["'](?i:pw|pass))["'`]"""
            r"""(?:\s*[,\]}]|\),|\) *[Vv\r\n]| *(?::|=>) *[\[{])""",
            rf"(?:(?i:name|key|label|title)\** *[:|]\** +[\w ./-]*){_LABEL}[\x22']? *[|\r\n]",
            r"(?m:^) *\w*(?i:secrets|keys|passwords|tokens|credentials|columns|headers):\r?\n",
            rf"(?i:insert into) [^\n]*{_LABEL}",
        ]
    ),
    "markup": rf"""{_LABEL}[ :*]*\s*<(?:/|input)"""
    rf"""|(?:name|id|type|label|key)=["'][\w ./\[-]*{_LABEL}"""
    rf"""|>Value</|PasswordParameter|=(?i:password)[ >]|(?:{_FLAG}|password)(?:=["']|>)(?i:true)""",
    "snapshots": r"- '?(?:textbox|columnheader|cell|text:|term|generic|heading|paragraph)"
    r"|uid=\d+_\d",
}
