"""`apply` and `--output-to` with an HTTP endpoint."""

import base64
import hashlib
import json
import random
import signal
import sqlite3
import threading
import time
from contextlib import closing
from email.utils import formatdate
from itertools import pairwise

import pytest
from standardwebhooks import Webhook

from services.tls import make_certificate
from support import ROOT, write_jsonl
from support.capture import Capture, numbered
from support.databases import event
from support.endpoint import Endpoint
from support.secrets import MARK, assert_no_secret


@pytest.fixture
def endpoint():
    with Endpoint() as server:
        yield server


@pytest.fixture
def post(snapcdc, endpoint, tmp_path):
    def run(lines, *options, url=endpoint.url, **keywords):
        (tmp_path / "events").write_text("".join(lines))
        return snapcdc("apply", "events", "--to", url, "--state", "state", *options, **keywords)

    return run


@pytest.fixture
def failed(snapcdc, endpoint):
    return lambda: snapcdc("apply", "--failed", "--to", endpoint.url, "--state", "state").events


def rows(count, seq=1):
    return [event(seq, key, {"v": seq}) for key in range(count)]


def in_turn(*answers):
    """These answers, and then 200."""
    remaining = iter(answers)
    return lambda _: next(remaining, 200)


def test_events_arrive_whole_signed_and_once(post, endpoint):
    secret = "whsec_" + base64.b64encode(bytes(range(32))).decode()
    lines = [*rows(250), event(2, 1, {"v": None, "n": {"é": [1.5]}}, "changed", before={"v": 1}, diff={"v": {}})]
    for _ in range(2):
        post(lines, "--signing-secret", secret, "--header", "X-One: a, b", "--header", "X-Two=c:d")
    assert sorted(len(request.events) for request in endpoint.requests) == [1, 50, 100, 100]
    assert sorted(endpoint.accepted, key=lambda e: (e["seq"], e["key"]["id"])) == list(map(json.loads, lines))
    for request in endpoint.requests:
        assert Webhook(secret).verify(request.body, request.headers) == request.events
        assert [request.headers[n] for n in ("x-one", "x-two", "content-type")] == ["a, b", "c:d", "application/json"]
    assert len({request.id for request in endpoint.requests}) == 4


@pytest.mark.parametrize("status", [400, 409, 413, 422])
def test_refused_events_are_found_kept_and_retried(post, endpoint, failed, status):
    refused = {3, 4, 17}
    endpoint.answer = lambda request: (status, "no such\ncontact", {}) if refused & set(request.keys) else 200
    assert "refuses 3 of the rows" in post(rows(20)).stderr
    assert sorted(e["key"]["id"] for e in endpoint.accepted) == sorted(set(range(20)) - refused)
    kept = sorted(failed(), key=lambda e: e["key"]["id"])
    assert all(e.pop("error").startswith(f"HTTP {status}: no such") for e in kept)
    assert kept == [json.loads(rows(20)[key]) for key in sorted(refused)]

    refused.clear()
    post([event(2, 4)])
    assert [(e["key"]["id"], e["seq"]) for e in endpoint.accepted[17:]] in (
        [(4, 2), (3, 1), (17, 1)],
        [(4, 2), (17, 1), (3, 1)],
    )
    assert failed() == []
    assert len({request.id for request in endpoint.requests}) == len(endpoint.requests)


def test_a_refused_event_never_follows_its_replacement_after_a_kill(post, endpoint):
    endpoint.answer = lambda _: 422
    post(rows(1))
    endpoint.answer = in_turn()
    post(rows(1, seq=2), env={"FAULT_POINT": "apply-before-commit:1"}, expect=-9)
    post([])
    assert [e["seq"] for e in endpoint.accepted] == [2]


def test_a_body_keeps_its_id_until_it_has_a_final_answer(post, endpoint):
    endpoint.answer = lambda _: 503
    assert "HTTP 503" in post(rows(2), "--broker-timeout", "0s", expect=6).stderr
    endpoint.answer = in_turn(408, None, 429, 401)
    post(rows(2), expect=6)
    post(rows(2))
    assert len({request.body for request in endpoint.requests}) == 1
    assert [request.id == endpoint.requests[0].id for request in endpoint.requests] == [True] * 5 + [False]


def test_equal_bodies_have_their_own_ids(post, endpoint):
    post([event(1, None, {"v": 1})] * 8, "--batch-size", "1")
    assert len({request.id for request in endpoint.requests}) == 8


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_waited_out(post, endpoint, as_date):
    def answer(_):
        pause = formatdate(time.time() + 2, usegmt=True) if as_date else 1
        return (429, "", {"Retry-After": pause}) if len(endpoint.requests) == 1 else 200

    endpoint.answer = answer
    post(rows(1))
    assert endpoint.requests[1].arrived - endpoint.requests[0].arrived >= 1


def test_a_pause_beyond_the_timeout_ends_the_command(post, endpoint):
    endpoint.answer = lambda _: (503, "", {"Retry-After": 600})
    assert "a pause of 600 s" in post(rows(1), "--broker-timeout", "5s", expect=6).stderr


@pytest.mark.parametrize("status", [301, 307, 401, 403, 404, 410, 415])
def test_any_other_answer_refuses_no_row(post, endpoint, failed, status):
    endpoint.answer = in_turn((status, "", {"Location": endpoint.url}))
    assert f"HTTP {status}" in post(rows(3), expect=6).stderr
    assert (len(endpoint.requests), failed()) == (1, [])
    post(rows(3))
    assert len(endpoint.accepted) == 3


def test_requests_overlap_up_to_the_concurrency(post, endpoint):
    together = threading.Barrier(3, timeout=60)
    endpoint.answer = lambda _: together.wait() * 0 + 200
    post(rows(6), "--batch-size", "1", "--concurrency", "3")
    assert len(endpoint.accepted) == 6


def test_the_rate_spaces_requests_and_their_retries(post, endpoint):
    endpoint.answer = in_turn(500, 422)
    started = time.monotonic()
    post(rows(8), "--batch-size", "2", "--rate", "12.5")
    assert len(endpoint.requests) == 7
    assert all(request.arrived - started >= n * 0.079 for n, request in enumerate(endpoint.requests))


def test_tls_is_verified(post, tmp_path):
    ca, certificate = make_certificate(tmp_path / "tls")
    with Endpoint(certificate) as secure:
        assert "not trusted" in post(rows(1), url=secure.url, expect=6).stderr
        assert "cannot read certificates" in post(rows(1), "--endpoint-ca", "none", url=secure.url, expect=2).stderr
        assert secure.requests == []
        post(rows(1), "--endpoint-ca", ca, url=secure.url)
        assert len(secure.accepted) == 1


@pytest.mark.parametrize("status", [401, 422, 500])
def test_secrets_are_neither_printed_nor_stored(snapcdc, post, endpoint, tmp_path, status):
    endpoint.answer = lambda request: (
        status,
        f"{request.headers['x-key']} {request.headers['authorization']} {MARK}q",
        {},
    )
    url = f"{endpoint.url}?token={MARK}q".replace("//", f"//me:{MARK}p@")
    options = ["--header", f"X-Key: Bearer {MARK}h", "--signing-secret", f"whsec_{MARK}", "--broker-timeout", "0s"]
    result = post(rows(1), *options, "--log-level", "debug", url=url, expect=0 if status == 422 else 6)
    shown = snapcdc("apply", "--failed", "--to", url, "--state", "state")
    assert_no_secret(result, shown, tmp_path / "state")
    assert len(shown.events) == (status == 422)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--header", MARK], "NAME: VALUE"),
        (["--header", f"A: {MARK}\r\nB: c"], "on one line"),
        (["--header", "Authorization: "], "with a value"),
        (["--header", f"Webhook-Id: {MARK}"], "cannot set"),
        (["--signing-secret", f"{MARK}!"], "base64"),
        (["--rate", "0"], "requests a second"),
        (["--batch-size", "0"], "--batch-size"),
        (["--concurrency", "65"], "--concurrency"),
    ],
)
def test_options_that_cannot_work_are_refused(post, endpoint, options, says):
    result = post(rows(1), *options, expect=2)
    assert says in result.stderr
    assert_no_secret(result)
    assert endpoint.requests == []


def test_an_endpoint_needs_a_state(snapcdc, endpoint):
    assert "--state" in snapcdc("apply", "--to", endpoint.url, input="", expect=2).stderr


def test_another_url_starts_afresh(post, endpoint):
    post(rows(1))
    assert "another URL" in post(rows(1), url=f"{endpoint.url}2").stderr
    assert len(endpoint.accepted) == 2


def test_streams_with_the_same_key_do_not_replace_each_other(post, endpoint, failed):
    endpoint.answer = lambda _: 422
    post([event(1, 1, {}, stream="a"), event(1, 1, {}, stream="b")])
    assert sorted(e["stream"] for e in failed()) == ["a", "b"]


def test_capture_posts_the_events_that_it_would_print(snapcdc, endpoint, failed):
    shared = [
        "--key",
        "id",
        "--keep",
        "rows",
        "--op-names",
        "changed=upserted",
        "--hop-hash",
        "md5",
        "--hop-fields",
        "v",
    ]
    posting, printing = Capture(snapcdc, *shared, "--output-to", endpoint.url), Capture(snapcdc, *shared, state="other")
    endpoint.answer = lambda request: 422 if any(e["op"] == "upserted" for e in request.events) else 200
    printed = []
    for day, snapshot in enumerate([numbered(3), numbered(4, "b", start=1)], 1):
        dated = ["--id", day, "--as-of", f"2026-01-0{day}"]
        assert "warning: --" not in posting(snapshot, *dated).stderr
        printed += printing(snapshot, *dated).events
    assert printed[3].pop("hop_hash") is None
    assert len(failed()) == 2
    endpoint.answer = in_turn()
    posting(numbered(4, "b", start=1))
    assert sorted(map(json.dumps, endpoint.accepted)) == sorted(map(json.dumps, printed))


def test_a_service_waits_and_passes_over_older_events(snapcdc, endpoint, kafka, broker, name):
    kafka.create_topic(name, 2)
    endpoint.answer = in_turn(401, 404)
    command = ["apply", "-b", broker, "-t", name, "--app", name, "--to", endpoint.url, "--state", "state"]
    worker = snapcdc.start(*command)
    kafka.produce(name, [{"key": '{"id":1}', "value": event(2, 1, {"v": "new"}), "partition": 1}])
    worker.wait_for_log("1 written")
    assert "locked" in snapcdc(*command, "--once", expect=5).stderr
    worker.stop()
    older = {"key": '{"id":1}', "value": event(1, 1, {"v": "old"}), "partition": 0}
    kafka.produce(name, [older, {"key": '{"id":2}', "partition": 0}])
    snapcdc(*command, "--once")
    assert [(e["key"]["id"], e["op"], e["seq"]) for e in endpoint.accepted] == [(1, "new", 2), (2, "deleted", 0)]


def test_a_state_of_format_1_opens(post, endpoint, failed, tmp_path):
    folder = tmp_path / "state/@http/default" / hashlib.sha256(endpoint.url.encode()).hexdigest()[:16]
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(folder / "records.db")) as records:
        records.executescript((ROOT / "tests/fixtures/endpoint-1.sql").read_text())
    (folder / "request-ids").write_bytes(
        bytes.fromhex((ROOT / "tests/fixtures/endpoint-1-request-ids.hex").read_text())
    )
    assert [(e["key"], e["error"]) for e in failed()] == [({"id": 1}, "HTTP 422: no")]
    post([*rows(3), event(2, 0)])
    assert [request.keys for request in endpoint.requests] == [[0], [1]]
    assert endpoint.requests[0].id == "msg_9cbb6608a39470f39fd9af8255376d1b"

    with closing(sqlite3.connect(folder / "records.db")) as records:
        records.execute("PRAGMA user_version = 2")
    assert "upgrade snapcdc" in post([], expect=5).stderr


class Unreliable:
    """Fails, stalls, hangs up and refuses at random, and keeps a table of what it takes in."""

    def __init__(self, seed):
        self.rng, self.lock = random.Random(seed), threading.Lock()
        self.table, self.seqs, self.versions, self.faults = {}, {}, [], []
        self.refused, self.settled = set(), set()
        self.calm = False

    def __call__(self, request):
        with self.lock:
            roll = 1 if self.calm else self.rng.random()
            versions = [(e["key"]["id"], e["seq"]) for e in request.events]
            for key, seq in versions:
                self.seqs.setdefault(key, []).append(seq)
                self.faults += [(key, seq, old) for k, old in self.earlier(key, seq) if (k, old) not in self.settled]
            if 0.1 < roll < 0.15:
                return self.rng.choice([408, 429, 500, 503])
            if not self.calm and self.refused & set(versions):
                self.settled.update(versions if len(versions) == 1 else [])
                return 422
            for each in request.events:
                self.table[each["key"]["id"]] = each["after"]
            self.settled.update(versions if roll > 0.05 else [])
        if roll < 0.1:
            time.sleep(roll * 3)
        return None if roll <= 0.05 else 200

    def earlier(self, key, seq):
        return [(k, old) for k, old in self.versions if k == key and old < seq]


@pytest.mark.parametrize("source", ["files", "topic"])
@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 12))])
def test_kills_and_an_unreliable_endpoint_leave_the_table(snapcdc, endpoint, tmp_path, request, name, source, seed):
    rng, server, table, events = random.Random(seed), Unreliable(seed), {}, []
    for seq in range(1, 7):
        for key in rng.sample(range(40), 25):
            table[key] = None if table.get(key) and rng.random() < 0.3 else {"id": key, "v": rng.random()}
            events.append(json.loads(event(seq, key, table[key])))
    server.versions = [(e["key"]["id"], e["seq"]) for e in events]
    server.refused = set(rng.sample(server.versions, 8))
    endpoint.answer = server
    command = ["apply", "--to", endpoint.url, "--state", "state", "--batch-size", "4"]
    if source == "files":
        command.append(write_jsonl(tmp_path / "events", events))
    else:
        kafka = request.getfixturevalue("kafka")
        kafka.produce(kafka.create_topic(name, 3), [{"key": e["key"], "value": e} for e in events])
        command += ["-b", kafka.address, "-t", name, "--app", name, "--once"]

    for _ in range(5):
        worker, due = snapcdc.start(*command), len(endpoint.requests) + rng.randint(5, 25)
        while worker.running and len(endpoint.requests) < due:
            time.sleep(0.002)
        worker.kill()
        assert worker.process.returncode in (0, -signal.SIGKILL), worker.log
    snapcdc(*command)
    server.calm = True
    snapcdc(*command)
    assert server.table == table
    assert server.faults == []
    assert all(a <= b for seqs in server.seqs.values() for a, b in pairwise(seqs))
