"""Ctrl-C at each point where Python could notice it, one after the other."""

import dis
import inspect
import itertools
import pickle
import sys

import numpy as np
import pytest
from support import make, sample

import streamscore as ss

ROWS = 20


def is_opening(frame, event):
    """Python handles signals as a function starts, and after a built-in or a call with stars."""
    if event == "return":
        caller = frame.f_back
        return dis.opname[caller.f_code.co_code[caller.f_lasti]] == "CALL_FUNCTION_EX"
    return event in ("call", "c_return")


def is_interrupted(work, opening):
    """Call ``work``, and raise KeyboardInterrupt if it gets to the opening of that number."""
    openings = itertools.count()

    def watch(frame, event, _):
        is_ours = frame.f_globals.get("__name__", "").startswith("streamscore")
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR  # Closing one drops errors.
        if is_ours and not is_generator and is_opening(frame, event) and next(openings) == opening:
            raise KeyboardInterrupt

    sys.setprofile(watch)
    try:
        work()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def rows_of(holder):
    if isinstance(holder, ss.Grouped):
        return holder.total().rows
    return holder.window().rows if isinstance(holder, ss.Rolling) else holder.rows


def holders(task):
    y, scores = sample(task, ROWS)
    group = np.arange(ROWS) % 3
    return {
        "accumulator": (lambda: make(task), (y, scores), {}),
        "grouped": (lambda: ss.Grouped(make(task)), (y, scores), {"group": group}),
        "rolling": (lambda: ss.Rolling(make(task), 1000), (y, scores), {}),
        "monitor": (
            lambda: ss.Monitor(make(task), step="1h", keep="1d", clock="event"),
            (y, scores),
            {"group": group, "time": np.full(ROWS, np.datetime64("2025-01-01"))},
        ),
        "clustered": (lambda: ss.Clustered(make(task)), (y, scores), {"cluster": group}),
        "comparison": (
            lambda: ss.Comparison(make(task), ["a", "b"]),
            (y, {"a": scores, "b": scores[::-1]}),
            {},
        ),
    }


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("kind", holders("binary"))
def test_a_batch_counts_once_or_not_at_all_wherever_ctrl_c_lands(task, kind):
    new, arguments, options = holders(task)[kind]

    def rows_after(opening):
        holder = new()
        holder.update(*arguments, **options)
        holder.update(*arguments, **options)
        if not is_interrupted(lambda: rows_of(holder.update(*arguments, **options)), opening):
            return None
        return rows_of(pickle.loads(pickle.dumps(holder)))  # Loading checks the state.

    once = rows_of(new().update(*arguments, **options))
    rows_after(-1)  # Compiles the kernels.
    counts = list(itertools.takewhile(lambda n: n is not None, map(rows_after, itertools.count())))
    assert set(counts) == {2 * once, 3 * once}
