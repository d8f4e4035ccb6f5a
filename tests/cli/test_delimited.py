"""Headers, row names, quotes and encodings as R, pandas, Spark and people write them."""

import pytest

COLUMNS = "--label y --score p"
TABLES = {
    "write.table": '"y" "p" "city"\n"1" 0 0.1 "Paris, FR"\n"2" 1 0.9 "Paris, FR"\n',
    "write.table, commas": '"y","p","city"\n"a",0,0.1,"Paris, FR"\n"b",1,0.9,"Paris, FR"\n',
    "write.table, no quotes": "y\tp\tcity\n7\t0\t0.1\tParis, FR\n3\t1\t0.9\tParis, FR\n",
    "write.table, no row names": '"y" "p" "city"\n0 0.1 "Paris, FR"\n1 0.9 "Paris, FR"\n',
    "write.csv2": '"";"y";"p";"city"\n"1";0;0,1;"Paris, FR"\n"2";1;0,9;"Paris, FR"\n',
    "pandas": ',y,p,city\n0,0,0.1,"Paris, FR"\n2,1,0.9,"Paris, FR"\n',
    "pandas, no index label": 'y,p,city\n0,0,0.1,"Paris, FR"\n2,1,0.9,"Paris, FR"\n',
    "savetxt": "# y;p;city\n0;0.1;Paris, FR\n1;0.9;Paris, FR\n",
    "a last separator": "y;p;city\n0;0.1;Paris, FR;\n1;0.9;Paris, FR;\n",
    "spaces before quotes": 'y, p, "city"\n0, 0.1, "Paris, FR"\n "1",  "0.9", "Paris, FR" \n',
    "break in the header": '"free\r\ntext",y,p,city\n,0,0.1,"Paris, FR"\n,1,0.9,"Paris, FR"\n',
    "stray quote in the header": 'y;p;city;"note\n0;0.1;Paris, FR;\n1;0.9;Paris, FR;\n',
    "a title with the names": "y and p by city\ny;p;city\n0;0.1;Paris, FR\n1;0.9;Paris, FR\n",
}


@pytest.mark.parametrize("form", TABLES)
def test_tables(as_json, form):
    found = as_json("eval - --by city", COLUMNS, stdin=TABLES[form])
    assert (found["rows"], found["roc_auc"], list(found["groups"])) == (2, 1, ["Paris, FR"])


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (r'"say \"hi\", ok"', 'say "hi", ok'),
        ('"a, ""b"", c"', 'a, "b", c'),
        (' "a, ""b"""', 'a, "b"'),
        (r'"C:\dir\"', "C:\\dir\\"),
    ],
)
def test_quotes_inside_a_field(as_json, cell, text):
    found = as_json("eval - --by g", COLUMNS, stdin=f"y,g,p\n1,{cell},0.9\n")
    assert list(found["groups"]) == [text]


def test_quotes_after_spaces_far_into_a_file(as_json):
    text = "y, p, g\n" + "0, 0.1, a\n" * 300_000 + '1, 0.9, "b, c"\n' * 400_000
    groups = as_json("eval - --by g", COLUMNS, stdin=text)["groups"]
    assert {name: group["rows"] for name, group in groups.items()} == {"a": 3e5, "b, c": 4e5}


def test_a_header_cell_with_a_line_break_can_be_named_and_is_one_row(run, write):
    write("rows", 'y,"my\nscore"\n1,0.9\n0,oops\n')
    with pytest.raises(ValueError, match="row 3, column 'my score', value 'oops'"):
        run("eval rows --label y --score", ["my score"])


def test_a_header_that_swallows_rows_is_refused(run):
    with pytest.raises(ValueError, match="row 1 opens a quote"):
        run("eval -", COLUMNS, stdin='y,p,"note\n1,0.9,a\n0,0.1,b"\n1,0.8,c\n')


@pytest.mark.parametrize("rows", ["1,0,9\n0,0,2\n", "1,0,9\n1,0,8\n0,0,2\n"])
def test_decimal_commas_are_not_taken_for_row_names(run, rows):
    with pytest.raises(ValueError, match="3 fields where the header has 2"):
        run("eval - --score-type raw", COLUMNS, stdin="y,p\n" + rows)


@pytest.mark.parametrize("separator", [",", "\t", "\x01", " "])
def test_parts_without_a_header(write, run, as_json, separator):
    write("out/0", "y,p\n1,0.9\n".replace(",", separator))
    write("out/1", "0,0.2\n\\N,0.3\n".replace(",", separator))
    with pytest.raises(ValueError, match=r"no header.*--header"):
        run("eval out", COLUMNS)
    found = as_json("eval out --header y,p --skip-missing", COLUMNS)
    assert (found["rows"], found["skipped_rows"], found["roc_auc"]) == (2, 1, 1)


@pytest.mark.parametrize("count", [1, 60_000])
@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_the_encoding_holds_for_json_lines(run, as_json, encoding, count):
    data = ('{"y": 1, "p": 0.9, "g": "Orléans"}\n' * count).encode(encoding)
    found = as_json(f"eval - --by g --encoding {encoding}", COLUMNS, stdin=data)
    assert found["groups"]["Orléans"]["rows"] == count
    with pytest.raises(ValueError, match="--encoding"):
        run("eval - --by g --skip-missing", COLUMNS, stdin=data)


def test_row_names_beside_an_empty_last_column_need_the_header_given(run, as_json):
    text = "fold,y,p,note\n1,0,1,0.9,\n2,1,0,0.2,\n3,1,0,0.1,\n"
    with pytest.raises(ValueError, match="--header"):
        run("eval -", COLUMNS, stdin=text)
    assert as_json("eval - --header row,fold,y,p,note", COLUMNS, stdin=text)["roc_auc"] == 1
