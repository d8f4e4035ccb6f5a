"""A fraud model behind FastAPI, whose workers all log to one store.

From this folder, with the `cli` extra, fastapi, gunicorn and uvicorn-worker installed:

    export STREAMSCORE_STORE=labels.db  # Or a postgresql:// URL, with the `postgres` extra.
    gunicorn app:app --preload --workers 4 --worker-class uvicorn_worker.UvicornWorker &
    curl --retry 9 --retry-connrefused localhost:8000/predictions \\
        --json '{"id": "a1", "amount": 900, "country": "fr"}'
    curl localhost:8000/labels --json '{"id": "a1", "is_fraud": true}'
    streamscore serve --config serve.toml &
    prometheus --config.file prometheus.yml --storage.tsdb.path data \\
        --web.listen-address 127.0.0.1:9090
"""

import math
import os

from fastapi import FastAPI
from pydantic import BaseModel

import streamscore as ss

app = FastAPI()
join = ss.LabelJoin(os.environ["STREAMSCORE_STORE"], ss.Monitor(ss.BinaryMetrics()))


class Payment(BaseModel):
    id: str
    amount: float
    country: str


class Outcome(BaseModel):
    id: str
    is_fraud: bool


def model(payment: Payment) -> float:
    """A made-up one, which distrusts large payments."""
    return 0.5 + math.tanh((payment.amount - 500) / 400) / 2


# These wait for the disk, so they are not async: FastAPI then runs them on its threads.
# A request fails if its row cannot be stored. To answer all the same, catch OSError.


@app.post("/predictions")
def predict(payment: Payment) -> dict[str, float]:
    score = model(payment)
    join.log_predictions(payment.id, score, group={"country": payment.country})
    return {"score": score}


@app.post("/labels", status_code=204)
def label(outcome: Outcome) -> None:
    join.log_labels(outcome.id, outcome.is_fraud)
