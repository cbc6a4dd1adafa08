"""The report as Chromium lays it out: on a phone, on a desktop and on paper."""

import shutil

import pytest
from building import build

pytestmark = pytest.mark.browser

CATEGORIES = ["Gene", "Disease", "PhenotypicFeature", "BiologicalProcessOrActivity", "AnatomicalEntity", "Pathway"]
LONG = "a_source_with_a_rather_long_name_from_some_consortium"
# The width inside the margins of A4, in CSS pixels.
A4 = 703

NARROW_TEXT = """[...document.querySelectorAll('td, th, .checks div, summary b')].filter(each => {
    const range = document.createRange();
    range.selectNodeContents(each);
    const lines = new Set([...range.getClientRects()].map(box => Math.round(box.bottom / 8))).size;
    return !each.querySelector('table, div') && lines > 2 && each.innerText.length / lines < 4;
}).map(each => each.innerText)"""
CUT_OFF = """[...document.querySelectorAll('td, th, pre, .tiles b, .histogram b')].filter(each =>
    each.getBoundingClientRect().right > each.closest('.panel').getBoundingClientRect().right + 1
    || each.clientWidth && each.scrollWidth > each.clientWidth + 1).map(each => each.innerText)"""
STRANDED_HEADINGS = """() => {
    const main = document.querySelector('main'), stranded = [];
    const column = selector => Math.floor(main.querySelector(selector).getClientRects()[0].left / 703);
    for (let height = 700; height < 1100; height += 10) {
        main.style.cssText = `width: 703px; height: ${height}px; columns: 703px; column-gap: 0; column-fill: auto`;
        if (column('summary b') != column('details h3')) stranded.push(height);
    }
    main.style.cssText = '';
    return stranded;
}"""
LOW_CONTRAST = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
    const light = colours => {
        for (const colour of colours) { pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1); }
        const linear = v => v < 11 ? v / 3295 : ((v / 255 + .055) / 1.055) ** 2.4;
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map(linear);
        return .2126 * r + .7152 * g + .0722 * b + .05;
    };
    const behind = each => each ? [...behind(each.parentElement), getComputedStyle(each).backgroundColor] : [];
    return [...document.body.querySelectorAll('*')].filter(each => {
        if (![...each.childNodes].some(node => node.nodeType == 3 && node.data.trim())) return false;
        const ratio = light([getComputedStyle(each).color]) / light(behind(each));
        return Math.max(ratio, 1 / ratio) < 4.5;
    }).map(each => each.innerText);
}"""


def files(name):
    nodes = "".join(f"NCBIGene:{n}→biolink:{each}→{name}\n" for n, each in enumerate(CATEGORIES))
    edges = "".join(f"NCBIGene:{n % 6}→biolink:gene_associated_with_condition→NCBIGene:{n // 6}\n" for n in range(36))
    lost = "NCBIGene:1→biolink:gene_associated_with_condition→http://identifiers.org/ncbigene/2\nNCBIGene:1\n"
    lost += "WWWWWWWWWWW:MMMMMMMMMMMM→WWWWWWWWWWWMMMMMMMMMMMMM→WWWWWWWWWWW:MMMMMMMMMMMM\n"
    return {
        f"{LONG}_nodes.tsv": f"id→category→name\n{nodes}{nodes}",
        f"{LONG}_edges.tsv": f"subject→predicate→object\n{edges}{lost * 40}",
    }


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    sync_api = pytest.importorskip("playwright.sync_api")
    folder = tmp_path_factory.mktemp("page")
    for name in ("first", "second", "שלום", "مرحبا"):
        built = build(folder, files(name), name="my_graph", gates={"dangling": 0.1, "biolink": {"severity": "warn"}})
    with sync_api.sync_playwright() as playwright:
        arguments = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)
        tab = browser.new_page()
        tab.goto(built.layout.report.as_uri())
        yield tab
        browser.close()


def show(page, width, media="screen", scheme="light"):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(media=media, color_scheme=scheme)
    page.evaluate("open => document.querySelectorAll('details').forEach(each => each.open = open)", media == "screen")


@pytest.mark.parametrize("width", [390, 1240])
def test_no_text_runs_a_letter_per_line_and_the_page_does_not_scroll_sideways(page, width):
    show(page, width)
    assert page.evaluate(NARROW_TEXT) == [] and page.evaluate("document.documentElement.scrollWidth") == width


def test_on_a_phone_the_newest_release_is_on_the_screen(page):
    show(page, 360)
    newest, panel = page.locator("#releases th").last, page.locator("#releases .table").bounding_box()
    assert newest.inner_text().endswith(".4")
    assert newest.bounding_box()["x"] + newest.bounding_box()["width"] <= panel["x"] + panel["width"] + 1


def test_on_paper_the_heading_of_a_source_stays_with_its_ledger(page):
    """Columns break as pages do, and a script can see where."""
    show(page, A4, "print")
    assert page.evaluate(STRANDED_HEADINGS) == []


def test_on_paper_nothing_is_cut_or_closed_and_the_graph_is_named(page):
    show(page, A4, "print")
    assert page.evaluate(CUT_OFF) == page.evaluate(NARROW_TEXT) == []
    assert page.evaluate("document.querySelector('details .ledger').checkVisibility()")
    assert page.locator("header").inner_text().startswith("my_graph")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_all_text_has_enough_contrast(page, scheme):
    show(page, 1240, scheme=scheme)
    assert page.evaluate(LOW_CONTRAST) == []


def test_the_old_name_stands_left_of_the_new_though_both_read_from_the_right(page):
    show(page, 1240)
    old, new = (page.locator("#t-change_samples td:last-child bdi", has_text=each).first for each in ("שלום", "مرحبا"))
    page.add_style_tag(content="#t-change_samples td { white-space: nowrap; }")
    assert old.bounding_box()["x"] < new.bounding_box()["x"]
