"""XML files."""

import pytest

AT = ("--rows-at", "all.row")
ROWS = [{"id": "1", "v": "café & co"}, {"id": "2", "v": "b"}]
PLAIN = '<all><row id="1"><v>café &amp; co</v></row><row id="2"><v>b</v></row></all>'
SCHEMA = 'xmlns:i="http://www.w3.org/2001/XMLSchema-instance"'


def declared(encoding):
    return f'<?xml version="1.0" encoding="{encoding}"?>\r\n{PLAIN}\r\n'


SPELLINGS = {
    "plain": PLAIN,
    "indented": PLAIN.replace("<v>", "\n    <v>").replace("</row>", "\n  </row>\n"),
    "attributes": "<all><row v='caf&#233; &amp; co' id='1'/><row id='2' v='b'/></all>",
    "children": "<all><row><id>1</id><v><![CDATA[café & co]]></v></row><row><v>b<!-- c --></v><id>2</id></row></all>",
    "a default namespace": PLAIN.replace("<all>", '<all xmlns="urn:a">'),
    "prefixes": PLAIN.replace("</", "\0").replace("<", "<p:").replace("\0", "</p:").replace(" id", ' xmlns:p="u" p:id'),
    "schema types": PLAIN.replace("<all>", f"<all {SCHEMA}>").replace("<v>", '<v i:type="string">'),
    "other elements": PLAIN.replace("<all>", '<all><made on="monday"><row id="9"/></made>'),
    "an entity": '<!DOCTYPE all [<!ENTITY c "caf&#233;">]>' + PLAIN.replace("café", "&c;"),
    "an outside DTD that is not needed": '<!DOCTYPE all SYSTEM "missing.dtd">' + PLAIN,
    "pages": declared("UTF-8").replace("</row>", '</row></all>\n<?xml version="1.0"?><all/><all>', 1) + "<!-- end -->",
    "blank lines first, and Ctrl-Z last": "\n\n" + declared("utf-8") + "\x1a",
    "a byte-order mark": declared("UTF-8").encode("utf-8-sig"),
    "UTF-16": declared("UTF-16").encode("utf-16"),
    "UTF-8 that claims to be UTF-16": declared("utf-16"),
    "a Windows code page": declared("windows-1252").encode("cp1252"),
    "a multibyte encoding": declared("GB18030").encode("gb18030"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_spelling_changes_no_row(read, spelling):
    assert read(SPELLINGS[spelling], *AT) == ROWS


def test_encoding_overrules_the_declaration(read, refusal):
    data = declared("UTF-8").encode("cp1252")
    assert "line 2: not valid XML" in refusal(data, *AT)
    assert read(data, *AT, "--encoding", "windows-1252") == ROWS


def test_nested_and_repeated_children(read):
    text = f"""<s:env {SCHEMA} xmlns:s="urn:s"><a.b><row id="1" name="x">
        <name>y</name><tag>a</tag><price currency="EUR">1.50</price><tag>b</tag>
        <home><city> Oslo </city><zip i:nil="true"/></home><note/><gone>NULL</gone>
        <p>some <b>bold</b> text</p>
    </row></a.b></s:env>"""
    assert read(text, "--rows-at", "s:env.a.b.row", "--null", "NULL", "--type", "id=number") == [
        {
            "id": 1,
            "@name": "x",
            "name": "y",
            "tag": ["a", "b"],
            "price": {"currency": "EUR", "#text": "1.50"},
            "home": {"city": " Oslo ", "zip": None},
            "note": None,
            "gone": None,
            "p": {"b": "bold", "#text": "some  text"},
        }
    ]


def test_empty_text_on_request(read):
    assert read('<all><row id="1" a=""><b/></row></all>', *AT, "--quoted-empty", "text") == [
        {"id": "1", "a": "", "b": ""}
    ]


def test_many_rows_equal_their_csv(snapcdc, save):
    rows = range(20_000)
    xml = save(("<all>" + "".join(f'<row id="{n}"><v>é{n}</v></row>\n' for n in rows) + "</all>").encode(), "xml")
    csv = save(("id,v\n" + "".join(f"{n},é{n or 'x'}\n" for n in rows)).encode(), "csv")
    events = snapcdc("diff", csv, xml, "-k", "id", "--new", "rows-at=all.row").events
    assert [event["after"] for event in events] == [{"id": "0", "v": "é0"}]


def test_an_empty_parent_is_an_empty_table(read):
    assert read("<all>\n</all>", *AT) == []


@pytest.mark.parametrize(
    ("text", "options", "says"),
    [
        (PLAIN, (), "needs --rows-at"),
        ("<a><made/><list><it/><it/></list></a>", (), "--rows-at a.list.it"),
        (PLAIN, ("--rows-at", "all.rwo"), "--rows-at all.row"),
        (PLAIN, ("--rows-at", "row"), "no element at row"),
        (PLAIN + "<error>Too many requests</error>", AT, "no element at all.row"),
        ("<all><error/></all>", AT, "no element at all.row"),
        ("<html><body>Sign in</body></html>", AT, "HTML"),
        (PLAIN + '<?xml version="1.0"?>', AT, "cut short"),
        (PLAIN.replace("&amp;", "\n&"), AT, "line 2: not valid XML"),
        (declared("klingon"), AT, "unknown encoding klingon"),
        ('<all><row id="1"/><row/></all>', AT, "input row 2"),
    ],
)
def test_a_doubtful_file_gets_its_cause(refusal, text, options, says):
    assert says in refusal(text, *options)


def test_a_cut_is_rejected(refusal):
    data = PLAIN.encode()
    for size in (*range(2, len(data), 9), data.index(b"</row>") + 6, len(data) - 6, len(data) - 1):
        assert "cut short" in refusal(data[:size], *AT, "--bad-rows", "skip"), size


def test_a_cut_before_the_first_tag_is_rejected(refusal):
    assert "cut short" in refusal("\ufeff\n", *AT, name="export.xml")


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE all [<!ENTITY e SYSTEM "secret.txt">]><all><row id="1"><v>&e;</v></row></all>',
        '<!DOCTYPE all SYSTEM "secret.dtd"><all><row id="1"><v>&e;</v></row></all>',
        '<!DOCTYPE all SYSTEM "secret.dtd"><all><row id="1" v="a&amp;&e;"/></all>',
        '<!DOCTYPE all [<!ENTITY % p SYSTEM "secret.dtd">%p;]><all><row id="1"><v>&e;</v></row></all>',
    ],
)
def test_no_outside_entity_is_loaded(refusal, save, text):
    save(b"swordfish", "secret.txt"), save(b'<!ENTITY e "swordfish">', "secret.dtd")
    message = refusal(text, *AT)
    assert "never loaded" in message and "swordfish" not in message


def test_a_csv_header_may_have_angle_brackets(read):
    assert read("<TICKER>\tid\n<b>A</b>\t1\n", name="prices.tsv") == [{"<TICKER>": "<b>A</b>", "id": "1"}]
    assert read("<TICKER>,id\nA,1\n") == [{"<TICKER>": "A", "id": "1"}]


LAUGHS = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))


@pytest.mark.parametrize(
    ("command", "says"),
    [
        pytest.param("printf '<all>'; yes '<a>'", "64 levels", id="nesting"),
        pytest.param("printf '<all><row><v>'; yes abcdefghijklmnopqrstuvwxyz", "16 MiB", id="endless text"),
        pytest.param("printf '<all><row>'; yes '<v/>'", "16 MiB", id="endless children"),
        pytest.param("printf '<all><row v=\"'; yes", "16 MiB", id="endless attribute"),
        pytest.param("printf '<all>'; seq 9999999 | sed 's|.*|<" + "a" * 999 + "&/>|'", "96 MiB", id="endless names"),
        pytest.param("printf '<!DOCTYPE all ['; seq -f '<!ENTITY a%.0f \"\">' 1e9", "1,000 entities", id="entities"),
        pytest.param(f"echo '<!DOCTYPE all [<!ENTITY e0 \"ha\">{LAUGHS}]><all>&e12;</all>'", "expand", id="laughs"),
    ],
)
@pytest.mark.unsanitized(reason="ASan cannot start under a memory limit")
def test_xml_past_a_limit_is_refused_with_little_memory(capped, command, says):
    done = capped(command, *AT)
    assert (done.returncode, done.stdout) == (3, ""), done.stderr
    assert says in done.stderr
