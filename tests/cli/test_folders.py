"""Folders as Spark, Hive and batch-prediction jobs write them count each row once."""

import glob
import gzip
import json

import pyarrow
import pytest

COLUMNS = "--label y --score p"
ROWS = "y,p\n1,0.9\n0,0.2\n"
RECORDS = [{"y": 1, "p": 0.9}, {"y": 0, "p": 0.2}]
FORMATS = {"csv": ROWS, "json": RECORDS, "parquet": pyarrow.Table.from_pylist(RECORDS)}


@pytest.mark.parametrize("pattern", ["out", "out/", "out/*", "out/**", "by the shell"])
@pytest.mark.parametrize("form", FORMATS)
def test_markers_and_empty_parts_are_left_out(write, as_json, form, pattern):
    for name in ("part-0", "day/1/part-1", "_temporary/0/part-2", "_spark_metadata/0"):
        write(f"out/{name}.{form}", FORMATS[form])
    for name in ("_SUCCESS", ".part-0.crc", "_committed_1", "_started_1", "day_$folder$"):
        write(f"out/{name}", "not rows")
    write("out/part-3")
    write("out/part-4.gz", gzip.compress(b""))
    write("out/part-5", "y,p\n")
    write("out/part-6", pyarrow.table({}))
    files = " ".join(glob.glob("out/*")) if pattern == "by the shell" else pattern
    assert as_json("eval", files, COLUMNS)["rows"] == 4


def test_a_name_with_an_underscore_is_hidden_only_inside_a_folder(write, as_json):
    for name in ("out/_old.csv", "out/new.csv", "out/_shop=1/part"):
        write(name, ROWS)
    assert as_json("eval out", COLUMNS)["rows"] == 4
    assert as_json("eval out/_old.csv out/new.csv", COLUMNS)["rows"] == 4


def test_no_data_and_the_same_data_twice_are_refused(write, run):
    write("none/_SUCCESS")
    write("out/part", ROWS)
    for files, cause in (("none", "no data files"), ("out out/part", "given twice")):
        with pytest.raises(ValueError, match=cause):
            run("eval", files, COLUMNS)


@pytest.mark.parametrize("files", ["table", "table/data", "table/*", "table/data/a table/data/b"])
@pytest.mark.parametrize(
    ("sign", "kind"),
    [
        ("_delta_log/0.json", "Delta"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/x", "Hudi"),
    ],
)
def test_a_table_with_a_history_is_refused(write, run, as_json, files, sign, kind):
    write(f"table/{sign}", "{}")
    for name in "ab":
        write(f"table/data/{name}", FORMATS["parquet"])
    with pytest.raises(ValueError, match=f"{kind}.*plain Parquet"):
        run("eval", files, COLUMNS)
    assert as_json("eval table/data/a", COLUMNS)["rows"] == 2


def test_files_that_databricks_replaced_are_left_out(write, as_json):
    write("out/old", ROWS)
    write("out/new", ROWS)
    write("out/_committed_2", json.dumps({"added": ["new"], "removed": ["old"]}))
    assert as_json("eval out", COLUMNS)["rows"] == 2


def test_the_rows_that_vertex_failed_on_are_mentioned_and_not_scored(write, run):
    write("job/prediction.results-00000-of-00001", RECORDS)
    write("job/prediction.errors_stats-00000-of-00002")
    assert run("eval job", COLUMNS).stderr == ""
    write("job/prediction.errors_stats-00001-of-00002", "('Post request fails', 1)")
    done = run("eval job --json", COLUMNS)
    assert json.loads(done.stdout)["rows"] == 2
    assert "00001-of-00002 lists rows that the job failed on" in done.stderr


@pytest.mark.parametrize("form", FORMATS)
def test_columns_in_the_path(write, run, as_json, form):
    def part(folder, score):
        records = [{"p": score}] * 70
        table = pyarrow.Table.from_pylist(records)
        content = {"csv": "p\n" + f"{score}\n" * 70, "json": records, "parquet": table}[form]
        write(f"out/{folder}/part.{form}", content)

    part("Shop=07/at=2024-03-01 10%3A30%3A00/y=1", 0.9)
    part("Shop=a%2Fb%3Dc+d/at=2024-03-02/y=0", 0.2)
    part("Shop=__HIVE_DEFAULT_PARTITION__/at=2024-03-02/y=0", 0.2)
    part("Shop=0/at=2024-03-02/y=__HIVE_DEFAULT_PARTITION__", 0.2)
    options = f"eval out {COLUMNS} --by shop --time at --every 1d"
    with pytest.raises(ValueError, match=r"column 'y', value None.*--skip-missing"):
        run(options)
    found = as_json(options, "--skip-missing")
    assert (found["rows"], found["skipped_rows"], found["roc_auc"]) == (140, 140, 1)
    assert set(found["groups"]) == {"07", "a/b=c+d"}
    assert [period["start"] for period in found["history"]] == ["2024-03-01", "2024-03-02"]


@pytest.mark.parametrize("form", FORMATS)
def test_a_files_own_column_wins_over_its_path(write, as_json, form):
    write("runs/p=0.5/rows", FORMATS[form])
    assert as_json("eval runs", COLUMNS)["roc_auc"] == 1


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("part.orc", b"ORC\x11\x00\x00\n\x06", "ORC"),
        ("part.avro", b"Obj\x01\x04", "Avro"),
        ("part.csv.snappy", b"\0\0\2\xc5", "write gzip"),
    ],
)
def test_other_formats_are_named(write, run, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        run("eval", write(name, content), COLUMNS)


def test_a_json_part_in_which_a_column_is_always_null(write, run, as_json):
    write("out/0", [{"p": 0.5}])
    write("out/1", RECORDS)
    assert as_json("eval out --skip-missing", COLUMNS)["skipped_rows"] == 1
    with pytest.raises(ValueError, match="no column 'z'; the columns are 'p'"):
        run("eval out --label z --score p")
