"""The manual's commands run as written.

On the pages in RUNNABLE, the `sh` blocks are one shell script. A `text` block is the whole output of the `sh`
block before it, with "…" for what differs from run to run.
"""

import os
import re
import subprocess

import pytest

from support import ROOT

RUNNABLE = ["tutorial.md", "recipes.md", "shaping.md"]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```$", re.M | re.S)
DIVIDER = "\f"


def run_page(page, folder, env, addresses, suffix):
    """Yields each block's commands, the output that the page shows for them or None, and their real output."""
    blocks = [*BLOCK.findall(page.read_text()), ("", "")]
    steps = [
        (text, next_text if next_kind == "text" else None)
        for (kind, text), (next_kind, next_text) in zip(blocks, blocks[1:], strict=False)
        if kind == "sh"
    ]
    script = "".join(f"{commands}printf '{DIVIDER}'\n" for commands, _ in steps)
    # Tests share a broker and a database server, so the page gets their addresses and topics of its own.
    for written, real in addresses.items():
        script = script.replace(written, real)
    script = re.sub(r"(--topic |topic = |\[stream |kcat .*-t )(\w+)", rf"\1\2{suffix}", script)
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=folder,
        env={name: value for name, value in os.environ.items() if not name.startswith("SNAPCDC_")} | env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    outputs = done.stdout.replace(suffix, "").split(DIVIDER)
    assert done.returncode == 0, f"{steps[len(outputs) - 1][0]}\n{outputs[-1]}"
    for (commands, shown), output in zip(steps, outputs[:-1], strict=True):
        yield commands, shown, output


def tidy(text):
    """Leaves out spaces at the ends of lines, and the warnings that a slow broker can cause."""
    return re.sub(r"(?m) +$|^warning: .*\n", "", text)


@pytest.mark.parametrize("page", RUNNABLE)
def test_commands_print_what_the_page_shows(page, binary, broker, postgres, name, tmp_path):
    suffix = name.removeprefix("t")
    env = {"PATH": f"{binary.parent}:{os.environ['PATH']}", "SNAPCDC_APP": f"snapcdc{suffix}"}
    addresses = {"localhost:9092": broker, "postgresql:///shop": postgres}
    compared = 0
    for commands, shown, output in run_page(ROOT / "docs" / page, tmp_path, env, addresses, suffix):
        if shown is not None:
            pattern = ".*".join(map(re.escape, tidy(shown).split("…")))
            assert re.fullmatch(pattern, tidy(output)), f"{commands}\nprinted:\n{output}\nnot:\n{shown}"
            compared += 1
    assert compared == (ROOT / "docs" / page).read_text().count("```text")
