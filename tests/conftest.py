"""Settings and fixtures for the whole suite."""

import json
import os
import socket
from pathlib import Path

import numpy as np
import postgres
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("STREAMSCORE_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
os.environ.update(
    KERAS_BACKEND="torch", MPLBACKEND="agg", GLOO_SOCKET_IFNAME=socket.if_indextoname(1)
)


class RealData:
    """Real predictions from public projects, which are not ours to ship."""

    def __init__(self, folder):
        self.folder = folder
        entries = json.loads((folder / "manifest.json").read_text())
        self.manifest = {entry["file"]: entry for entry in entries}

    def read(self, name):
        pandas = pytest.importorskip("pandas")
        if name.endswith(".csv"):
            return pandas.read_csv(self.folder / name)
        return pandas.read_parquet(self.folder / name)

    def published(self, name):
        return {key: entry["value"] for key, entry in self.manifest[name]["published"].items()}


@pytest.fixture(scope="session")
def real():
    default = Path(__file__).parents[2] / "shared" / "data"
    folder = Path(os.environ.get("STREAMSCORE_DATA", default))
    if not (folder / "manifest.json").exists():
        pytest.skip("the folder of real predictions is absent; STREAMSCORE_DATA names it")
    return RealData(folder)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def postgres_server():
    pytest.importorskip("psycopg")
    if postgres.programs() is None:
        pytest.skip("the PostgreSQL server is not installed")
    with postgres.running(fsync=False) as server:
        yield server


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def new_store(request, tmp_path_factory):
    """Gives the path or the URL of a place for a label join."""
    if request.param == "sqlite":
        return lambda: str(tmp_path_factory.mktemp("join") / "labels.db")
    return request.getfixturevalue("postgres_server").new_database


@pytest.fixture
def store(new_store):
    return new_store()
