"""Reading a delivered file as a model would: by doing what each result says."""

import base64
import io
import json
import re
from pathlib import Path
from urllib.parse import quote

from PIL import Image

from tests.support.setups import blob

TOOL = "gateway_read_file"


def file(name, data, media_type=None):
    return blob(f"file:///{quote(name)}", data, media_type)


def deliver(agent, name, data, media_type=None):
    return agent.echo(file(name, data, media_type))


def texts(result):
    return [block["text"] for block in result["content"] if block["type"] == "text"]


def words(result):
    return "\n".join(texts(result))


def body(result):
    """The file's own text, without the heading and the gateway's last lines."""
    return "".join(t for t in texts(result)[1:] if not t.startswith(("[End of", "[The gateway")))


def images(result):
    found = []
    for block in result["content"]:
        if block["type"] == "image":
            found.append(image := Image.open(io.BytesIO(base64.b64decode(block["data"]))))
            assert Image.MIME[image.format] == block["mimeType"]
    return found


def colour(image):
    """The channel that is strongest in the middle."""
    pixel = image.convert("RGB").getpixel((image.width // 2, image.height // 2))
    return ("red", "green", "blue")[pixel.index(max(pixel))]


def file_id(result):
    return re.search(r'(?:"file": "|FILE:)(\w+)', words(result))[1]


def saved_path(result):
    return Path(re.search("saved at: (.+)", words(result))[1])


def follow(agent, text):
    """Make the last call that the text spells out."""
    name, arguments = re.findall(r"call (\w+) with (\{.*?\})", text)[-1]
    return agent.call(name, **json.loads(arguments))


def all_parts(agent, first):
    parts = [first]
    while lead := re.search("For the next, .*", words(parts[-1])):
        parts.append(follow(agent, lead[0]))
    return parts
