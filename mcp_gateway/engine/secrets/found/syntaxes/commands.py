"""Reads commands, calls and reports that have a password by position, or under another name."""

import re
from collections.abc import Iterator

from mcp_gateway.core import lazy
from mcp_gateway.engine.secrets.found.cues import CONNECTING, CUES, WITH_A_KEY
from mcp_gateway.engine.secrets.found.source import MAX_CONTEXT, Candidate, Form, Source

# Other arguments of the same command, which may be continued over lines.
_ARGUMENTS = r"(?:[^\n|;&]|\\\r?\n){0,200}?"
_LITERAL = r"""(?:"([^"\n]+)"|'([^'\n]+)')"""
_WORD = rf"""(?:{_LITERAL}|([^\s"'`;|&<>-][^\s"'`;|]*))"""
# Where prose or a port may stand too, a password has a letter and a digit.
_MIXED_WORD = rf"(?=[^\s:]*[A-Za-z])(?=\S*\d){_WORD}"
_PASSWORD = r"""([^\s"'`;|]+)"""
_ARGUMENT = r"""(?:"[^"\n]*"|'[^'\n]*'|[\w.$]+), *"""

# In each pattern, the value is the last group that matches.
_COMMANDS = {
    "mysql, 7z": rf"(?:mysql|mariadb|7z [ax])[\w-]*{_ARGUMENTS}[ \"']-p{_WORD}",
    "sshpass": rf"sshpass +-p *{_WORD}",
    "redis": rf"(?:redis|valkey)-cli{_ARGUMENTS} -a +{_WORD}",
    "a user of Redis": r"(?:SETUSER|^user) \S+ on (?:\S+ ){0,4}?>(\S+)",
    "sqlcmd, zip, mosquitto": rf"(?:sqlcmd|zip(?= -P)|mosquitto_){_ARGUMENTS} -P *{_WORD}",
    "ldap": rf"ldap[a-z]+(?= -){_ARGUMENTS} -w *{_WORD}",
    "mongo, docker login": rf"(?:mongo[a-z]*| login)(?= ){_ARGUMENTS} -p +{_WORD}",
    "a user, then a password": rf" -u \S+ -p +(?=[^\s:]*[A-Z]){_MIXED_WORD}",
    "a user's name": r"(?:net user |net use .{0,80}/user:|ctl (?:add_user|change_password) )"
    rf"\S+ +(?!/){_MIXED_WORD}",
    "htpasswd": rf"htpasswd +-[a-zA-Z]*b[a-zA-Z]* +(?:[^\s|>]+ +){{1,2}}{_WORD}(?= *(?:$|[|>)]))",
    "curl, with a key for a user": r""" (?:-u ?|--user[ =])["']?([\w-]{20,}):[Xx]?["']?(?!\S)""",
    "curl": r""" (?:-[uU] ?|--(?:proxy-)?user[ =])["']?[\w.@$\\{}/-]*(?<!\{):(?!//|[:\\]|\d+\b)"""
    + _PASSWORD,
    "a key as an argument": rf"(?:(?:wandb|vault) login|service install|nuget push{_ARGUMENTS} -k"
    r"|user-secrets set \S+) +[\"']?(?=[^\s/]*\d)([\w!@#%^*+=.-]{8,}+)(?![/:])",
    "Samba, lftp": rf"(?:smbclient|lftp){_ARGUMENTS} -[uU] ?[\w.@\\-]+[%,]{_WORD}",
    "openssl": rf"-pass(?:in|out|word)? +pass:{_WORD}",
    "a pipe": rf"echo +(?:-n +)?{_WORD} *\|[^\n|]{{0,160}}-stdin",
    "chpasswd": r"""echo +["']?\w+:([^\s"']+)["']? *\| *(?:sudo +)?chpasswd""",
    "SQL": rf"(?i:identified +(?:with +\w+ +)?by|set password for \S+ =) +{_LITERAL}",
    "PowerShell": rf"(?i:ConvertTo-SecureString +(?:-String +)?){_LITERAL}",
    "Oracle's tools": r"""(?:sqlplus|expdp|impdp|rman)(?: +-\w+)* +\w+/([^\s"'$@]+)""",
}
_CALLS = {
    "a login": r"(?:[Aa]uth ?= ?|[Aa]uth|Credentials?|\.login|WiFi\.begin)"
    rf"\({_ARGUMENT}{_LITERAL} *\)",
    "a connection": rf"(?:(?:{CONNECTING})\({_ARGUMENT}|Oracle\.connect\(){_ARGUMENT}{_LITERAL}",
    "a JWT": rf"jwt\.(?:sign|verify|encode|decode)\((?:\{{[^\n]*?\}}, *|{_ARGUMENT})"
    rf"(?=\S*[a-z])(?=\S*\d\w){_LITERAL}",
    "a client, a signature": rf"""(?:{WITH_A_KEY}|\.login)\((?:[^\s,]+, )?b?["']"""
    r"""((?=\S*\d)[\w+/=.-]{24,})["'](?:, [^\n()]{1,80})?\)""",
    "a browser's script": rf"(?i:passw|passcode|pwd)[^\n]{{0,44}}?(?:\)\.(?:fill|type|send_?[kK]eys"
    rf"|pressSequentially)\(|(?<=[\"']), ){_LITERAL}\)",
}
_SETTINGS_AND_REPORTS = {
    "an address, then its password": r"(?:^[\w.+-]++@[a-z][\w.-]++:|@[a-z][\w.-]++ / )"
    r"(?=\S*[a-z])(?=\S*[A-Z])(?=\S*(?:\d\w|[!#*]))"
    r"(\w[\w!@#$%^&*+=-]{7,}+)(?=\.?(?:[\s\"'`<]|\Z))",
    "a user, a colon and a password": r"(?:stats auth |AuthIdent: |BUNDLE_\w+__\w+: |btoa\("
    rf"""|user\.info=|^\[[\w.-]+\]:\d+\s+)["']?[\w.@-]+:(?!//){_PASSWORD}""",
    "Composer": r'"(?:git\w+-oauth|gitlab-token|bearer)": *\{\s*"[\w-]+\.[\w.-]+": *"([^"\s]+)"',
    "PagerDuty, OpenWeather": r"""(?:routing_key["']?: *["']?|[?&]appid=)([0-9a-f]{32})\b""",
    "Azure's SAS": r"""(?:SharedAccessSignature|SAS\w*)=["'?]*\w\w=\S{0,200}?&sig=([\w%+/=]+)""",
    "AWS, after the key's id": r"A[KS]IA[A-Z0-9]{16}\b[^=]{1,80}?(?<![\w+/])"
    r"((?=\S*[a-z][A-Z])[A-Za-z0-9+/]{40})(?![\w+/=])",
    "network devices": r"(?:snmp-server community|(?:-server|isakmp) key|^enable secret"
    rf'|key ascii-text|: PSK(?= "))(?: [057])? (?=\S*[\dA-Z]){_WORD}',
    "FTP": r"(?:^|> )PASS (\S+)(?=\r?\n< \d{3} )",
    "netsh": r"Key Content {4,}: (\S[^\r\n]*)",
    "Terraform's state": r'"result": "((?:[^"\\\n]|\\.)+)"(?=,\s+"special":)',
    "Hardhat": r"""accounts: \[\s*["'](0x[0-9a-fA-F]{64})\b""",
    "SonarQube": r"sonar\.login ?[=:] ?(\w{32,})",
    "a new password": r"(?i:password)(?:[^\n]{0,80} reset\.\r?\nNew value| is generated for \S+)"
    r": (\S+)",
}
_ANY = lazy.regex(
    "|".join((_COMMANDS | _CALLS | _SETTINGS_AND_REPORTS).values()), re.ASCII | re.MULTILINE
)


def candidates(source: Source) -> Iterator[Candidate]:
    """Yield the password of each that is known to have one."""
    done = 0
    for start, end in source.spans(CUES["commands"]):
        if end <= done:
            continue
        # Cues that stand close together share one stretch of text.
        done = end + MAX_CONTEXT
        for found in _ANY.finditer(
            source.text, max(start - MAX_CONTEXT, 0), done + 2 * MAX_CONTEXT
        ):
            if found.start() >= done:
                break
            span = found.span(found.lastindex or 0)
            form = Form.BESIDE if found[0].endswith(")") else Form.CERTAIN
            yield Candidate(*span, "password", form)
