"""A PostgreSQL server of the tests' own, which listens only on a socket in a private folder."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

PASSWORD = "tr0ub4dor@3/x:y#z"  # with every character that a URL gives a meaning


def programs():
    """The folder of the server's programs, which Debian keeps off the PATH, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


@contextmanager
def server():
    """Gives the URL, with `{password}` in place of the password."""
    # PostgreSQL refuses to run as root.
    account = {"user": "nobody", "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory(prefix="pg") as folder:

        def run(program, *arguments):
            command = [programs() / program, "--pgdata=data", *arguments]
            subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **account)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if account else ():
            shutil.chown(path, "nobody")
        run(
            "initdb",
            "-U",
            "risk",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--no-locale",
            "-EUTF8",
        )
        options = f"-c listen_addresses= -c port=5432 -k {folder} -c fsync=off -c timezone=Europe/Berlin"
        run("pg_ctl", "start", "--wait", "--log=log", f"--options={options}")
        try:
            yield f"postgresql+psycopg://risk:{{password}}@/postgres?host={folder}&port=5432"
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
