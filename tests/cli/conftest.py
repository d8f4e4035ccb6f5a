"""Running the command."""

import json

import pytest

pytest.importorskip("pyarrow")
testing = pytest.importorskip("click.testing")
from streamscore.cli.commands import streamscore  # noqa: E402


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run in this process and in an empty folder. A user's mistake is raised as ValueError."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=None):
        words = [
            word for a in arguments for word in (a.split() if isinstance(a, str) else [str(a)])
        ]
        return testing.CliRunner().invoke(streamscore, words, stdin, catch_exceptions=False)

    return run


@pytest.fixture
def as_json(run):
    def as_json(*arguments, **options):
        result = run(*arguments, "--json", **options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout, parse_constant=pytest.fail)

    return as_json
