import os
import shutil
import sys
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from tests.support.database import Database
from turnscope.cli.main import app, main
from turnscope.samples import add_samples, throwaway_database
from turnscope_collector.access.local import StoreReader
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_collector.store.store import Store
from turnscope_reader import formatting
from turnscope_schemas.errors import TurnscopeError

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _own_environment(monkeypatch, tmp_path):
    """No test reads the developer's settings or data."""
    for name in list(os.environ):
        if name.startswith(("TURNSCOPE_", "OTEL_")) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("TURNSCOPE_DB", str(tmp_path / "default.duckdb"))


@pytest.fixture(scope="session")
def blank_file(tmp_path_factory):
    """Copying an empty database takes half the time of making one."""
    path = tmp_path_factory.mktemp("blank") / "blank.duckdb"
    Database(path).close()
    return path


@pytest.fixture
def db(tmp_path, blank_file):
    with closing(Database(shutil.copyfile(blank_file, tmp_path / "test.duckdb"))) as database:
        yield database


@pytest.fixture
def receiver(tmp_path):
    """A receiver in this process, on free ports."""
    with receiving(Settings(tmp_path / "received.duckdb", http_port=0, grpc_port=0)) as running:
        yield running


@pytest.fixture
def run():
    """Runs a command in this process. Returns its exit code, and all that it said."""

    def invoke(*arguments, typed=""):
        result = CliRunner().invoke(app, list(map(str, arguments)), input=typed)
        if isinstance(result.exception, TurnscopeError):
            return 1, f"{result.output}{result.exception}"
        if not isinstance(result.exception, SystemExit | None):
            raise result.exception
        return result.exit_code, result.output

    return invoke


class Outcome(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(scope="session")
def sample_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("samples") / "samples.duckdb"
    with closing(Store(path)) as store:
        add_samples(store)
    return path


@pytest.fixture(scope="session")
def samples():
    with throwaway_database() as path, closing(Store(path)) as store:
        add_samples(store)
        yield StoreReader(store)


@pytest.fixture
def fixed_clock(samples, monkeypatch):
    """It is an hour after the last sample, in UTC."""
    latest = samples.sql("SELECT max(ended_at) FROM agent_runs").column(0)[0].as_py()
    monkeypatch.setattr(formatting, "now", lambda: latest + timedelta(hours=1))
    with pytest.MonkeyPatch.context() as zone:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()


@pytest.fixture(scope="module")
def served_samples(sample_file, tmp_path_factory):
    """A copy that a receiver owns, which is quicker to read than a file that each query has to open."""
    path = Path(shutil.copy(sample_file, tmp_path_factory.mktemp("served")))
    with receiving(Settings(path, http_port=0, grpc_port=0)):
        yield path


@pytest.fixture
def default_samples(served_samples, tmp_path, monkeypatch):
    """The samples are the default database, and the working folder is empty."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TURNSCOPE_DB", str(served_samples))


@pytest.fixture
def command(monkeypatch, capsys):
    """Runs `turnscope` in this process."""
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["turnscope", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return Outcome(stopped.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def start(tmp_path):
    """Starts a receiver in this process, with the settings given."""
    with ExitStack() as stack:
        yield lambda **more: stack.enter_context(
            receiving(Settings(tmp_path / "data" / "a.duckdb", http_port=0, grpc_port=0, **more))
        )
