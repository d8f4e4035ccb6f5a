"""Pages in a real browser."""

import csv
import http.server
import re
import shutil
import threading

import numpy as np
import pytest
from support import make, sample

import streamscore as ss

pytest.importorskip("plotly")
playwright = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.xdist_group("browser")

MARKUP = [
    "</script><script>window.hacked=1</script>",
    "<a href='//a.test'>&amp;</a>",
    "<img src=x onerror=hacked=1>",
    "$\\broken$ %{x} {{ 7 }}",
    "var(--ink)",
]
JAPANESE, LONG = "日本語の名前", "a_very_long_name_" * 12
PHONE = {"width": 375, "height": 800}


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser
        browser.close()


@pytest.fixture
def show(browser, tmp_path):
    """Open a page or some HTML. No test may leave an error, or a request for anything else."""
    requests, errors, tabs = [], [], []

    def show(page, **options):
        path = tmp_path / "page.html"
        path.write_text(getattr(page, "html", page), "utf-8")
        tabs.append(tab := browser.new_page(**options))
        tab.on("request", lambda request: requests.append(request.url))
        tab.on("pageerror", lambda error: errors.append(error))
        tab.on("console", lambda message: errors.append(message.text))
        tab.goto(path.as_uri())
        return tab

    yield show
    for tab in tabs:
        tab.close()
    assert errors == []
    assert [url for url in requests if not url.startswith((tmp_path.as_uri(), "data:"))] == []


def drawn(tab):
    """The charts, once all are there."""
    charts = tab.locator(".chart")
    finished = charts.filter(has=tab.locator("svg"))
    playwright.expect(finished).to_have_count(charts.count(), timeout=60_000)
    return charts


def table(tab, title):
    return tab.locator(".table").filter(has=tab.locator("h3", has_text=title))


def names_in(box):
    return box.locator("tbody th").all_text_contents()


def counts(tab):
    return [int(tab.text_content(f"#{cell}").replace(",", "")) for cell in ("tp", "fp")]


def counts_of(y, scores, tab):
    flagged = scores >= float(tab.text_content("#threshold"))
    return [(flagged & (y == 1)).sum(), (flagged & (y != 1)).sum()]


def test_text_that_looks_like_markup_stays_text(show):
    y, scores = sample("multiclass", 600, classes=5)
    monitor = ss.Monitor(make("multiclass", 5, names=MARKUP), "1d", "30d").update(
        y, scores, time=np.arange(600) * 1000, group={MARKUP[1]: np.array(MARKUP)[y]}
    )
    tab = show(ss.page(monitor, title=MARKUP[0], about={MARKUP[2]: MARKUP[0]}))
    assert tab.text_content("h1") == MARKUP[0]
    assert tab.locator("#problem option").all_text_contents() == MARKUP
    for title in ("Each class", "Each group"):
        assert sorted(names_in(table(tab, title))) == sorted(MARKUP)
    drawn(tab)
    legend = tab.get_by_role("img", name="ROC", exact=True).locator(".legendtext")
    assert [text.split(" (")[0] for text in legend.all_text_contents()][1:] == MARKUP[1:]
    assert tab.locator("main img, main a:not(nav a)").count() == 0
    assert tab.evaluate("window.hacked") is None


def test_names_stay_text_in_a_comparisons_axes_and_in_a_heat_map(show):
    models, names = ["<a href='//a.test'>new</a>", "<b>old</b>"], [*MARKUP, *"abcdefghij"]
    y, scores = sample("multiclass", 600, classes=15)
    comparison = ss.Comparison(make("multiclass", 15, names=names, ranking=False), models)
    tab = show(
        ss.page(comparison.update(y, dict(zip(models, [scores, scores[::-1]], strict=True))))
    )
    gap, heat_map, _ = drawn(tab).all()
    assert gap.locator(".xtitle").text_content() == " less ".join(models)
    assert heat_map.locator(".ytick text").all_text_contents()[1] == "<a href='//…>&amp;</a>"
    heat_map.scroll_into_view_if_needed()
    cells = heat_map.locator(".nsewdrag").bounding_box()
    tab.mouse.move(cells["x"] + cells["width"] / 10, cells["y"] + cells["height"] / 30)
    playwright.expect(heat_map.locator(".hovertext")).to_contain_text("→ <a href='//a.test'>")
    assert tab.locator("main img, main a:not(nav a), main b").count() == 0


def test_a_phone_keeps_names_in_view_and_long_ones_leave_room(show):
    names = [JAPANESE, LONG + "1", LONG + "2", "cat", "dog"]
    m = make("multiclass", 5, names=names).update(*sample("multiclass", 500, classes=5))
    tab = show(ss.page(m, title=LONG), viewport=PHONE)
    for chart in drawn(tab).all():
        assert chart.locator(".nsewdrag").bounding_box()["width"] > 120
    assert tab.evaluate("document.documentElement.scrollWidth") == PHONE["width"]
    assert JAPANESE in tab.locator(".legendtext").first.text_content()  # So in the browser's font.
    assert tab.locator("figure .matrix td").first.bounding_box()["width"] > 40

    classes = table(tab, "Each class")
    before = classes.locator("tbody th").first.bounding_box()
    assert (
        classes.locator(".scroll").evaluate("box => (box.scrollLeft = 9999, box.scrollLeft)") > 300
    )
    assert classes.locator("tbody th").first.bounding_box() == before
    assert before["width"] < PHONE["width"] / 2


def test_print_has_every_row_and_column_and_light_charts(show):
    pdfium = pytest.importorskip("pypdfium2")
    days = np.datetime64("2024-01-01") + np.arange(100)
    y, scores = sample("binary", 6000)
    groups = np.char.add(LONG[:60], (np.arange(6000) % 40).astype(str))
    monitor = ss.Monitor(make("binary"), "1d", "400d").update(
        y, scores, time=days.repeat(60), group=groups
    )
    tab = show(ss.page(monitor), color_scheme="dark")
    ink = "getComputedStyle(document.body).color"
    grid = "getComputedStyle(document.querySelector('.chart .ygrid')).stroke"
    drawn(tab)
    on_screen = tab.evaluate(f"[{ink}, {grid}]")
    assert min(map(int, re.findall(r"\d+", on_screen[0]))) > 200
    tab.evaluate(f"addEventListener('beforeprint', () => (window.printed = [{ink}, {grid}]))")

    sheets = list(pdfium.PdfDocument(tab.pdf(format="A4")))
    text = " ".join(sheet.get_textpage().get_text_bounded() for sheet in sheets)
    assert all(str(day) in text for day in days)
    last_columns = [*monitor.history(level=0.95)["accuracy_ci_upper"]]
    last_columns += [*monitor.by_group().table(level=0.95)["accuracy_ci_upper"]]
    assert all(f"to {value:.4f}" in text for value in last_columns)
    assert "False positive rate" in text
    assert not set(tab.evaluate("window.printed")) & set(on_screen)
    assert tab.evaluate(f"[{ink}, {grid}]") == on_screen

    tab.set_viewport_size({"width": 700, "height": 900})
    tab.emulate_media(media="print")
    assert tab.eval_on_selector_all("table", "all => all.every(t => t.offsetWidth <= 700)")


def test_the_threshold_control_is_exact_takes_targets_and_survives_back(show, tmp_path):
    (y, new), (other_y, old) = sample("binary", 900), sample("binary", 400, seed=1)
    new = new.astype(np.float32)
    models = {"new": make("binary").update(y, new), "old": make("binary").update(other_y, old)}
    tab = show(ss.page(models))
    assert tab.text_content("#threshold") == "0.5"
    for stop in ("3", "400", "800"):
        tab.fill("#slider", stop)
        assert counts(tab) == counts_of(y, new, tab)
        assert len(tab.text_content("#threshold")) < 9

    tab.fill("#target", "0.37")
    assert (tab.text_content("#threshold"), counts(tab)) == ("0.37", counts_of(y, new, tab))
    for kind, typed, options in [
        ("recall", "90%", {"objective": "precision", "min_recall": 0.9}),
        ("precision", "0.8", {"objective": "recall", "min_precision": 0.8}),
        ("falsePositiveRate", "0,05", {"objective": "recall", "max_fpr": 0.05}),
    ]:
        tab.select_option("#kind", kind)
        tab.fill("#target", typed)
        best = models["new"].best_threshold(**options)
        assert counts(tab) == [best.tp(), best.fp()] == counts_of(y, new, tab)
    tab.fill("#target", "many")
    assert tab.text_content("#remark") == "Type a share, such as 0.9 or 90%."
    tab.click("#best")
    assert tab.text_content("#f1") == f"{models['new'].best_threshold().f1():.4f}"

    tab.select_option("#problem", "old")
    tab.fill("#slider", "100")
    assert counts(tab) == counts_of(other_y, old, tab)
    (tmp_path / "next.html").write_text("<title>Next</title>")
    tab.goto((tmp_path / "next.html").as_uri())
    tab.go_back()
    shown = {"new": (y, new), "old": (other_y, old)}[tab.input_value("#problem")]
    assert counts(tab) == counts_of(*shown, tab)
    before = counts(tab)
    tab.dispatch_event("#slider", "input")
    assert counts(tab) == before


def test_a_long_table_sorts_searches_and_saves_all_of_its_lines(show):
    y, scores = sample("binary", 15_000)
    keys = [f"={key}" for key in np.random.default_rng(0).integers(1200, size=15_000)]
    groups = ss.Grouped(make("binary")).update(y, scores, group=keys)
    tab = show(ss.page(groups))
    box, columns = table(tab, "Each group"), groups.table()
    assert box.locator(".tools span").text_content() == "1,000 of 1,200 lines"
    first = box.locator("tbody tr").first
    for rows in (columns["rows"].min(), columns["rows"].max()):
        box.locator("thead").get_by_text("Rows").click()
        assert first.locator("td").first.text_content() == str(rows)
    tab.evaluate("dispatchEvent(new Event('beforeprint'))")
    assert box.locator("tbody tr").count() == 1200
    tab.evaluate("dispatchEvent(new Event('afterprint'))")
    box.get_by_text("Show more").click()
    assert sorted(names_in(box)) == sorted(groups)

    with tab.expect_download() as download:
        box.get_by_text("Save as CSV").click()
    lines = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    line = next(line for line in lines if line["Group"] == "'=7")
    assert len(lines) == 1200
    upper = groups["=7"].confidence_interval("accuracy")[1]
    assert float(line["Accuracy upper"]) == pytest.approx(upper, abs=1e-4)
    box.get_by_label("Search").fill("=1199")
    assert names_in(box) == ["=1199"]


def test_a_live_page_loads_itself_again(show):
    tab = show(ss.page(make("binary"), refresh=1))
    assert "live, as of" in tab.text_content(".brand")
    tab.wait_for_function("() => performance.getEntriesByType('navigation')[0].type === 'reload'")


def test_a_live_page_outlasts_a_server_that_fails(browser):
    answers = [(200, ss.page(make("binary"), title="First", refresh=0.2).html)]

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answers[-1]
            if len(answers) == 1:
                answers.append((503, "Not now."))
            self.send_response(status)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.end_headers()
            self.wfile.write(text.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with browser.new_page() as tab:
            tab.goto(f"http://127.0.0.1:{server.server_port}/")
            playwright.expect(tab.locator("#stale")).to_be_visible(timeout=60_000)
            assert tab.text_content("h1") == "First"
            answers.append((200, "<h1>Second</h1>"))
            playwright.expect(tab.locator("h1")).to_have_text("Second", timeout=60_000)
        server.shutdown()


def test_two_pages_in_a_notebook_keep_to_themselves(show):
    rows = [sample("binary", size) for size in (100, 300)]
    frames = [ss.page(make("binary").update(*each))._repr_html_() for each in rows]
    tab = show(f"<!doctype html><meta charset=utf-8><h1>Notebook</h1>{''.join(frames)}")
    first, second = tab.frames[1:]
    second.fill("#target", "0.7")
    second.get_by_role("link", name="Charts").click()
    drawn(second)
    assert [frame.text_content("#threshold") for frame in (first, second)] == ["0.5", "0.7"]
    assert [counts(frame) for frame in (first, second)] == [
        counts_of(*each, frame) for each, frame in zip(rows, (first, second), strict=True)
    ]
    assert tab.evaluate("[window.Plotly, getComputedStyle(document.body).maxWidth]") == [
        None,
        "none",
    ]
