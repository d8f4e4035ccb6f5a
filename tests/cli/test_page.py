"""The HTML report, in a real browser."""

import shutil
from pathlib import Path

import pytest
from support import FIXTURES, sample

NASTY = "</script><script>window.hacked=1</script>"


@pytest.fixture
def page():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        yield browser.new_page(viewport={"width": 375, "height": 800})
        browser.close()


def test_the_slider_is_exact_names_stay_text_and_nothing_is_fetched(run, page):
    y, scores = sample("multiclass", 500)
    names = ["<script>", NASTY, "$\\broken$"]
    lines = [
        f"{names[c]},{p[0]},{p[1]},{p[2]},{NASTY}{c},2024-03-0{1 + i % 5}"
        for i, (c, p) in enumerate(zip(y, scores, strict=True))
    ]
    options = f"--label y --score a,b,c --classes {','.join(names)} --by g --time t --every 1d"
    assert (
        run(
            "eval -", options, "--html page.html", stdin="\n".join(["y,a,b,c,g,t", *lines])
        ).exit_code
        == 0
    )

    requests, errors, address = [], [], Path("page.html").resolve().as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", errors.append)
    page.on("console", errors.append)
    page.goto(address)

    assert page.locator("option").all_text_contents() == names
    assert f"{NASTY}2" in page.locator("tbody th").all_text_contents()
    page.select_option("#problem", index=1)
    seen = set()
    for position in ("3", "40", "120"):
        page.fill("#slider", position)
        flagged = scores[:, 1] >= float(page.text_content("#threshold"))
        shown = int(page.text_content("#tp")), int(page.text_content("#fp"))
        assert shown == ((flagged & (y == 1)).sum(), (flagged & (y != 1)).sum())
        seen.add(shown)
    assert len(seen) == 3
    assert page.evaluate("[...document.images].filter(image => image.naturalWidth).length") == 7
    assert page.evaluate("[window.hacked, document.documentElement.scrollWidth]") == [None, 375]
    assert ([url for url in requests if not url.startswith("data:")], errors) == ([address], [])


@pytest.mark.parametrize(
    "options",
    [
        "--pred y",
        "--score p --score-type raw",
        "--task binary --score p,q",
        "--label z --score p,q",
    ],
)
@pytest.mark.parametrize("rows", [1, 3])
def test_every_kind_of_state_has_a_page(run, options, rows):
    text = "\n".join(["y,z,p,q", "0,1,0.2,0.6", "1,0,0.7,0.1", "0,0,0.9,0.3"][: rows + 1])
    assert run("eval - --label y --html page.html", options, stdin=text).exit_code == 0
    assert "All figures" in Path("page.html").read_text()


@pytest.mark.parametrize("version", [1, 2])
def test_calibration_is_left_out_where_the_top_label_was_never_kept(run, version):
    shutil.copy(FIXTURES / f"format-{version}" / "multiclass.state", "saved.state")
    assert run("report saved.state --html page.html").exit_code == 0
    assert ("Calibration" in Path("page.html").read_text()) == (version > 1)
