"""PostgreSQL, with a new database for each test."""

import itertools
import os
import signal
import subprocess
from pathlib import Path

from harness.process import Service, free_port, is_open, program, run

# PostgreSQL refuses to run as root. In a user namespace of its own, root is seen as another
# user and can still read the installed programs.
NOT_ROOT = ["unshare", "--user", "--map-user=1000"] if os.geteuid() == 0 else []


def sql(url: str, command: str) -> str:
    return run(program("psql"), url, "--no-align", "--tuples-only", "--command", command).strip()


class Postgres(Service):
    """`settings` are the server's, such as `ssl="on"`."""

    def __init__(self, folder: Path, **settings: str | Path) -> None:
        self.port = free_port()
        self._databases = itertools.count()
        probe = [program("pg_isready"), "--quiet", f"--dbname={self.url('postgres')}"]
        super().__init__(
            folder,
            [
                *NOT_ROOT,
                program("postgres"),
                *("-D", "data", "-h", "127.0.0.1", "-p", str(self.port)),
                "--unix-socket-directories=",
                *(f"--{name}={value}" for name, value in settings.items()),
            ],
            ready=lambda: subprocess.run(probe).returncode == 0,
        )
        options = ["--username=relay", "--auth=trust", "--encoding=UTF8", "--no-sync"]
        run(*NOT_ROOT, program("initdb"), *options, folder / "data")

    def url(self, database: str) -> str:
        return f"postgres://relay@127.0.0.1:{self.port}/{database}"

    def new_database(self) -> str:
        """Returns the URL of an empty database, for the relay's `store.url`."""
        name = f"relay_{next(self._databases)}"
        sql(self.url("postgres"), f"CREATE DATABASE {name}")
        return self.url(name)

    def kill(self) -> None:
        # Its backends are in groups of their own; on SIGQUIT it ends them, as in a crash.
        self.signal(signal.SIGQUIT)
        self.wait()


class PgBouncer(Service):
    """In front of every database of `server`."""

    def __init__(self, folder: Path, server: Postgres, pool_mode: str) -> None:
        self.port = free_port()
        command = [*NOT_ROOT, "/usr/sbin/pgbouncer", "pgbouncer.ini"]
        super().__init__(folder, command, ready=lambda: is_open(self.port))
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={server.port} user=relay\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\n"
            f"unix_socket_dir =\nauth_type = any\npool_mode = {pool_mode}\n"
        )
