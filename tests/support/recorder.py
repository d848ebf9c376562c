"""A stand-in for the model providers, on loopback. It keeps each request that their SDKs send."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

FAKE_KEY = "fake-provider-key"


class Recorder(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = []
        # The content of each answer to come, in Anthropic's form.
        self.replies = []

    def send(self, provider, messages):
        """The messages as they arrive, when the provider's official SDK sends them."""
        # They take two seconds to load, which every worker would pay when it collects the tests.
        import anthropic
        import openai

        sdk = anthropic.Anthropic if provider == "anthropic" else openai.OpenAI
        with sdk(base_url=self.url, api_key=FAKE_KEY, max_retries=0) as client:
            if provider == "anthropic":
                client.messages.create(model="test", max_tokens=1, messages=messages)
            elif provider == "openai-responses":
                client.responses.create(model="test", input=messages)
            else:
                client.chat.completions.create(model="test", messages=messages)
        body = json.loads(self.bodies[-1])
        return body["input" if provider == "openai-responses" else "messages"]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
        content = self.server.replies.pop(0) if self.server.replies else []
        reply = {"id": "1", "role": "assistant", "content": content, "output": [], "choices": []}
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def log_message(self, *arguments):
        pass


@contextmanager
def recording():
    with Recorder() as recorder:
        threading.Thread(target=recorder.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield recorder
        finally:
            recorder.shutdown()
