"""Workbooks from openpyxl, XlsxWriter and LibreOffice, and sheets in the markup that only Excel writes."""

import datetime
import io
import random
import zipfile
from pathlib import Path

import openpyxl
import pyarrow.parquet
import pytest
import xlsxwriter
from openpyxl.utils.datetime import CALENDAR_MAC_1904

from support.files import MIB, stating_size, zipped

LIBREOFFICE = Path(__file__).parents[1] / "fuzz/seeds/xlsx/libreoffice.xlsx"

# Each column's value as it is written, and as it is published.
CELLS = {
    "id": (1, 1),
    "code": ("007", "007"),
    "note": (" a\nb & <é> ", " a\nb & <é> "),
    "price": (0.1, 0.1),
    "small": (1.5e-9, 1.5e-9),
    "sold": (True, True),
    "none": (None, None),
    "day": (datetime.date(2026, 3, 4), "2026-03-04"),
    "at": (datetime.datetime(2026, 3, 4, 23, 59, 59), "2026-03-04T23:59:59"),
    "midnight": (datetime.datetime(2026, 3, 4), "2026-03-04T00:00:00"),
    "clock": (datetime.time(7, 30, 1), "07:30:01"),
}
TABLE = [list(CELLS), [written for written, _ in CELLS.values()]]
ROW = {name: published for name, (_, published) in CELLS.items()}
SMALL = [["id", "v"], [1, "a"], [2, "b"]]
SMALL_ROWS = [{"id": 1, "v": "a"}, {"id": 2, "v": "b"}]


def by_openpyxl(rows, others=None, **settings):
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active.title = "Stock"
    for name, value in settings.items():
        setattr(book, name, value)
    for sheet, content in [(book.active, rows), *((book.create_sheet(k), v) for k, v in (others or {}).items())]:
        for row in content:
            sheet.append(row)
    book.save(out)
    return out.getvalue()


def by_xlsxwriter(rows, **options):
    out = io.BytesIO()
    codes = {datetime.date: "dd/mm/yyyy", datetime.datetime: "d mmm yy h:mm AM/PM", datetime.time: "hh:mm:ss"}
    with xlsxwriter.Workbook(out, options) as book:
        sheet = book.add_worksheet()
        for r, row in enumerate(rows):
            for c, value in enumerate(row):
                sheet.write(r, c, value, book.add_format({"num_format": codes.get(type(value), '0.0 "days"')}))
    return out.getvalue()


def by_hand(rows, strings="", formats=()):
    """`rows` is the markup below a header of id and v. Style N has the Nth number format."""
    links = "".join(
        f'<Relationship Id="{kind}" Type="http://purl.oclc.org/ooxml/{kind}" Target="{target}"/>'
        for kind, target in [("worksheet", "/s.xml"), ("sharedStrings", "../t.xml"), ("styles", "./Styles.xml")]
    )
    codes = "".join(f"<numFmt numFmtId='{200 + n}' formatCode='{code}'/>" for n, code in enumerate(formats))
    styles = "".join(f'<xf numFmtId="{200 + n}"/>' for n in range(len(formats)))
    header = '<x:row><x:c t="str"><x:v>id</x:v></x:c><x:c t="inlineStr"><x:is><x:t>v</x:t></x:is></x:c></x:row>'
    return zipped(
        {
            "s.xml": f'<x:worksheet xmlns:x="u"><x:sheetData>{header}{rows}</x:sheetData></x:worksheet>',
            "t.xml": f"<sst>{strings}</sst>",
            "xl/styles.xml": f"<styleSheet><numFmts>{codes}</numFmts><cellXfs>{styles}</cellXfs></styleSheet>",
            "xl/workbook.xml": '<workbook xmlns:r="r"><sheets><sheet name="S" r:id="worksheet"/>'
            '<sheet name="Module1" state="veryHidden" r:id=""/></sheets></workbook>',
            "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
        }
    )


def rows_with(cells):
    return "".join(f"<row><c><v>{n}</v></c>{cell}</row>" for n, cell in enumerate(cells))


WRITERS = {
    "openpyxl": lambda: by_openpyxl(TABLE),
    "openpyxl, 1904": lambda: by_openpyxl(TABLE, epoch=CALENDAR_MAC_1904),
    "openpyxl, ISO dates": lambda: by_openpyxl(TABLE, iso_dates=True),
    "XlsxWriter": lambda: by_xlsxwriter(TABLE),
    "XlsxWriter, 1904": lambda: by_xlsxwriter(TABLE, date_1904=True),
    "XlsxWriter, inline strings": lambda: by_xlsxwriter(TABLE, constant_memory=True),
    "in a zip archive": lambda: zipped({"stock.xlsx": by_openpyxl(TABLE), "~$stock.xlsx": "lock"}),
}


@pytest.mark.parametrize("writer", WRITERS)
def test_cells_keep_their_meaning(read, writer):
    assert read(WRITERS[writer]()) == [ROW]


def test_libreoffice_with_a_title_and_formulas(read):
    assert read(LIBREOFFICE.read_bytes()) == [ROW | {"twice": 0.2, "blank": None, "wrong": "#DIV/0!", "next": 46086}]


def test_from_standard_input_and_a_command(load, save):
    name = save(by_openpyxl(SMALL))
    assert len(load("--exec", f"cat {name}").events) == len(load("--exec", f"gzip <{name}").events) == 2


def test_number_formats_and_serials(read):
    cases = [
        ("General", "0.10000000000000001", 0.1),
        ("General", "12345678901234567890", 12345678901234567890),
        ('[Red]#,##0.00\\ "d"', "1E+3", 1000),
        ("0.00E+00", "5", 5),
        ("0\\h", "5", 5),
        ("[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "46085", "2026-03-04"),
        ("mmm", "59", "1900-02-28"),
        ("YYYY-MM-DD;@", "61", "1900-03-01"),
        ("d/m/y", "-1", "1899-12-29"),
        ("d/m/y", "46085.5", "2026-03-04T12:00:00"),
        ("d/m/y", "1e9", 10**9),
        ("yyyy-mm-dd hh:mm:ss.000", "46085.999999999", "2026-03-05T00:00:00"),
        ("mm:ss.0", "2.8935185185185184E-6", "00:00:00.25"),
        ("[h]:mm", "1.5", "36:00:00"),
    ]
    cells = [f'<c s="{n}"><v>{stored}</v></c>' for n, (_, stored, _) in enumerate(cases)]
    rows = read(by_hand(rows_with(cells), formats=[code for code, _, _ in cases]))
    assert [row["v"] for row in rows] == [published for _, _, published in cases]


def test_rich_text_escapes_and_stored_values(read):
    strings = (
        "<si><r><rPr><b/></rPr><t>東</t></r>\n<r><t>京</t></r><rPh><t>トウキョウ</t></rPh></si>"
        "<si><t>a_x000D_b_x005F_x000D__xD83D__xDE00__xD800_</t></si><si><t/></si>"
    )
    cells = [f'<c t="s"><v>{n}</v></c>' for n in range(3)]
    cells += ['<c t="str"><f>A1&amp;"x"</f><v>3x</v></c>', '<c t="b"><f>1=2</f><v>0</v></c>', '<c s="9"/>']
    rows = read(by_hand(rows_with(cells), strings))
    assert [row["v"] for row in rows] == ["東京", "a\rb_x000D_😀_xD800_", None, "3x", False, None]


def test_shared_strings_past_the_memory_for_them(read):
    texts = [random.Random(n).randbytes(900 + n % 300).hex() for n in range(5000)]
    order = random.Random(1).sample(range(len(texts)), 300)
    strings = "".join(f"<si><t>{text}</t></si>" for text in texts)
    rows = read(by_hand(rows_with(f'<c t="s"><v>{n}</v></c>' for n in order), strings))
    assert [row["v"] for row in rows] == [texts[n] for n in order]


@pytest.mark.parametrize(
    ("rows", "options"),
    [
        pytest.param([["Stock list"], [], [None, "March"], *SMALL], [], id="titles"),
        pytest.param([[" ID ", "v", " "], [1, "a"], [" "], [], [2, "b", " "]], [], id="spaces"),
        pytest.param([["Stock"], *([None, None, *row] for row in SMALL)], [], id="margin"),
        pytest.param([["Made", "today"], [], *SMALL], ["--skip-lines", "2"], id="skipped"),
        pytest.param(SMALL[1:], ["--columns", "id,v"], id="no header"),
        pytest.param([*SMALL, [], ["Rows", 2], ["=A1"]], ["--skip-footer", "3", "--footer-count"], id="footer"),
        pytest.param([*SMALL[:2], ["# aisle", "two"], SMALL[2]], ["--comment", "#"], id="comment"),
    ],
)
def test_a_layout_changes_no_row(read, rows, options):
    assert read(by_openpyxl(rows), *options) == SMALL_ROWS


def test_odd_headers(read):
    assert read(by_openpyxl([["id"], [1], [2]])) == [{"id": 1}, {"id": 2}]
    assert read(by_openpyxl([[None, "id", 2026], [0, 1, "n/a"]]), "--null", "n/a") == [
        {"column_1": 0, "id": 1, "2026": None}
    ]
    assert read(by_openpyxl([["id", "v"]])) == read(by_openpyxl([])) == []


def test_the_sheet_is_chosen(read, refusal):
    assert read(by_openpyxl([[" "]], {"Empty": [], "Data": SMALL})) == SMALL_ROWS
    both = by_openpyxl(TABLE, {"Other sheet": SMALL})
    assert "pass --sheet with one of 'Stock', 'Other sheet'" in refusal(both)
    assert read(both, "--sheet", "other SHEET") == SMALL_ROWS
    assert "has no sheet 'Third'" in refusal(both, "--sheet", "Third")


def test_a_workbook_equals_its_typed_csv(snapcdc, save):
    days = [datetime.date(2026, 1, 1) + datetime.timedelta(n) for n in range(200)]
    book = save(by_openpyxl([["ID", "day"], *enumerate(days)]), "book")
    text = save(("id,day\n" + "".join(f"{n},{day:%d.%m.%Y}\n" for n, day in enumerate(days))).encode(), "text")
    snapcdc("diff", book, text, "-k", "id", "--type", "id=number,day=date:%d.%m.%Y", "--exit-code")


def test_a_total_gets_a_warning_and_a_sheet_is_not_ignored(load, save):
    assert "--skip-footer" in load(save(by_openpyxl([*SMALL, ["Total", 3]]))).stderr
    assert "--sheet has no effect" in load(save(b"id\n1\n"), "--sheet", "Stock").stderr


def test_a_total_is_told_by_its_formula(load, save):
    plain, total = "<c><v>1</v></c>", "<c><f>SUBTOTAL(109,[v])</f><v>1</v></c>"
    assert "--skip-footer" in load(save(by_hand(rows_with([plain, total])))).stderr
    assert "warning" not in load(save(by_hand(rows_with([total, total])))).stderr


def without(part):
    with zipfile.ZipFile(io.BytesIO(by_xlsxwriter(SMALL))) as archive:
        return zipped({name: archive.read(name) for name in archive.namelist() if part not in name})


@pytest.mark.parametrize(
    ("make", "options", "says"),
    [
        (lambda: by_openpyxl([*SMALL, [3, "=A1"]]), [], "sheet Stock row 4: column v: the formula has no stored value"),
        (lambda: by_openpyxl([*SMALL, [3, "c", None, 1]]), [], "cell D4 has a value"),
        (lambda: by_openpyxl(SMALL + SMALL), [], "header is repeated"),
        (lambda: by_openpyxl([["id", "ID"]]), [], "twice"),
        (lambda: by_openpyxl([*SMALL, ["Rows", 3]]), ["--skip-footer", "1", "--footer-count"], "footer says 3"),
        (lambda: by_openpyxl(SMALL), ["--skip-lines", "9"], "fewer rows"),
        (lambda: by_openpyxl(SMALL)[:-1], [], "cut short"),
        (lambda: without("sheet1"), [], "missing"),
        (lambda: without("styles"), [], "missing"),
        (lambda: without("sharedStrings"), [], "missing"),
        (lambda: by_hand("<row><c><v>1</v></c></row><row>"), [], "not valid XML"),
        (lambda: by_hand('<row r="5"/><row r="4"/>'), [], "out of order"),
        (lambda: b"id\n1\n", ["--input-format", "xlsx"], "does not start as an xlsx"),
    ],
)
def test_a_doubtful_workbook_gets_its_cause(refusal, make, options, says):
    assert says in refusal(make(), *options)


@pytest.mark.parametrize(
    ("make", "says"),
    [
        pytest.param(lambda: stating_size(by_hand(""), 4 * 10**9), "200 times", id="sheet"),
        pytest.param(lambda: by_hand("", f"<si><t>{'x' * 17 * MIB}</t></si>"), "16 MiB", id="string"),
        pytest.param(
            lambda: by_hand(rows_with(['<c t="s"><v>0</v></c>'] * 5000), f"<si><t>{'x' * MIB}</t></si>"),
            "200 times",
            id="one string in every row",
        ),
        pytest.param(lambda: by_hand("<a>" * 10_000), "64 levels", id="nesting"),
        pytest.param(lambda: by_hand('<row><c r="ZZZZZZZZ2"/></row>'), "16,384", id="column"),
    ],
)
@pytest.mark.unsanitized(reason="ASan cannot start under a memory limit")
def test_a_workbook_past_a_limit_is_refused_with_little_memory(capped, save, make, says):
    done = capped(f"cat {save(make())}")
    assert (done.returncode, done.stdout) == (3, ""), done.stderr
    assert says in done.stderr


def test_a_column_of_dates_has_their_type_until_a_cell_differs(snapcdc, save):
    day, at, clock = datetime.date(2026, 3, 4), datetime.datetime(2026, 3, 4, 1, 2), datetime.time(7, 30)
    rows = [
        ["id", "day", "at", "clock", "late", "mixed"],
        [1, day, at, clock, None, day],
        [2, "n/a", None, clock, day, "soon"],
        [3, day, at, None, day, day],
    ]
    name = save(by_openpyxl(rows))
    snapcdc("capture", name, "--key", "id", "--state", "s", "--null", "n/a", "-f", "parquet", "--output", "out")
    written = sorted(pyarrow.parquet.read_table(snapcdc.directory / "out").to_pylist(), key=lambda row: row["id"])
    assert [list(row.values())[:-1] for row in written] == [
        [1, day, at, clock, None, "2026-03-04"],
        [2, None, None, clock, day, "soon"],
        [3, day, at, None, day, "2026-03-04"],
    ]


def test_a_key_cell_that_is_retyped_is_not_deleted(snapcdc, save):
    def capture(second_id, **settings):
        name = save(by_openpyxl([["id", "v"], [1, "a"], [second_id, "b"]]))
        return snapcdc("capture", name, "--key", "id", "--state", "s", **settings)

    capture(2)
    held = capture("2", expect=4)
    assert (held.stdout, "--type id=text" in held.stderr) == ("", True)
    assert capture(2).stdout == ""


def test_a_csv_file_that_became_a_workbook_is_told_why_its_keys_differ(snapcdc, save):
    (snapcdc.directory / "old.csv").write_text("id,v\n1,a\n2,b\n")
    diff = ["diff", "old.csv", save(by_openpyxl(SMALL)), "--key", "id"]
    assert "--type id=text" in snapcdc(*diff).stderr
    snapcdc(*diff, "--type", "id=text", "--exit-code")
