"""Where the data is when nobody says."""

from pathlib import Path

from platformdirs import user_data_path


def default_database() -> Path:
    return user_data_path("turnscope", appauthor=False) / "turnscope.duckdb"
