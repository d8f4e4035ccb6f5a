"""Several models on the same rows, and --require on their differences."""

import re
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from support import sample

import streamscore as ss

ROWS = 400
PAIR = "--label y --task binary --score new,old"


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


@pytest.fixture
def binary(write):
    """The file ``rows``, in which new is a little better than old, and its comparison."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=ROWS)
    evidence = 2 * y + rng.normal(size=ROWS) - 1
    scores = {
        name: 1 / (1 + np.exp(noise * rng.normal(size=ROWS) - evidence))
        for name, noise in (("new", 0.2), ("old", 0.8))
    }
    columns = {"y": y, **scores, "shop": np.arange(ROWS) % 2, "t": np.arange(ROWS) * 600 + 1.7e9}
    table = pyarrow.table(columns)
    write("rows", table)
    write("first", table[:150])
    write("second", table[150:])
    return ss.Comparison(ss.BinaryMetrics(), scores).update(y, scores)


def assert_same_verdicts(found, comparison, metrics=None, level=0.95):
    differences = comparison.differences(metrics, level)
    assert differences
    for d in differences:
        ours, back = (
            found[d.first]["differences"][d.second],
            found[d.second]["differences"][d.first],
        )
        figures = ["difference", "ci_lower", "ci_upper", "p_value"]
        lower, upper = d.interval
        assert [ours[d.metric][key] for key in figures] == pytest.approx(
            [d.value, lower, upper, d.p_value]
        )
        assert [back[d.metric][key] for key in figures] == pytest.approx(
            [-d.value, -upper, -lower, d.p_value]
        )
        assert ours[d.metric]["better"] == back[d.metric]["better"] == d.better


def test_each_model_keeps_its_own_report_and_gains_its_differences(as_json, run, binary):
    found = as_json("eval rows", PAIR)
    assert_same_verdicts(found, binary)
    assert list(found) == ["new", "old"]
    for model, report in found.items():
        del report["differences"]
        assert report == as_json("eval rows --label y --score", model)
    assert re.search(r"roc_auc +\+0\.\d+ .* new is better", run("eval rows", PAIR).stdout)


def test_metric_and_level_choose_the_verdicts(as_json, binary):
    found = as_json("eval rows", PAIR, "--metric log_loss,f2 --level 0.9")
    assert list(found["new"]["differences"]["old"]) == ["log_loss", "f2"]
    assert_same_verdicts(found, binary, ["log_loss", "f2"], 0.9)


@pytest.mark.parametrize(
    ("pair", "p_value"),
    [
        ("wfns,s100b", 0.0271757822291882),
        ("wfns,ndka", 0.00514557970691098),
        ("ndka,s100b", 0.164295175223054),
    ],
)
def test_one_metric_gives_the_p_values_of_proc(real, as_json, pair, p_value):
    options = "--label outcome --pos-label Poor --task binary --score-type raw --metric roc_auc"
    first, second = pair.split(",")
    found = as_json("eval", real.folder / "asah.csv", options, "--score", pair)
    assert found[first]["differences"][second]["roc_auc"]["p_value"] == pytest.approx(
        p_value, abs=1e-9
    )


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("multiclass", "--label y --models a,b --score a_0,a_1,a_2 --score b_2,b_0,b_1"),
        ("multiclass", "--label y --models a,b --score a_list,b_list --classes 0,1,2"),
        ("multiclass", "--label y --pred a,b --classes 0,1,2"),
        ("multilabel", "--label y_0,y_1,y_2 --models a,b --score a_0,a_1,a_2,b_1,b_2,b_0"),
        ("multilabel", "--label y_0,y_1,y_2 --models a,b --score a_list,b_list"),
        ("multilabel", "--label y_0,y_1,y_2 --models a,b --pred a,b"),
        ("binary", "--label y --models a,b --score a_list,b_list"),
        ("binary", "--label y --pred a,b"),
    ],
)
def test_every_task_is_compared_by_scores_or_predictions(as_json, write, task, options):
    rng, width = np.random.default_rng(1), 2 if task == "binary" else 3
    y = rng.integers(width, size=ROWS)
    truth = np.eye(width, dtype=int)[y]
    scores = {"a": softmax(rng.normal(2 * truth)), "b": softmax(rng.normal(truth))}
    columns, predicted = {"y": y, **{f"y_{i}": truth[:, i] for i in range(width)}}, {}
    for name, matrix in scores.items():
        predicted[name] = (matrix > 0.5).astype(int) if task == "multilabel" else matrix.argmax(1)
        columns |= {f"{name}_{i}": matrix[:, i] for i in range(width)}
        columns |= {f"{name}_list": matrix.tolist(), name: predicted[name].tolist()}
    template = {
        "binary": ss.BinaryMetrics(),
        "multiclass": ss.MulticlassMetrics(3),
        "multilabel": ss.MultilabelMetrics(3),
    }[task]
    outputs = {"y_pred": predicted} if "--pred" in options else {"y_score": scores}
    expected = ss.Comparison(template, scores)
    expected.update(truth if task == "multilabel" else y, **outputs)
    assert_same_verdicts(as_json("eval", write("rows", pyarrow.table(columns)), options), expected)


def test_a_row_that_one_model_lacks_is_skipped_for_all(as_json):
    text = "y,new,old\n1,0.9,0.8\n0,0.1,\n0,,0.3\n0,0.2,0.4\n"
    found = as_json("eval - --skip-missing", PAIR, stdin=text)
    assert [(m["rows"], m["skipped_rows"]) for m in found.values()] == [(2, 2), (2, 2)]


def test_small_files_with_text_labels_and_weights_are_one_comparison(as_json, write):
    y, new = sample("binary", 90)
    old, weights = np.roll(new, 1), np.arange(90) % 4
    labels = np.where(np.arange(90) % 10, np.array(["ok", "fraud"])[y.astype(int)], "unsure")
    table = pyarrow.table({"y": labels, "new": new, "old": old, "w": weights})
    for start in (0, 30, 60):
        write(f"parts/{start}", table[start : start + 30])
    template = ss.BinaryMetrics(pos_label="fraud", ignore_label="unsure")
    expected = ss.Comparison(template, ["new", "old"])
    expected.update(labels, {"new": new, "old": old}, sample_weight=weights)
    found = as_json("eval parts --pos-label FRAUD --ignore-label unsure --weight w", PAIR)
    assert_same_verdicts(found, expected)


def test_a_bad_value_is_blamed_on_its_own_models_column(run):
    with pytest.raises(ValueError, match=r"row 3, column 'q', value '7'.*--score-type"):
        run("eval - --label y --models a,b --score p,q", stdin="y,p,q\n1,0.9,0.8\n0,0.1,7\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--models new,old --score old,new", "old is named after old, but stands in the place"),
        ("--models new,old --score new_a,old_a,new_b,old_b", "model by model"),
        ("--models a,b --score p,q,r", "as many --score columns"),
        ("--models a,a --score p,q", "a name of its own"),
        ("--models a,b --score p,q,r,s --task binary", "More than one --score column"),
        ("--score p,q --classes a,b,c", "name them with --models"),
        ("--score p --pred a,b", "as many --pred|More than one --label or --pred"),
        ("--models a,b --score p,q --by shop --save state", "leave out --by"),
        ("--score p --cluster user --time t --every 1d --save state", "leave out --by and --every"),
    ],
)
def test_columns_that_do_not_fit_the_models_are_refused(run, options, message):
    result = run("eval - --label y", options)
    assert result.exit_code == 2
    assert re.search(message, result.stderr)


def test_groups_and_periods_are_each_models_own_beside_the_verdict(as_json, binary):
    breakdown = "--by shop --time t --every 1d"
    found = as_json("eval rows", PAIR, breakdown)
    assert_same_verdicts(found, binary)
    del found["old"]["differences"], found["old"]["setbacks"]
    assert found["old"] == as_json("eval rows --label y --score old", breakdown)


def test_many_models_get_a_line_for_each_pair_in_one_metric(run, as_json, write):
    y, scores = sample("binary", 100)
    models = {f"m{i}": np.roll(scores, i) for i in range(6)}
    options = [write("rows", pyarrow.table({"y": y, **models})), "--label y --task binary"]
    options.append(f"--score {','.join(models)}")
    expected = ss.Comparison(ss.BinaryMetrics(), models).update(y, models)
    assert_same_verdicts(as_json("eval", *options), expected, "roc_auc")
    table = run("eval", *options).stdout.split("\n\n")[1].splitlines()
    assert [line[:7] for line in (table[0], table[1], table[-1])] == [
        "roc_auc",
        "m0 - m1",
        "m4 - m5",
    ]


def test_too_many_models_to_pair_are_still_shown(run, write):
    names = [f"m{i}" for i in range(33)]
    write("rows", [{"y": y, **dict.fromkeys(names, 0.2 + y / 2)} for y in (0, 1)])
    printed = run("eval rows --label y --task binary --score", ",".join(names)).stdout
    assert "m32" in printed
    assert "no verdict" in printed


def test_halves_are_saved_merged_and_reported(run, as_json, binary):
    for half in ("first", "second"):
        run("eval", half, PAIR, f"--save {half}.state")
    run("merge first.state second.state -o all.state")
    assert ss.load("all.state") == binary
    assert_same_verdicts(as_json("report all.state"), binary)
    assert_same_verdicts(as_json("report first.state all.state")["all.state"], binary)
    assert "all.state: new - old" in run("report first.state all.state").stdout
    assert run("report all.state --require", ["roc_auc(old) > roc_auc(new)"]).exit_code == 1

    run("eval second", PAIR, "--cluster shop --save clustered.state")
    with pytest.raises(ValueError, match=r"only one of .* with --cluster"):
        run("merge first.state clustered.state -o mixed.state")


def test_separate_states_get_no_verdict_and_their_differences_are_named(run, binary):
    run("eval rows --label y --score new --save a")
    run("eval rows --label y --score old --save b")
    run("eval first --label y --score old --threshold 0.3 --save c")
    alike, unlike = run("report a b").stdout, run("report a c --json").stderr
    assert "cannot be paired" in alike
    assert not re.search("differ|_lower|binning", alike)
    assert "thresholds differ: 0.5 in a; 0.3 in c" in unlike
    assert "rows differ: 400 in a; 150 in c" in unlike
    with pytest.raises(ValueError, match="a and b cannot be paired"):
        run("report a b --require f1(a)>f1(b)")
    assert "binning error" in run("eval rows --max-bins 16", PAIR).stdout


def test_a_difference_passes_only_if_its_whole_interval_does(run, binary):
    def status(test, *options):
        return run("eval rows", PAIR, *options, ["--require", test]).exit_code

    lower, upper = binary.difference("roc_auc").interval
    for margin, expected in ((lower - 1e-6, 0), (lower + 1e-6, 1)):
        assert status(f"roc_auc(new) - roc_auc(old) >= {margin}") == expected
        assert status(f"roc_auc(new)>roc_auc(old)+{margin}") == expected
        assert status(f"roc_auc(old) < roc_auc(new) - {margin}") == expected
    assert status(f"roc_auc(new) - roc_auc(old) <= {upper - 1e-6}") == 1
    assert status(f"roc_auc(new) - roc_auc(old) > {lower + 1e-6}", "--level 0.9") == 0
    assert status("log_loss(new) < log_loss(old)") == 0

    failed = run("eval rows", PAIR, f"--require roc_auc(new)-roc_auc(old)>{upper / 2 + lower / 3}")
    assert re.search(r"is \+0\.\d{4}, but its 95% interval, .* is not wholly above", failed.stderr)


@pytest.mark.parametrize("names", [("v1.2", "v1"), ("a - b", "a"), ("net (big)", "x>1")])
def test_a_models_name_may_hold_any_character(run, binary, names):
    def status(test):
        options = ["--models", ",".join(names), "--require", test.format(*names)]
        return run("eval rows --label y --score new,old", options).exit_code

    assert status("roc_auc({}) - roc_auc({}) > 0") == status("roc_auc({}) > 0.5") == 0
    assert status("roc_auc({1}) >= roc_auc({0})") == 1


def test_an_undefined_difference_fails_and_equal_models_are_no_worse(run):
    test = "--require roc_auc(new)>=roc_auc(old)"
    result = run("eval -", PAIR, test, stdin="y,new,old\n1,0.9,0.1\n1,0.8,0.2\n")
    assert (result.exit_code, "is undefined" in result.stderr) == (1, True)
    y, scores = sample("binary", 50)
    same = "y,new,old\n" + "".join(f"{a},{p},{p}\n" for a, p in zip(y, scores, strict=True))
    assert run("eval -", PAIR, test, stdin=same).exit_code == 0
    assert run("eval -", PAIR, test.replace(">=", ">"), stdin=same).exit_code == 1


@pytest.mark.parametrize(
    ("test", "message"),
    [
        ("f1(new) > f1(older)", "the models are new, old"),
        ("f1(newer) > 0.5", "the models are new, old"),
        ("f1(new) > recall(old)", "one metric, between two models"),
        ("f1(new) > f1(new)", "one metric, between two models"),
        ("f1(new) == f1(old)", "allow a margin"),
        ("auc(new) > auc(old)", "no metric is called 'auc'"),
        ("gauc > 0.5", "scored with --by"),
    ],
)
def test_a_test_that_cannot_be_run_is_refused_before_any_row_is_read(run, test, message):
    with pytest.raises(ValueError, match=message):
        run("eval -", PAIR, ["--require", test])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--pred y --require roc_auc>0.5", "needs the scores.*--pred alone"),
        ("--score new --score-type raw --require f1>0.5", "give eval --threshold"),
        ("--pred y --metric roc_auc", "--metric roc_auc: this needs the scores"),
    ],
)
def test_a_metric_that_the_columns_rule_out_is_a_mistake(run, binary, options, message):
    with pytest.raises(ValueError, match=message):
        run("eval rows --label y", options)


@pytest.mark.parametrize(
    ("test", "shown"),
    [("fn<1", "1"), ("recall>0.9", "0.6667"), ("recall>=0.6667", "0.66667")],
)
def test_a_failure_shows_as_many_digits_as_explain_it(run, test, shown):
    result = run("eval - --label y --score p --require", test, stdin="y,p\n1,.9\n1,.8\n1,.1\n")
    assert result.stderr.endswith(f"of p is {shown})\n")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (PAIR, "new is better than old"),
        (f"{PAIR} --by shop --time t --every 1d", "new is better than old"),
        (f"{PAIR} --cluster t", "other clusters like these"),
        ("--label y --score new --cluster t --by shop", "Cluster column"),
    ],
)
def test_the_page_has_the_verdict_and_the_clusters(run, binary, options, expected):
    assert run("eval rows --html page.html", options).exit_code == 0
    assert expected in Path("page.html").read_text("utf-8")
