"""An HTTP endpoint on 127.0.0.1 that records its requests."""

import json
import ssl
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from services.process import HOST


@dataclass
class Request:
    headers: dict  # names in lower case
    body: bytes
    arrived: float
    status: int | None = None

    @property
    def events(self):
        return json.loads(self.body)

    @property
    def keys(self):
        return [event["key"]["id"] for event in self.events]

    @property
    def id(self):
        return self.headers["webhook-id"]


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        if len(body) < size:
            self.close_connection = True
            return
        request = Request({name.lower(): value for name, value in self.headers.items()}, body, time.monotonic())
        self.server.requests.append(request)
        answer = self.server.answer(request)
        if answer is None:
            self.close_connection = True
            return
        request.status, text, headers = answer if isinstance(answer, tuple) else (answer, "", {})
        self.send_response(request.status)
        for name, value in (headers | {"Content-Length": len(text.encode())}).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())

    def handle(self):
        with suppress(OSError):  # the client was killed, or gave up
            super().handle()

    def log_message(self, *_):
        pass


class Endpoint(ThreadingHTTPServer):
    """Set `answer` to a function of a Request. It gives a status, or (status, text, headers), or None to hang up."""

    request_queue_size = 128

    def __init__(self, certificate=None):
        super().__init__((HOST, 0), Handler)
        self.requests = []
        self.answer = lambda _: 200
        self.url = f"http{'s' if certificate else ''}://{HOST}:{self.server_port}/hook"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    @property
    def accepted(self):
        return [event for request in list(self.requests) if request.status == 200 for event in request.events]
