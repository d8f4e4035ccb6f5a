"""The times at which a metric moved, beyond chance."""

import pytest
from finding_cases import DAY, START, Rows, World
from support import TASKS


@pytest.mark.parametrize("task", TASKS)
def test_one_broken_group_among_200_is_the_one_change_and_has_its_date(task):
    rows = Rows(World(task, rows=60_000, base_rate=0.1), seed=1)
    monitor = rows.monitor(skill=1.0 - (rows.group == 2) * (rows.day >= 60))
    for metric in ["roc_auc", "average_precision", "recall", "log_loss"]:
        (found,) = monitor.changes(metric, every="1d")
        assert found.group == 2
        assert abs(found.time - (START + 60 * DAY)) <= 2 * DAY
        assert found.is_worse
