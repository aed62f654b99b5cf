"""Help, the man page, the reference and completions, each read by the program that will read it."""

import os
import pty
import re
import select
import subprocess

import pytest

from support import ROOT, wait_until

COMMANDS = re.findall(r'^COMMAND\(\w+, "(\w+)"', (ROOT / "src/cli/options/command_list.h").read_text(), re.M)
OPTIONS = re.findall(r'^OPTION\(\w+, \w+, "([\w-]+)"', (ROOT / "src/cli/options/option_list.h").read_text(), re.M)

# What is typed, and the one way to finish it.
COMPLETIONS = [
    ("snapcdc cap", "capture"),
    ("snapcdc diff --exi", "--exit-code"),
    ("snapcdc run --boundary dr", "drain"),
    ("snapcdc state ver", "verify"),
]


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_every_option_is_in_some_help_that_fits_a_terminal(snapcdc):
    overview = snapcdc("--help").stdout
    pages = [snapcdc("help", command).stdout for command in COMMANDS]
    assert all(f"\n  {command} " in overview for command in COMMANDS)
    assert set(re.findall(r"^  (?:-\w,|   ) --([\w-]+)", "".join(pages), re.M)) == set(OPTIONS)
    for line in "".join([overview, *pages]).splitlines():
        assert len(line) <= 80 or line.startswith("  snapcdc ") or line.count("|") > 4, line


@pytest.mark.parametrize("command", COMMANDS)
def test_short_help_names_every_option_and_describes_few(snapcdc, command):
    short, full = snapcdc(command, "--help").stdout, snapcdc("help", command).stdout
    described = re.compile(r"^  (?:-\w,|   ) (--[\w-]+)", re.M)
    assert set(described.findall(full)) <= set(re.findall(r"--[\w-]+", short))
    assert len(described.findall(short)) <= 20
    assert all(len(line) <= 80 or line.startswith("  snapcdc ") or "|" in line for line in short.splitlines())
    # The common options and the examples are written apart from the table of options.
    accepted = snapcdc("help", "bash").stdout.split(f"*:{command}:-*) words='")[1].split("'")[0].split()
    examples = "\n".join(re.findall(r"^  snapcdc .*", short, re.M))
    assert {*described.findall(short), *re.findall(r"--[\w-]+", examples)} <= set(accepted)


@pytest.mark.parametrize("topic", ["max-state-age", "--max-state-age"])
def test_help_on_one_option(snapcdc, topic):
    page = " ".join(snapcdc("help", topic).stdout.split())
    assert page.startswith("--max-state-age DURATION Refuse a state") and page.endswith("An option of capture.")


def test_control_commands_list_only_their_own_options(snapcdc):
    page = snapcdc("help", "reset").stdout
    assert "--resync" in page and "--brokers" in page and "snapcdc run --help" in page
    assert "--normalize" not in page


def test_an_unknown_topic_is_refused(snapcdc):
    assert "no help on 'tcsh'" in snapcdc("help", "tcsh", expect=2).stderr


def test_version_names_the_libraries(snapcdc):
    version = snapcdc("--version").stdout
    for name in ["snapcdc", "librdkafka", "OpenSSL", "LMDB", "simdjson", "Avro C", "snappy"]:
        assert re.search(rf"{name} \d+\.\d+", version), name


def test_the_reference_is_current(snapcdc):
    fresh = snapcdc("help", "reference").stdout
    assert fresh == (ROOT / "docs/reference.md").read_text(), "run: snapcdc help reference > docs/reference.md"


def test_the_man_page_is_valid_and_whole(snapcdc):
    source = snapcdc("help", "man").stdout
    lint = subprocess.run(["mandoc", "-Tlint", "-Wwarning"], input=source, capture_output=True, text=True, check=False)
    # It has no date, so that builds can be reproduced.
    assert [line for line in lint.stdout.splitlines() if "missing date" not in line] == []
    text = re.sub(".\b", "", output_of("mandoc", "-Tascii", input=source))
    assert set(OPTIONS) <= set(re.findall(r"--([\w-]+)", text))
    assert "EXIT STATUS" in text and "snapcdc_held" in text


@pytest.mark.parametrize(("typed", "word"), [*COMPLETIONS, ("snapcdc run --exi", "")])
def test_bash_and_fish_complete(snapcdc, tmp_path, typed, word):
    call = """
        COMP_WORDS=($1) && COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        _snapcdc snapcdc "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        echo "${COMPREPLY[@]}"
    """
    assert output_of("bash", "-c", snapcdc("help", "bash").stdout + call, "bash", typed).strip() == word
    script = snapcdc("help", "fish").stdout + f"complete --do-complete '{typed}'"
    offered = output_of("fish", "--no-config", "-c", script, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)})
    assert offered.partition("\t")[0].strip() == word


def test_zsh_completes(snapcdc, tmp_path):
    """zsh completes only at a terminal."""
    (tmp_path / "_snapcdc").write_text(snapcdc("help", "zsh").stdout)
    (tmp_path / ".zshrc").write_text(
        "fpath=($ZDOTDIR $fpath); autoload compinit; compinit -u -D\n"
        'snapcdc() { echo "${(j: :)@}" >> $ZDOTDIR/ran }\n'
        "bindkey -e; PROMPT=ready\n"
    )
    ours, theirs = pty.openpty()
    environment = os.environ | {"ZDOTDIR": str(tmp_path), "TERM": "vt100"}
    shell = subprocess.Popen(
        ["setsid", "--ctty", "zsh", "--no-globalrcs", "-i"], stdin=theirs, stdout=theirs, stderr=theirs, env=environment
    )
    screen, ran = bytearray(), tmp_path / "ran"
    ran.touch()

    def shown():
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return screen

    try:
        wait_until(lambda: b"ready" in shown(), "the prompt")
        os.write(ours, "".join(f"{typed}\t\n" for typed, _ in COMPLETIONS).encode())
        wait_until(lambda: shown() and ran.read_text().count("\n") == len(COMPLETIONS), "the commands")
    finally:
        shell.kill()
        shell.wait()
        os.close(ours)
        os.close(theirs)
    assert [line.split()[-1] for line in ran.read_text().splitlines()] == [word for _, word in COMPLETIONS]
