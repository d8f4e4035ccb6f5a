"""A state from the command and one from Python agree on labels, groups and what was grouped by."""

import datetime as dt
import subprocess
import sys
from pathlib import Path

import pyarrow
import pytest
from pyarrow import parquet
from support import FIXTURES

import streamscore as ss

COLUMNS = "--label y --score p"


def saved(run, options, text, name="state"):
    assert run("eval -", COLUMNS, options, "--save", name, stdin=text).exit_code == 0
    return ss.load(name)


def test_labels_keep_the_files_spelling_and_merge_in_any_case(run):
    state = saved(run, "--pos-label Spam", "y,p\nSpam,0.9\nHam,0.2\nHAM,0.3\n")
    assert state == state.empty().update(["Spam", "Ham", "Ham"], [0.9, 0.2, 0.3])
    assert state.update(["Spam", "Ham"], [0.8, 0.1]).rows == 5
    assert state.empty().update("ham", 0.1).merge(state).tn() == 4


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("7", 7),
        ("7", "7"),
        ("7.0", 7),
        ("-3", -3.0),
        ("07", "07"),
        ("TRUE", True),
        ("2024-03-01", dt.date(2024, 3, 1)),
        ("2024-03-01 10:30:00", dt.datetime(2024, 3, 1, 10, 30)),
    ],
)
def test_a_group_from_a_file_and_from_python_does_not_split(run, text, key):
    state = saved(run, "--by g", f"y,p,g\n1,0.9,{text}\n0,0.2,other\n")
    python = state.empty().update([1, 0], [0.9, 0.2], group=[key, "other"])
    for both in (state + python, python + state, state.copy().update(1, 0.9, group=key)):
        assert (len(both), both[key].rows) == (2, 2)


def test_numbers_and_times_are_the_keys_that_python_would_give(run):
    columns = {"y": [1], "p": [0.5], "shop": [7], "code": ["07"], "day": [dt.datetime(2024, 3, 1)]}
    parquet.write_table(pyarrow.table(columns), "rows")
    run("eval rows", COLUMNS, "--by shop,code,day --save state")
    state = ss.load("state")
    assert (list(state), state.grouped_by) == ([(7, "07", "2024-03-01")], ("shop", "code", "day"))


def test_a_state_from_the_first_release_merges_with_a_new_one(run):
    saved(run, "--pos-label Spam --by shop", "y,p,shop\nSpam,0.9,1\nHam,0.2,2\n")
    run("merge", FIXTURES / "format-1" / "command.state", "state -o both")
    assert [m.rows for m in ss.load("both").values()] == [2, 2]


def test_unlike_groupings_neither_merge_nor_resume(run):
    for column in ("city", "device"):
        saved(run, f"--by {column}", "y,p,city,device\n1,0.9,1,2\n0,0.2,2,1\n", column)
    with pytest.raises(ValueError, match="grouped by city and the other by device"):
        run("merge city device -o both")

    def watch(*by):
        words = [
            sys.executable,
            "-m",
            "streamscore",
            "watch",
            *COLUMNS.split(),
            "--checkpoint=live",
        ]
        line = '{"y": 1, "p": 0.5, "city": 1, "device": 2}\n'
        return subprocess.run([*words, *by], input=line, capture_output=True, text=True)

    assert watch("--by=city").returncode == 0
    before = Path("live").read_bytes()
    for refused in (watch("--by=device"), watch()):
        assert (refused.returncode, "grouped by city" in refused.stderr) == (2, True)
    assert Path("live").read_bytes() == before


@pytest.mark.parametrize(
    ("labels", "options", "expected"),
    [
        ((0, 1), "", 1),
        ((0, 1), "--pos-label 0", 1),
        ((1, 0), "--classes 1,0", 1),
        (("fraud", "ok"), "--classes fraud,ok --pos-label fraud", 1),
        (("ham", "spam"), "--classes ham,spam --pos-label spam", 1),
        (("fraud", "ok"), "--pos-label fraud", "--classes"),
        ((1, 2), "--pos-label 1", "--classes"),
        ((1, 2), "--pos-label 1 --classes 1,2", 1),
    ],
)
def test_the_positive_one_of_two_scores_follows_the_classes(as_json, labels, options, expected):
    text = 'y,p\n{},"[0.8, 0.2]"\n{},"[0.3, 0.7]"\n'.format(*labels)
    if expected == 1:
        assert as_json("eval -", COLUMNS, options, stdin=text)["roc_auc"] == 1
    else:
        with pytest.raises(ValueError, match=f"either.*{expected}"):
            as_json("eval -", COLUMNS, options, stdin=text)


def test_groups_that_python_kept_apart_stay_apart(run):
    state = ss.Grouped(ss.BinaryMetrics()).update([0, 1], [0.1, 0.9], group=["2", "2.0"])
    state.merge(saved(run, "--by v", "y,p,v\n1,0.5,3\n"))
    assert list(state.copy()) == list(ss.from_bytes(state.to_bytes())) == [3, "2", "2.0"]


def test_python_adds_to_the_groups_of_the_first_releases_command():
    state = ss.load(FIXTURES / "format-1" / "command.state").update("Spam", 0.9, group=1)
    assert {key: m.rows for key, m in state.items()} == {"1": 2, "2": 1}


@pytest.mark.parametrize("copies", [1, 100])
def test_class_names_beside_the_scores_may_be_digits_and_must_be_complete(as_json, copies):
    lines = [
        '{"y": 1, "labels": ["1", "0"], "scores": [0.9, 0.1]}',
        '{"y": 0, "labels": ["0", "1"], "scores": [0.9, 0.1]}',
    ]
    command = "eval - --label y --score scores"
    assert as_json(command, stdin="\n".join(lines * copies))["accuracy"] == 1
    top_one = [f'{{"y": "{y}", "classes": ["{y}"], "scores": [0.9]}}' for y in ("fraud", "ok")]
    with pytest.raises(ValueError, match=r"row 2.*does not list each class"):
        as_json(command, "--pos-label fraud --skip-missing", stdin="\n".join(top_one * copies))


def test_more_groups_than_the_command_can_report_are_refused(as_json, write, monkeypatch):
    monkeypatch.setattr("streamscore.cli.evaluate._MOST_GROUPS", 2)
    rows = [{"y": 1, "p": 0.5, "g": group, "t": 1.7e9} for group in "abc"]
    options = "--label y --score p --by g --time t --every 1h"
    assert set(as_json("eval", write("two.jsonl", rows[:2]), options)["groups"]) == {"a", "b"}
    with pytest.raises(ValueError, match="over 2 groups"):
        as_json("eval", write("three.jsonl", rows), options)
