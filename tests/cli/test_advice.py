"""Skipping is advised only where it would help."""

import pytest

COLUMNS = "--label y --score p"


@pytest.mark.parametrize(
    ("record", "options", "advice"),
    [
        ({"p": [0.1, 0.2, 0.7]}, "", "lists of 3 scores.*--classes"),
        ({"p": [0.1, 0.9]}, "--classes 0,1,2", "lists of 2 scores"),
        ({"p": 0.5}, "--classes 0,1,2", "a --score column for each"),
        ({"p": {"no": 0.1, "yes": 0.9}}, "", "objects.*p.no, p.yes"),
        ({"p": ["a", "b"]}, "", "not of plain numbers"),
        ({"p": "0.1 0.9"}, "", "no brackets.*--task multiclass"),
        ({"y": {"0": 1, "1": 0}}, "", "lines=True"),
        ({"p": "85%"}, "", "percentages"),
        ({"p": "cat"}, "", "--pred"),
        ({"y": ["a", "b"]}, "", "--task multilabel"),
        ({"y": "c"}, "--classes a,b --pos-label a", "--classes as the file spells"),
        ({"t": "week 9"}, "--time t --every 1d", "--time-format"),
        ({"g": None}, "--by g", "all .* have a missing"),
    ],
)
@pytest.mark.parametrize("count", [1, 100])
@pytest.mark.parametrize("skip", ["", "--skip-missing"])
def test_a_form_that_all_rows_have_is_named(write, run, record, options, advice, count, skip):
    write("rows", [{"y": 1, "p": 0.5} | record] * count)
    with pytest.raises(ValueError, match=advice) as caught:
        run("eval rows", COLUMNS, options, skip)
    assert "--skip-missing" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "advice"),
    [("y,p\n1,[0.1,0.9]\n1,[0.2,0.8]\n", "put quotes"), ('{\n"y": 1,\n"p": 0.5\n}', "each line")],
)
def test_a_file_of_broken_rows_after_a_good_one(write, run, text, advice):
    write("a", "y,p\n1,0.5\n")
    write("b", text)
    with pytest.raises(ValueError, match=advice) as caught:
        run("eval a b", COLUMNS)
    assert "--skip-missing" not in str(caught.value)


@pytest.mark.parametrize(
    "text", ["y,p\n1,0.5\nTotal\n2 rows\n", "y,p\n" + ",0.5\n" * 500_000 + "1,0.5\n"], ids=len
)
def test_skipping_is_advised_where_some_row_counts(run, as_json, text):
    with pytest.raises(ValueError, match="--skip-missing"):
        run("eval -", COLUMNS, stdin=text)
    assert as_json("eval - --skip-missing", COLUMNS, stdin=text)["rows"] == 1
