"""Files as people save them give the clean file's result, or a message that names the cause."""

import bz2
import datetime as dt
import decimal
import gzip
import json
import lzma
import re
from pathlib import Path

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet
from support import sample

import streamscore as ss

Y, P = sample("binary", 80)
P = P.round(4)
TIMES = [dt.datetime(2024, 3, 1) + dt.timedelta(hours=7 * i) for i in range(80)]
COLUMNS = {"y": Y.tolist(), "p": P.tolist(), "at": TIMES}
ARGUMENTS = "--label y --score p --time at --every 1w"


def table(separator=",", header="y,p,at", label=str, score=str, time=str):
    lines = (
        f"{label(y)}{separator}{score(p)}{separator}{time(t)}\n"
        for y, p, t in zip(*COLUMNS.values(), strict=True)
    )
    return header.replace(",", separator) + "\n" + "".join(lines)


def dated(form):
    return table(";", time=lambda t: t.strftime(form))


def as_parquet(**columns):
    sink = pyarrow.BufferOutputStream()
    parquet.write_table(pyarrow.table(COLUMNS | columns), sink, row_group_size=30)
    return sink.getvalue().to_pybytes()


CLEAN = table()
LINES = "".join(
    json.dumps({"y": y, "p": p, "at": str(t)}) + "\n"
    for y, p, t in zip(*COLUMNS.values(), strict=True)
)
VARIANTS = {
    "semicolons with decimal commas": table(";", score=lambda p: str(p).replace(".", ",")),
    "quoted decimal commas": table(score=lambda p: f'"{p}"'.replace(".", ",")),
    "tabs": table("\t"),
    "spaces after separators": table(", "),
    "byte-order mark": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "no last newline": CLEAN.rstrip(),
    "header case and spaces": table(header=" Y ,P,At "),
    "true and false": table(label=lambda y: [" false", "TRUE "][y]),
    "labels with a point": table(label=float),
    "exponents": table(score="{:.5E}".format),
    "title": 'Scores for "March", by y\n\nsep=,\n' + CLEAN,
    "blank and separator rows": CLEAN.replace("\n1,", "\n\n,,\n  \n,\n1,", 3) + ",,\n\n",
    "pandas index": "".join(
        f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())
    ),
    "line break in another column": "".join(
        f'{line},"a\nb"\n' for line in CLEAN.splitlines()
    ).replace('"a\nb"', "note", 1),
    "iso with a zone": table(time=lambda t: (t + dt.timedelta(hours=2)).isoformat() + "+02:00"),
    "epoch seconds": table(time=lambda t: t.replace(tzinfo=dt.UTC).timestamp()),
    "epoch milliseconds": table(time=lambda t: int(t.replace(tzinfo=dt.UTC).timestamp() * 1000)),
    "dots, month first": dated("%m.%d.%Y"),
    "parquet of decimals": as_parquet(y=[decimal.Decimal(f"{y}.0") for y in Y]),
    "day first": dated("%d/%m/%Y %H:%M"),
    "month first": dated("%m/%d/%Y %I:%M:%S %p"),
    "dots": dated("%d.%m.%Y"),
    "year first": dated("%Y/%m/%d"),
    "compact": dated("%Y%m%d"),
    "month name": dated("%d %b %Y %H:%M"),
    "month name first": dated("%B %d, %Y"),
    "json lines": LINES,
    "untidy json lines": "\ufeff" + LINES.replace('"y": 1', '"Y": true', 5).replace("\n", "\r\n\n"),
    "parquet": as_parquet(),
    "parquet of text and booleans": as_parquet(y=Y == 1, p=P.astype(str), at=list(map(str, TIMES))),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "bzip2": bz2.compress(LINES.encode()),
    "xz": lzma.compress(as_parquet()),
    "zstd": pyarrow.compress(CLEAN.encode(), "zstd", asbytes=True),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_variants_from_a_file_and_from_a_pipe(as_json, variant):
    data = VARIANTS[variant]
    Path("file[1]").write_bytes(data := data.encode() if isinstance(data, str) else data)
    clean = as_json("eval -", ARGUMENTS, stdin=CLEAN)
    assert clean["roc_auc"] == ss.BinaryMetrics().update(Y, P).roc_auc()
    assert len(clean["history"]) == 4
    assert as_json("eval file[1]", ARGUMENTS) == as_json("eval -", ARGUMENTS, stdin=data) == clean


def test_text_labels_in_any_case_and_encoding(as_json):
    text = "y,p\nFraudé,0.9\n fraude\u0301 ,0.8\nOK,0.85\nok ,0.1\n"
    for encoding in ("utf-8", "utf-16"):
        found = as_json(
            f"eval - --label y --score p --pos-label FRAUDÉ --encoding {encoding}",
            stdin=text.encode(encoding),
        )
        assert (found["positives"], found["roc_auc"]) == (2, 0.75)


@pytest.mark.parametrize("form", ["{},{}\n", '{{"y": {}, "p": {}}}\n'])
def test_a_column_that_looks_whole_for_a_long_time(as_json, form):
    text = "y,p\n" * (form[1] == "}") + form.format(0, 0) * 700_000 + form.format(1, 0.25)
    assert as_json("eval - --label y --score p", stdin=text)["roc_auc"] == 1
    with pytest.raises(
        ValueError, match=f"row {700_003 if form[1] == '}' else 700_002}, column 'p'"
    ):
        as_json("eval - --label y --score p", stdin=text + form.format(1, "null"))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("y,p\n1,0.5\n\n \n0,NA\n", "", "row 5, column 'p', value 'NA'.*--skip-missing"),
        ("y,p,note\n1,0.5,\n,,hello\n", "", "row 3, column 'y', value ''"),
        ("y,p\n1,0.5\n0,0,5\n", "", "row 3.*3 fields where the header has 2"),
        ("y,p\n1,0.5\n0,1.5\n", "--skip-missing", "row 3, column 'p', value '1.5'.*--score-type"),
        ("y,p\nyes,0.5\n", "", "row 2, column 'y', value 'yes'.*--pos-label"),
        ("label;prob\n1;0.5\n", "", "no column 'y'; the columns are 'label', 'prob'"),
        ("y,P,P \n1,0.5,0.4\n", "", "2 columns called 'p'"),
        ('{"y": 1, "q": 0.5}\n', "", "no column 'p'; the columns are 'y', 'q'"),
        ('{"y": 1, "p": 0.5}\n{"y": 1,\n', "", "row 2.*not a JSON object"),
        ('# scores\n{"y": 1, "p": 0.5}\n', "", "row 1.*not a JSON object.*--skip-missing"),
        ("y;p\n1;1,234\n", "--score-type raw --skip-missing", "row 2.*--decimal"),
        ("y;p\n1;1,5\n0;1.234\n", "--score-type raw --skip-missing", "row 3.*thousands"),
        ("y,p,t\n1,0.5,01/02/2024\n", "--time t --every 1d", "row 2.*--time-format"),
        ("y,p,t\n1,0.5,45352.5\n", "--time t --every 1d", "spreadsheet"),
        ("y,p,t\n1,0.5,2099033112\n", "--time t --every 1d", "digits of a date"),
        ("y;p;w\n1;0,9;1.200\n0;0,8;950\n", "--weight w", "row 2.*thousands"),
        ("y;p;w\n1;1;1.200\n0;0;950\n", "--weight w", "row 2.*--decimal"),
        ('y,p,note\n1,0.9,"Great\n0,0.1,bad\n', "", "row 2 opens a quote"),
        ('y,note,p\n0,,0.2\n1,"Great,0.9\n0,bad,0.1\n', "--skip-missing", "row 3 opens a quote"),
        ('y,p,note\n1,0.9,"Great\n' + "0,0.1,bad\n" * 600_000, "", "over 2 MB.*--no-quotes"),
        ("y,p,q\n1,0.9,0.8\n0,0.2,0.1\n", "--score q", "--task binary"),
        ("y,p\nko,0.9\n", "--classes ok,bad --pos-label bad", "one of ok, bad"),
        ('[\n {"y": 1, "p": 0.5}\n]', "", "JSON array"),
        (b"y,p\n1,0.5\nfin de donn\xe9es\n", "--skip-missing", "--encoding"),
        ("y,p,t\n1,0.5,31/02/2024\n", "--time t --every 1d", "'31/02/2024'.*unreadable"),
        ("y,p,t\n1,0.5,2024-01-01\n1,0.5,2024-02-01\n", "--time t --every 1s", "longer --every"),
        ("y,p,t\n1,0.5,2024-01-01\n1,0.5,1924-01-02\n", "--time t --every 1d", "mistyped year"),
        ("y,p\né,0.5\n".encode("cp1252"), "", "--encoding"),
        ("y,p\n1,0.5\n".encode("utf-16"), "", "--encoding utf-16"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], "", "ended"),
        (as_parquet(p=[None] + [0.5] * 79), "", "row 1, column 'p', value None"),
        (as_parquet()[:-9], "", "Parquet"),
        ("", "", "empty"),
        ("y,p", "", "no rows"),
    ],
    ids=lambda value: re.sub(r"\W+", " ", str(value))[:30],
)
def test_mistakes_are_located_and_leave_no_output(run, text, options, message):
    Path("rows").write_bytes(text.encode() if isinstance(text, str) else text)
    with pytest.raises(ValueError, match=message):
        run("eval rows --label y --score p --save out --html page", options)
    assert [path.name for path in Path().iterdir()] == ["rows"]


def test_options_settle_what_is_ambiguous(as_json):
    options = "--score-type raw --decimal , --time t --every 1d --time-format %d/%m/%y"
    found = as_json(
        "eval - --label y --score p", options, stdin="y;p;t\n1;1,234;01/02/24\n0;2;01/02/24"
    )
    assert (found["roc_auc"], found["history"][0]["start"]) == (0, "2024-02-01")


def test_quotes_as_ordinary_characters_or_around_lines_like_rows(as_json):
    text = 'y,p,note\n1,0.9,"Great\n0,0.1,bad"\n0,0.3,ok\n'
    for option, rows in (("--no-quotes", 3), ("--quotes", 2)):
        assert as_json("eval - --label y --score p", option, stdin=text)["rows"] == rows
    prose = 'y,p,note\n1,0.9,"Well\nyes, and, no"\n'
    assert as_json("eval - --label y --score p", stdin=prose)["rows"] == 1


@pytest.mark.parametrize(
    ("value", "name"), [(True, "true"), ("2024-03-01",) * 2, (7.0, "7"), (2**63, str(2**63))]
)
def test_a_group_is_spelt_the_same_in_regular_and_untidy_json(as_json, value, name):
    line = json.dumps({"y": 1, "p": 0.5, "g": value}) + "\n"
    Path("a").write_text(line * 100)
    Path("b").write_text(line + "\n")
    assert list(as_json("eval a b --label y --score p --by g")["groups"]) == [name]


def test_columns_go_with_the_classes_they_are_named_after(as_json):
    text = "y,a,b,p_a,p_b,p_c\na,1,0,1,0,0\nb,0,1,0,1,0\n"
    for options in ("--label y --score p_a,p_b,p_c --classes c,a,b", "--label a,b --score p_b,p_a"):
        assert as_json("eval -", options, stdin=text)["accuracy"] == 1


def test_skip_missing_reports_the_count(as_json):
    found = as_json(
        "eval - --label y --score p --skip-missing", stdin="y,p\n1,0.9\n,0.1\n0,#N/A\n0,1,2\n\n0,.2"
    )
    assert (found["rows"], found["skipped_rows"], found["roc_auc"]) == (2, 3, 1)


@pytest.mark.parametrize("count", [5, 100])
def test_a_list_of_scores_per_row(as_json, count):
    y, scores = sample("multiclass", count)
    rows = [{"y": "abc"[label], "p": p} for label, p in zip(y, scores.tolist(), strict=True)]
    found = as_json(
        "eval - --label y --score p --classes a,b,c", stdin="\n".join(map(json.dumps, rows))
    )
    assert found["f1/b"] == ss.MulticlassMetrics(3).update(y, scores).f1(None)[1]
    assert found["log_loss"] == pytest.approx(-np.log(scores[np.arange(count), y]).mean())
