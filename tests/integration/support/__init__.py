"""What the integration tests share. conftest.py offers the parts that need setting up as fixtures."""

import csv
import json
import uuid
from decimal import Decimal
from pathlib import Path

from services.process import free_port, wait_until

__all__ = ["ROOT", "free_port", "json_lines", "parse_json", "unique", "wait_until", "write_csv", "write_jsonl"]

ROOT = Path(__file__).resolve().parents[3]


def unique(prefix="t"):
    """A name that suits a topic, a stream, an app and an SQL table."""
    return f"{prefix}_{uuid.uuid4().hex[:10]}"


def parse_json(text):
    """Keeps fractions exact, as Decimal."""
    return json.loads(text, parse_float=Decimal)


def json_lines(text):
    # Not splitlines(), which also splits at characters that JSON may hold unescaped.
    return [parse_json(line) for line in text.split("\n") if line]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def write_csv(path, rows, columns=None):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, columns or list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path
