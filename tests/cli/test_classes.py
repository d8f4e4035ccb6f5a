"""Class codes that look like equal numbers."""

import subprocess
import sys

import pytest


def test_the_exact_spelling_of_a_class_wins(as_json):
    text = "y,guess\n07,7\n7,7\n1.10,1.1\n1.1,1.1\n"
    found = as_json("eval - --label y --pred guess --classes 07,7,1.10,1.1", stdin=text)
    assert (found["accuracy"], found["recall/07"], found["recall/7"]) == (0.5, 0, 1)


@pytest.mark.parametrize(("positive", "value"), [("07", 1), ("7", 0)])
def test_either_code_can_be_the_positive(as_json, positive, value):
    options = f"--label y --score p --classes 07,7 --pos-label {positive}"
    assert as_json("eval -", options, stdin="y,p\n07,0.9\n7,0.1\n")["roc_auc"] == value


def test_codes_from_the_names_of_score_columns(as_json):
    text = "y,p_07,p_7\n07,0.9,0.1\n7,0.2,0.8\n"
    assert as_json("eval - --label y --score p_07,p_7", stdin=text)["accuracy"] == 1


def test_a_value_equally_like_two_classes_is_unreadable(run):
    with pytest.raises(ValueError, match=r"row 3.*one of 07, 7, 8"):
        run("eval - --label y --pred q --classes 07,7,8", stdin="y,q\n7,7\n007,7\n")


def test_without_classes_two_codes_are_not_folded(run, as_json):
    options, text = "eval - --label y --score p --pos-label 7", "y,p\n7,0.9\n8,0.1\n07,0.8\n"
    with pytest.raises(ValueError, match=r"row 4.*07 and 7.*--classes"):
        run(options, "--skip-missing", stdin=text)
    assert as_json(options, "--classes 7,8", stdin=text)["positives"] == 2
    assert as_json(options, stdin="y,p\n07,0.9\n08,0.1\n")["positives"] == 1


@pytest.mark.skipif(sys.platform == "win32", reason="watch needs POSIX pipes")
def test_watch_learns_no_spelling_from_one_line():
    lines = "".join(f'{{"y": "{y}", "p_7": 0.9, "p_8": 0.1}}\n' for y in ("07", "7", "7"))
    command = [sys.executable, "-m", "streamscore", "watch", "--label=y", "--score=p_7,p_8"]
    done = subprocess.run(command, input=lines, capture_output=True, text=True, check=True)
    assert "Malformed lines: 0." in done.stderr
