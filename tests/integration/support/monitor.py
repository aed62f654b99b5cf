"""A service's probes and metrics."""

import re
import urllib.error
import urllib.request


def get(worker, path):
    url = worker.wait_until(lambda: re.search(r"http://127\.0\.0\.1:\d+", worker.log), "the server")[0]
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url + path, timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, ""


def metric(worker, name, *labels):
    """Its value for each stream, among the series that have these labels."""
    found = re.findall(rf'(?m)^snapcdc_{name}\{{stream="([^"]+)"(.*)\}} (\S+)$', get(worker, "/metrics")[1])
    return {stream: float(value) for stream, rest, value in found if all(label in rest for label in labels)}
