"""The examples of cases/found.json, with their secrets made at run time."""

import base64
import json
import re
import string
import uuid

ALNUM = string.ascii_letters + string.digits
ALPHABETS = {"alnum": ALNUM, "hex": "0123456789abcdef", "punct": ALNUM + "!@#$%^&*(-_=+)"}
SLOT = re.compile(r"<(alnum|hex|punct|b64|uuid|is):([^>]+)>")
TAGGED = re.compile(r"\[REDACTED:[0-9a-f]{8}\]")


def generated(rng, kind, length):
    if kind == "uuid":
        return str(uuid.UUID(int=rng.getrandbits(128), version=4))
    if kind == "b64":
        return base64.b64encode(rng.randbytes(length * 3 // 4 - 1)).decode()
    return "".join(rng.choices(ALPHABETS[kind], k=length))


def filled(template, rng):
    return SLOT.sub(lambda m: m[2] if m[1] == "is" else generated(rng, m[1], int(m[2])), template)


def expected(template):
    """The template as it must be shown, with plain masks. Slots joined by dots are one secret."""
    return re.sub(r"\0(?:\.\0)*", "[REDACTED]", SLOT.sub("\0", template))


def untagged(value):
    """A text, or any JSON, with plain masks."""
    return json.loads(TAGGED.sub("[REDACTED]", json.dumps(value)))
