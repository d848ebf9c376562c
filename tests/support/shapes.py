"""Making what tests/cases/shapes.json describes. Its `about` explains the notation."""

import base64
import json
import random
import re

from PIL import Image, ImageDraw

from mcp_gateway.core.messages import map_strings
from tests.support.documents import saved
from tests.support.setups import SAMPLES

RECIPE = re.compile(r"<(file|png|noise|log|rows|random):([^|>]+)((?:\|[^|>]+)*)>")


def made(value):
    return map_strings(value, lambda text: RECIPE.sub(_cooked, text))


def entries(value):
    """The name of every log line and row in it."""
    return set(re.findall(r"entry-\d{6}", json.dumps(value)))


def striped(width, height):
    image = Image.new("L", (width, height), "white")
    for top in range(0, height, 40):
        ImageDraw.Draw(image).rectangle((0, top, width, top + 9), top // 40 % 200)
    return saved(image, "PNG")


def _cooked(recipe):
    data = _source(recipe[1], recipe[2])
    for step in filter(None, recipe[3].split("|")):
        if step == "latin1":
            return data.decode("latin-1")
        data = _planted(data, step[6:]) if step.startswith("plant:") else _STEPS[step](data)
    return data.decode(errors="replace")


def _source(kind, argument):
    if kind == "file":
        return (SAMPLES / argument).read_bytes()
    numbers = list(map(int, re.split("[x-]", argument)))
    chance = random.Random(argument)
    if kind == "random":
        return chance.randbytes(*numbers)
    if kind == "png":
        return striped(*numbers)
    if kind == "noise":
        return saved(
            Image.frombytes("L", numbers, chance.randbytes(numbers[0] * numbers[1])), "PNG"
        )
    names = [f"entry-{number:06}" for number in range(*numbers)]
    if kind == "log":
        lines = (f"12:00:00 INFO {name} compiled one more unit of the build\n" for name in names)
        return "".join(lines).encode()
    return json.dumps([{"id": name, "state": "open", "owner": "nobody"} for name in names]).encode()


def _planted(data, prefix):
    token = prefix.encode() + (b"aB3dE5gH7jK9mN1pQ2sT4vW6yZ8xC0fL" * 2)[:40]
    middle = len(data) // 2
    return data[:middle] + token + data[middle + len(token) :]


_STEPS = {
    "b64": base64.b64encode,
    "b64url": base64.urlsafe_b64encode,
    "mime": base64.encodebytes,
    "hex": lambda data: data.hex().encode(),
}
