"""What a store's path or URL may be, and what a refusal may say."""

import shutil
import sqlite3
import traceback

import pytest
from fixtures import write_formats as known
from support import FIXTURES, free_port, python

import streamscore as ss


def opened(store):
    return ss.LabelJoin(store, ss.Monitor(ss.BinaryMetrics()))


def test_other_files_are_left_alone(tmp_path):
    other = sqlite3.connect(tmp_path / "other.db")
    other.execute("CREATE TABLE mine (x)")
    other.close()
    (tmp_path / "text").write_text("not a database, " * 20)
    for path in (tmp_path / "other.db", tmp_path / "text"):
        before = path.read_bytes()
        with pytest.raises(ss.StateError, match=path.name):
            opened(path)
        assert path.read_bytes() == before


def test_a_refusal_creates_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monitor = ss.Monitor(ss.BinaryMetrics())
    for call, error, message in [
        (lambda: ss.LabelJoin("typo.db"), FileNotFoundError, "no label join in typo.db"),
        (lambda: opened("no/folder.db"), FileNotFoundError, "folder that exists"),
        (lambda: opened(":memory:"), ValueError, "give it a path"),
        (lambda: ss.LabelJoin("db", monitor, default_label=0), ValueError, "go together"),
        (
            lambda: ss.LabelJoin("db", monitor, default_label="ok", default_after="1d"),
            ValueError,
            "default_label='ok' cannot be counted",
        ),
        (
            lambda: ss.LabelJoin("db", monitor, default_label=0, default_after="30d"),
            ValueError,
            "longer keep",
        ),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert not list(tmp_path.iterdir())


def test_too_old_a_sqlite_is_refused_on_opening(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    with pytest.raises(RuntimeError, match=r"needs SQLite 3\.35"):
        opened(tmp_path / "db")


def test_a_newer_store_is_refused(store):
    database = opened(store)._member.ledger().database
    is_file = not store.startswith("postgresql")
    database.run(
        "PRAGMA user_version = 9" if is_file else "UPDATE streamscore_notes SET version = 9"
    )
    with pytest.raises(ss.StateError, match="newer version"):
        opened(store)


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://owner:hunter2@{server}/postgres",
        "postgresql://owner:hunter2@{nothing}/postgres",
        "postgres://owner@{server}/postgres?password=hunter2",
        "postgresql+psycopg://owner:hunter2@{server}/postgres",
        "postgresql://owner:hunter2%zz@{server}/postgres",
        "postgresql://owner:hunter2@{server}/postgres?hunter2",
        "postgresql://owner:hunter2@[{server}/postgres",
        "postgresql://owner:hunter2 x@{server}/postgres",
        "postgresql://owner:x@hunter2@{server}/postgres",
        "postgresql://owner:x/hunter2@{server}/postgres",
        "postgresql://owner:hunter2/x?a=b@{server}/postgres",
        "postgresql://owner:x@hunter2?sslmode=b@{server}/postgres",
        "postgresql://127.0.0.1:hunter2%40{server}/postgres",
        "postgresql://127.0.0.1:hunter2/postgres",
        "postgresql://owner@{server}/postgres&password=hunter2",
        "postgresql:/owner:hunter2@{server}/postgres",
        "mysql://owner:hunter2@{server}/postgres",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_no_message_shows_a_password(postgres_server, url):
    url = url.format(server=f"127.0.0.1:{postgres_server.port}", nothing=f"127.0.0.1:{free_port()}")
    with pytest.raises((ValueError, OSError)) as caught:
        opened(url)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))
    assert caught.value.__context__ is None


def test_a_role_that_may_only_read_sees_what_is_matched(postgres_server):
    url = postgres_server.new_database()
    with opened(url) as join:
        join.log_rows("a", 1, 0.9)
        assert postgres_server.password not in repr(join)
    reader = ss.LabelJoin(f"{url}?options=-cdefault_transaction_read_only%3Don")
    assert reader.monitor.rows == 1
    with pytest.raises(PermissionError, match="not changed"):
        reader.log_labels("b", 0)


def test_each_schema_holds_a_store_of_its_own(postgres_server):
    url = postgres_server.new_database()
    first = opened(url)
    first._member.ledger().database.run("CREATE SCHEMA other")
    second = opened(f"{url}?options=-csearch_path%3Dother")
    first.log_rows("a", 1, 0.9)
    assert (first.monitor.rows, second.monitor.rows) == (1, 0)


def test_a_format_1_file_that_was_killed_at_birth_is_a_new_store(tmp_path):
    old = sqlite3.connect(shutil.copy(FIXTURES / "format-1" / "join.db", tmp_path))
    old.executescript("DELETE FROM entries; DELETE FROM notes; DELETE FROM checkpoint")
    old.close()
    with opened(tmp_path / "join.db") as join:
        assert join.monitor.update(1, 0.5).rows == 1


KILLED_IN_MIGRATION = """
import itertools, os, shutil, signal
import streamscore as ss
from streamscore.joining.sqlite import SQLite

execute = SQLite._execute
for fatal in itertools.count():
    shutil.copy("old.db", f"{fatal}.db")
    if not (child := os.fork()):
        statements = itertools.count()

        def dying(*arguments):
            if next(statements) == fatal:
                os.kill(os.getpid(), signal.SIGKILL)
            return execute(*arguments)

        SQLite._execute = dying
        ss.LabelJoin(f"{fatal}.db")
        os._exit(0)
    if not os.waitpid(child, 0)[1]:
        break
print(fatal)
"""


def test_format_1_opens_with_its_waiting_entries_wherever_its_migration_is_killed(tmp_path):
    shutil.copy(FIXTURES / "format-1" / "join.db", tmp_path / "old.db")
    warm = "import streamscore as ss, shutil; ss.LabelJoin(shutil.copy('old.db', 'warm.db'))"
    kills, expected = int(python(warm + KILLED_IN_MIGRATION, cwd=tmp_path)), known.states()
    assert kills > 20
    for fatal in range(kills):
        with ss.LabelJoin(tmp_path / f"{fatal}.db", known.monitor()) as join:
            assert join.counts() == (150, 50, 0, 0, 0, 0, 0)
            join.log_labels(known.ROW[150:], known.NAMES[150:])
            assert join.monitor == expected["monitor"]
