"""Dask and Spark give the state of one process."""

import datetime as dt
import os
import shutil
import signal
import sys

import numpy as np
import pytest
from support import make, sample

import streamscore as ss

pandas = pytest.importorskip("pandas")
pytestmark = pytest.mark.xdist_group("engines")

COLUMNS = {
    "binary": {"label": "y0", "score": "p.0"},
    "multiclass": {"label": "class", "score": ["p.0", "p.1", "p.2"]},
    "multilabel": {"label": ["y0", "y1", "y2"], "score": ["p.0", "p.1", "p.2"]},
}

START = dt.datetime(2021, 3, 12, tzinfo=dt.UTC).timestamp()
"""The days that follow take in a change to summer time in America."""


@pytest.fixture(scope="module")
def rows():
    y, scores = sample("multiclass", 3000)
    columns = {f"y{c}": (y == c).astype(int) for c in range(3)} | {
        f"p.{c}": scores[:, c] for c in range(3)
    }
    extra = {"class": y, "w": np.arange(3000) % 3, "country": ["fr", "jp", "br", "fr"] * 750}
    seconds = START + np.random.default_rng(0).integers(0, 5 * 86_400, 3000)
    return pandas.DataFrame(columns | extra | {"seconds": seconds})


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    local = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", **local
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        yield client


@pytest.fixture(scope="module")
def spark():
    sql = pytest.importorskip("pyspark.sql")
    if not shutil.which("java"):
        pytest.skip("Spark needs Java, which is not installed")
    os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
    local = dict.fromkeys(("spark.driver.bindAddress", "spark.driver.host"), "127.0.0.1")
    builder = sql.SparkSession.builder.master("local[2]").config("spark.ui.enabled", "false")
    with builder.config(map=local).getOrCreate() as session:
        yield session


@pytest.fixture(params=["dask", "spark"])
def evaluate(request):
    """Score a pandas frame on the engine, in partitions of which some are empty."""
    if request.param == "dask":
        request.getfixturevalue("client")
        import dask.dataframe

        from streamscore.integrations.dask import evaluate

        def spread(frame, partitions):
            return dask.dataframe.from_pandas(frame, npartitions=partitions)

    else:
        session = request.getfixturevalue("spark")
        import pyarrow

        from streamscore.integrations.spark import evaluate

        def spread(frame, partitions):
            table = pyarrow.Table.from_pandas(frame, preserve_index=False)
            return session.createDataFrame(table).repartition(partitions)

    def run(frame, template, partitions=3, where=None, **columns):
        data = spread(frame, partitions)
        return evaluate(data if where is None else data[where(data)], template, **columns)

    return run


@pytest.mark.parametrize("task", COLUMNS)
def test_tasks_with_weights(evaluate, rows, task):
    template, names = make(task, max_bins=128), COLUMNS[task]
    found = evaluate(rows, template, weight="w", **names)
    assert template.rows == 0
    assert found == template.update(
        rows[names["label"]], rows[names["score"]], sample_weight=rows.w
    )


def test_groups_through_a_tree_of_merges(evaluate, rows):
    found = evaluate(rows, ss.BinaryMetrics(), 20, by=["country", "w"], **COLUMNS["binary"])
    expected = {
        key: ss.BinaryMetrics().update(g.y0, g["p.0"]) for key, g in rows.groupby(["country", "w"])
    }
    assert dict(found) == expected


@pytest.mark.parametrize("cut", [0.95, 2])
def test_empty_partitions_and_frames(evaluate, rows, cut):
    rows = rows.assign(p=rows["p.0"])
    found = evaluate(
        rows, ss.BinaryMetrics(), 6, lambda data: data["p"] > cut, label="y0", score="p"
    )
    assert found == ss.BinaryMetrics().update(rows.y0[rows.p > cut], rows.p[rows.p > cut])


def test_nulls_and_wrong_names_get_clear_errors(evaluate, rows):
    holed = rows.assign(y0=rows.y0.where(rows.index != 1700))
    with pytest.raises(ValueError, match=r"column 'y0'.*missing value"):
        evaluate(holed, ss.BinaryMetrics(), **COLUMNS["binary"])
    with pytest.raises(ValueError, match=r"no column 'p'.*'country'"):
        evaluate(rows, ss.BinaryMetrics(), label="y0", score="p")


def monitored(monitor, rows, time, group=None):
    return monitor.empty().update(rows.y0, rows["p.0"], time=time, group=group)


@pytest.mark.parametrize("in_order", [True, False])
def test_times_fill_the_panes_of_one_update(evaluate, rows, in_order):
    template = ss.Monitor(ss.BinaryMetrics(threshold=0.3), step="1h", keep="2d")
    template.update(1, 0.5, time=START)
    rows = rows.sort_values("seconds", ignore_index=True) if in_order else rows
    found = evaluate(rows, template, 10, time="seconds", by="country", **COLUMNS["binary"])
    expected = monitored(template, rows, rows.seconds, rows.country)
    assert found == expected
    assert (found.end, found.grouped_by, template.rows) == (expected.end, ("country",), 1)


def test_an_accumulator_with_times_gives_a_default_monitor(evaluate, rows):
    found = evaluate(rows, ss.BinaryMetrics(), time="seconds", **COLUMNS["binary"])
    assert found == monitored(ss.Monitor(ss.BinaryMetrics()), rows, rows.seconds)


def test_workers_go_by_the_templates_clock(evaluate, rows):
    later = 100 * 365 * 86_400  # The wall clock would refuse these rows.
    now = [START + later + 6 * 86_400]
    template = ss.Monitor(ss.BinaryMetrics(), step="1h", keep="3d", clock=lambda: now[0])
    rows = rows.assign(seconds=rows.seconds + later)
    found = evaluate(rows, template, 10, time="seconds", **COLUMNS["binary"])
    expected = monitored(template, rows, rows.seconds)
    assert found == expected
    now[0] += 7200
    assert found.end == expected.end


def test_absent_and_bad_times_get_clear_errors(evaluate, rows):
    template = ss.Monitor(ss.BinaryMetrics())
    with pytest.raises(ValueError, match="name its column with time="):
        evaluate(rows, template, **COLUMNS["binary"])
    holed = rows.assign(at=pandas.to_datetime(rows.seconds.where(rows.index != 1700), unit="s"))
    with pytest.raises(ValueError, match=r"column 'at'.*not a time"):
        evaluate(holed, template, time="at", **COLUMNS["binary"])


@pytest.mark.parametrize("form", ["naive", "zoned", "text", "arrays"])
def test_dask_times_in_any_form(client, rows, form):
    import dask.array
    import dask.dataframe

    from streamscore.integrations.dask import evaluate

    naive = pandas.to_datetime(rows.seconds, unit="s")
    zoned = naive.dt.tz_localize("UTC").dt.tz_convert("America/New_York")
    times = {"zoned": zoned, "text": zoned.map(pandas.Timestamp.isoformat)}.get(form, naive)
    frame = rows[["y0", "p.0"]].assign(at=times)
    data = dask.dataframe.from_pandas(frame, npartitions=3)
    if form == "arrays":
        data = {name: dask.array.from_array(frame[name].to_numpy(), 700) for name in frame}
    template = ss.Monitor(ss.BinaryMetrics(), step="1h")
    found = evaluate(data, template, time="at", **COLUMNS["binary"])
    assert found == monitored(template, rows, rows.seconds)


@pytest.mark.parametrize("zone", ["America/New_York", "GMT+05:45"])
def test_spark_times_in_any_form_and_session_zone(spark, rows, zone):
    from streamscore.integrations.spark import evaluate

    session, template = spark.newSession(), ss.Monitor(ss.BinaryMetrics(), step="15min")
    session.conf.set("spark.sql.session.timeZone", zone)
    frame = session.createDataFrame(rows[["y0", "p.0", "seconds"]])
    instant = "timestamp_seconds(seconds)"
    forms = {
        instant: rows.seconds,
        "timestamp_ntz'1970-01-01 00:00:00' + make_dt_interval(0, 0, 0, seconds)": rows.seconds,
        f"date_format({instant}, \"yyyy-MM-dd'T'HH:mm:ssXXX\")": rows.seconds,
        "cast(seconds as long)": rows.seconds,
        "cast(seconds as decimal(16, 3))": rows.seconds,
        "date_from_unix_date(cast(seconds / 86400 as int))": rows.seconds // 86_400 * 86_400,
    }
    for expression, seconds in forms.items():
        timed = frame.selectExpr("*", f"{expression} as at")
        found = evaluate(timed, template, time="at", **COLUMNS["binary"])
        assert found == monitored(template, rows, seconds), expression


def test_dask_arrays_with_different_chunks(client):
    import dask.array

    from streamscore.integrations.dask import evaluate

    y, scores = sample("multiclass", 1000)
    arrays = {"y": dask.array.from_array(y, 300), "p": dask.array.from_array(scores, (128, 2))}
    assert evaluate(arrays, make("multiclass"), label="y", score="p") == make("multiclass").update(
        y, scores
    )


@pytest.mark.parametrize("as_arrays", [False, True])
def test_dask_columns_with_numbers_for_names(client, rows, as_arrays):
    import dask.dataframe

    from streamscore.integrations.dask import evaluate

    numbered = rows[["class", "p.0", "p.1", "p.2", "w", "y0"]].set_axis(range(6), axis=1)
    data = dask.dataframe.from_pandas(numbered, npartitions=3)
    if as_arrays:
        data = {name: data[name].to_dask_array(lengths=True) for name in data.columns}
    found = evaluate(data, make("multiclass"), label=0, score=[1, 2, 3], weight=4, by=5)
    scores = numbered[[1, 2, 3]].to_numpy()
    expected = ss.Grouped(make("multiclass"))
    assert found == expected.update(
        rows["class"], scores, sample_weight=rows.w, group=rows.y0.array
    )


def test_a_dask_worker_killed_mid_job_changes_nothing(client, rows, tmp_path):
    import dask.dataframe

    from streamscore.integrations.dask import evaluate

    def die_once(part):
        if 1500 in part.index and not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return part

    frame = dask.dataframe.from_pandas(rows, npartitions=24)
    found = evaluate(
        frame.map_partitions(die_once, meta=frame), ss.BinaryMetrics(), **COLUMNS["binary"]
    )
    assert (tmp_path / "died").exists()
    assert found == ss.BinaryMetrics().update(rows.y0, rows["p.0"])


@pytest.mark.parametrize("task", ["binary", "multiclass"])
def test_spark_ml_vectors_dense_and_sparse(spark, task):
    from pyspark.ml.linalg import Vectors

    from streamscore.integrations.spark import evaluate

    vectors = [Vectors.dense(0.25, 0.75), Vectors.sparse(2, {0: 1.0}), Vectors.dense(0.5, 0.5)]
    frame = spark.createDataFrame(zip([1.0, 0.0, 0.0], vectors, strict=True), ["y", "p"])
    scores = np.array([vector.toArray() for vector in vectors])
    expected = make(task, 2).update([1, 0, 0], scores[:, 1] if task == "binary" else scores)
    assert evaluate(frame, make(task, 2), label="y", score="p") == expected


@pytest.mark.parametrize("partitions", [2, 20])
def test_spark_runs_a_model_before_a_shuffle_once(spark, partitions):
    from streamscore.integrations.spark import evaluate

    scored = spark.sparkContext.accumulator(0)

    def model(batches):
        for batch in batches:
            scored.add(len(batch))
            yield pandas.DataFrame({"y": batch.id % 2, "p": batch.id / 100})

    frame = spark.range(100, numPartitions=2).mapInPandas(model, "y long, p double")
    found = evaluate(frame.repartition(partitions), ss.BinaryMetrics(), label="y", score="p")
    assert found.rows == scored.value == 100


def test_partitions_that_cannot_be_merged_get_a_clear_error(spark):
    from streamscore.integrations.spark import evaluate

    frame = spark.range(2, numPartitions=2).selectExpr("if(id = 0, 'ham', 'egg') y", "id / 2 p")
    with pytest.raises(ValueError, match=r"ham.*egg|egg.*ham"):
        evaluate(frame, ss.BinaryMetrics(pos_label="spam"), label="y", score="p")


@pytest.fixture
def stream(spark, rows, tmp_path):
    """Run a query over two files, a micro-batch each, until it has read them or fails."""
    (folder := tmp_path / "rows").mkdir()
    for number, part in enumerate((rows[:1000], rows[1000:])):
        part.to_parquet(folder / f"{number}.parquet")
    reader = spark.readStream.schema(spark.read.parquet(str(folder)).schema)
    writer = reader.option("maxFilesPerTrigger", 1).parquet(str(folder)).writeStream

    def run(callback, checkpoint):
        writer.option("checkpointLocation", str(tmp_path / checkpoint))
        writer.foreachBatch(callback).trigger(availableNow=True).start().awaitTermination()

    return run


def test_a_streaming_batch_counts_once_through_a_restart(stream, rows, tmp_path):
    from pyspark.errors import StreamingQueryException

    from streamscore.integrations.spark import log_batches

    template, delivered = ss.Monitor(ss.BinaryMetrics(threshold=0.3), step="1h"), []

    def run(checkpoint):
        with ss.LabelJoin(tmp_path / "labels.db", template.empty()) as join:
            log = log_batches(join, time="seconds", by="country", **COLUMNS["binary"])

            def fail_once_after_logging(frame, batch_id):
                log(frame, batch_id)
                delivered.append(batch_id)
                if len(delivered) == 1:
                    raise OSError("lost before the commit")

            stream(fail_once_after_logging, checkpoint)
            return join.monitor.copy()

    with pytest.raises(StreamingQueryException, match="lost before the commit"):
        run("first")
    once = monitored(template, rows, rows.seconds, rows.country)
    assert run("first") == once
    assert delivered == [0, 0, 1]
    assert run("fresh") == once + once


def test_one_query_logs_under_several_names(stream, spark, rows, tmp_path):
    from streamscore.integrations.spark import log_batches

    with ss.LabelJoin(tmp_path / "labels.db", ss.Monitor(ss.BinaryMetrics())) as join:
        logs = [
            log_batches(join, label="y0", score=score, time="seconds", name=score)
            for score in ("p.0", "p.1")
        ]

        def log_both(frame, batch_id):
            for log in logs:
                log(frame, batch_id)

        stream(log_both, "checkpoint")
        assert join.monitor.rows == 2 * len(rows)
        with pytest.raises(ValueError, match="foreachBatch"):
            log_both(spark.createDataFrame(rows), 0)


@pytest.mark.parametrize("task", ["binary", "multiclass"])
@pytest.mark.parametrize("cluster", [None, ["country", "seconds"]])
def test_models_are_compared_on_the_same_rows(evaluate, rows, task, cluster):
    label, new = COLUMNS[task].values()
    models = {"new": new, "old": "p.1" if task == "binary" else new[::-1]}
    rows = rows.assign(seconds=rows.seconds.astype(int) % 50)
    found = evaluate(rows, make(task), 5, label=label, score=models, cluster=cluster)
    expected = ss.Comparison(make(task), list(models)).update(
        rows[label],
        {name: rows[columns] for name, columns in models.items()},
        cluster=cluster and rows[cluster],
    )
    assert found == expected
    assert found.report() == pytest.approx(expected.report())


def test_a_cluster_may_span_partitions(evaluate, rows):
    found = evaluate(rows, ss.BinaryMetrics(), cluster="country", **COLUMNS["binary"])
    expected = ss.Clustered(ss.BinaryMetrics()).update(rows.y0, rows["p.0"], cluster=rows.country)
    assert found.report() == pytest.approx(expected.report())
    with pytest.raises(ValueError, match="leave out by="):
        evaluate(rows, ss.BinaryMetrics(), cluster="country", by="w", **COLUMNS["binary"])
    with pytest.raises(ValueError, match=r"seconds.*for the model 'old'"):
        evaluate(rows, ss.BinaryMetrics(), label="y0", score={"new": "p.0", "old": "seconds"})
