"""Hosts on loopback for a sandboxed server to ask, which echo its credential in many ways."""

import base64
import gzip
import json
import select
import socket
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, urlsplit

from tests.support.agents import PATIENCE

REAL = "fake_Zq7Lm2Xv9Tb4/Kd8Wn3+Rj6Hs1Yc5Pf0"

SPELLINGS = {
    "plain": str.encode,
    "upper": lambda text: text.upper().encode(),
    "percent": lambda text: quote(text).encode(),
    "json": lambda text: json.dumps(text).replace("/", "\\/").encode(),
    "base64": lambda text: base64.b64encode(text.encode()),
    "mime": lambda text: base64.encodebytes(b"x" * 40 + text.encode()),
    "hex": lambda text: text.encode().hex().encode(),
    "utf16": lambda text: text.encode("utf-16-le"),
}


class Handler(BaseHTTPRequestHandler):
    """/NAME is answered by `get_NAME`. As a proxy, it reaches only loopback."""

    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_GET(self):
        self.server.requests.append(self)
        self.server.seen.append((self.path, self.headers))
        self.said = self.headers.get("Authorization", "")
        _, name, *arguments = urlsplit(self.path).path.split("/")
        getattr(self, f"get_{name or 'all'}")(*arguments)

    do_POST = do_HEAD = do_GET

    def do_CONNECT(self):
        self.server.seen.append((self.path, self.headers))
        with socket.create_connection(("127.0.0.1", int(self.path.split(":")[1]))) as host:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other = {host: self.connection, self.connection: host}
            while ready := select.select(other, [], [], PATIENCE)[0]:
                if not (data := ready[0].recv(65536)):
                    break
                other[ready[0]].sendall(data)
        self.close_connection = True

    def answer(self, body=b"", status=200, reason=None, **headers):
        self.send_response(status, reason)
        for name, value in {"Content_Length": len(body), **headers}.items():
            if value is not None:
                self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def begin_chunks(self):
        self.answer(Content_Length=None, Transfer_Encoding="chunked")

    def chunk(self, data):
        self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))

    def get_all(self):
        self.answer(json.dumps({"path": self.path, **self.headers}).encode())

    def get_head(self):
        self.wfile.write(b"HTTP/1.1 103 Hints\r\nLink: %s\r\n\r\n" % self.said.encode())
        self.answer(reason=self.said, Location=self.said)

    def get_spelt(self, spelling):
        self.begin_chunks()
        for byte in SPELLINGS[spelling](self.said):
            self.chunk(bytes([byte]))
        self.wfile.write(b"0\r\nEcho: %s\r\n\r\n" % self.said.encode())

    def get_decoded(self):
        self.answer(base64.b64decode(self.said.split()[1]))

    def get_gzip(self):
        self.answer(gzip.compress(self.said.encode()), Content_Encoding="gzip")

    def get_fragment(self):
        self.answer(self.said[:-4].encode(), 206)

    def get_garbage(self):
        self.wfile.write(self.said.encode() + b"\r\n\r\n")

    def get_cut(self):
        self.answer(self.said[:-4].encode(), Content_Length=len(self.said))
        self.close_connection = True

    def get_last(self):
        self.answer(b"bye")
        self.connection.shutdown(socket.SHUT_RDWR)
        self.close_connection = True
        self.server.has_hung_up.set()

    def get_duplex(self):
        self.begin_chunks()
        while size := int(self.rfile.readline() or b"0", 16):
            self.chunk(self.rfile.read(size + 2)[:-2])
        self.chunk(b"")
        self.close_connection = True

    def get_endless(self):
        self.begin_chunks()
        self.connection.settimeout(1)
        try:
            while self.server.sent < 256 << 20:
                self.chunk(b"a" * 65536)
                self.server.sent += 65536
        finally:
            self.server.has_hung_up.set()

    def get_silent(self):
        self.begin_chunks()
        self.rfile.read()
        self.server.has_hung_up.set()

    def get_files(self, *names):
        found = self.server.files.get("/".join(names))
        if found is None:
            self.answer(status=404)
        else:
            self.answer(found[1], Content_Type=found[0], Cache_Control="max-age=3600")


class Host(ThreadingHTTPServer):
    """With a trustme authority it speaks TLS. `seen` has each request's target and headers."""

    def __init__(self, cleanup, authority=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.seen, self.requests, self.files, self.sent = [], [], {}, 0
        self.has_hung_up = threading.Event()
        if authority:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("127.0.0.1", "localhost").configure_cert(context)
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.port = self.server_address[1]
        self.name = f"127.0.0.1:{self.port}"
        self.url = f"http{'s' if authority else ''}://{self.name}"
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        cleanup.callback(self.server_close)
        cleanup.callback(self.shutdown)

    def handle_error(self, *_):
        """Tests hang up on purpose."""

    @property
    def authorization(self):
        return self.seen[-1][1]["Authorization"]
