import pytest


@pytest.fixture(autouse=True)
def _fixed_surroundings(fixed_clock, tmp_path, monkeypatch):
    """The clock stands still, and the test has a folder of its own."""
    monkeypatch.setattr("turnscope_viewer.app.user_data_path", lambda *_, **__: tmp_path / "data")
    monkeypatch.delenv("NO_COLOR", raising=False)
    monkeypatch.chdir(tmp_path)
