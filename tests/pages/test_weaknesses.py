"""What a page finds wrong with a model, and what it must not claim."""

import json
import re

import numpy as np
import pytest
from scipy.special import expit
from support import TASKS, make, page_text, sample

import streamscore as ss
from streamscore.formulas.calibration import ReliabilityCurve
from streamscore.formulas.miscalibration import overall_p_value
from streamscore.studies.question import Question
from streamscore.studies.setbacks import setbacks
from streamscore.studies.study import Study

pytest.importorskip("plotly")


def found_in(subject, **options):
    return " ".join(ss.page(subject, **options).findings)


def text_of(subject, **options):
    return page_text(ss.page(subject, **options).html)


def calibrated(rng, shape, mean=0.0, spread=2.0):
    logits = rng.normal(mean, spread, shape)
    return rng.random(shape) < expit(logits), logits


def test_a_model_that_is_backwards_or_guesses_is_not_called_sound(rng):
    y, logits = calibrated(rng, 500)
    m = make("binary", score_type="raw").update(y, -logits)
    assert found_in(m) == (
        f"The scores are worse than guessing: ROC-AUC is {m.roc_auc():.3f}, "
        "where guessing gives 0.5."
    )
    hard = make("binary").update(y, y_pred=logits < 0)
    assert "The predictions are worse than guessing: MCC is -0." in found_in(hard)
    guessing = make("binary", score_type="raw").update(y, rng.random(500))
    assert "do not show that it beats guessing" in found_in(guessing)
    assert "guessing" not in found_in(make("binary", score_type="raw").update(y, logits))


def test_one_backward_label_is_named_unless_clusters_explain_it(rng):
    y, logits = calibrated(rng, (600, 4))
    template = make("multilabel", 4, names=[*"abcd"], score_type="raw")
    m = template.copy().update(y, logits * [1, 1, -1, 1])
    assert found_in(m).startswith("The scores for the label c are worse than guessing")
    y = np.repeat([[0] * 4, [1] * 4] * 3, 100, axis=0)
    scores = y.astype(float)
    scores[:, 2] = np.repeat([2, 1, 4, 3, 6, 5], 100)
    users = ss.Clustered(template).update(y, scores, cluster=np.arange(600) // 100)
    assert "label c" in found_in(users.total())
    assert "label c" not in found_in(users)


def test_classes_that_are_never_predicted_are_named():
    y = np.repeat([0, 1, 2, 3], [50, 30, 5, 15])
    m = make("multiclass", 5, names=[*"abcde"]).update(y, y_pred=np.where(y > 1, 0, y))
    assert "never predicts the classes d and c, so their recall is 0." in found_in(m)
    y = np.arange(120).reshape(40, 3) % 2
    labels = make("multilabel", names=[*"abc"]).update(y, y_pred=y * [1, 0, 1])
    assert "never predicts the label b, so its recall is 0." in found_in(labels)


def test_timid_probabilities_of_rare_labels_are_found_in_few_rows(rng):
    y = rng.random((800, 6)) < 0.035
    scores = np.where(y, rng.uniform(0.3, 0.7, y.shape), rng.uniform(0, 0.004, y.shape))
    assert "are too low: they predict" in found_in(make("multilabel", 6).update(y, scores))


def test_the_timid_probabilities_of_a_real_ecg_model_are_found(real):
    rows = real.read("ecg_multilabel.csv").to_numpy()
    m = make("multilabel", 6).update(rows[:, :6], rows[:, 6:])
    assert "are too low: they predict 11 positives, and the rows have 28." in found_in(m)


def test_the_bound_on_all_outcomes_holds_and_is_not_far_off():
    from scipy.stats import binom

    predicted, rows = np.array([0.001, 0.5]), np.array([700, 20])
    chances = np.convolve(
        *(binom.pmf(np.arange(n + 1), n, p) for n, p in zip(rows, predicted, strict=True))
    )
    for positives in (14, 17, 20):
        curve = ReliabilityCurve(np.array([0, positives / 20]), predicted, rows)
        assert 1 < overall_p_value(curve, 1) / chances[positives:].sum() < 20


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("options", [{}, {"ranking": False}])
def test_given_predictions_are_never_put_down_to_the_scores(task, options):
    y, scores = sample(task, 200)
    weights = np.linspace(0.1, 3, 200)
    given, own = (
        text_of(make(task, **options).update(y, scores, y_pred=y_pred, sample_weight=weights))
        for y_pred in (y, None)
    )
    assert "predicted labels were given" in given
    assert "The predicted labels were given" not in own
    assert options or "unless" not in given + own


def test_a_breakdown_of_other_rows_or_of_the_other_model_is_refused(rng):
    y, logits = calibrated(rng, 3000)
    scores = {"new": expit(logits), "old": expit(logits + rng.normal(size=3000))}
    comparison = ss.Comparison(make("binary"), scores).update(y, scores)

    def page_with(model, rows=3000, **options):
        groups = ss.Grouped(make("binary", **options))
        groups.update(y[:rows], scores[model][:rows], group=np.arange(rows) % 2)
        return ss.page(comparison, breakdowns={"new": groups})

    assert "Each group: new" in page_with("new", max_bins=1024).html
    with pytest.raises(ValueError, match=r"breakdown of new .* 999 for rows, and not 3,000"):
        page_with("new", rows=999)
    with pytest.raises(ValueError, match="for accuracy"):
        page_with("old")
    with pytest.raises(ValueError, match=r"its threshold is 0\.2"):
        page_with("new", threshold=0.2)


def two_models(y, scores, groups):
    template = make("binary", score_type="logit")
    parts = {name: ss.Grouped(template).update(y, s, group=groups) for name, s in scores.items()}
    return ss.Comparison(template, scores).update(y, scores), parts


@pytest.mark.parametrize("metric", ["roc_auc", "log_loss"])
def test_a_better_model_is_told_where_it_is_worse(rng, metric):
    (y, logits), groups = calibrated(rng, 20_000), rng.integers(20, size=20_000)
    new = np.where(groups == 7, rng.permutation(logits), logits)
    comparison, parts = two_models(
        y, {"new": new, "old": logits + rng.normal(0, 1.5, 20_000)}, groups
    )
    verdict, setback, *rest = ss.page(comparison, breakdowns=parts, metrics=metric).findings
    assert verdict.startswith("new is better than old")
    assert setback.startswith("new is worse than old in group 7 ")
    assert "old is worse than new" not in " ".join(rest)


def test_equal_models_seldom_have_a_setback(rng):
    runs_with_one = 0
    for _ in range(40):
        y, groups = rng.random(3000) < 0.1, rng.zipf(1.5, 3000) % 50
        comparison, parts = two_models(y, {m: y + rng.normal(size=3000) for m in "ab"}, groups)
        runs_with_one += bool(setbacks(Study.of(comparison, Question(), parts).contests[0]))
    assert runs_with_one <= 4


def test_identical_models_are_not_promised_a_verdict_from_more_rows():
    y, scores = sample("binary", 300)
    text = text_of(ss.Comparison(make("binary"), ["a", "b"]).update(y, {"a": scores, "b": scores}))
    assert "a and b do exactly as well in ROC-AUC, PR-AUC," in text
    assert "More rows" not in text


def test_a_few_rows_get_no_all_clear():
    assert found_in(make("binary").update([1], [0.7])) == (
        "Every row is positive, so some metrics are undefined."
    )
    assert found_in(make("binary").update([0, 1], [0.2, 0.7])) == (
        "With only 2 rows, few faults could show."
    )


def test_long_names_are_short_in_findings_and_whole_in_tables():
    names, y = [f"{'a long name ' * 12}{end}" for end in "AB"], np.arange(100) % 2
    page = ss.page(make("multiclass", 2, names=names).update(y, y_pred=np.zeros(100, int)))
    assert max(map(len, page.findings)) < 200
    assert "name B for a long" in page.findings[-1]
    assert names[1] in page.html


def test_each_period_has_its_positives():
    y, scores = sample("binary", 100)
    monitor = ss.Monitor(make("binary"), "1d", "9d").update(y, scores, time=0)
    assert re.search(rf"Rows Positives ROC-AUC .* 1970-01-01 100 {y.sum()} ", text_of(monitor))


def colours_by_name(page):
    found = {}
    for text in re.findall(r'<script type="application/json">(\{"data".*?)</script>', page.html):
        for trace in json.loads(text)["data"]:
            if trace.get("name") and "series" in trace["line"]["color"]:
                found.setdefault(trace["name"].split(" (")[0], set()).add(trace["line"]["color"])
    return found


def test_a_colour_stands_for_one_thing_in_all_charts(rng):
    (y, logits), groups = calibrated(rng, 6000), rng.integers(4, size=6000)
    scores = {"new": np.where(groups == 2, -logits, logits), "old": logits}
    template, days = make("binary", score_type="logit"), rng.integers(5, size=6000) * 86_400
    parts = {
        name: ss.Monitor(template, "1d", "9d").update(y, s, group=groups, time=days)
        for name, s in scores.items()
    }
    comparison = ss.Comparison(template, scores).update(y, scores)
    for page in (ss.page(comparison, breakdowns=parts), ss.page(parts["new"])):
        colours = colours_by_name(page)
        named = [colours[name] for name in colours if not re.match("AUC|AP|error", name)]
        assert len(named) >= 3
        assert len(set.union(*named)) == sum(map(len, named)) == len(named)
    classes = colours_by_name(
        ss.page(make("multiclass", 30).update(*sample("multiclass", 900, classes=30)))
    )
    assert {len(colours) for colours in classes.values()} == {1}


def test_a_search_that_could_not_be_made_is_no_all_clear(rng):
    y, logits = calibrated(rng, 2000)
    one_cluster = ss.Clustered(make("binary")).update(
        y, expit(-logits), cluster=np.zeros(2000, int)
    )
    assert found_in(one_cluster) == "The clusters are too few to say what is chance."
    by_label = ss.Grouped(make("binary", score_type="raw")).update(y, logits, group=y)
    assert "stands out" not in found_in(by_label)


def test_a_backward_model_is_not_also_called_miscalibrated(rng):
    y, logits = calibrated(rng, 2000, mean=-1)
    assert "probabilities" not in found_in(make("binary").update(y, expit(-logits)))


def test_multiclass_rows_of_one_class_get_a_caution():
    m = make("multiclass").update([0] * 50, y_pred=[0] * 50)
    assert "All rows have one class" in found_in(m)


def test_a_logit_of_0_and_a_probability_of_a_half_are_one_threshold(rng):
    y, logits = calibrated(rng, 500)
    models = {
        "a": make("binary", score_type="logit").update(y, logits),
        "b": make("binary").update(y, expit(logits)),
    }
    assert "thresholds differ" not in found_in(models)


@pytest.mark.filterwarnings("ignore::streamscore.BinningWarning")
def test_coarse_bins_do_not_make_true_probabilities_look_off(rng):
    y, logits = calibrated(rng, 20_000, mean=-1)
    assert "probabilities" not in found_in(make("binary", max_bins=16).update(y, expit(logits)))


def test_a_setback_is_sought_in_the_metric_that_the_verdict_rests_on(rng):
    (y, logits), group = calibrated(rng, 20_000, mean=-1), rng.integers(4, size=20_000)
    flagged = {
        "a": logits > np.where(group == 3, 2.5, 0),
        "b": logits > np.where(group == 3, 0, 2.5),
    }
    scores, template = expit(logits), make("binary")
    both = ss.Comparison(template, [*"ab"]).update(y, dict.fromkeys("ab", scores), y_pred=flagged)
    breakdowns = {
        name: ss.Grouped(template).update(y, scores, y_pred=predicted, group=group)
        for name, predicted in flagged.items()
    }
    assert "a is worse than b in group 3" in found_in(both, breakdowns=breakdowns)
