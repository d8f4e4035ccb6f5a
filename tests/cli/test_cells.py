"""Vectors, lists and nested objects in a cell, in each format that can hold them."""

import csv
import io

import numpy as np
import pyarrow
import pytest

import streamscore as ss

Y, P = [0, 1, 1, 0], [0.25, 0.875, 0.375, 0.5]
PAIRS = [[1 - p, p] for p in P]
COLUMNS = "--label y --score p"


@pytest.fixture(params=["parquet", "few json lines", "many json lines"])
def typed(request, write):
    """Write records in a format with types. Many lines take another path than few."""

    def typed(records):
        records = records * (40 if "many" in request.param else 1)
        return write(
            "rows", records if "json" in request.param else pyarrow.Table.from_pylist(records)
        )

    return typed


def as_csv(**columns):
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*columns.values(), strict=True)])
    return text.getvalue()


def assert_binary(found):
    expected = ss.BinaryMetrics().update(Y, P)
    assert (found["roc_auc"], found["log_loss"]) == (0.75, pytest.approx(expected.log_loss()))


@pytest.mark.parametrize(
    "form",
    [
        *("[{0},{1}]", "[{0} {1}]", "[ {0}\n  {1}  ]", "[[{0} {1}]]", "({0}, {1})", "{{{0},{1}}}"),
        *("array([{0}, {1}],\n      dtype=float32)", "[np.float64({0}), np.float64({1})]"),
        *("c({0}, {1})", "DenseVector([{0}, {1}])", '["{0}", "{1}"]', "(2,[0,1],[{0},{1}])"),
        "tensor([{0}, {1}], device='cuda:0', grad_fn=<SoftmaxBackward0>)",
        "{{type=0, size=2, indices=[0, 1], values=[{0}, {1}]}}",
        "tf.Tensor([{0} {1}], shape=(2,), dtype=float32)",
        "{{'type': 1, 'size': None, 'indices': None, 'values': array([{0}, {1}])}}",
        *("[{1}]", "[[{1}]]", "tensor({1})", "np.float32({1})", "({1},)"),
    ],
)
def test_printed_scores(as_json, form):
    text = as_csv(p=[form.format(*pair) for pair in PAIRS], y=Y)
    assert_binary(as_json("eval -", COLUMNS, stdin=text))


@pytest.mark.parametrize(
    "form",
    [lambda pair: pair, lambda pair: pair[1:], lambda pair: [pair], lambda p: list(map(str, p))],
)
def test_lists_of_scores_and_of_one_label(typed, as_json, form):
    rows = typed([{"y": [y], "p": form(pair)} for y, pair in zip(Y, PAIRS, strict=True)])
    assert_binary(as_json("eval", rows, COLUMNS, "--classes 0,1"))


@pytest.mark.parametrize("form", ["['{}']", "[{}]", "c('{}')", "[np.str_('{}')]", '{{"{}"}}'])
def test_a_printed_list_of_one_label(as_json, form):
    text = as_csv(y=[form.format(["not spam", "spam"][y]) for y in Y], p=P)
    assert_binary(as_json("eval - --pos-label spam", COLUMNS, stdin=text))


@pytest.mark.parametrize("score", ["p", "p.values"])
def test_spark_vectors_dense_and_sparse(typed, as_json, score):
    vectors = [
        {"type": 0, "size": 3, "indices": [2], "values": [1.0]},
        {"type": 1, "values": [0.25, 0.5, 0.25]},
        {"type": 0, "size": 3, "indices": [0, 2], "values": [0.25, 0.75]},
    ]
    rows = typed([{"y": y, "p": p} for y, p in zip("cba", vectors, strict=True)])
    found = as_json("eval", rows, "--label y --classes a,b,c --score", score)
    assert found["log_loss"] == pytest.approx(-np.log([1, 0.5, 0.25]).mean())


def test_odd_vectors_are_unreadable_and_not_bent_into_shape(as_json):
    odd = ["(3,[3],[1.0])", "(3,[0,1],[1.0])", "(4,[0],[1.0])", "[1, 0]", "[1, 0, 0", "[1, 0, x]"]
    cells = ["(3,[0],[1.0])", "0.5|0.25|0.25", "[[1], [0, 0]]", "", *odd]
    text = as_csv(y=["a"] * len(cells), p=cells)
    found = as_json("eval - --classes a,b,c --skip-missing", COLUMNS, stdin=text)
    assert (found["rows"], found["log_loss"]) == (2, pytest.approx(np.log(2) / 2))


def test_a_number_in_round_brackets_is_no_list(run):
    with pytest.raises(ValueError, match="unreadable"):
        run("eval - --score-type raw", COLUMNS, stdin="y,p\n1,0.9\n0,(0.5)\n")


def test_arrays_as_pandas_writes_them(run, as_json):
    pandas = pytest.importorskip("pandas")
    scores = np.random.default_rng(0).dirichlet(np.ones(30), 50)
    frame = pandas.DataFrame({"y": np.arange(50) % 30, "p": list(scores)})
    classes = "--classes " + ",".join(map(str, range(30)))
    found = as_json("eval -", COLUMNS, classes, stdin=frame.to_csv())
    assert found["log_loss"] == pytest.approx(-np.log(scores[frame.index, frame.y]).mean())
    with np.printoptions(threshold=10), pytest.raises(ValueError, match=r"row 2.*abbreviated"):
        run("eval - --skip-missing", COLUMNS, classes, stdin=frame.to_csv())


def test_dotted_names(typed, run, as_json):
    records = [
        {"in": {"Y": y, "at": {"day": "2024-03-01"}}, "out": {"p": 0.5}, "out.p": p}
        for y, p in zip(Y, P, strict=True)
    ]
    found = as_json("eval", typed(records), "--label in.y --score out.p --by in.at.day")
    assert_binary(found)
    assert list(found["groups"]) == ["2024-03-01"]
    with pytest.raises(ValueError, match=r"no column 'in.z'.*'in.Y'"):
        run("eval rows --label in.z --score out.p")


def test_dotted_names_in_maps_and_in_json_text(write, as_json):
    maps = pyarrow.array([{"yes": p} for p in P], pyarrow.map_("string", "float64"))
    write("rows", pyarrow.table({"in": [f'{{"y": {y}}}' for y in Y], "p": maps}))
    assert_binary(as_json("eval rows --label in.y --score p.yes"))


@pytest.mark.parametrize("task", ["--pos-label a", "--task multiclass --classes b,a"])
@pytest.mark.parametrize("score", ["vertex.confidences", "bigquery.prob"])
def test_scores_go_with_the_names_beside_them(typed, as_json, score, task):
    records = []
    for y, p in zip(Y, P, strict=True):
        ranked = sorted([(p, "a"), (1 - p, "b")], reverse=True)
        vertex = {"confidences": [s for s, _ in ranked], "displayNames": [n for _, n in ranked]}
        bigquery = [{"label": name, "prob": s} for s, name in ranked]
        records.append({"y": "ba"[y], "vertex": vertex, "bigquery": bigquery})
    assert_binary(as_json("eval", typed(records), "--label y --score", score, task))


def test_a_one_hot_label_names_no_scores(typed, as_json):
    rows = [{"y": y, "label": [1 - y, y], "score": p} for y, p in zip(Y, PAIRS, strict=True)]
    assert_binary(as_json("eval", typed(rows), "--label y --score score"))
    options = "--label label --score score --task multiclass --classes a,b"
    assert_binary(as_json("eval rows", options))


TAGS = [["a", "sci fi"], [], ["c"], ["sci fi", "c", "a"]]
FLAGS = [[1, 1, 0], [0, 0, 0], [0, 0, 1], [1, 1, 1]]
SCORES = [[0.9, 0.2, 0.1], [0.6, 0.1, 0.3], [0.2, 0.7, 0.8], [0.8, 0.9, 0.4]]


def assert_multilabel(as_json, *options):
    found = as_json("eval rows --task multilabel --label y", *options, "--classes", ["a,sci fi,c"])
    expected = ss.MultilabelMetrics(3).update(FLAGS, SCORES)
    assert [found[f"f1/{name}"] for name in ("a", "sci fi", "c")] == expected.f1(None).tolist()


@pytest.mark.parametrize("labels", [TAGS, FLAGS])
def test_lists_of_labels(typed, as_json, labels):
    guesses = (np.array(SCORES) >= 0.5).tolist()
    names = ["p_a", "p_sci fi", "p_c"]
    typed(
        [
            {"y": y, "p": p, "guess": guess, **dict(zip(names, p, strict=True))}
            for y, p, guess in zip(labels, SCORES, guesses, strict=True)
        ]
    )
    assert_multilabel(as_json, "--score p")
    assert_multilabel(as_json, "--pred guess")
    assert_multilabel(as_json, "--score", ["p_c,p_a,p_sci fi"])


@pytest.mark.parametrize(
    "form",
    [
        *(str, ",".join, "|".join, "; ".join, lambda tags: str(np.array(tags))),
        lambda tags: repr(set(tags)),
        lambda tags: repr(np.array(tags)),
        lambda tags: f"[{', '.join(tags)}]",
        lambda tags: f"c({str(tags)[1:-1]})" if tags else "character(0)",
    ],
)
def test_printed_lists_of_labels(write, as_json, form):
    write("rows", as_csv(y=map(form, TAGS), p=SCORES))
    assert_multilabel(as_json, "--score p")


@pytest.mark.parametrize("cell", ["[0, 1, 1]", "[3]", "", "[0, 1"])
def test_a_doubtful_list_of_numbered_labels_is_unreadable(run, cell):
    text = as_csv(y=["[0 2]", cell], p=SCORES[:2])
    with pytest.raises(ValueError, match=r"row 3.*a list of 0, 1, 2"):
        run("eval - --task multilabel --classes 0,1,2", COLUMNS, stdin=text)
