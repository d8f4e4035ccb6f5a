"""The ways in which other metric libraries have gone wrong."""

import json
import re

import pytest
from support import FIXTURES, load_case_batches, make

import streamscore as ss

CASES = json.loads((FIXTURES / "cases.json").read_text())


def run(case):
    options = dict(case["options"])
    options.pop("average", None)
    window = options.pop("window", None)
    m = make(case["task"], options.pop("n_classes", None), **options)
    target = m if window is None else ss.Rolling(m, rows=window)
    for index, batch in enumerate(load_case_batches(case)):
        if case.get("drive") == "merge":
            target.merge(m.empty().update(**batch))
        else:
            target.update(**batch)
        if case.get("drive") == "compute_between":
            target.report()
        if case.get("drive") == "checkpoint" and index == 0:
            target = ss.from_bytes(target.to_bytes())
    return target if window is None else target.window()


@pytest.mark.parametrize("case", CASES, ids=[case["id"] for case in CASES])
def test_case(case):
    if "error" in case["expect"]:
        with pytest.raises(ValueError, match=re.escape(case["expect"]["error"])):
            run(case)
        return
    m = run(case)
    average = {k: v for k, v in case["options"].items() if k == "average"}
    for name, expected in case["expect"].items():
        value = getattr(m, name)(**average)
        assert type(value) is float
        assert value == pytest.approx(float(expected), abs=1e-12, nan_ok=True), name
