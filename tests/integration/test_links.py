"""The manual's relative links lead to a file, and to a heading in it. The source files that it names exist."""

import re

from support import ROOT


def prose(page):
    return re.sub(r"(?ms)^```.*?^```$", "", page.read_text())


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_relative_links_resolve():
    broken, count = [], 0
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]:
        for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", prose(page)):
            path, _, anchor = link.partition("#")
            target = page.parent / path if path else page
            count += 1
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert count and not broken


def test_the_architecture_page_matches_the_tree():
    page = prose(ROOT / "docs/architecture.md")
    layers = re.search(r"^layers=\((.*)\)", (ROOT / "tests/lint").read_text(), re.M)[1].split()
    assert re.findall(r"^\| `(\w+)` \|", page, re.M) == layers
    paths = re.findall(r"`(\w+/[\w/]+\.(?:[ch]|html))`", page)
    assert paths and [path for path in paths if not (ROOT / "src" / path).exists()] == []
