"""Score a Dask DataFrame per country on a local cluster."""

import dask.dataframe
import numpy as np
import pandas
from distributed import Client, LocalCluster

import streamscore as ss
from streamscore.integrations.dask import evaluate

if __name__ == "__main__":
    rng = np.random.default_rng(0)
    p = rng.random(200_000)
    rows = {"y": rng.random(len(p)) < p, "p": p, "country": rng.choice(["fr", "jp"], len(p))}
    frame = dask.dataframe.from_pandas(pandas.DataFrame(rows), npartitions=8)

    local = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, host="127.0.0.1", **local) as cluster, Client(cluster):
        countries = evaluate(frame, ss.BinaryMetrics(), label="y", score="p", by="country")
    print(countries.worst("roc_auc"), countries.total().report(), sep="\n")
