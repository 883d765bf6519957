import os
from concurrent.futures import wait
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from joblib import cpu_count

from lime_cli.execution import cores
from tests import postgres
from tests.databases import Scratch

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of public data sets, which are not part of the project."""
    if not os.environ.get("LIME_CLI_DATA"):
        pytest.skip("set LIME_CLI_DATA to a folder with the public data sets")
    return Path(os.environ["LIME_CLI_DATA"]).resolve()


@pytest.fixture(scope="session")
def postgres_url():
    pytest.importorskip("psycopg")
    if not postgres.programs():
        pytest.skip("install PostgreSQL's server")
    with postgres.server() as url:
        yield url


@pytest.fixture
def postgresql(postgres_url):
    pytest.importorskip("sqlalchemy")
    scratch = Scratch(postgres_url.format(password=postgres.PASSWORD))
    scratch.execute("DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return scratch


@pytest.fixture
def sqlite(tmp_path):
    pytest.importorskip("sqlalchemy")
    return Scratch(f"sqlite:///{tmp_path}/bank.db")


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def in_workers(monkeypatch):
    """A worker starts after the first chunk, and is waited for. Gives the outcomes that came from it."""
    if cpu_count() < 2:
        pytest.skip("needs two cores")
    start, send, replies = cores.Cores._start, cores.Cores._send, []

    def start_and_wait(pool):
        start(pool)
        replies.extend(wait(pool._ready).done)

    def send_and_keep(pool, task):
        replies.append(send(pool, task))
        return replies[-1]

    monkeypatch.setattr(cores, "_LONG_SECONDS", 0)
    monkeypatch.setattr(cores.Cores, "_start", start_and_wait)
    monkeypatch.setattr(cores.Cores, "_send", send_and_keep)
    return replies
