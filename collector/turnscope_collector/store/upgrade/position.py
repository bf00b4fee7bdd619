"""How far an upgrade has got. Readers ask this without loading the code that upgrades."""

from contextlib import closing, suppress
from pathlib import Path

import duckdb

from turnscope_collector.store.database import Database
from turnscope_collector.store.upgrade.files import UpgradeFiles
from turnscope_schemas.errors import DatabaseError
from turnscope_schemas.format import read_setting

# Settings in the new file.
SOURCE = "upgrade_source"
POSITION = "upgrade_position"
FINISHED = "finished"


def finished_copy(path: Path) -> Path | None:
    """The upgraded copy of `path` as it is now, if there is one."""
    files = UpgradeFiles(path)
    return files.copy if copy_position(files) == FINISHED and not files.copy_has_log() else None


def copy_position(files: UpgradeFiles) -> str | None:
    """How far the copy has got. None if there is no sound copy of the file as it is now."""
    if not files.copy.exists():
        return None
    with (
        suppress(DatabaseError, duckdb.Error),
        closing(Database(files.copy, read_only=True)) as database,
        database.connect() as connection,
    ):
        if read_setting(connection, SOURCE) == files.stamp():
            return read_setting(connection, POSITION)
    return None
