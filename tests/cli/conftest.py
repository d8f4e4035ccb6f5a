"""Running the command."""

import json
from pathlib import Path

import pytest

parquet = pytest.importorskip("pyarrow.parquet")
testing = pytest.importorskip("click.testing")
from streamscore.cli.commands import streamscore  # noqa: E402


def _words(argument):
    return argument.split() if isinstance(argument, str) else [str(argument)]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run in this process and in an empty folder. A user's mistake is raised as ValueError."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None):
        words = []
        for argument in arguments:  # Text is split at its spaces, and a list is taken as it is.
            words += argument if isinstance(argument, list) else _words(argument)
        return testing.CliRunner().invoke(streamscore, words, stdin, catch_exceptions=False)

    return run


@pytest.fixture
def as_json(run):
    def as_json(*arguments, **options):
        result = run(*arguments, "--json", **options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return as_json


@pytest.fixture
def write(run):
    """Write text, bytes, JSON records or an Arrow table (as Parquet) into the empty folder."""

    def write(name, content=""):
        path = Path(name)
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        else:
            parquet.write_table(content, path)
        return path

    return write
