"""A stray label that comes first does not shut the true ones out of a monitor."""

import pytest

import streamscore as ss

STRAYS = [(None, -1, 0), ("fraud", "frad", "ok"), (2, 7, 1)]


@pytest.mark.parametrize("reloaded", [False, True])
@pytest.mark.parametrize("as_batch", [False, True])
@pytest.mark.parametrize(("positive", "stray", "negative"), STRAYS)
def test_true_labels_outvote_a_stray_one(positive, stray, negative, as_batch, reloaded):
    monitor = ss.Monitor(ss.BinaryMetrics(pos_label=positive)).update(stray, 0.5)
    monitor = ss.from_bytes(monitor.to_bytes()) if reloaded else monitor
    for _ in range(150):
        monitor.update(*(([negative] * 2, [0.1] * 2) if as_batch else (negative, 0.1)))
    assert monitor.total().tn() == 150 * (1 + as_batch)
    with pytest.raises(ss.InputError, match="third label"):
        monitor.update([stray] * 1000, [0.5] * 1000)


def test_a_stray_label_after_a_few_true_ones_is_refused():
    monitor = ss.Monitor(ss.BinaryMetrics(pos_label="fraud")).update(["ok"] * 3, [0.1] * 3)
    for labels, row in ((["frad"], 0), (["frad", "ok"], 0), (["ok", "frad"], 1)):
        with pytest.raises(ss.InputError, match=f"'frad' at row {row}: it is a third label"):
            monitor.update(labels, [0.5] * len(labels))
    assert monitor.update("ok", 0.1).rows == 4
