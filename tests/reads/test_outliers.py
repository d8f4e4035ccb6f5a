"""The groups that are worse than the rest, beyond chance."""

import pytest
from finding_cases import Rows, World
from support import TASKS

USUAL = ["roc_auc", "average_precision", "f1", "precision", "recall", "log_loss"]


@pytest.mark.parametrize("task", TASKS)
def test_the_one_broken_group_among_200_is_the_one_outlier(task):
    rows = Rows(World(task, days=1, rows=40_000, base_rate=0.1), seed=1)
    groups = rows.monitor(skill=1.0 * (rows.group != 2)).by_group()
    for metric in USUAL:
        (found,) = groups.outliers(metric)
        assert (found.group, found.rows) == (2, groups[2].rows)
        assert found.value == pytest.approx(groups[2].read(metric))
        assert found.p_value < 0.05
