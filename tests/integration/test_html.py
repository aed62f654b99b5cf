"""--output-format html, as Chromium shows it."""

import os
import pty

import pytest
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

from support import write_jsonl

FLAGS = ["--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage", "--no-first-run"]
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]


class Page:
    def __init__(self, browser, file):
        self.browser = browser
        browser.get(file.as_uri())

    def find(self, selector):
        return self.browser.find_element(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(found => found.textContent)"
        return self.browser.execute_script(script, selector)

    def press(self, *keys):
        webdriver.ActionChains(self.browser).send_keys(*keys).perform()

    @property
    def keys(self):
        return self.texts("td.key")


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = "/usr/bin/chromium"
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS + OFFLINE:
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService("/usr/bin/chromedriver")) as driver:
        yield driver


@pytest.fixture
def show(browser, tmp_path):
    def open_page(result):
        (tmp_path / "page.html").write_bytes(result.output)
        return Page(browser, tmp_path / "page.html")

    yield open_page
    # A script's error, or a fetch that the page's policy blocked, would be here.
    assert browser.get_log("browser") == []


@pytest.fixture
def diff(snapcdc, show, tmp_path):
    def run(old, new):
        write_jsonl(tmp_path / "old.jsonl", old)
        write_jsonl(tmp_path / "new.jsonl", new)
        return show(snapcdc("diff", "old.jsonl", "new.jsonl", "-k", "id", "-f", "html"))

    return run


def test_the_keyboard_filters_by_op_column_and_text(diff, browser):
    old = [{"id": n, "city": "Oslo", "pay": 2**53} for n in (1, 2, 3, 10, 11)]
    new = [old[1] | {"pay": 2**53 + 1}, old[2] | {"city": "Bergen"}, old[3] | {"pay": None}, old[4], {"id": 20}]
    page = diff(old, new)
    assert browser.title == "old.jsonl → new.jsonl"
    assert page.texts(".total") == ["1new", "3changed", "1deleted", "1identical"]
    assert page.texts(".bar") == ["pay2", "city1"]
    assert page.keys == ["1", "2", "3", "10", "20"]
    assert page.texts("ins") == ["9007199254740993", "Bergen", "null"]
    assert page.texts("del") == ["9007199254740992", "Oslo", "9007199254740992"]
    assert not page.find(".notice").is_displayed()

    page.press(Keys.TAB, Keys.ENTER)
    assert page.keys == ["20"]
    page.press(Keys.TAB, Keys.TAB, Keys.TAB, Keys.SPACE)
    assert page.keys == ["2", "10"]
    page.press(Keys.SPACE, "/", "BERG")
    assert page.keys == ["3"]
    page.press("x")
    assert page.find(".nothing").text == "No row matches."
    page.press(Keys.TAB, Keys.ENTER)
    assert len(page.keys) == 5

    colours = set()
    for scheme in "dark", "light":
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        browser.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        colours.add(page.find("body").value_of_css_property("background-color"))
    assert len(colours) == 2


def test_cells_and_names_stay_text(diff):
    markup = "</script><!--<script><img src=x onerror=alert(1)>&amp;"
    page = diff(
        [{"id": markup, markup: "a\u202eb", "__proto__": 1}], [{"id": markup, markup: markup, "__proto__": "1"}]
    )
    assert page.keys == [markup] and markup in page.texts("th")
    assert (page.texts("del"), page.texts("ins")) == (["a\\u202eb", "1"], [markup, '"1"'])
    assert page.texts("img") == []


def test_a_large_page_has_some_of_each_op_and_says_what_it_leaves_out(diff):
    old = [{"id": n, "v": 0} for n in range(120_000)]
    page = diff(old, [{"id": n, "v": 1} for n in range(119_000, 120_010)])
    assert page.texts(".total")[:3] == ["10new", "1,000changed", "119,000deleted"]
    assert "leaves out 20,010 rows" in page.find(".notice").text
    assert page.find(".count").text == "1\u2013100 of 100,000 rows"
    page.find(".total.changed").click()
    page.find(".next").click()
    assert page.keys == [str(n) for n in range(119_100, 119_200)]


@pytest.mark.parametrize("on_kafka", [False, True])
def test_a_held_snapshot_is_shown(snapcdc, show, kafka, name, tmp_path, on_kafka):
    stream = ["-k", "id", "--keep", "rows", "--max-deletes", "1", "--state", "s", "-s", name]
    stream += ["-b", kafka.address, "--app", name] * on_kafka
    for rows, status in ([{"id": n, "v": 0} for n in range(4)], 0), ([{"id": 0, "v": 1}], 4):
        file = write_jsonl(tmp_path / "in.jsonl", rows)
        if on_kafka:
            snapcdc("send", file, "-b", kafka.address, "-t", name)
        snapcdc(*(["run", "--once"] if on_kafka else ["capture", file]), *stream, expect=status)
    page = show(snapcdc("held", "--events", "-f", "html", *stream))
    assert page.texts(".total")[:3] == ["0new", "1changed", "3deleted"]
    assert (page.texts(".bar"), page.keys) == (["v1"], ["0", "1", "2", "3"])


def test_a_page_is_no_way_to_deliver_changes(snapcdc, tmp_path):
    file = write_jsonl(tmp_path / "in.jsonl", [{"id": 1}])
    assert "only diff and held" in snapcdc("capture", file, "-k", "id", "--state", "s", "-f", "html", expect=2).stderr


def test_a_terminal_gets_a_table_in_place_of_avro(snapcdc, tmp_path):
    stream = ["-k", "id", "--max-deletes", "0", "--state", "s", "-f", "avro"]
    snapcdc("capture", write_jsonl(tmp_path / "in.jsonl", [{"id": 1}, {"id": 2}]), *stream)
    snapcdc("capture", write_jsonl(tmp_path / "in.jsonl", [{"id": 1}]), *stream, expect=4)
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb"):
        held = snapcdc("held", "--events", *stream, prefix=["sh", "-c", f'"$@" >{os.ttyname(terminal)}', "-"])
        assert b"- deleted" in shown.read(4096)
    assert "in place of binary data" in held.stderr
