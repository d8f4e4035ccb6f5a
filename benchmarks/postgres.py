"""A PostgreSQL server of our own on loopback, for the benchmarks and the tests."""

import contextlib
import glob
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path


def programs():
    """The folder of the server's programs, or None. Debian keeps them off the PATH."""
    found = shutil.which("initdb") or max(glob.glob("/usr/lib/postgresql/*/bin/initdb"), default="")
    return Path(found).resolve().parent if found else None


class Server:
    def __init__(self, folder, fsync):
        self._fsync = fsync
        self.folder, self.password = folder, secrets.token_hex(8)
        self._user = "nobody" if os.geteuid() == 0 else None  # It refuses to run as root.
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self.port = probe.getsockname()[1]
        (folder / "password").write_text(self.password)
        if self._user:
            shutil.chown(folder, self._user)
        self._run("initdb", "-Ddata", "-Uowner", "--pwfile=password", "-Amd5", "-EUTF8", "-N")

    def _run(self, program, *arguments):
        words = [programs() / program, *arguments]
        subprocess.run(words, cwd=self.folder, user=self._user, check=True, capture_output=True)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k '' -c fsync={self._fsync}"
        self._run("pg_ctl", "start", "-Ddata", "-llog", "-o", options)

    def crash(self):
        """Stop with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "-Ddata", "-mimmediate")

    def url(self, database="postgres"):
        return f"postgresql://owner:{self.password}@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        import psycopg

        name = f"join_{secrets.token_hex(4)}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


@contextlib.contextmanager
def running(fsync=True):
    """Without fsync it outlives its own crash, though not the machine's, and recovers at once."""
    with tempfile.TemporaryDirectory() as folder:
        server = Server(Path(folder), fsync)
        server.start()
        try:
            yield server
        finally:
            server.crash()
