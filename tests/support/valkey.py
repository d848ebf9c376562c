"""A real Valkey or Redis, which .ci/external installs."""

import shutil
import tempfile

import redis

from tests.support.issuer import free_port

STORE_KEY = "fake-store-key-" + "0123456789" * 3
PASSWORD = "fake-store-password"


class RealStore:
    """It keeps its data on disk, as deploy/README.md advises, and its port across restarts."""

    def __init__(self, lab):
        self._lab = lab
        self._folder = tempfile.mkdtemp(dir=lab.folder)
        self._port = free_port()
        self.url = f"redis://:{PASSWORD}@127.0.0.1:{self._port}/0"
        self.settings = {"store": self.url, "store_key": STORE_KEY}
        self.raw = lab.cleanup.enter_context(redis.Redis.from_url(self.url))
        self.start()

    def start(self):
        program = shutil.which("valkey-server") or "redis-server"
        options = {"bind": "127.0.0.1", "port": self._port, "dir": self._folder}
        options |= {"requirepass": PASSWORD, "appendonly": "yes", "appendfsync": "always"}
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        # It logs to standard output.
        self.process = self._lab.start(["sh", "-c", 'exec "$@" >&2', "sh", program, *flags])
        self.process.logged("Ready to accept connections")

    def kill(self):
        self.process.popen.kill()
        self.process.wait()

    def dump(self):
        """Every key and plain value, as someone who can read the store would see them."""
        keys = self.raw.keys()
        return b"\n".join([*keys, *filter(None, self.raw.mget(keys))])
