"""Peak memory on a workbook of a million rows, in which three cells of each row are distinct shared strings."""

import hashlib
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from .measure import timed
from .rig import Rig, check_report

NAMES = ("id", "name", "mail", "note", "price", "day")
TEXT_COLUMNS = "BCD"
CHANGED_EVERY = 100
MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
TARGETS = {"worksheet": "sheet.xml", "sharedStrings": "strings.xml", "styles": "styles.xml"}


def strings(rows: int) -> Iterator[str]:
    yield f"<sst {MAIN}>"
    for number in range(rows * len(TEXT_COLUMNS)):
        yield f"<si><t>{hashlib.sha256(b'%d' % number).hexdigest()}</t></si>"
    yield "</sst>"


def sheet(rows: int, day: int) -> Iterator[str]:
    header = "".join(f'<c t="inlineStr"><is><t>{name}</t></is></c>' for name in NAMES)
    yield f'<worksheet {MAIN}><sheetData><row r="1">{header}</row>'
    for number in range(rows):
        # As in a sheet that was sorted after it was filled, the strings are not used in their order.
        at, first = number + 2, number * 7919 % rows * len(TEXT_COLUMNS)
        texts = "".join(f'<c r="{c}{at}" t="s"><v>{first + i}</v></c>' for i, c in enumerate(TEXT_COLUMNS))
        price = number % 10_000 / 100 + day * (number % CHANGED_EVERY == 0)
        yield (
            f'<row r="{at}"><c r="A{at}"><v>{number}</v></c>{texts}<c r="E{at}"><v>{price:.17g}</v></c>'
            f'<c r="F{at}" s="1"><v>{45_000 + number % 999}</v></c></row>'
        )
    yield "</sheetData></worksheet>"


def write_workbook(path: Path, rows: int, day: int) -> Path:
    links = "".join(f'<Relationship Id="{kind}" Type="{LINKS}/{kind}" Target="{to}"/>' for kind, to in TARGETS.items())
    sheets = '<sheets><sheet name="Staff" sheetId="1" r:id="worksheet"/></sheets>'
    styles = '<cellXfs><xf numFmtId="0"/><xf numFmtId="14"/></cellXfs>'
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/workbook.xml", f'<workbook {MAIN} xmlns:r="{LINKS}">{sheets}</workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        book.writestr("xl/styles.xml", f"<styleSheet {MAIN}>{styles}</styleSheet>")
        for name, pieces in (("xl/strings.xml", strings(rows)), ("xl/sheet.xml", sheet(rows, day))):
            with book.open(name, "w") as part:
                while text := "".join(islice(pieces, 1000)):
                    part.write(text.encode())
    return path


def memory(rig: Rig) -> None:
    rows = min(rig.table.rows // 2, 1_000_000)
    changed = len(range(0, rows, CHANGED_EVERY))
    old, new = (write_workbook(rig.scratch(f"day{day}.xlsx"), rows, day) for day in (0, 1))
    state = ("--state", rig.scratch("state"))
    for title, arguments, op, count in (
        ("`capture`, first load of", ("capture", old, *state), "new", rows),
        ("`capture`,", ("capture", new, *state), "changed", changed),
        ("`diff`,", ("diff", old, new), "changed", changed),
    ):
        report = rig.scratch("report")
        run = timed(rig.binary, *arguments, "--key", "id", "--output", "/dev/null", "--report", report)
        check_report(report, {op: (count, 0)})
        rig.report.memory(f"{title} a workbook of {rows:,} rows", run)
