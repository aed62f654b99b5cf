"""Looks for a marked value wherever it could have gone."""

import base64
from pathlib import Path

from .binary import Result

MARK = "zq9marked7qz"


def spellings(mark=MARK):
    """As it is, in hex, and in base64 at each of the three offsets."""
    raw = mark.encode()
    return [raw, raw.hex().encode(), *(base64.b64encode(raw[skip:][: (len(raw) - skip) // 3 * 3]) for skip in range(3))]


def contents(place):
    """Yields the name and bytes of a command's result, of each file at a path, or of a list of Kafka records."""
    if isinstance(place, Result):
        yield "a command's output", place.output + place.stderr.encode()
    elif isinstance(place, Path):
        assert place.exists(), place
        yield from ((path, path.read_bytes()) for path in [place, *place.rglob("*")] if path.is_file())
    else:
        for record in place:
            parts = [record.key(), record.value(), *(value for _, value in record.headers() or [])]
            yield f"{record.topic()} offset {record.offset()}", b"\n".join(part or b"" for part in parts)


def find_secret(*places, mark=MARK):
    return [name for place in places for name, data in contents(place) if any(s in data for s in spellings(mark))]


def assert_no_secret(*places):
    found = find_secret(*places)
    assert not found, found
