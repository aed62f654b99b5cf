"""A flag that cannot have an effect with the others given gets a warning."""

import re

import pytest

DIFF = "diff a.csv a.csv -k id"
CAPTURE = "capture a.csv -k id --state s"
CHECK = "check -t t -k id"


@pytest.fixture
def warned(snapcdc, tmp_path):
    """The options that a command warns of. One that lacks --brokers fails afterwards."""
    (tmp_path / "a.csv").write_text("id,v\n1,2\n")
    (tmp_path / "empty").touch()

    def run(command, **options):
        stderr = snapcdc(*command.split(), expect=None, **options).stderr
        assert "unknown option" not in stderr
        assert "does not take" not in stderr
        return " ".join(re.findall(r"warning: --(\S+) has no effect", stderr))

    return run


@pytest.mark.parametrize(
    "command, options",
    [
        (f"{CAPTURE} --stream a --topic b", "topic"),
        (f"{CAPTURE} --tombstones --emit new -b 127.0.0.1:1 --partitions 2", "tombstones brokers partitions"),
        (f"{CAPTURE} --dry-run --output o --report r", "output report"),
        (f"{CAPTURE} -r http://127.0.0.1:1 --pipefail off", "registry pipefail"),
        (f"{CAPTURE} -f debezium-connect --op-names new=n", "op-names"),
        ("capture a.csv --no-key --state s --max-deletes 5 --duplicates last", "duplicates max-deletes"),
        (f"{DIFF} --input-format json --delimiter ; --input-schema empty", "delimiter input-schema"),
        (f"{DIFF} --input-format avro --rows-at a --encoding latin1", "rows-at encoding"),
        (f"{DIFF} --type v=number --date-format %Y --decimal-mark .", "date-format"),
        (f"{DIFF} --type v=date --date-format %Y --decimal-mark .", "decimal-mark"),
        (f"{DIFF} --op-field o --output-schema f --exact-bytes", "op-field output-schema exact-bytes"),
        (f"{DIFF} --color always --registry-token x", "color registry-token"),
        (f"{DIFF} -f table --color always --hop-hash md5 --hop-fields v", "hop-hash"),
        (
            f"{CHECK} --tombstones --emit new --boundary gap --gap 1s --snapshot-timeout 1m",
            "snapshot-timeout tombstones",
        ),
        ("send a.csv -t t --rename a=b --duplicates last", "rename duplicates"),
        ("send a.csv -t t --partitions 2 --no-create-topics -r http://127.0.0.1:1", "partitions registry"),
        ("apply empty --to sqlite:d.db --table t -t t --once", "topic once"),
        ("apply empty --to sqlite:d.db --table t --rate 5 --state s --untracked a", "rate state untracked"),
        (f"{CAPTURE} --header a:b --deleted-column gone", "deleted-column header"),
        ("held --state s --events --json", "json"),
        ("reset --state s --resync --wait 1s", "wait"),
        ("approve --state s --tombstones", "tombstones"),
        ("approve -X client.id=a --log-dir log", "log-dir"),
        ("state verify --state s -o o --encryption-key-file k --no-resync", "output encryption-key-file no-resync"),
        (f"{DIFF} -f csv --op-field o --diff-field d --exact-bytes --delimiter , --color never", ""),
        (f"{CAPTURE} --output-exec cat --pipefail off --report r", ""),
        (f"{CHECK} --tombstones --partitions 2 --no-create-topics", ""),
        ("status --state s -k id --keep rows --max-deletes 5", ""),
    ],
)
def test_a_flag_with_no_effect_is_named_once(warned, command, options):
    assert warned(command) == options


def test_brokers_do_not_hide_that_a_local_state_was_used(warned):
    warned(CAPTURE)
    assert warned("status --state s -b 127.0.0.1:1") == "brokers"


def test_shared_settings_get_no_warning(warned, tmp_path):
    (tmp_path / "c.ini").write_text("tombstones = true\n")
    assert warned(f"{CAPTURE} -c c.ini", env={"SNAPCDC_BROKERS": "127.0.0.1:1"}) == ""


def test_a_flag_that_one_stream_uses_gets_no_warning(warned, tmp_path):
    (tmp_path / "c.ini").write_text("key = id\n[stream a]\n[stream b]\noutput-format = flat\n")
    assert warned("check -c c.ini --op-field o") == ""
    assert warned("check -c c.ini --op-field o --stream a") == "op-field"
