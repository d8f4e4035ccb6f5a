"""Score a Spark ML model's probability vectors."""

import os
import sys

from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession

import streamscore as ss
from streamscore.integrations.spark import evaluate

os.environ.update(SPARK_LOCAL_IP="127.0.0.1", PYSPARK_PYTHON=sys.executable)
local = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
}

with SparkSession.builder.master("local[2]").config(map=local).getOrCreate() as spark:
    rows = spark.range(20_000).selectExpr("randn(1) AS x", "randn(2) AS noise")
    rows = rows.selectExpr("x", "double(x + noise > 0) AS label")
    rows = VectorAssembler(inputCols=["x"], outputCol="features").transform(rows)
    scored = LogisticRegression(maxIter=5).fit(rows).transform(rows)
    print(evaluate(scored, ss.BinaryMetrics(), label="label", score="probability").report())
