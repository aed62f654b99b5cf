"""Stands before the test broker, and refuses what a managed Kafka service refuses."""

import contextlib
import re
import socket
import struct
import threading

from services.process import HOST

# Kafka's API keys and error codes.
METADATA, FIND_COORDINATOR, SASL_HANDSHAKE, API_VERSIONS, CREATE_TOPICS = 3, 10, 17, 18, 19
DESCRIBE_CONFIGS, SASL_AUTHENTICATE, UNKNOWN_API = 32, 36, 999
INVALID_CONFIG, SASL_AUTHENTICATION_FAILED = 40, 58


def _string(text):
    return struct.pack(">h", len(text)) + text.encode()


class ManagedKafka:
    """`refused` are the settings that a new topic may not have. `tombstones_ms` is what it reports as every
    topic's delete.retention.ms. With `extensions`, it signs in OAUTHBEARER clients that send them all."""

    def __init__(self, broker, refused=(), tombstones_ms=None, describes_configs=True, extensions=None):
        self._port = int(broker.rpartition(":")[2])
        self._refused, self._tombstones_ms = refused, tombstones_ms
        self._describes_configs, self._extensions = describes_configs, extensions
        self._server = socket.create_server((HOST, 0))
        self._own_port = self._server.getsockname()[1]
        self.address = f"{HOST}:{self._own_port}"

    def __enter__(self):
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[self._server.accept()[0]], daemon=True).start()

    def _serve(self, client):
        with contextlib.suppress(OSError), client, socket.create_connection((HOST, self._port)) as broker:
            while True:
                request = _receive(client)
                api_key, _, _, name_size = struct.unpack_from(">hhih", request)
                if answer := self._answer(api_key, request[10 + name_size :]):
                    _send(client, request[4:8] + answer)
                else:
                    _send(broker, request)
                    _send(client, self._edit(api_key, _receive(broker)))

    def _answer(self, api_key, body):
        """The body of its own response, or None to pass the request on."""
        if api_key == SASL_HANDSHAKE:
            return struct.pack(">hi", 0, 1) + _string("OAUTHBEARER")
        if api_key == SASL_AUTHENTICATE:
            missing = [pair for pair in self._extensions if f"\1{pair}\1".encode() not in body]
            error = struct.pack(">h", SASL_AUTHENTICATION_FAILED if missing else 0) + _string(f"missing: {missing}")
            return error + bytes(4 + 8)  # no challenge, and no session lifetime
        refused = [name for name in self._refused if api_key == CREATE_TOPICS and _string(name) in body]
        if refused:
            topic = body[4 : 6 + int.from_bytes(body[4:6])]
            error = struct.pack(">h", INVALID_CONFIG) + _string(f"Unsupported {refused[0]} configuration")
            return struct.pack(">ii", 0, 1) + topic + error
        return None

    def _edit(self, api_key, response):
        if api_key in (METADATA, FIND_COORDINATOR):
            theirs, ours = (HOST.encode() + port.to_bytes(4) for port in (self._port, self._own_port))
            return response.replace(theirs, ours)
        if api_key == API_VERSIONS and not self._describes_configs:
            # Version 3 has a correlation id, an error and a count, and then 7 bytes for each API.
            entries = range(7, 7 * response[6], 7)
            at = next(at for at in entries if int.from_bytes(response[at : at + 2]) == DESCRIBE_CONFIGS)
            return response[:at] + UNKNOWN_API.to_bytes(2) + response[at + 2 :]
        if api_key == DESCRIBE_CONFIGS and self._tombstones_ms:
            name = _string("delete.retention.ms")
            pattern = re.escape(name) + rb"\0.\d+"
            return re.sub(pattern, lambda _: name + _string(str(self._tombstones_ms)), response, flags=re.S)
        return response


def _receive(end):
    prefix = end.recv(4, socket.MSG_WAITALL)
    if len(prefix) < 4:
        raise ConnectionResetError
    return end.recv(int.from_bytes(prefix), socket.MSG_WAITALL)


def _send(end, message):
    end.sendall(len(message).to_bytes(4) + message)
