"""What a page says."""

import json
import re
import warnings

import numpy as np
import pytest
from scipy.special import expit
from support import TASKS, make, page_text, python, sample

import streamscore as ss

pytest.importorskip("plotly")


def text_of(subject, **options):
    return page_text(ss.page(subject, **options).html)


def findings(subject, **options):
    found = re.search(r'<ul id="findings".*?</ul>', ss.page(subject, **options).html, re.DOTALL)
    return page_text(f"<body>{found[0]}") if found else ""


def data_after(marker, page):
    rest = page.html[page.html.index(marker) :]
    return json.loads(re.search(r'<script type="application/json">(.*?)</script>', rest)[1])


def calibrated(rng, rows, mean=0.0):
    logits = rng.normal(mean, 1.5, rows)
    return rng.random(rows) < expit(logits), logits


def every_kind(task, rows, **options):
    template, (y, scores) = make(task, **options), sample(task, rows)
    keys = np.arange(rows) % 3
    yield template.copy().update(y, scores)
    yield ss.Rolling(template, 20).update(y, scores)
    yield ss.Clustered(template).update(y, scores, cluster=keys)
    yield ss.Grouped(template).update(y, scores, group=keys)
    yield ss.Monitor(template, "1h").update(y, scores, group=keys, time=np.arange(rows) * 600)
    yield ss.Comparison(template, ["a", "b"]).update(y, {"a": scores, "b": scores[::-1]})


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("rows", [0, 1, 60])
def test_every_kind_has_a_page_alone_and_beside_the_others(task, rows):
    kinds = dict(enumerate(every_kind(task, rows)))
    for state in kinds.values():
        assert f"{min(rows, 20) if isinstance(state, ss.Rolling) else rows} row" in text_of(state)
    assert "7 models" in text_of(kinds)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", [{"ranking": False}, {"score_type": "raw"}])
def test_what_a_state_cannot_give_is_left_out(task, options):
    text = text_of(dict(enumerate(every_kind(task, 60, **options))))
    assert ("ROC-AUC" in text) == ("score_type" in options)
    assert "Calibration" not in text


@pytest.mark.parametrize(
    "scores",
    [
        [np.inf, -np.inf, 0, 1],
        [np.inf] * 4,
        [1e308, -1e308, 5e-324, 0],
        [7.0] * 4,
        1e9 + np.arange(4) * 1e-6,
    ],
)
def test_odd_scores_have_a_page_and_raise_no_warning(scores):
    for score_type in ("raw", "logit"):
        with warnings.catch_warnings(action="error"):
            assert "4 rows" in text_of(
                make("binary", score_type=score_type).update([1, 0, 0, 1], scores)
            )


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        ([make("binary")], {}, "a dict of those by name, and not list"),
        ({}, {}, "the dict is empty"),
        (make("binary"), {"every": "1d"}, "every= is for the history of a Monitor"),
        (make("binary"), {"breakdowns": make("binary")}, "a Grouped or a Monitor"),
        ({"a": make("binary")}, {"breakdowns": {"b": None}}, r"the models are \['a'\]"),
    ],
)
def test_mistakes_are_named(subject, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ss.page(subject, **options)


@pytest.mark.parametrize("module", ["jinja2", "plotly"])
def test_a_missing_extra_is_named(module):
    code = f"""
import sys
sys.modules["{module}"] = None
import streamscore as ss
try:
    ss.page(ss.BinaryMetrics())
except ModuleNotFoundError as error:
    print(error)
"""
    assert "'page' extra" in python(code)


def test_a_comparison_opens_with_its_verdict_and_interval(rng):
    y, logits = calibrated(rng, 4000)
    old = expit(logits + rng.normal(0, 0.7, 4000))
    c = ss.Comparison(make("binary"), ["old", "new"]).update(y, {"new": expit(logits), "old": old})
    d = next(d for d in c.differences() if d.metric == "roc_auc")
    assert findings(c).startswith(
        f"Verdict new is better than old by {-d.value:.4f} in ROC-AUC. "
        f"The 95% interval is {-d.interval[1]:.4f} to {-d.interval[0]:.4f} (p < 0.0001), "
        "allowing for 6 tests."
    )
    assert "cannot be paired" not in findings(c)


def test_a_verdict_says_when_it_is_mixed_and_when_there_is_none(rng):
    y, logits = calibrated(rng, 4000)
    scores = {"new": expit(logits), "bold": expit(logits + rng.normal(2, 1, 4000))}
    assert "in ROC-AUC, but worse in recall." in findings(
        ss.Comparison(make("binary"), scores).update(y, scores)
    )
    one, other = scores.values()  # Each of these two models has both halves, so they are equal.
    y, scores = np.tile(y, 2), {"a": np.append(one, other), "b": np.append(other, one)}
    assert "a and b do not differ beyond chance." in findings(
        ss.Comparison(make("binary"), scores).update(y, scores)
    )


def test_of_many_models_the_leader_meets_its_nearest_rivals(rng):
    y, logits = calibrated(rng, 2000)
    scores = {f"m{noise}": logits + rng.normal(0, noise, 2000) for noise in range(5, -1, -1)}
    found = ss.page(
        ss.Comparison(make("binary", score_type="raw"), scores).update(y, scores)
    ).findings
    assert [sentence.split(" by ")[0] for sentence in found] == [
        *(f"m0 is better than m{noise}" for noise in (1, 2, 3)),
        "In ROC-AUC, m0 is better beyond chance than 2 of the 2 other models.",
    ]


def test_many_models_with_one_fault_do_not_fill_the_page(rng):
    y, logits = calibrated(rng, 500)
    found = ss.page(dict.fromkeys("abcdef", make("binary").update(y, expit(logits - 2)))).findings
    assert [sentence[:2] for sentence in found[1:-1]] == ["a:", "b:", "c:", "d:"]
    assert found[-1] == "There are findings of this kind for e and f too."


def test_separate_states_get_no_verdict_and_their_differences_are_named():
    y, scores = sample("binary", 200)
    m = make("binary").update(y, scores)
    alike = findings({"a": m, "b": make("binary").update(y, scores**2)})
    assert "a and b were counted separately, so their rows cannot be paired." in alike
    assert " differ" not in alike
    unlike = findings({"a": m, "b": make("binary", threshold=0.2).update(y[:99], scores[:99])})
    assert "Their thresholds differ" in unlike
    assert "Their numbers of rows differ" in unlike
    assert "Their tasks differ" in findings({"a": m, "b": make("binary", pos_label=0)})


def test_clustered_intervals_are_the_ones_shown():
    y, scores = (column.repeat(10) for column in sample("binary", 80))
    m = ss.Clustered(make("binary")).update(y, scores, cluster=np.arange(800) // 10)
    assert "{:.4f} to {:.4f}".format(*m.confidence_interval("roc_auc")) in text_of(m)
    assert "other clusters like these" in text_of(m)


def test_rare_events_that_are_underpredicted_are_a_finding(rng):
    y, logits = calibrated(rng, 200_000, mean=-7.3)
    low = expit(logits - 2.3)
    assert f"too low: they predict {low.sum():.0f} positives, and the rows have {y.sum()}." in (
        findings(make("binary").update(y, low))
    )
    assert "else stands out beyond chance" in findings(make("binary").update(y, expit(logits)))


def test_true_probabilities_are_seldom_called_off(rng):
    from streamscore.studies.calibration import miscalibration
    from streamscore.studies.model import Model

    false_findings = 0
    for mean in np.linspace(-8, 2, 100):
        y, logits = calibrated(rng, 3000, mean)
        kept = y | (
            rng.random(3000) < 0.2
        )  # Negatives are sampled, and weighted to make up for it.
        for rows, weights in ((slice(None), None), (kept, np.where(y[kept], 1, 5))):
            m = make("binary").update(y[rows], expit(logits[rows]), sample_weight=weights)
            false_findings += miscalibration(Model("", m)) is not None
    assert false_findings <= 2


def test_each_of_300_classes_has_a_line_that_says_what_it_is_taken_for():
    y = np.arange(300).repeat(10)
    predicted = np.where((y == 299) & (np.arange(3000) % 10 < 7), 4, y)
    text = text_of(make("multiclass", 300, ranking=False).update(y, y_pred=predicted))
    assert "take class 299 for class 4 (7 times), which is 70% of that class." in text
    assert re.search(r"Most often taken for 299 10 [^(]* 4 \(70%\) 4 10 ", text)
    assert all(f" {label} 10 " in text for label in range(300))


def test_a_year_of_days_each_stand_at_their_own_local_date():
    days = np.datetime64("2023-01-01") + np.arange(365)
    noons_in_tokyo = days.repeat(4) + np.timedelta64(3, "h")
    monitor = ss.Monitor(make("binary"), "1h", "2d", keep_daily="400d", zone="Asia/Tokyo")
    page = ss.page(monitor.update(*sample("binary", 1460), time=noons_in_tokyo))
    assert re.findall(r"(\d{4}-\d\d-\d\d) 4 ", page_text(page.html)) == list(map(str, days[::-1]))
    line = data_after('aria-label="Recall"', page)["data"][-1]
    assert line["x"] == list(map(str, days))
    recalls = monitor.history(every="1d")["recall"]
    np.testing.assert_allclose(np.array(line["y"], float), recalls, rtol=1e-5)


def stores_over_time(rng, broken_from=None, lower_from=None):
    rows, sizes = 40_000, np.append(8, rng.lognormal(0, 1, 39))
    y, logits = calibrated(rng, rows)
    days, stores = np.sort(rng.integers(20, size=rows)), rng.choice(40, rows, p=sizes / sizes.sum())
    if broken_from is not None:
        logits = np.where((stores == 0) & (days >= broken_from), rng.permutation(logits), logits)
    if lower_from is not None:
        logits = logits - 2 * (days >= lower_from)
    monitor = ss.Monitor(make("binary", score_type="logit"), "1d", "30d")
    return monitor.update(y, logits, time=np.datetime64("2025-03-01") + days, group=stores)


def test_a_broken_group_comes_first_with_its_date_and_is_told_once(rng):
    monitor = stores_over_time(rng, broken_from=12)
    found = findings(monitor)
    assert re.match(r"Change ROC-AUC fell from \S+ to \S+ in group 0 on 2025-03-13", found)
    assert "Group " not in found
    assert re.search(r"Around then, .*recall fell from", found)
    assert re.match(r"Group \S+ is \S+ in group 0 ", findings(monitor.by_group()))
    m = monitor.total(0)
    line = f"Accuracy 0 {m.rows:,} {m.tp() + m.fn():,.0f} {m.roc_auc():.4f} "
    assert line + "{:.4f} to {:.4f}".format(*m.confidence_interval("roc_auc")) in text_of(monitor)


def test_a_collapse_in_recall_is_found_though_the_ranking_holds(rng):
    found = findings(stores_over_time(rng, lower_from=15))
    assert re.match(r"Change Recall fell from \S+ to \S+ overall on 2025-03-16", found)
    assert "ROC-AUC" not in found


def test_an_unchanged_model_says_what_was_searched_for(rng):
    assert findings(stores_over_time(rng)) == (
        "Checks Nothing stands out beyond chance. These rows were searched for a group that does "
        "worse than the rest, a change over time and probabilities that are off."
    )


@pytest.mark.parametrize("kind", range(6))
def test_a_page_is_of_one_moment_while_rows_arrive(kind, monkeypatch):
    from streamscore.studies.model import Model

    state, more = (list(every_kind("binary", rows))[kind] for rows in (60, 200))
    before, check = text_of(state), Model.__post_init__

    def check_as_rows_arrive(model):
        check(model)
        if isinstance(state, ss.Rolling):
            state.update(*sample("binary", 7, seed=1))
        else:
            state.merge(more)

    monkeypatch.setattr(Model, "__post_init__", check_as_rows_arrive)
    assert text_of(state) == before


def test_binning_is_never_shown_as_an_interval():
    m = make("binary", max_bins=1024).update(*sample("binary", 20_000))
    text = text_of(m)
    stated = float(re.search(r"That moves ROC-AUC by at most ([\d.]+)", text)[1])
    assert stated / 10 < max(abs(end - m.roc_auc()) for end in m.roc_auc_bounds()) <= stated
    assert all(lower != upper for lower, upper in re.findall(r"([\d.]+) to ([\d.]+)", text))


@pytest.mark.parametrize("max_bins", [None, 2048])
@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_every_stop_of_the_control_has_few_digits_and_owns_up_to_its_bins(max_bins, dtype):
    y, scores = sample("binary", 9000)
    scores = scores.astype(dtype)
    page = ss.page(make("binary", max_bins=max_bins).update(y, scores))
    (problem,) = data_after('id="control"', page)
    flagged = scores >= np.array(problem["thresholds"], dtype)[:, None]
    missed = flagged.sum(axis=1) - np.add(problem["tp"], problem["fp"])
    assert ((missed >= 0) & (missed <= np.array(problem["doubt"] or 0))).all()
    assert np.median([len(repr(threshold)) for threshold in problem["thresholds"]]) <= 7


def test_multiclass_logits_name_their_scale():
    y, scores = sample("multiclass", 100)
    page = ss.page(make("multiclass", score_type="logit").update(y, np.log(scores)))
    assert data_after('id="control"', page)[0]["scale"] == "Log-odds of the softmax probability"


def test_it_says_what_decided_the_predictions_and_what_was_left_out():
    y, scores = sample("binary", 50)
    scores[:3] = np.nan
    m = make("binary", names=["ham", "spam"], skip_nan=True).update(y, scores, y_pred=y)
    text = text_of(m, about={"Data": "March", "Weights": "Unknown"})
    assert "Data March Rows 47 Positive label spam (1)" in text
    assert "The predicted labels were given. Weights Unknown Skipped rows 3," in text
