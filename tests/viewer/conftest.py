import time
from datetime import timedelta

import pytest

from turnscope.samples import open_samples
from turnscope_viewer import formatting


@pytest.fixture(scope="session")
def samples():
    with open_samples() as reader:
        yield reader


@pytest.fixture(autouse=True)
def _fixed_surroundings(samples, tmp_path, monkeypatch):
    """It is an hour after the last sample, in UTC, in a folder of the test's own."""
    latest = samples.sql("SELECT max(ended_at) FROM agent_runs").column(0)[0].as_py()
    monkeypatch.setattr(formatting, "now", lambda: latest + timedelta(hours=1))
    monkeypatch.setattr("turnscope_viewer.app.user_data_path", lambda *_, **__: tmp_path / "data")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)
    with pytest.MonkeyPatch.context() as zone:
        zone.setenv("TZ", "UTC")
        time.tzset()
        yield
    time.tzset()
