import shutil
import sys
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import pytest

from turnscope.cli.main import main
from turnscope.samples import add_samples
from turnscope_collector.receiver.running import receiving
from turnscope_collector.receiver.settings import Settings
from turnscope_collector.store.store import Store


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


@pytest.fixture(scope="module")
def served_samples(sample_file, tmp_path_factory):
    """A copy that a receiver owns, which is quicker to read than a file that each query has to open."""
    path = Path(shutil.copy(sample_file, tmp_path_factory.mktemp("served")))
    with receiving(Settings(path, http_port=0, grpc_port=0)):
        yield path


@pytest.fixture
def samples(served_samples, tmp_path, monkeypatch):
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
