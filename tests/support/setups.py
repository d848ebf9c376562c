"""Commands, settings and content that many tests share."""

import base64
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil

from tests.support.agents import PATIENCE

TESTS = Path(__file__).parents[1]
SAMPLES = TESTS / "samples"
GATEWAY = [sys.executable, "-m", "mcp_gateway"]
SCRIPTED = [sys.executable, str(TESTS / "support" / "scripted_server.py")]
SCRIPTED_HTTP = [sys.executable, str(TESTS / "support" / "scripted_http.py")]
SDK_SERVER = [sys.executable, str(TESTS / "support" / "sdk_server.py")]

SECRET = "fake-secret-value-0123"
PDF = b"%PDF-1.7\n%\xe2\xe3\xcf\xd3\n"
PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def scripted(*flags, answers=None, **settings):
    """A [servers.NAME] table for the scripted server."""
    args = [*SCRIPTED[1:], *flags, *(["--answers", json.dumps(answers)] if answers else [])]
    return {"command": SCRIPTED[0], "args": args, **settings}


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def write_config(path, settings):
    path.write_text("".join(f"{key} = {toml(each)}\n" for key, each in settings.items()), "utf-8")
    return path


def cli(*arguments, env=None, **options):
    return subprocess.run(
        [*GATEWAY, *map(str, arguments)],
        env=os.environ | (env or {}),
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE * 2,
        **options,
    )


def b64(data):
    return base64.b64encode(data).decode()


def text(value):
    return {"type": "text", "text": value}


def blob(uri, data=PDF, media_type="application/pdf", **fields):
    typed = {} if media_type is None else {"mimeType": media_type}
    return {"type": "resource", "resource": {"uri": uri, **typed, "blob": b64(data), **fields}}


def file_name(block):
    return block["resource"].get("_meta", {}).get("filename")


def cases(name):
    return json.loads((TESTS / "cases" / f"{name}.json").read_text("utf-8"))


def still_running(pids):
    """Those of the processes that are alive once they have had time to end."""
    processes = [psutil.Process(pid) for pid in pids if psutil.pid_exists(pid)]

    def is_alive(process):
        try:
            return process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    for _ in range(PATIENCE * 10):
        if not (processes := list(filter(is_alive, processes))):
            break
        psutil.wait_procs(processes, timeout=0.1)
    return processes
