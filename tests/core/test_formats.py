"""Files of every format version open whole, and no mutation of one gets past the loader."""

import pickle
import shutil
import sys

import numpy as np
import pytest
from fixtures import write_formats as known
from support import FIXTURES, ROOT, python

import streamscore as ss
from streamscore.storage.container import VERSION

VERSIONS = range(1, VERSION + 1)


@pytest.mark.parametrize("version", VERSIONS)
def test_saved_states_open(version):
    for name, expected in known.states().items():
        assert ss.load(FIXTURES / f"format-{version}" / f"{name}.state") == expected


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_saved_detail_opens(version):
    loaded = ss.load(FIXTURES / f"format-{version}" / "clustered.state")
    assert loaded == known.clustered()
    lower, upper = loaded.roc_auc_bounds()
    assert upper - 0.01 < lower < known.clustered().roc_auc() < upper


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_saved_row_sums_open(version):
    loaded = ss.load(FIXTURES / f"format-{version}" / "unranked.state")
    assert (loaded, loaded.log_loss()) == (known.unranked(), known.unranked().log_loss())
    loaded = ss.load(FIXTURES / f"format-{version}" / "tagged.state")
    assert loaded.f1("samples") == known.tagged().f1("samples")
    assert loaded.log_loss() == pytest.approx(known.tagged().log_loss(), abs=1e-12)


@pytest.mark.parametrize("version", VERSIONS[1:])
def test_saved_comparisons_open_and_know_their_clusters_again(version):
    for name, new in known.paired().items():
        loaded = ss.load(FIXTURES / f"format-{version}" / f"{name}.state")
        assert loaded == new
        assert (loaded + new).report() == pytest.approx((new + new).report(), nan_ok=True)


def test_a_cluster_saved_without_detail_warns_and_fades_as_rows_are_added():
    loaded, new = ss.load(FIXTURES / "format-1" / "clustered.state"), known.clustered()
    assert loaded == new
    with pytest.warns(ss.BinningWarning):
        loaded.roc_auc()
    assert ss.drift(loaded, new).ks == 0
    assert ss.merge([loaded, *[new] * 30]).roc_auc() == pytest.approx(new.roc_auc(), abs=0.02)


@pytest.mark.parametrize("max_bins", ["auto", 4096])
def test_many_classes_of_format_1_merge_with_new_ones_both_ways(max_bins):
    old = ss.load(FIXTURES / "format-1" / "many_classes.state")
    new = known.many_classes(max_bins=max_bins)
    for merged in (old + new, new + old):
        assert ss.from_bytes(merged.to_bytes()).roc_auc() == pytest.approx(new.roc_auc())
        assert merged.rows == 8


def test_a_class_whose_true_negatives_were_saved_without_weight_opens():
    loaded = ss.load(FIXTURES / "format-1" / "far_apart.state")  # Its weights are 1e17, 1 and 1.
    assert (loaded.rows, loaded.tp(), loaded.roc_auc()) == (3, 1e17, 1.0)
    assert ss.from_bytes(loaded.to_bytes()) == loaded


def test_more_bins_than_the_budget_are_coarsened_however_they_arrive(rng):
    y, scores = rng.random((2100, 2049)) < 0.5, rng.random((2100, 2049))
    wide, new = ss.MultilabelMetrics(2049, max_bins=4096), ss.MultilabelMetrics(2049)
    grouped = ss.Grouped(new).merge(ss.Grouped(wide).update(y, scores, group=np.ones(2100, int)))
    new.load_state_dict(wide.update(y, scores).state_dict())
    assert grouped[1] == new == new.empty().update(y, scores)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_label_join_opens_and_goes_on(version, tmp_path):
    shutil.copy(FIXTURES / f"format-{version}" / "join.db", tmp_path)
    with ss.LabelJoin(tmp_path / "join.db", known.monitor()) as join:
        join.log_labels(known.ROW[140:], known.NAMES[140:])
        assert join.monitor == known.states()["monitor"]
        assert join.counts() == (200, 0, 0, 0, 0, 10, 0)


def test_pickles_of_the_first_release_open_and_go_on():
    pytest.importorskip("numpy._core", reason="NumPy 1.26.0 cannot open the pickles of NumPy 2")
    rolling = pickle.loads((FIXTURES / "format-1" / "rolling.pickle").read_bytes())
    expected = ss.Rolling(known.binary(), 150)
    expected.update(known.NAMES, known.SCORES[:, 0], sample_weight=known.ROW % 4 / 2)
    assert rolling.update("ok", 0.5).window() == expected.update(["ok"] * 2, [0.25, 0.5]).window()
    with pytest.raises(ValueError, match="third label"):
        rolling.update("other", 0.5)

    pytest.importorskip("river")
    metric = pickle.loads((FIXTURES / "format-1" / "river.pickle").read_bytes())
    metric.update("fraud", 0.9)
    rows = known.binary().update(known.NAMES[:20], known.SCORES[:20, 0]).update("fraud", 0.9)
    assert metric.get() == rows.f1()


@pytest.mark.skipif(sys.platform != "linux", reason="it caps memory as Linux does")
def test_fuzzed_states_are_refused_or_work():
    loaded, refused = map(int, python("import fuzz; fuzz.run(3000)", cwd=ROOT / "tests").split())
    assert min(loaded, refused) > 100
