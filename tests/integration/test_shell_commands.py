"""--exec, --output-exec and --token-exec run as in /bin/sh, and a failure in any stage of a pipeline counts."""

import signal
import subprocess
from pathlib import Path

import pytest

from support import free_port, wait_until

# Each exits 0 in /bin/sh. `fail` prints a line and exits 4, and `f` is a file of the lines a and b.
PASSING = [
    "seq 1000000 | head -2 && echo more",
    "(echo x; seq 1000000) | head -2 | cat; echo more",
    "yes | cat | head -1",
    r"echo 'a\tb\0101' | cat; echo -e x | cat",
    "exec cat f | cat; echo more",
    "echo a | exit 0; echo $?",
    "false; echo $? | cat; (exit 7); echo $? | { cat; echo $?; }",
    "set -e; false && true; echo $? | cat; ! echo a | cat; echo more",
    "set -eu; { (exit 0); echo a; } | cat",
    "set -e; if { false; echo a; } | cat; then echo b; fi",
    "trap 'echo bye' EXIT; { trap 'echo inner' EXIT; echo a; } | cat",
    "x=1; echo 2 | read x; echo $x; { x=3; } | cat; echo $x",
    "echo $0 $# | cat; set -- a 'b c'; printf '%s\\n' \"$@\" | cat",
    'a=$(echo $$ | cat); [ "$a" = $$ ] && echo same',
    "echo a | false || echo handled",
    "echo a | false && echo no || echo handled",
    "{ echo a | false; } || echo handled",
    "if echo a | cmp -s - f; then echo same; elif echo b | false; then :; else echo other; fi",
    "while echo a | false; do :; done; until echo a | true; do :; done; ! echo a | false; echo $?",
    "false; echo not in a pipeline | cat",
    "grep none f | cat; echo a",
    "cat f | grep none | cat; cat f | grep none; echo $?",
    "LC_ALL=C /bin/grep none f | cat; <f env A=1 'grep' -c none | cat",
    "{ head -1 f; grep none f; } | cat",
    "(cd . && cat f | grep none) | cat; ( (grep none f) | cat; echo a) | cat",
    "echo a; for i in f f; do grep none $i; done | cat",
    "echo a; if true; then grep none f; fi | cat",
    "echo 'a | fail' \"b | fail\" c\\|fail # | fail",
    'echo "$(echo "a|b" | tr "|" ")")" ${x:-$(echo c | cat)} "${x:-it\'s|}" $((1 | (2))) | cat',
    'echo `echo a | cat` "`echo \\"b c\\" | cat`" `echo \\`echo d | cat\\` | cat`',
    "echo $( (echo a) | cat) $(echo b|cat) $(case a in a|b) echo c | cat;; esac)",
    "case b in (a | b) echo a | cat ;; *) echo b | cat; esac | cat",
    "cat <<E | cat; cat <<-'F' | cat\na | fail \" $(echo b | cat)\nE\n\t$(fail | cat) '\n\tF\necho c | cat",
    "echo a |\n\n# it's a comment\ncat \\\n | cat",
    "g() { echo $1 | cat; return 3 | cat || :; }; h() (echo b|cat); h|cat",
    "for i in 1 2; do echo $i | { cat; continue; }; echo next; done; for do in done; do echo $do | cat; done",
    "{ echo a | { cat; } }; if true; then echo b | (cat) fi",
    "echo a >|g | cat; cat g; echo b 2>&1 | 3<f cat; exec 7>g; echo c | cat >&7; true | cat; cat g",
    "echo a | cat & wait $!; echo a | false & wait $!; echo $?",
    "echo done fi } then | cat",
]

FAILING = [
    "fail | cat",
    "cat f | fail | cat",
    "cat f | fail; echo more",
    "fail | cat; echo more",
    "fail | cat && echo more",
    "fail | cat || echo unseen",
    "fail | grep none || true",
    "! fail | cat; echo $?",
    "if fail | cat; then echo more; fi",
    "exec ./bin/fail | cat",
    "(echo a; exit 4) | cat",
    "{ trap 'echo bye' EXIT; fail; } | cat",
    "trap 'exit 0' EXIT; fail | cat",
    "fail | cat; exit 0",
    "fail | cat; exec echo more",
    "set -e; { fail; echo no; } | cat; echo more",
    "(fail | cat)",
    "( (fail | cat) ) | cat",
    "(cat f | fail; echo more) || echo no",
    "g() { fail | cat; }; g",
    "g() { return 4; }; g | cat; echo a",
    "for i in 1 2; do (echo $i; exit $((8 - 4 * i))) | cat; done",
    'x=$(fail | cat); echo "$x"',
    "echo `fail | cat`",
    "echo `echo \\`fail | cat\\``",
    "echo ${x:-$(fail | cat)}",
    "cat <<E\n$(fail | cat)\nE",
    "case a in a) fail | cat;; esac",
    "fail | cat & wait",
    "exec 7>/dev/null 6>&7; fail | cat",
    "fail | grep none; echo a",
    "echo() { :; }; fail | cat",
    "{ grep none f; fail; } | cat",
]

OTHER_STATUSES = [
    ("grep a missing | cat; echo a", 2),
    ("missing | cat; echo a", 127),
    ("sh -c 'echo a; kill -9 $$' | cat", 137),
    ("(echo a; false && grep none f) | cat", 1),
    ("(echo a; grep none f && cat f) | cat", 1),
    ("echo a; for i in 1 2; do [ $i = 1 ] && grep none f; done | cat", 1),
]


@pytest.fixture
def lines_of(snapcdc, tmp_path):
    """Captures a command's output, and checks that /bin/sh prints the same and exits 0."""
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin" / "fail").write_text("#!/bin/sh\necho part; exit 4\n")
    (tmp_path / "bin" / "fail").chmod(0o755)
    (tmp_path / "f").write_text("a\nb\n")
    env = {"PATH": f"{tmp_path}/bin:/usr/bin:/bin"}

    def capture(command, *options, expect=0):
        plain = subprocess.run(["sh", "-c", command], cwd=tmp_path, env=env, capture_output=True, text=True, check=True)
        layout = ["--input-format", "csv", "--delimiter", "\x01", "--columns", "line", "--skip-lines", 0, "--no-key"]
        done = snapcdc("capture", "--exec", command, *layout, "--state", "s", *options, env=env, expect=expect)
        assert "warning" not in done.stderr
        assert [event["after"]["line"] for event in done.events] == ([] if expect else plain.stdout.splitlines())
        return done

    return capture


@pytest.mark.parametrize("command", PASSING)
def test_a_command_runs_as_in_sh(lines_of, command):
    lines_of(command)


@pytest.mark.parametrize("command, status", [(command, 4) for command in FAILING] + OTHER_STATUSES)
def test_a_failed_stage_rejects_the_snapshot(lines_of, command, status):
    assert f"status {status} (--pipefail off" in lines_of(command, expect=3).stderr
    lines_of(command, "--pipefail", "off")


def test_the_error_says_which_stage_but_does_not_show_the_command(lines_of):
    error = lines_of("cat f | fail swordfish | cat", expect=3).stderr
    assert "stage 2 of a pipeline, at character 9" in error
    assert "swordfish" not in error


@pytest.mark.parametrize("command", ["echo id | 'cat", "echo id | | cat", "(" * 500 + "a | b", "echo $(a | " * 500])
def test_a_syntax_error_is_left_to_the_shell(snapcdc, command):
    error = snapcdc("capture", "--exec", command, "-k", "id", "--state", "s", expect=3).stderr
    assert "Syntax error" in error
    assert "not POSIX shell syntax" in error


def test_a_status_is_seen_even_if_the_parent_ignored_sigchld(snapcdc):
    prefix = ["env", "--ignore-signal=CHLD"]
    assert snapcdc("capture", "--exec", "echo id; echo 1", "-k", "id", "--state", "s", prefix=prefix).events


@pytest.fixture
def deliver(snapcdc, tmp_path):
    (tmp_path / "a.csv").write_text("id\n1\n")
    return lambda *options, **how: snapcdc("capture", "a.csv", "-k", "id", "--state", "s", *options, **how)


@pytest.mark.parametrize(
    "command, cause",
    [
        ("(cat; exit 5) | cat", "status 5 (--pipefail off"),
        ("sleep 0.1", "--output-exec"),
        ("dd bs=1 count=5", "did not read all"),
        # A grep at the end is how a command checks an answer.
        ("cat | grep -q accepted", "status 1"),
    ],
)
def test_events_that_a_command_did_not_take_are_delivered_again(deliver, command, cause):
    assert cause in deliver("--output-exec", command, expect=6).stderr
    assert len(deliver().events) == 1


@pytest.mark.parametrize(
    "options",
    [["grep deleted | cat"], ["(cat >/dev/null; exit 5) | cat", "--pipefail", "off"], ["sleep 0.1; cat | wc"]],
)
def test_events_that_a_command_took_are_not(deliver, options):
    deliver("--output-exec", *options)
    assert deliver().events == []


def test_a_stop_ends_every_process_of_the_command(snapcdc, tmp_path):
    command = "sh -c 'echo $$ >pid; exec sleep 600' | (cat; touch ended)"
    (tmp_path / "pid").touch()
    worker = snapcdc.start("capture", "--exec", command, "-k", "id", "--state", "s")
    pid = worker.wait_until(lambda: (tmp_path / "pid").read_text().strip())
    worker.signal(signal.SIGTERM)
    assert worker.wait() == -signal.SIGTERM

    def is_gone():
        try:
            return not Path("/proc", pid, "cmdline").read_bytes()
        except OSError:
            return True

    wait_until(is_gone, "the command to end")
    assert not (tmp_path / "ended").exists()


def test_a_failed_stage_of_a_token_command_counts(snapcdc):
    token = ["--token-exec", "(echo half; exit 4) | cat"]
    worker = snapcdc.start("status", "-t", "t", "-b", f"127.0.0.1:{free_port()}", *token, "--broker-timeout", "2s")
    assert worker.wait() == 6
    assert "status 4 (--pipefail off" in worker.log
