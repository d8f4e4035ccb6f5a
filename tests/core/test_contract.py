"""What every accumulator does alike: merge, copy, reset, compare, report."""

import copy
import json
import pickle

import pytest
from support import TASKS, make, sample

import streamscore as ss

pytestmark = pytest.mark.parametrize("task", TASKS)


def filled(task, seed=0, **options):
    return make(task, **options).update(*sample(task, 40, seed))


def test_merge_works_in_place_and_leaves_the_other_alone(task):
    a, b = filled(task), filled(task, 1)
    assert a.merge(b) is a
    assert a == filled(task).update(*sample(task, 40, 1))
    a.update(*sample(task, 5))
    assert b == filled(task, 1)


def test_sums_make_new_accumulators(task):
    parts = [filled(task, seed) for seed in range(5)]
    assert sum(parts) == ss.merge(iter(parts)) == parts[0] + parts[1] + sum(parts[2:])
    assert sum(parts[:1]) is not parts[0]
    assert parts[0] + make(task) == parts[0] == filled(task) != parts[1]


def test_merging_with_itself_doubles(task):
    m = filled(task)
    assert m.merge(m) == filled(task) + filled(task)


@pytest.mark.parametrize(
    "clone",
    [ss.Accumulator.copy, copy.copy, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))],
)
def test_copies_are_equal_and_independent(task, clone):
    m = filled(task)
    twin = clone(m)
    assert type(twin) is type(m)
    assert twin == m
    assert twin.update(*sample(task, 40, 1)) == filled(task) + filled(task, 1)
    assert m == filled(task)


def test_reset_forgets_the_rows_and_keeps_the_settings(task):
    m = filled(task, max_bins=8).reset()
    assert m == make(task, max_bins=8)
    assert m.update(*sample(task, 40)) == filled(task, max_bins=8)


@pytest.mark.parametrize(
    "option", [{"max_bins": 9}, {"score_type": "logit"}, {"ranking": False}, {"ignore_label": -5}]
)
def test_different_settings_do_not_merge_or_load(task, option):
    with pytest.raises(ValueError, match=next(iter(option))):
        make(task).merge(make(task, **option))
    with pytest.raises(ValueError, match=next(iter(option))):
        make(task).load_state_dict(make(task, **option).state_dict())
    assert make(task) != make(task, **option)


def test_empty_can_change_settings(task):
    assert filled(task).empty(score_type="logit", max_bins=9) == make(
        task, score_type="logit", max_bins=9
    )
    with pytest.raises(TypeError, match="classes"):
        make(task).empty(classes=5)


def test_confusion_reads_leave_the_sketch_alone(task):
    m = filled(task)
    m.f1(), m.accuracy(), m.confusion_matrix()
    assert m._state._sketches[0]._backlog.rows == 40


def test_the_report_is_a_flat_dict_of_floats_that_prints_as_a_table(task):
    m = make(task, max_bins=256).update(*sample(task, 2000))
    report = m.report()
    assert json.loads(json.dumps(report)) == report
    assert {type(value) for value in report.values()} == {float}
    assert (report["f1"], report["roc_auc"]) == (m.f1(), m.roc_auc())
    assert (report["roc_auc_lower"], report["roc_auc_upper"]) == m.roc_auc_bounds()
    assert "bounds [0." in str(report)
    assert str(pickle.loads(pickle.dumps(report))) == str(report)
    if task != "binary":
        assert report["recall/2"] == m.recall(None)[2]
        assert not any("/" in key for key in m.report(per_class=False))


def test_class_names_stay_text_in_a_notebook(task):
    page = make(task, ["<script>", "a/b", "c"]).report()._repr_html_()
    assert "<script>" not in page
    assert task == "binary" or "<td>&lt;script&gt;</td>" in page
