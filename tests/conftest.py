import os
import shutil
from contextlib import closing

import pytest
from hypothesis import HealthCheck, settings

from tests.support.database import Database
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings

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
