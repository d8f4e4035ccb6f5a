"""What the command says about groups and periods."""

from pathlib import Path

import numpy as np
import pyarrow
import pytest
from support import page_text

ROWS = 6000
COLUMNS = "--label y --by shop --time t --every 1d"
BROKEN = "\x1b[31mshop 2"


@pytest.fixture
def rows(write):
    """Ten days in five shops. From March 7, the model ``broken`` knows nothing in one of them."""
    rng = np.random.default_rng(0)
    y, shop, day = (rng.integers(count, size=ROWS) for count in (2, 5, 10))
    sound = 1 / (1 + np.exp(1 - 2 * y + rng.normal(size=ROWS)))
    columns = {
        "y": y,
        "sound": sound,
        "broken": np.where((shop == 2) & (day >= 6), rng.random(ROWS), sound),
        "shop": np.array(["a", "b", BROKEN, "d", "e"])[shop],
        "t": np.datetime64("2025-03-01") + day,
        "user": np.arange(ROWS) // 3,
    }
    return write("rows", pyarrow.table(columns))


def test_the_broken_group_comes_first_with_its_date(run, as_json, rows):
    found = as_json("eval", rows, COLUMNS, "--score broken --save state")
    change, outlier = found["changes"][0], found["outliers"][0]
    assert (change["group"], change["time"], change["is_worse"]) == (BROKEN, "2025-03-07", True)
    assert outlier["group"] == BROKEN
    assert outlier["value"] == pytest.approx(found["groups"][BROKEN][outlier["metric"]])
    printed = run("report state").stdout
    for finding in (change, outlier):
        assert finding["sentence"].replace("\x1b", "\\x1b") in printed


def test_each_model_has_its_own_findings_or_is_said_to_have_none(run, as_json, rows):
    options = f"{COLUMNS} --task binary --score sound,broken --metric f1"
    found = as_json("eval", rows, options)
    assert found["sound"]["outliers"] == found["sound"]["changes"] == []
    assert {change["metric"] for change in found["broken"]["changes"]} == {"f1"}
    printed = run("eval", rows, options).stdout
    assert "sound: No group is worse than the rest beyond chance in f1." in printed
    assert "sound: Nothing changed beyond chance in f1." in printed
    assert "broken: F1 fell" in printed


def test_clusters_rule_the_searches_out_and_that_is_said(run, as_json, rows):
    options = f"{COLUMNS} --score broken --cluster user"
    found = as_json("eval", rows, options)
    assert found["outliers"] is found["changes"] is None
    printed = run("eval", rows, options).stdout
    assert "not tested" in printed
    assert "beyond chance" not in printed


def test_without_groups_or_periods_there_are_no_findings(as_json, rows):
    assert not {"outliers", "changes"} & as_json("eval", rows, "--label y --score broken").keys()


def test_the_page_leaves_clustered_groups_untested_too(run, rows):
    run("eval", rows, COLUMNS, "--score broken --cluster user --html page.html")
    text = page_text(Path("page.html").read_text("utf-8"))
    assert "Groups and periods are not tested" in text
    assert "in group" not in text


@pytest.mark.parametrize(
    "options",
    [
        "--score sound,broken --metric log_loss,f1 --level 0.8",
        "--models a,b,c,d,e,f --score sound,sound,sound,sound,sound,broken",
    ],
)
def test_the_page_and_the_terminal_judge_alike(as_json, rows, options):
    found = as_json("eval", rows, COLUMNS, "--task binary --html page.html", options)
    *_, broken = found.values()
    text = page_text(Path("page.html").read_text("utf-8"))
    for d in next(iter(broken["differences"].values())).values():
        assert f"{-d['ci_upper']:+.4f} to {-d['ci_lower']:+.4f}" in text
        assert f"its {d['level']:.0%} interval" in text
    assert min(broken["changes"], key=lambda change: change["p_value"])["sentence"] in text


def test_a_group_that_goes_against_the_verdict_is_named(run, as_json, write):
    rng = np.random.default_rng(0)
    y, shop = rng.integers(2, size=ROWS), rng.integers(10, size=ROWS)
    noise = rng.normal(size=ROWS)
    columns = {"y": y, "shop": shop, "new": 2 * y * (shop != 3) + noise, "old": y + noise}
    command = ["eval", write("shops", pyarrow.table(columns)), "--label y --by shop"]
    command.append("--task binary --score new,old --score-type raw")
    found = as_json(*command)
    (setback,) = found["new"]["setbacks"]
    assert (setback["group"], setback["rival"], found["old"]["setbacks"]) == ("3", "old", [])
    assert setback["rivals_value"] == found["old"]["groups"]["3"]["roc_auc"]
    assert setback["sentence"].startswith("new is worse than old in group 3 ")
    assert setback["sentence"] in run(*command, "--html page.html").stdout
    assert setback["sentence"] in page_text(Path("page.html").read_text("utf-8"))
    assert as_json(*command, "--cluster shop")["new"]["setbacks"] is None
