"""The raw agent, over the two HTTP transports."""

import http.client
import json
import socket
import threading
from contextlib import suppress
from urllib.parse import urljoin, urlsplit

from tests.support.agents import PATIENCE, Agent, Inbox

POST_HEADERS = {"content-type": "application/json", "accept": "application/json, text/event-stream"}


def begin(method, url, body=None, headers=None):
    """Send a request, and return its connection without waiting for the response."""
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=PATIENCE * 2)
    data = json.dumps(body).encode() if isinstance(body, dict | list) else body
    target = f"{parts.path}?{parts.query}".rstrip("?")
    connection.request(method, target, data, {**POST_HEADERS, **(headers or {})})
    return connection


def fetch(method, url, body=None, headers=None):
    """A whole response, with its body in `data`."""
    response = begin(method, url, body, headers).getresponse()
    response.data = response.read()
    return response


def data_of_events(response):
    return (line[5:].strip() for line in response if line.startswith(b"data:"))


class HttpAgent(Agent):
    def __init__(self, url, token=None, headers=None, **options):
        super().__init__(**options)
        self.url = url
        self.headers = ({"authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        self.responses = Inbox()
        self._sockets = {}

    def follow(self, key, connection):
        """Read a response on another thread."""

        def read():
            with suppress(OSError, http.client.HTTPException, ValueError):
                response = connection.getresponse()
                if session := response.getheader("mcp-session-id"):
                    self.headers["mcp-session-id"] = session
                self.responses.add((key, response))
                if response.getheader("content-type") != "text/event-stream":
                    self.inbox.add(json.loads(response.read()))
                for data in data_of_events(response):
                    self.inbox.add(json.loads(data) if data[:1] in b"{[" else {"method": data})
            connection.close()

        self._sockets[key] = connection.sock
        threading.Thread(target=read, daemon=True).start()

    def http_response(self, key):
        return self.responses.take(lambda each: each[0] == key)[1]

    def disconnect(self, key):
        with suppress(OSError):
            self._sockets.pop(key).shutdown(socket.SHUT_RDWR)

    def close(self):
        for key in list(self._sockets):
            self.disconnect(key)


class StreamableAgent(HttpAgent):
    def open(self, stream=True):
        response = super().open()
        if stream and self.era == "handshake" and "result" in response:
            self.follow("GET", begin("GET", self.url, headers=self.headers))
            assert self.http_response("GET").status == 200
        return response

    def headers_for(self, message):
        if self.era == "handshake":
            return self.headers
        params = message.get("params", {})
        name = params.get("name", params.get("uri"))
        routing = {"mcp-protocol-version": "2026-07-28", "mcp-method": message["method"]}
        return {**routing, **({"mcp-name": name} if name else {}), **self.headers}

    def send(self, message):
        if "method" in message and "id" in message:
            self.follow(message["id"], begin("POST", self.url, message, self.headers_for(message)))
        else:
            assert fetch("POST", self.url, message, self.headers_for(message)).status == 202

    def cancel(self, id):
        if self.era == "stateless":
            self.disconnect(id)
        else:
            super().cancel(id)


class SseAgent(HttpAgent):
    def open(self):
        self.follow("GET", begin("GET", self.url, headers=self.headers))
        assert self.http_response("GET").status == 200
        self.endpoint = urljoin(self.url, self.inbox.take(lambda _: True)["method"].decode())
        return super().open()

    def send(self, message):
        assert fetch("POST", self.endpoint, message, self.headers).status == 202
