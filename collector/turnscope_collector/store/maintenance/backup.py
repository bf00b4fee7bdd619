"""Backups and purges. Both write the rows to a new file, which therefore holds no deleted bytes."""

import glob
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from turnscope_collector.store.database import CATALOG, LAYOUT, remove_spill_files
from turnscope_collector.store.maintenance import removal
from turnscope_collector.store.maintenance.source import quoted
from turnscope_collector.store.store import Store
from turnscope_collector.store.tables import Tables
from turnscope_collector.store.upgrade.files import UpgradeFiles
from turnscope_schemas.errors import DatabaseError, InvalidInputError, UnavailableError

_SNAPSHOT = "turnscope.snapshot"
_FOLDER_SUFFIX = ".turnscope-"
# Each thread holds a row group, of up to 65 MB a column, so more threads would need more memory.
_LIMITS = "SET memory_limit = '500MB'; SET threads = 2"

# Closing the database's file in its owner's process would drop DuckDB's lock, so another process copies it.
_COPY = """
import os, shutil, sys
try:
    for suffix in ("", ".wal"):
        if os.path.exists(sys.argv[1] + suffix):
            shutil.copyfile(sys.argv[1] + suffix, sys.argv[2] + suffix)
except OSError as error:
    sys.exit(error.strerror)
"""


def back_up(destination: Path, take_snapshot: Callable[[Path], object]) -> None:
    """`take_snapshot` has the database's owner call `snapshot` with a folder. The file appears whole or not at all."""
    with _temporary_folder(destination) as folder:
        (folder / _SNAPSHOT).touch()
        take_snapshot(folder)
        _compact(folder / _SNAPSHOT, destination, folder)


def snapshot(store: Store, folder: Path) -> None:
    """Copy the file and its log as they are between two commits.

    It fills an empty file that `back_up` made, so holding the token is not enough to write to this machine.
    """
    copy = folder / _SNAPSHOT
    if not _is_empty_file(copy):
        raise InvalidInputError("run `turnscope backup` on the receiver's machine, as the receiver's user")
    with suppress(UnavailableError):  # Whoever opens the copy derives the rest.
        store.catch_up()
    command = [sys.executable, "-I", "-S", "-c", _COPY, str(store.path), str(copy)]
    done = store.run(lambda _: subprocess.run(command, capture_output=True, text=True, start_new_session=True))
    if done.returncode:
        raise DatabaseError(f"the database could not be copied to {folder.parent}: {done.stderr.strip()}")


def purge(path: Path) -> list[Path]:
    """Replace the file with a fresh one, and remove its earlier copies. Returns those that upgrades had kept.

    The caller holds the ownership lock, and has no store open.
    """
    Store(path).close()  # Checks the file, and brings it up to date.
    for abandoned in path.parent.glob(f"{glob.escape(path.name)}{_FOLDER_SUFFIX}*"):
        shutil.rmtree(abandoned, ignore_errors=True)
    with _temporary_folder(path) as folder:
        _compact(path, path, folder)
        files = UpgradeFiles(path)
        files.remove_copy()
        for copy in (files.copy, files.original):
            remove_spill_files(copy)
        for original in (originals := files.originals()):
            original.unlink()
    return originals


@contextmanager
def _temporary_folder(destination: Path) -> Iterator[Path]:
    """A private folder on the destination's disk."""
    try:
        with TemporaryDirectory(prefix=destination.name + _FOLDER_SUFFIX, dir=destination.parent) as folder:
            yield Path(folder)
    except OSError as error:
        raise DatabaseError(f"{destination} could not be written: {error.strerror}") from None
    except duckdb.Error as error:
        raise DatabaseError(f"the copy failed, and {destination} was not written: {error}") from None


def _compact(source: Path, destination: Path, folder: Path) -> None:
    fresh = folder / "fresh"
    with duckdb.connect(config={"autoinstall_known_extensions": False, "temp_directory": f"{fresh}.tmp"}) as connection:
        connection.execute(_LIMITS)
        connection.execute(f"ATTACH {quoted(source)} AS source (TYPE duckdb); USE source")
        # A prune that was killed has not swept. A log that outlived the old file would be applied to the new one.
        removal.sweep(Tables(connection))
        connection.execute("CHECKPOINT")
        connection.execute(f"ATTACH {quoted(fresh)} AS {CATALOG} (TYPE duckdb, {LAYOUT})")
        connection.execute(f"COPY FROM DATABASE source TO {CATALOG}")
        connection.execute(f"CHECKPOINT {CATALOG}")
    fresh.chmod(0o600)
    fresh.replace(destination)


def _is_empty_file(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size == 0
    except OSError:
        return False
