"""Flags, the environment and the config file."""

import hashlib

import pytest

CONFIG = """\
# Shared defaults.
state = state
key = id
op-names = new=shared

[stream one]
op-names = new=${OP}

[stream two]
  topic = other
"""


@pytest.fixture
def op_of(snapcdc, tmp_path):
    (tmp_path / "app.ini").write_text(CONFIG)
    (tmp_path / "in.csv").write_text("id\n1\n")

    def run(*flags, **env):
        [event] = snapcdc("capture", "in.csv", "-c", "app.ini", "--dry-run", *flags, env={"OP": "own"} | env).events
        return event["stream"], event["op"]

    return run


def test_flags_beat_the_environment_then_the_section_then_the_defaults(op_of):
    assert op_of("--stream", "two") == ("two", "shared")
    assert op_of("--stream", "one") == ("one", "own")
    assert op_of(SNAPCDC_STREAM="one", SNAPCDC_OP_NAMES="new=env") == ("one", "env")
    assert op_of("-sone", "--op-names=new=flag", SNAPCDC_OP_NAMES="new=env") == ("one", "flag")
    assert op_of("--topic", "other") == ("two", "shared")


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("captrue", "nearest is 'capture'"),
        ("capture in.csv --max-delets 1", "nearest is --max-deletes"),
        ("capture in.csv --gap 1s", "capture does not take --gap"),
        ("capture in.csv --key", "--key needs a value"),
        ("capture in.csv --key id", "capture needs --state"),
        ("capture --key id --state s", "no extract"),
        ("capture gone.csv --key id --state s", "gone.csv"),
        ("capture in.csv --max-state-age 5", "a duration with a unit"),
        ("capture in.csv --max-deletes -1", "a count or a percentage"),
        ("capture in.csv --keep all", "hash|rows"),
        ("capture in.csv --key id --state s --stream ../up", "cannot name a stream"),
        ("capture in.csv --key id --state s --memory 1MiB", "at least 64MiB"),
        ("capture in.csv --key id --state s --hash adler32", "32 bits"),
        ("capture in.csv --key id --state s --drop id", "part of the key"),
        ("capture in.csv --key id --state s --watermark id", "--no-key"),
        ("capture in.csv --key id --state s --normalize id=upper", "trim, lower, nfc, sort or round:N"),
        ("capture in.csv --key id --state s --output a --log-dir b", "only one of"),
        ("capture in.csv --key id --state s --output in.csv", "which is an input"),
        ("capture in.csv --key id --state s --op-names new=deleted", "the same name"),
        ("capture in.csv --kye id", "nearest is --key"),
        ("capture in.csv --format csv", "or --output-format"),
        ("capture in.csv --exclude id", "--help lists its options"),
        ("send in.csv -topic staff", "write --topic with two dashes"),
        ("capture in.csv --output --key id", "--output needs a value"),
        ("capture --source sqlite:x.db --tables in.csv out.csv --state s", "quote the patterns"),
        ("diff in.csv in.csv --key id, name", "commas and no spaces"),
        ("diff in.csv --key id", "two files"),
        ("run --app a.b", "cannot name an app"),
        ("reset --state s", "exactly one of"),
        ("status", "--state DIR"),
        ("status --state s", "no state"),
    ],
)
def test_a_mistake_names_its_remedy(snapcdc, tmp_path, arguments, words):
    (tmp_path / "in.csv").write_text("id\n1\n")
    assert words in snapcdc(*arguments.split(), expect=2).stderr


def test_an_output_named_for_another_format_gets_a_warning(snapcdc, tmp_path):
    (tmp_path / "in.csv").write_text("id\n1\n")
    diff = ["diff", "in.csv", "in.csv", "--key", "id", "--output", "out.csv"]
    assert "add --output-format csv" in snapcdc(*diff).stderr
    assert "warning" not in snapcdc(*diff, "--output-format", "csv").stderr


def test_apply_says_that_an_extract_is_not_events(snapcdc, tmp_path):
    (tmp_path / "in.csv").write_text("id\n1\n")
    assert "capture --output-to" in snapcdc("apply", "in.csv", "--to", "sqlite:x.db", "--table", "t", expect=3).stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("key = id\nmax-delete = 1\n", "line 2: unknown option --max-delete"),
        ("key\n", "line 1: expected NAME = VALUE"),
        ("[streams a]\n", "unknown section"),
        ("[stream a]\n[stream a]\n", "second section"),
        ("key = ${NOT_SET_ANYWHERE}\n", "NOT_SET_ANYWHERE is not set"),
        ("[stream a]\n[stream b]\n", "pick one"),
    ],
)
def test_a_mistake_in_the_config_file(snapcdc, tmp_path, text, words):
    (tmp_path / "app.ini").write_text(text)
    assert words in snapcdc("capture", "in.csv", "--config", "app.ini", expect=2).stderr


def test_a_config_file_from_windows_keeps_semicolons_and_hashes(snapcdc, tmp_path):
    lines = ["\ufeffkey = id", "state = s", "hop-hash = md5", "hop-fields = id,v", "hop-separator = ; #", ""]
    (tmp_path / "app.ini").write_text("\r\n".join(lines))
    [event] = snapcdc("capture", "-", "--config", "app.ini", input="id,v\n1,a\n").events
    assert event["hop_hash"] == hashlib.md5(b"1; #a").hexdigest()


def test_an_unknown_variable_only_warns(snapcdc):
    env = {"SNAPCDC_PORT": "tcp://x", "SNAPCDC_KEY": "id", "SNAPCDC_STATE": "s"}
    assert "warning: SNAPCDC_PORT" in snapcdc("capture", "-", input="id\n1\n", env=env).stderr


def test_a_secret_comes_from_a_file(snapcdc, tmp_path):
    (tmp_path / "command").write_text("printf 'id\\n1\\n'\n")
    assert len(snapcdc("capture", "--exec", "file:command", "--key", "id", "--state", "s").events) == 1


def test_a_message_cannot_act_on_the_terminal(snapcdc):
    result = snapcdc("capture", "-", "--key", "nope", "--state", "s", input="a\x1b[2J,b\n1,2\n", expect=2)
    assert "a\\x1b[2J" in result.stderr
    assert "\x1b" not in result.stderr
