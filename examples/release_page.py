"""A page that says whether a new model is better, and which store it fails in since when.

With a file name such as page.png as its argument, it also takes a picture of the page's top.
"""

import shutil
import sys
from pathlib import Path

import numpy as np

import streamscore as ss

rng = np.random.default_rng(0)
rows = 300_000
time = np.datetime64("2025-01-01") + np.sort(rng.integers(90, size=rows)).astype("m8[D]")
sizes = rng.lognormal(0, 1, 200)
sizes[0] = 8
stores = np.array(["Lyon", *(f"store {number}" for number in range(1, 200))])
store = rng.choice(stores, rows, p=sizes / sizes.sum())

risk = rng.normal(-2.5, 1.8, rows)
y = rng.random(rows) < 1 / (1 + np.exp(-risk))
logits = {
    "new": risk + rng.normal(0, 0.2, rows),
    "old": 0.9 * (risk + rng.normal(0, 0.6, rows)) - 0.25,
}
broken = (store == "Lyon") & (time >= np.datetime64("2025-02-24"))  # A feature stops arriving.
logits["new"][broken] = rng.permutation(logits["new"][broken])

template = ss.BinaryMetrics(score_type="logit")
comparison = ss.Comparison(template, ["new", "old"]).update(y, logits)
monitor = ss.Monitor(template, step="1d", keep="90d")
monitor.update(y, logits["new"], time=time, group={"store": store})

page = ss.page(comparison, title="Fraud model, first quarter", breakdowns={"new": monitor})
page.save("page.html")
print(*page.findings, sep="\n")

if sys.argv[1:]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        tab = browser.new_page(viewport={"width": 900, "height": 900}, device_scale_factor=1.5)
        tab.goto(Path("page.html").resolve().as_uri())
        bottom = tab.locator("nav").bounding_box()["y"]
        tab.screenshot(path=sys.argv[1], clip={"x": 0, "y": 0, "width": 900, "height": bottom})
