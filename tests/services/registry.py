"""A stand-in for Confluent's Schema Registry, for what the tests' Apicurio cannot do: GUIDs, Avro references,
credentials, TLS, outages and chosen errors.

Apache Avro's own checker decides whether a new Avro version is backward compatible, and other schemas are taken
unread. test_services.py checks it with confluent-kafka's client.
"""

import base64
import json
import re
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import avro.errors
import avro.name
import avro.schema
from avro.compatibility import ReaderWriterCompatibilityChecker, SchemaCompatibilityType

from .process import HOST, free_port


class Refusal(Exception):
    """Carries the registry's error code, whose first three digits are the HTTP status, and a message."""


class Catalogue:
    def __init__(self):
        self.schemas = []  # the id is the index plus one
        self.subjects = {}  # name -> its versions' schemas
        self.levels = {}  # subject -> compatibility level

    def by_id(self, _, number):
        return self._find("id", int(number))

    def by_guid(self, _, guid):
        return self._find("guid", guid)

    def list_subjects(self, _):
        return list(self.subjects)

    def list_versions(self, _, subject):
        return list(range(1, len(self._versions(subject)) + 1))

    def version(self, _, subject, version):
        versions = self._versions(subject)
        number = len(versions) if version in ("latest", "-1") else int(version)
        if not 1 <= number <= len(versions):
            raise Refusal(40402, f"Version {version} not found.")
        return versions[number - 1] | {"subject": subject, "version": number}

    def look_up(self, body, subject):
        for number, schema in enumerate(self._versions(subject), 1):
            if _same(schema, body):
                return self.version(None, subject, number)
        raise Refusal(40403, "Schema not found")

    def register(self, body, subject):
        parsed = self._parse(body) if body.get("schemaType", "AVRO") == "AVRO" else None
        versions = self.subjects.get(subject, [])
        if not any(_same(schema, body) for schema in versions):
            if parsed and versions and self.levels.get(subject) != "NONE":
                result = ReaderWriterCompatibilityChecker().get_compatibility(parsed, self._parse(versions[-1]))
                if result.compatibility is not SchemaCompatibilityType.compatible:
                    raise Refusal(
                        409,
                        f'Schema being registered is incompatible with an earlier schema for subject "{subject}",'
                        f" details: {sorted(result.messages)}",
                    )
            self.subjects[subject] = [*versions, self._store(body)]
        return self.look_up(body, subject)

    def configure(self, body, subject):
        if body.get("compatibility") not in ("NONE", "BACKWARD"):
            raise Refusal(42203, "This stand-in knows only the levels NONE and BACKWARD")
        self.levels[subject] = body["compatibility"]
        return body

    def _store(self, body):
        for schema in self.schemas:
            if _same(schema, body):
                return schema
        given = {name: body[name] for name in ("references", "schemaType") if body.get(name)}
        self.schemas.append({"id": len(self.schemas) + 1, "guid": str(uuid.uuid4()), "schema": body["schema"]} | given)
        return self.schemas[-1]

    def _parse(self, body, names=None):
        names = names or avro.name.Names()
        for reference in body.get("references") or []:
            if not names.has_name(reference["name"], None):
                self._parse(self.version(None, reference["subject"], reference["version"]), names)
        try:
            return avro.schema.make_avsc_object(json.loads(body["schema"]), names)
        except (avro.errors.AvroException, ValueError, KeyError) as error:
            raise Refusal(42201, f"Invalid schema: {error}") from error

    def _find(self, member, value):
        for schema in self.schemas:
            if schema[member] == value:
                return schema
        raise Refusal(40403, f"Schema {value} not found")

    def _versions(self, subject):
        if subject not in self.subjects:
            raise Refusal(40401, f"Subject '{subject}' not found.")
        return self.subjects[subject]


def _same(a, b):
    same_references = (a.get("references") or []) == (b.get("references") or [])
    if a["schema"] == b["schema"] or "PROTOBUF" in (a.get("schemaType"), b.get("schemaType")):
        return same_references and a["schema"] == b["schema"]
    return same_references and json.loads(a["schema"]) == json.loads(b["schema"])


ROUTES = {
    r"GET /schemas/ids/(-?\d+)": Catalogue.by_id,
    r"GET /schemas/guids/([^/]+)": Catalogue.by_guid,
    r"GET /subjects": Catalogue.list_subjects,
    r"GET /subjects/([^/]+)/versions": Catalogue.list_versions,
    r"GET /subjects/([^/]+)/versions/(latest|-?\d+)": Catalogue.version,
    r"POST /subjects/([^/]+)": Catalogue.look_up,
    r"POST /subjects/([^/]+)/versions": Catalogue.register,
    r"PUT /config/([^/]+)": Catalogue.configure,
}


class Handler(BaseHTTPRequestHandler):
    def respond(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        url = urlsplit(self.path)
        request, subject = f"{self.command} {url.path}", parse_qs(url.query).get("subject", [""])[0]
        try:
            status, reply = 200, self.server.registry.answer(request, subject, self.headers, body)
        except Refusal as refusal:
            code, message = refusal.args
            status, reply = int(str(code)[:3]), {"error_code": code, "message": message}
        data = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    do_GET = do_POST = do_PUT = respond

    def log_message(self, *_):
        pass


class Registry:
    """Runs in threads of the caller. stop() then start() is an outage: the port and the schemas stay.

    `auth` is USER:PASSWORD, `token` a bearer token, `certificate` the server.pem of tls.make_certificate.
    `headers` must be in every call, and `client_ca` has signed the certificate that clients must show.
    `contexts` maps a name such as ":.eu:" to its Catalogue, which has ids of its own.
    While `failing` is true every call gets a 503. `requests` lists the calls so far.
    """

    def __init__(self, port=None, auth=None, token=None, certificate=None, headers=None, client_ca=None):
        self.port = port or free_port()
        self.url = f"{'https' if certificate else 'http'}://{HOST}:{self.port}"
        self.failing = False
        self.requests = []
        self._authorization = f"Basic {base64.b64encode(auth.encode()).decode()}" if auth else None
        self._authorization = f"Bearer {token}" if token else self._authorization
        self._certificate = certificate
        self._catalogue = Catalogue()
        self.contexts = {}
        self._headers, self._client_ca = headers or {}, client_ca
        self._lock = threading.Lock()
        self._server = None

    def start(self):
        self._server = ThreadingHTTPServer((HOST, self.port), Handler)
        self._server.registry = self
        if self._certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(self._certificate)
            if self._client_ca:
                context.verify_mode = ssl.CERT_REQUIRED
                context.load_verify_locations(self._client_ca)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        threading.Thread(target=self._server.serve_forever, args=(0.2,)).start()
        return self

    def stop(self):
        if self._server:
            self._server.shutdown()
            self._server.server_close()
            self._server = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def answer(self, request, subject, headers, body):
        self.requests.append(request)
        if self.failing:
            raise Refusal(503, "Service Unavailable")
        required = self._headers | ({"Authorization": self._authorization} if self._authorization else {})
        if any(headers[name] != value for name, value in required.items()):
            raise Refusal(401, "Unauthorized")
        for pattern, action in ROUTES.items():
            if match := re.fullmatch(pattern, request):
                words = [*map(unquote, match.groups())]
                with self._lock:
                    for name, context in self.contexts.items():
                        if subject in context.subjects and action is Catalogue.by_id:
                            return action(context, None, *words) | {"subject": name + subject}
                        if words and words[0].startswith(name):
                            return action(context, None, words[0].removeprefix(name), *words[1:])
                    return action(self._catalogue, json.loads(body or "{}"), *words)
        raise Refusal(404, "HTTP 404 Not Found")
