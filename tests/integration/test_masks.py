"""--mask. Every secret here holds MARK, which must then be found nowhere."""

import hmac
import json

import pytest

from support import json_lines, write_jsonl
from support.capture import Capture, brief
from support.secrets import MARK, assert_no_secret
from support.stream import Stream

KEY = b"0123456789abcdef0123456789abcdef\n"
KEYED = ("--mask-key-file", "key")
HASH_EMAIL = ("--mask", "email=hash", *KEYED)
ANN, BOB = f"ann@{MARK}", f"bob@{MARK}"


@pytest.fixture(autouse=True)
def key_files(tmp_path):
    (tmp_path / "key").write_bytes(KEY)
    (tmp_path / "other").write_bytes(KEY.upper())


def hashed(text):
    return hmac.new(KEY, text.encode(), "sha256").hexdigest()


@pytest.mark.parametrize(
    ("row", "mask", "masked"),
    [
        ({"v": "Zoë"}, "v=hash", {"v": hashed("Zoë")}),
        ({"v": 1.50}, "v=hash", {"v": hashed("1.5")}),
        ({"v": ""}, "v=hash", {"v": hashed("")}),
        ({"v": {"b": True, "a": [1]}}, "v=hash", {"v": hashed('{"a":[1],"b":true}')}),
        ({"v": 5, "w": [1]}, "v=redact,w=null", {"v": "***", "w": None}),
        ({"v": None, "w": None}, "v=redact,w=hash", {"v": None, "w": None}),
        ({"v": 1, "V": 2}, "v=redact", {"v": "***", "V": "***"}),
        ({"v": {"a": 1, "b": 2}}, "v.a=redact", {"v": {"a": "***", "b": 2}}),
        ({"v": [{"a": 1}, {"b": 2}, "x"]}, "v[].a=redact", {"v": [{"a": "***"}, {"b": 2}, "***"]}),
        ({"v": [{"a": 1}]}, "v.a=redact", {"v": [{"a": "***"}]}),
        ({"v": ["a", None]}, "v[]=hash", {"v": [hashed("a"), None]}),
    ],
)
def test_a_mask_replaces_values(snapcdc, row, mask, masked):
    (event,) = Capture(snapcdc)([{"id": 1} | row], "--mask", mask, *KEYED).events
    assert event["after"] == {"id": 1} | masked


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--key id --mask email=hash", "needs --mask-key-file"),
        ("--key id --mask email=hash --mask-key-file /dev/null", "is empty"),
        ("--key id --mask email=blur", "hash, redact or null"),
        ("--key id --mask id=redact", "takes only hash"),
        ("--key id --mask email=null,email=redact", "twice"),
        ("--key id --mask p=redact --rename p.ssn=s", "take p.ssn out of p"),
        ("--key id --mask emial=redact", "--mask names emial"),
        ("--no-key --watermark email --mask email=redact", "--watermark would store"),
    ],
)
def test_a_wrong_mask_is_refused(snapcdc, options, words):
    result = Capture(snapcdc, *options.split())(f"id,email\n1,{ANN}\n", expect=2)
    assert words in result.stderr
    assert MARK not in result.stdout + result.stderr


def test_rows_are_filtered_before_masking_and_compared_after_it(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--mask", "pay=redact", "--where", "pay > 9")
    assert brief(capture("id,pay\n1,10\n2,5\n").events) == ["new 1"]
    assert not capture("id,pay\n1,11\n2,5\n").events


def test_no_hash_depends_on_the_clear_value(snapcdc):
    options = ["--key", "id", "--mask", "v=redact", "--hop-hash", "md5", "--hop-fields", "v", "--dry-run"]
    one, two = (Capture(snapcdc, *options)(f"id,v\n1,{value}\n").events[0] for value in "ab")
    assert (one["hash"], one["hop_hash"]) == (two["hash"], two["hop_hash"])


def test_the_state_knows_its_key_by_a_check_value(snapcdc):
    capture = Capture(snapcdc, "--key", "email", "--mask", "email=hash")
    assert capture(f"email\n{ANN}\n", *KEYED).events[0]["key"] == {"email": hashed(ANN)}
    assert KEY.strip() not in (capture.folder / "data.mdb").read_bytes()
    refused = capture(f"email\n{ANN}\n", "--mask-key-file", "other", expect=2).stderr
    assert "check value" in refused
    assert "--resync" not in refused


def test_rows_kept_from_before_the_mask_go_out_masked(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--keep", "rows", "--delete-after", "2", "--max-deletes", "100%")
    capture(f"id,mail\n1,{ANN}\n2,{BOB}\n3,{BOB}\n4,{ANN}\n")
    old_hashes = [
        event["hash"] for event in capture(f"id,mail\n1,{ANN}\n2,{BOB}\n3,{BOB}\n", "--emit", "identical").events
    ]
    capture.control("reset", "--resync", "--yes")
    masks = ("--rename", "mail=email", *HASH_EMAIL)
    first = capture(f"id,mail\n1,{ANN}\n", *masks)
    assert_no_secret(capture.root)
    second = capture(f"id,mail\n1,{BOB}\n3,{ANN}\n", *masks)
    events = first.events + second.events
    assert brief(events) == ["changed 1", "changed 3", "deleted 2", "deleted 4", "new 1"]
    assert {event["key"]["id"]: event["before"] for event in events if event["op"] == "deleted"} == {
        "2": {"id": "2", "mail": hashed(BOB)},
        "4": {"id": "4", "mail": hashed(ANN)},
    }
    assert not any(text in first.stdout + second.stdout for text in [MARK, *old_hashes])


def test_a_refill_holds_deletes_that_would_name_a_masked_key(snapcdc):
    capture = Capture(snapcdc, "--key", "email")
    capture(f"email,v\n{ANN},1\n")
    capture.control("reset", "--refill", "--yes")
    held = capture(f"email,v\n{ANN},1\n", *HASH_EMAIL, expect=4)
    assert (held.stdout, "in the clear" in held.stderr, MARK in held.stderr) == ("", True, False)
    assert brief(capture.control("approve", "--yes").events) == [f"deleted {ANN}", f"new {hashed(ANN)}"]


def test_run_masks_the_rows_that_it_kept_before(snapcdc, kafka, name, tmp_path):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--keep", "rows")
    stream.send("one", [{"id": 1, "email": ANN}, {"id": 2, "email": BOB}])
    stream.run()
    stream.control("reset", "--resync", "--yes", "--wait", "0s")
    stream.send("two", [{"id": 1, "email": ANN}], *HASH_EMAIL)
    stream.run(*HASH_EMAIL)
    later = {event["op"]: event for event in stream.events() if event["seq"] == 2}
    assert (later["new"]["after"]["email"], later["deleted"]["before"]["email"]) == (hashed(ANN), hashed(BOB))
    assert_no_secret(tmp_path / "state")


def test_a_masked_column_that_was_removed_holds_until_approved(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--mask", "ssn=redact", "--lost-columns", "allow")
    capture([{"id": 1, "ssn": MARK}])
    assert "masked column ssn is missing" in capture([{"id": 1}], expect=4).stderr
    assert brief(capture.control("approve", "--yes").events) == ["changed 1"]


@pytest.mark.parametrize(
    "files",
    [[f"id,ssn_no\n1,{MARK}\n"], [f'{{"id":1,"ssn_no":"{MARK}"}}'], ["id,ssn\n1,1\n", f"id,ssn_no\n2,{MARK}\n"]],
)
def test_a_masked_column_under_a_new_name_is_held_and_goes_nowhere(snapcdc, tmp_path, files):
    options = ["--key", "id", "--mask", "ssn=redact", "--lost-columns", "allow"]
    capture = Capture(snapcdc, *options)
    capture("id,ssn\n1,1\n")
    names = [f"part{number}" for number in range(len(files))]
    for name, text in zip(names, files, strict=True):
        (tmp_path / name).write_text(text)
    results = [
        capture.control("capture", *names, *options, expect=4),
        capture.control("held", "--events", expect=None),
        capture.control("approve", "--yes", expect=3),
        snapcdc("diff", "extract", names[-1], *options, expect=2),
    ]
    assert "cannot be approved" in results[2].stderr
    assert_no_secret(capture.root, *results)
    assert brief(capture("id,ssn\n1,1\n2,2\n").events) == ["new 2"]


def test_an_empty_table_does_not_lack_a_masked_member(snapcdc):
    capture = Capture(snapcdc, "--key", "id", "--type", "p=json", "--mask", "p.a=null", "--max-deletes", "100%")
    capture('id,p\n1,"{""a"":1}"\n')
    assert "under another name" in capture('id,p\n1,"{""b"":1}"\n', expect=4).stderr
    assert brief(capture("id,p\n").events) == ["deleted 1"]


def test_run_will_not_approve_a_renamed_secret(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id", "--mask", "ssn=redact")
    stream.send("one", [{"id": 1, "ssn": MARK}])
    stream.send("two", [{"id": 1, "ssn_no": MARK}])
    stream.run(expect=4)
    assert "cannot be approved" in stream.control("approve", "two", "--wait", "0s", expect=3).stderr
    stream.run(expect=4)
    assert [event["seq"] for event in stream.events()] == [1]


@pytest.mark.parametrize("text", [f"id,mail\n1,{ANN}\n", f'{{"id":1,"mail":"{ANN}"}}\n' * 30000], ids=["csv", "json"])
def test_send_sends_nothing_if_a_masked_column_is_missing(snapcdc, kafka, name, text):
    result = snapcdc("send", "-", "-b", kafka.address, "--topic", name, *HASH_EMAIL, input=text, expect=2)
    assert "--mask names email" in result.stderr
    assert not kafka.read(name)


def test_send_waits_for_a_masked_member_that_comes_late(snapcdc, kafka, name):
    kafka.create_topic(name)
    rows = [{"id": number, "v": "x" * 1000} for number in range(900)] + [{"id": 900, "email": ANN}]
    Stream(snapcdc, kafka, name).send("one", rows, *HASH_EMAIL, key=())
    assert kafka.events(name) == [*rows[:-1], {"id": 900, "email": hashed(ANN)}]


@pytest.mark.parametrize(
    ("shared", "sent", "own"),
    [
        ("--key email --type n=number", "--mask email=hash,n=hash,p.x=hash", "--mask email=hash,n=hash,p.x=hash"),
        ("--key email", "--mask email=hash", "--mask email=hash,n=hash,p.x=hash"),
        ("--key mail --rename email=mail,p.x=x --mask mail=hash,n=hash,x=hash", "", ""),
        ("--key email --flatten p --mask email=hash,n=hash,p_x=hash", "", ""),
        ("", "--mask email=hash,n=hash,p.x=hash", "--key e --rename email=e --flatten p --mask e=hash,p_x=hash"),
    ],
)
@pytest.mark.slow
def test_each_value_is_hashed_once_by_send_or_by_run(snapcdc, kafka, name, shared, sent, own):
    stream = Stream(snapcdc, kafka, name, *shared.split(), *own.split(), *KEYED)
    stream.send("one", [{"email": ANN, "n": 5, "p": {"x": BOB}}], *shared.split(), *sent.split(), *KEYED, key=())
    stream.run()
    (event,) = stream.events()
    assert all(hashed(value) in json.dumps(event["after"]) for value in [ANN, "5", BOB])
    on_topic = json.dumps(kafka.events(name))
    assert ANN not in on_topic
    assert (BOB in on_topic) == (sent == "--mask email=hash")


def test_run_rejects_another_key_and_refuses_a_filter_on_what_send_masked(snapcdc, kafka, name):
    stream = Stream(snapcdc, kafka, name, "--key", "id", *HASH_EMAIL, "--bad-rows", "skip")
    stream.send("one", [{"id": 1, "email": ANN}], "--mask", "email=hash", "--mask-key-file", "other")
    stream.run(expect=3)
    assert "another key" in stream.reports(status="rejected")[0]["reason"]
    stream.send("two", [{"id": 1, "email": ANN}], *HASH_EMAIL)
    assert "which send has masked" in stream.run("--where", "email like 'ann%'", expect=2).stderr
    assert not stream.events()
    stream.run()
    assert brief(stream.events()) == ["new 1"]


def test_a_dead_letter_has_the_masked_row_or_none(snapcdc, tmp_path):
    options = ["--key", "id", "--type", "n=number", "--bad-rows", "skip", "--dead-letter", "bad", *HASH_EMAIL]
    Capture(snapcdc, *options)(f"id,n,email\n1,1,{ANN}\n2,x,{BOB}\n3,1,2,{BOB}\n4,{BOB}\n")
    letters = sorted(json_lines((tmp_path / "bad").read_text()), key=lambda letter: letter["place"])
    assert json.loads(letters[0]["row"]) == {"id": "2", "n": "x", "email": hashed(BOB)}
    assert [(letter["masked"], letter["row"]) for letter in letters[1:]] == [(True, None)] * 2


def test_diff_masks_both_sides(snapcdc, tmp_path):
    old = write_jsonl(tmp_path / "old", [{"id": 1, "email": ANN}])
    new = write_jsonl(tmp_path / "new", [{"id": 1, "email": BOB}])
    (event,) = snapcdc("diff", old, new, "--key", "id", *HASH_EMAIL).events
    assert event["diff"] == {"email": {"from": hashed(ANN), "to": hashed(BOB)}}
