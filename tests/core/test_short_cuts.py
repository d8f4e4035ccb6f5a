"""The intake's short cuts only skip work: they count, and refuse, as the general path does."""

import contextlib
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import TASKS, make

import streamscore as ss
from streamscore.inputs.single_rows import SingleRows
from streamscore.inputs.small_batches import SmallBatches

LABELS = [[0, 1], [0, 1], [0, 1, 2], [-1, 1], [0, 1, 9], [0, 1, 9, -100], [0, 1, np.nan], [1, 0.5]]
SPOILERS = [None] * 6 + [np.nan, 1.5, -np.inf]
NOW = 1.7e9


@contextlib.contextmanager
def general_path_only():
    with pytest.MonkeyPatch.context() as patch:
        for short_cut in (SingleRows, SmallBatches):
            patch.setattr(short_cut, "keep", lambda *_: False)
        patch.setattr(SingleRows, "keep_other", lambda *_: False)
        patch.setattr(SingleRows, "code_of", lambda *_: None)
        yield


@st.composite
def templates(draw):
    task = draw(st.sampled_from(TASKS))
    options = {
        "score_type": draw(st.sampled_from(["probability", "logit"])),
        "ignore_label": draw(st.sampled_from([None, None, 9, 0, (9, -100), np.nan])),
        "class_axis": draw(st.sampled_from([None, None, 1, -1])),
    }
    return make(task, draw(st.integers(2, 3)), **options)


def update_for(template, random, rng):
    """Arguments that mostly fit, in one of the shapes and types that the task may meet."""
    task, classes = template.settings.task, max(template.settings.width, 2)
    rows = random.choice([(), (), (1,), (2,), (3,), (7,), (7,), (2, 2), (3, 1), (2, 3)])
    with_classes = (*rows, classes)
    if template.settings.class_axis == 1 and len(rows) == 2:
        with_classes = (rows[0], classes, rows[1])
    label_shape = with_classes if task == "multilabel" or random.random() < 0.1 else rows
    score_shape = rows if task == "binary" and random.random() < 0.8 else with_classes
    labels = rng.choice(random.choice(LABELS), label_shape)
    if labels.dtype.kind == "i":
        labels = labels.astype(random.choice(["i8", "i8", "i2", "f4", "O", "?"]))
    scores = np.array(rng.random(score_shape), random.choice(["f8", "f8", "f4", "f2", ">f8", "O"]))
    if score_shape[-1:] == (2,):
        scores[..., 0] = 1 - scores[..., 1]
    if (spoiler := random.choice(SPOILERS)) is not None:
        scores.flat[-1] = spoiler
    weight_shape = random.choice([None, None, None, rows, rows[:1]])
    weights = None if weight_shape is None else rng.choice([0, 1, 1, 2, 2, 3, -1], weight_shape)
    wrap = random.choice([np.asarray, np.asarray, np.asfortranarray, np.ndarray.tolist])
    return wrap(np.asarray(labels)), wrap(scores), weights


def outcome(kind, template, updates):
    """What each update raised, and the state in the end."""
    clock = [NOW]
    target = {
        "accumulator": template.empty,
        "rolling": lambda: ss.Rolling(template, 9),
        "grouped": lambda: ss.Grouped(template, max_groups=2),
        "monitor": lambda: ss.Monitor(template, 10, 100, max_groups=2, clock=lambda: clock[0]),
    }[kind]()
    errors = []
    for labels, scores, weights, group, age, pause in updates:
        clock[0] += pause
        places = {"group": group} if kind in ("grouped", "monitor") else {}
        places |= {"time": clock[0] - age} if kind == "monitor" else {}
        try:
            target.update(labels, scores, sample_weight=weights, **places)
        except (ValueError, TypeError) as error:
            errors.append(str(error))
        else:
            errors.append(None)
    state = target.window() if kind == "rolling" else target
    return errors, state, getattr(target, "late_rows", 0)


@settings(max_examples=10 * settings().max_examples)
@given(
    templates(),
    st.sampled_from(["accumulator", "rolling", "grouped", "monitor"]),
    st.randoms(use_true_random=True),
)
def test_any_stream_of_updates_ends_the_same_without_the_short_cuts(template, kind, random):
    rng, updates = np.random.default_rng(random.getrandbits(32)), []
    for _ in range(10):
        seed = random.getrandbits(32)
        for _ in range(random.randint(1, 3)):  # Runs of like batches are what short cuts are for.
            arguments = update_for(template, Random(seed), rng)
            place = (
                random.choice("aabc"),
                random.choice([0, 0, 50, 500, -9000]),
                random.choice([0, 0, 300]),
            )
            updates.append((*arguments, *place))
    with general_path_only():
        expected = outcome(kind, template, updates)
    assert outcome(kind, template, updates) == expected


def test_the_short_cuts_are_taken(monkeypatch):
    m, monitor = (
        ss.BinaryMetrics().update(0, 0.5),
        ss.Monitor(ss.BinaryMetrics()).update(0, 0.5, group="a"),
    )
    monkeypatch.setattr("streamscore.inputs.intake.read_batches", None)
    m.update(1, 0.5).update([0, 1], [0.2, 0.4]).update([1], [[0.5, 0.5]], sample_weight=[2])
    assert (m.rows, monitor.update(1, 0.5, group="a").rows) == (5, 2)


@given(
    st.sampled_from([(0, 1, True, 1.0, -1, 2, "a", None), ("a", "b", "c", "?", 0)]),
    st.booleans(),
    st.randoms(),
)
def test_single_rows_with_predictions_or_weights_end_the_same(labels, multiclass, random):
    classes = 3 if labels[0] == 0 else list(labels[:3])
    options = {"ignore_label": labels[3] if labels[0] else 2}
    template = (
        ss.MulticlassMetrics(classes, **options)
        if multiclass
        else ss.BinaryMetrics(pos_label=labels[1], **options)
    )
    rows = [
        {
            "y_true": random.choice(labels[:2] * 3 + labels),
            "y_score": random.choice([None, None, 0.25, 0.75, 3.0]),
            "y_pred": random.choice((*labels[:2] * 3, *labels, None, 0.5)),
            "sample_weight": random.choice([None, None, 2, 0.5, 0, True, -1.0, float("nan")]),
        }
        for _ in range(40)
    ]

    def outcome():
        m, errors = template.empty(), []
        for row in rows:
            try:
                m.update(**row)
            except ValueError as error:
                errors.append(str(error))
        return m, errors

    quick = outcome()
    with general_path_only():
        assert outcome() == quick


@given(
    st.sampled_from(["binary", "multiclass"]),
    st.sampled_from([{}, {"ignore_label": -100}, {"ignore_label": 2}, {"ranking": False}]),
    st.lists(
        st.tuples(
            st.sampled_from(["bool", "int8", "uint8", "int16", "int64", ">i8"]),
            st.lists(st.tuples(*[st.sampled_from([0, 1] * 8 + [2, 3, -1, -100])] * 2), max_size=6),
        ),
        max_size=12,
    ),
)
def test_batches_of_hard_labels_end_as_on_the_general_path(task, options, batches):
    def outcomes(convert):
        m, errors = make(task, **options), []
        for dtype, rows in batches:
            truth, predicted = np.array(rows, int).reshape(-1, 2).T.astype(dtype, order="C")
            try:
                m.update(convert(truth), y_pred=convert(predicted))
            except ss.InputError as error:
                errors.append((error.argument, error.index, error.code))
        return m, errors

    assert outcomes(np.asarray) == outcomes(np.ndarray.tolist)
