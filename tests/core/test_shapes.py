"""What shapes mean: the right value or, where one is ambiguous, a message with a remedy."""

import tracemalloc

import numpy as np
import pytest
import scipy.sparse
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from support import TASKS, make, sample

import streamscore as ss

need = pytest.importorskip
Y, P = sample("binary", 60)
PAIRS, HOT = np.c_[1 - P, P], np.eye(2)[Y]
BINARY = ss.BinaryMetrics().update(Y, P)


def twice(m, *arguments, **options):
    """The second time round, short cuts apply."""
    return m.empty().update(*arguments, **options).update(*arguments, **options)


@pytest.mark.parametrize("labels", [Y, Y[:, None], HOT, Y == 1, 2 * Y - 1])
def test_both_columns_of_predict_proba_beside_labels_or_one_hot_rows(labels):
    assert twice(BINARY, labels, PAIRS).snapshot() == (BINARY + BINARY).snapshot()


def test_one_pair_one_hot_labels_alone_and_served_pairs():
    assert BINARY.empty().update(1, [0.25, 0.75]) == BINARY.empty().update(1, 0.75)
    assert BINARY.empty().update(HOT, P) == BINARY
    monitor = ss.Monitor(BINARY).observe(PAIRS)
    assert (monitor.scores("1h").rows, *monitor.drift("1h", BINARY)) == (60, 0, 0)


def test_two_logits_go_through_a_softmax(rng):
    logits = rng.normal(size=(60, 2))
    logits[0] = np.inf
    m = ss.BinaryMetrics(score_type="logit")
    expected = m.empty().update(Y, np.r_[0, np.diff(logits[1:]).ravel()])
    assert twice(m, Y, logits) == expected + expected
    assert m.empty(class_axis=1).update(HOT, logits) == expected
    with pytest.raises(ValueError, match=r"one-hot.*class_axis=1"):  # Or a winner and a loser.
        m.update(HOT, logits)


@pytest.mark.parametrize(
    ("classes", "positive"),
    [
        ((0, 1), 0),
        ((-1, 1), -1),
        ((1, 2), 1),
        ((1, 2), 2),
        (("fraud", "ok"), "fraud"),
        (("ham", "spam"), "spam"),
    ],
)
def test_the_positive_column_of_a_real_model_is_found_or_asked_for(classes, positive):
    labels = np.array(classes)[Y]
    model = LogisticRegression().fit(P[:, None], labels)
    proba, m = model.predict_proba(P[:, None]), ss.BinaryMetrics(pos_label=positive)
    expected = m.empty().update(labels, proba[:, classes.index(positive)])
    if positive in (0, -1):
        assert twice(m, labels, proba) == expected + expected
    else:
        with pytest.raises(ValueError, match="either of two columns"):
            expected.copy().update(labels, proba)
    frame = need("pandas").DataFrame(proba, columns=[f"p_{label}" for label in classes])
    assert (
        m.empty().update(labels, frame) == m.empty().update(labels, frame.iloc[:, ::-1]) == expected
    )
    if isinstance(positive, str):
        named = m.empty(names=model.classes_).update(labels, proba)
        assert named.report() == expected.report()


def test_a_pair_that_does_not_count_may_hold_anything():
    m = ss.BinaryMetrics(ignore_label=9).update([0, 9], [[0.75, 0.25], [np.nan, 7]])
    assert m == m.empty().update(0, 0.25)
    with pytest.raises(ss.InputError, match="NaN at row 1, position 0"):
        m.update([0, 1], [[0.75, 0.25], [np.nan, 0.5]])


def test_a_multi_output_models_predict_proba():
    y, features = sample("multilabel", 60)
    proba = RandomForestClassifier(3, random_state=0).fit(features, y).predict_proba(features)
    m = ss.MultilabelMetrics(3)
    expected = m.empty().update(y, np.column_stack([pair[:, 1] for pair in proba]))
    assert twice(m, y, proba) == expected + expected
    assert m.empty().update(y[:3], [pair[:3] for pair in proba]).rows == 3
    assert ss.Monitor(m).observe(proba).drift("1h", expected) == (0, 0)
    with pytest.raises(ValueError, match="one column for label 1"):
        m.update(y, [proba[0], proba[1][:, :1], proba[2]])


@pytest.mark.parametrize("spoil", [[0, 0, 0, 0], [1, 1, 0, 0], [0, 2, 0, 0]])
@pytest.mark.parametrize("axes", [(0, 1), (0, 1, None, None), (0, None, 1)])
def test_one_bad_one_hot_row_does_not_turn_the_batch_into_a_mask(spoil, axes):
    truth, guess = np.eye(4, dtype=int), np.eye(4, dtype=int)[[1, 2, 3, 3]]
    guess[0] = spoil
    shape = [1 if axis is None else 4 for axis in axes]
    with pytest.raises(ValueError, match="one-hot"):
        ss.MulticlassMetrics(4).update(truth.reshape(shape), y_pred=guess.reshape(shape))


def test_sequences_as_long_as_the_classes_are_many():
    truth, guess = [[0, 2, -100], [1, 1, 2]], [[0, 2, 1], [1, 0, 2]]
    assert ss.MulticlassMetrics(3, ignore_label=-100).update(truth, y_pred=guess).accuracy() == 0.8
    names = np.array(["a", "b", "c"])
    assert ss.MulticlassMetrics(names).update(names[guess], y_pred=names[guess]).rows == 6
    with pytest.raises(ValueError, match=r"one-hot.*flatten"):
        ss.MulticlassMetrics(3).update(guess, y_pred=guess)


@pytest.mark.parametrize("axis", [1, -1])
@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_masks_with_a_channel_axis(task, axis, rng):
    classes = 2 if task == "binary" else 3
    y, guess = rng.integers(0, classes, (2, 2, 5, 4))
    p = softmax(rng.normal(size=(2, 5, 4, classes)), axis=-1)
    m = make(task, class_axis=axis)

    def forms(labels):
        yield from (labels, np.expand_dims(labels, axis))
        yield np.moveaxis(np.eye(classes, dtype=bool)[labels], -1, axis)

    scored = m.empty().update(y.ravel(), p.reshape(-1, classes))
    hard = m.empty().update(y.ravel(), y_pred=guess.ravel())
    for truth in forms(y):
        assert twice(m, truth, np.moveaxis(p, -1, axis)) == scored + scored
        assert all(m.empty().update(truth, y_pred=other) == hard for other in forms(guess))
    with pytest.raises(ValueError, match="class_axis"):
        make(task).update(truth, y_pred=truth)


@pytest.mark.parametrize("task", TASKS)
def test_a_weight_a_group_and_a_time_for_each_image(task):
    y, scores = (a.reshape(3, 3, 3, *a.shape[1:]) for a in sample(task, 27))
    m, each = make(task, class_axis=-1), np.array([2, 0, 5])
    expected = ss.Monitor(m)
    for image, value in enumerate(each):
        options = {"sample_weight": np.full((3, 3), value), "group": value, "time": 1e4 * value}
        expected.update(y[image : image + 1], scores[image : image + 1], **options)
    for given in (each, each[:, None, None]):
        monitor = ss.Monitor(m).update(
            y, scores, sample_weight=given, group=given, time=1e4 * given
        )
        assert monitor == expected
        assert twice(m, y, scores, sample_weight=given) == expected.total() + expected.total()
    with pytest.raises(ValueError, match="each image"):
        m.update(y, scores, sample_weight=np.ones((3, 3)))


RAGGED = {
    "lists": lambda parts: [part.tolist() for part in parts],
    "arrays": list,
    "tensors": lambda parts: [need("torch").tensor(part) for part in parts],
    "pandas": lambda parts: need("pandas").Series(list(parts)),
    "polars": lambda parts: need("polars").Series([part.tolist() for part in parts]),
    "arrow": lambda parts: need("pyarrow").array([part.tolist() for part in parts]),
}


@pytest.mark.parametrize("cuts", [[5, 5, 6], [4, 8]], ids=["ragged", "equal by chance"])
@pytest.mark.parametrize("container", RAGGED)
@pytest.mark.parametrize("task", TASKS)
def test_sequences_of_any_lengths(task, container, cuts):
    (y, scores), weights = sample(task, 12), np.arange(12) % 3 + 1

    def cut(array):
        return RAGGED[container](np.split(array, cuts))

    each = np.arange(len(cuts) + 1) + 1
    per_row = each.repeat(np.diff([0, *cuts, 12]))
    for given, flat in ((None, None), (cut(weights), weights), (each, per_row)):
        found = ss.Grouped(make(task)).update(cut(y), cut(scores), sample_weight=given, group=each)
        assert found == found.empty().update(y, scores, sample_weight=flat, group=per_row)
    assert twice(make(task), cut(y), cut(scores)) == twice(make(task), y, scores)


def test_images_of_different_sizes_and_tagged_sentences(rng):
    masks = [rng.integers(0, 3, shape) for shape in ((4, 5), (2, 7))]
    logits = [rng.normal(size=(3, *mask.shape)) for mask in masks]
    m = ss.MulticlassMetrics(3, score_type="logit", class_axis=1)
    assert m.empty().update(masks, logits) == sum(
        m.empty().update(mask[None], z[None]) for mask, z in zip(masks, logits, strict=True)
    )
    tags = ss.MulticlassMetrics(["O", "PER", "LOC"])
    truth = [["O", "PER", "O"], ["LOC"]]
    assert tags.update(truth, y_pred=[["O", "PER", "LOC"], ["LOC"]]).accuracy() == 0.75
    for guess, message in [
        ([["O"], ["O", "O", "O"]], r"sequence 0: \(3,\) and \(1,\)"),
        ([["O", "O"], ["O", "O"]], "differ in length"),
        ([["O", "O", "O"], ["ORG"]], "'ORG' at row 1, position 0"),
        ([["O", "O", "O"], None], "row 1 is None"),
    ]:
        with pytest.raises(ValueError, match=message):
            tags.update(truth, y_pred=guess)
    with pytest.raises(TypeError, match="sets"):
        tags.update([{"O", "PER"}, {"O"}], y_pred=[{"O", "LOC"}, {"O"}])


@pytest.mark.parametrize("kind", ["csr_matrix", "coo_array", "lil_matrix"])
@pytest.mark.parametrize("rows", [50, 400_000])
def test_sparse_labels(kind, rows):
    (y, scores), sparse = sample("multilabel", rows), getattr(scipy.sparse, kind)
    if kind == "lil_matrix":
        y, scores = y[:50], scores[:50]
    m = ss.MultilabelMetrics(3)
    assert m.empty().update(sparse(y), scores) == m.empty().update(y, scores)
    assert m.empty().update(sparse(y), y_pred=sparse(1 - y)) == m.empty().update(y, y_pred=1 - y)
    classes = scores.argmax(axis=1)
    assert make("multiclass").update(sparse(np.eye(3)[classes]), scores).accuracy() == 1


def test_huge_sparse_labels_are_never_whole_in_memory(rng):
    lists = [set(row) for row in rng.integers(0, 20_000, (5000, 3)).tolist()]
    matrix = scipy.sparse.random(5000, 20_000, 1e-4, "csr", random_state=rng) > 0
    m = ss.MultilabelMetrics(20_000, ranking=False).update(lists[:99], y_pred=matrix[:99]).reset()
    tracemalloc.start()
    try:
        m.update(lists, y_pred=matrix)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()
    assert (m.tp() + m.fn()).sum() == sum(map(len, lists))
    assert (m.tp() + m.fp()).sum() == matrix.sum()


LISTS = {
    "lists": lambda rows: rows,
    "sets": lambda rows: list(map(set, rows)),
    "pandas": lambda rows: need("pandas").Series(rows),
    "polars": lambda rows: need("polars").Series(rows),
    "arrow": lambda rows: need("pyarrow").array(rows),
}


@pytest.mark.parametrize("size", [1, 2, 5])
@pytest.mark.parametrize("labels", [["a", "b", "c", "d"], [0, 1, 2, 3]])
@pytest.mark.parametrize("container", LISTS)
def test_a_list_of_labels_for_each_row_at_any_batch_size(container, labels, size, rng):
    y = np.array([[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 0, 0], [1, 0, 1, 1], [0, 1, 1, 0]])
    rows, scores = [[labels[i] for i in row.nonzero()[0]] for row in y], rng.random((5, 4))
    scored, hard = ss.MultilabelMetrics(labels), ss.MultilabelMetrics(labels)
    for start in range(0, 5, size):
        part = LISTS[container](rows[start : start + size])
        scored.update(part, scores[start : start + size])
        hard.update(part, y_pred=part)
    assert (scored, hard) == (scored.empty().update(y, scores), hard.empty().update(y, y_pred=y))


def test_one_rows_labels_and_lists_that_are_in_doubt():
    m, scores = ss.MultilabelMetrics(["a", "b", "c"]), [0.9, 0.1, 0.8]
    for labels in (["a", "c"], {"a", "c"}):
        assert m.empty().update(labels, scores) == m.empty().update([1, 0, 1], scores)
    assert m.empty().update([], scores).fp().tolist() == [1, 0, 1]
    assert m.empty().update([["c", "a", "b"]], [scores]).recall("micro") == 2 / 3
    with pytest.raises(ss.InputError, match="'z' at row 1, position 1"):
        m.update([["a"], ["b", "z"]], [scores] * 2)
    for count, lists in ((3, [[0, 1], [1, 0]]), (4, [[0, 1, 0], [1]]), (2, [[0], [0, 1]])):
        with pytest.raises(ValueError, match="as sets"):
            ss.MultilabelMetrics(count).update(lists, y_pred=lists)
        sets = list(map(set, lists))
        assert ss.MultilabelMetrics(count).update(sets, y_pred=sets).rows == 2


@pytest.mark.parametrize("form", ["p_{}", "{}_prob", "P({})", ".pred_{}", "prob{}", " {} "])
@pytest.mark.parametrize("classes", [["low", "very high", "higher"], [10, 2, 1]])
def test_columns_with_a_shared_prefix_or_suffix_are_matched_by_name(form, classes):
    y, scores = sample("multiclass", 40)
    names = [form.format(str(label).upper().replace(" ", ".")) for label in classes]
    columns = {names[i]: scores[:, i] for i in (2, 0, 1)}
    m, labels = ss.MulticlassMetrics(classes), np.array(classes)[y]
    for frame in (dict, need("pandas").DataFrame, need("polars").DataFrame, need("pyarrow").table):
        assert twice(m, labels, frame(columns)) == twice(m, labels, scores)


def test_frames_named_after_each_other_or_only_in_part():
    frame, (y, scores) = need("pandas").DataFrame, sample("multilabel", 40)
    truth, named = (
        frame(y, columns=["y_a", "y_b", "y_c"]),
        frame(scores, columns=["p_a", "p_b", "p_c"]),
    )
    m = ss.MultilabelMetrics(3)
    assert m.empty().update(truth, named[["p_c", "p_a", "p_b"]]) == m.empty().update(y, scores)
    with pytest.raises(ValueError, match="name all of it"):
        ss.MultilabelMetrics(["b", "a", "other"]).update(y, named)
    from_zero = frame(scores, columns=["p0", "p1", "p2"])
    assert ss.MultilabelMetrics([1, 2, 3]).update(y, from_zero).f1() == m.update(y, scores).f1()


def test_indexes_that_disagree_are_refused_and_others_pair_by_position():
    series = need("pandas").Series
    shuffled, ids = series(P).sort_values(), np.arange(60) * 7
    m = ss.Monitor(BINARY).update(series(Y), series(P))
    plain = BINARY.copy().update(series(Y), series(P))
    for target, arguments in [
        (plain, {"y_true": series(Y), "y_score": shuffled}),
        (plain, {"y_true": series(Y, ids), "y_score": series(P, ids + 7)}),
        (plain, {"y_true": Y, "y_score": series(P), "sample_weight": shuffled}),
        (plain, {"y_true": series(Y), "y_pred": shuffled > 0.5}),
        (m, {"y_true": series(Y), "y_score": P, "group": shuffled > 0.5}),
        (m, {"y_true": series(Y), "y_score": P, "time": shuffled}),
    ]:
        with pytest.raises(ValueError, match=r"index.*to_numpy"):
            target.update(**arguments)
    assert BINARY.empty().update(series(Y, ids), series(P)) == BINARY  # As after train_test_split.
    assert BINARY.empty().update(series(Y)[shuffled.index], shuffled) == BINARY


@pytest.mark.parametrize(
    "scores", [[[0.99, 0.98, 0.97], [0.9, 0.99, 0.95]], [[0.2, 0.2, 0.1], [0.5, 0.5, 0.5]]]
)
def test_log_loss_needs_rows_that_sum_to_one(scores):
    m = ss.MulticlassMetrics(3).update([0, 1], scores)
    with pytest.raises(ValueError, match=r"sum to 1.*average='macro'"):
        ss.from_bytes((m.empty() + m).to_bytes()).log_loss()
    one_vs_rest = [
        sk.log_loss([c == 0, c == 1], np.array(scores)[:, c], labels=[0, 1]) for c in range(3)
    ]
    assert m.log_loss("macro") == pytest.approx(np.mean(one_vs_rest))
    rounded = m.empty().update([0], [[0.33, 0.33, 0.33]])
    assert rounded.log_loss() == pytest.approx(-np.log(0.33))


def test_headers_that_are_booleans_digits_or_plain_words():
    frame, scores = need("pandas").DataFrame, [[0.9, 0.1], [0.2, 0.8]]
    for columns in ([True, False], [1, 0], ["TRUE", "FALSE"], ["p_pos", "p_neg"], ["yes", "no"]):
        for m in (ss.MulticlassMetrics([False, True]), ss.BinaryMetrics()):
            assert m.update([True, False], frame(scores, columns=columns)).accuracy() == 1
    names = sorted(map(str, range(12)))  # As folders of images are numbered.
    m = ss.MulticlassMetrics(12, names=names).update(range(12), frame(np.eye(12), columns=names))
    assert m.accuracy() == 1
    numbered = frame(scores, columns=["V1", "V2"])
    assert ss.BinaryMetrics().update([0, 1], numbered).accuracy() == 1
    with pytest.raises(ValueError, match="either of two columns"):
        ss.BinaryMetrics(pos_label=1).update([0, 1], numbered)


@pytest.mark.parametrize("task", TASKS)
def test_an_array_whose_objects_are_lists(task):
    y, scores = (Y, PAIRS) if task == "binary" else sample(task, 9)
    cells = need("pandas").Series(scores.tolist()).to_numpy()
    assert twice(make(task), y, cells) == twice(make(task), y, scores)


def test_a_column_order_that_was_taken_for_granted_binds_later_labels(tmp_path):
    m = ss.BinaryMetrics(pos_label=1).update([1], [[0.8, 0.2]])
    with ss.LabelJoin(tmp_path / "db", ss.Monitor(m)) as join:
        join.log_predictions([1, 2], [[0.8, 0.2], [0.3, 0.7]])
        for later in (lambda: m.update([2], [0.3]), lambda: join.log_labels([1, 2], [1, 2])):
            with pytest.raises(ss.InputError, match="third label"):
                later()


def test_structs_rows_of_frames_and_automatic_column_names():
    polars, series, row = (
        need("polars"),
        need("pandas").Series,
        {"owl": 0.8, "dog": 0.1, "cat": 0.1},
    )
    m = ss.MulticlassMetrics(["cat", "dog", "owl"])
    for scores in (polars.Series([row]), need("pyarrow").array([row]), [series(row)]):
        assert m.update(["owl"], scores).accuracy() == 1
    assert (
        ss.MulticlassMetrics([2, 0, 1]).update([2, 0, 1], polars.DataFrame(np.eye(3))).accuracy()
        == 1
    )
    with pytest.raises(ValueError, match="index"):
        ss.MultilabelMetrics(["a"]).update(
            {"a": series([1, 0], [5, 6])}, {"a": series([0.1, 0.9], [6, 5])}
        )
    with pytest.raises(ValueError, match="y_score has shape"):
        ss.BinaryMetrics().update([0, 1], [[0.2, 0.8]])
