"""A stream of `capture`, on one state directory."""

import json

from . import write_jsonl


class Capture:
    """Call it with a snapshot: CSV or JSON text, or a list of rows."""

    def __init__(self, snapcdc, *options, state="state"):
        self.snapcdc = snapcdc
        self.options = options or ("--key", "id")
        self.root = snapcdc.directory / state
        self.folder = self.root / "default"

    def __call__(self, snapshot, *extra, **settings):
        file = self.snapcdc.directory / "extract"
        if isinstance(snapshot, str):
            file.write_text(snapshot)
        else:
            write_jsonl(file, snapshot)
        return self.snapcdc("capture", file.name, "--state", self.root, *self.options, *extra, **settings)

    def control(self, *arguments, **settings):
        return self.snapcdc(*arguments, "--state", self.root, **settings)

    def status(self):
        return json.loads(self.control("status", "--json").stdout)[0]


def brief(events):
    """Sorted, as "op key", with a key's parts joined by |."""
    return sorted(f"{event['op']} {'|'.join(map(str, (event['key'] or {}).values()))}".strip() for event in events)


def numbered(count, value="a", start=0):
    return [{"id": number, "v": value} for number in range(start, count)]
