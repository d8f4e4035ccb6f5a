"""The page that the command writes. ``tests/pages`` opens pages in a browser."""

import shutil
from pathlib import Path

import pytest
from support import FIXTURES, page_text

import streamscore as ss

ROWS = ["y,z,p,q,w,g,t", "0,1,0.2,0.6,1,a,2024-03-01", "1,0,0.7,0.1,2,b,2024-03-02"]
ROWS += ["0,0,0.9,0.3,1,a,2024-03-02"]


def written():
    return page_text(Path("page.html").read_text("utf-8"))


@pytest.mark.parametrize(
    "options",
    [
        "--pred y",
        "--score p --score-type raw",
        "--task binary --score p,q",
        "--label z --score p,q",
        "--score p --by g --time t --every 1d",
    ],
)
@pytest.mark.parametrize("rows", [1, 3])
def test_every_kind_of_state_has_a_page(run, options, rows):
    text = "\n".join(ROWS[: rows + 1])
    assert run("eval - --label y --html page.html", options, stdin=text).exit_code == 0
    assert "What the figures mean" in written()


def test_it_names_the_columns_and_the_skipped_rows_but_no_folder(run, write, tmp_path):
    path = write("private/march.csv", "\n".join([*ROWS, "1,1,,,1,a,2024-03-02"])).resolve()
    options = "--label y --score p --weight w --by g --threshold 0.25 --skip-missing"
    assert run("eval", path, options, "--html page.html").exit_code == 0
    text = written()
    for line in (
        "streamscore march.csv 3 rows",
        "Label column y Score column p Weight column w",
        "Positive label 1",
        "A score of 0.25 or more is predicted positive.",
        "They sum to 4.",
        "Skipped rows 1, which had a missing or unreadable value.",
        "Groups By g.",
    ):
        assert line in text
    assert "private" not in text
    assert str(tmp_path) not in Path("page.html").read_text("utf-8")


def test_saved_states_keep_only_the_folders_that_tell_them_apart(run, write, tmp_path):
    paths = [write(f"private/{name}/m.state").resolve() for name in ("new", "old")]
    for path, threshold in zip(paths, (0.5, 0.8), strict=True):
        run(
            f"eval - --label y --score p --threshold {threshold} --save",
            path,
            stdin="\n".join(ROWS),
        )
    assert run("report", *paths, "--html page.html").exit_code == 0
    text = written()
    assert "new/m.state and old/m.state were counted separately" in text
    assert "Their thresholds differ" in text
    assert "private" not in text


@pytest.mark.parametrize("version", [1, 2])
def test_calibration_is_left_out_where_the_top_label_was_never_kept(run, version):
    shutil.copy(FIXTURES / f"format-{version}" / "multiclass.state", "saved.state")
    assert run("report saved.state --html page.html").exit_code == 0
    assert ("Calibration" in written()) == (version > 1)


def test_a_saved_state_does_not_pass_for_one_that_skipped_nothing(run):
    text = "\n".join([*ROWS, "1,1,,,1,a,2024-03-02"])
    run("eval - --label y --score p --skip-missing --save state", stdin=text)
    run("report state --html page.html")
    assert "Skipped rows Not known" in written()
    with pytest.raises(ValueError, match="does not keep the count of rows that eval skipped"):
        run("report state --require skipped_rows==0")
    ss.BinaryMetrics(skip_nan=True).update([0, 1, 1], [0.1, 0.9, float("nan")]).save("state")
    assert "is 1)" in run("report state --require skipped_rows==0").stderr
