"""Throwaway certificates for servers on 127.0.0.1."""

import subprocess

from .process import HOST


def make_certificate(directory):
    """Returns (ca.pem, for clients; server.pem, the server's key and certificate). It is its own CA."""
    directory.mkdir(parents=True, exist_ok=True)
    ca, key, server = directory / "ca.pem", directory / "key.pem", directory / "server.pem"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "30", "-subj", f"/CN={HOST}"]
        + ["-addext", f"subjectAltName=IP:{HOST},DNS:localhost", "-keyout", key, "-out", ca],
        check=True,
        capture_output=True,
    )
    server.write_text(key.read_text() + ca.read_text())
    return ca, server
