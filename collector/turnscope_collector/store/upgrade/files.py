"""The files of an upgrade, and the swap that a kill at any point leaves possible to finish."""

import re
from pathlib import Path

from turnscope_collector.store.private import make_private
from turnscope_schemas.errors import DatabaseError


class UpgradeFiles:
    def __init__(self, database: Path) -> None:
        self.database = database
        self.copy = Path(f"{database}.upgraded")
        self.original = Path(f"{database}.format-1")
        """Where the database's file is kept once the copy has taken its place."""
        self._incoming = Path(f"{database}.incoming")
        """The copy's name during the swap."""

    def stamp(self) -> str:
        """Changes whenever the database is written."""
        statuses = [file.stat() for file in _with_log(self.database) if file.exists()]
        return " ".join(f"{status.st_size}:{status.st_mtime_ns}" for status in statuses)

    def copy_has_log(self) -> bool:
        return _log(self.copy).exists()

    def is_swap_unfinished(self) -> bool:
        return self._incoming.exists()

    def swap(self) -> None:
        """Put the finished copy in the database's place. Each step can be repeated."""
        try:
            if not self.is_swap_unfinished():
                self._set_earlier_original_aside()
                self.copy.rename(self._incoming)
            if _log(self.database).exists():
                _log(self.database).rename(_log(self.original))
            if not self.original.exists():
                self._keep_original()
            make_private(self.original)
            self._incoming.replace(self.database)
        except OSError as error:
            raise DatabaseError(f"{self.database} could not be replaced by its upgrade: {error.strerror}") from None

    def remove_copy(self) -> None:
        for file in _with_log(self.copy):
            file.unlink(missing_ok=True)

    def originals(self) -> list[Path]:
        """Every file that upgrades have kept."""
        names = re.compile(rf"{re.escape(self.original.name)}(\.\d+)?(\.wal)?")
        return sorted(file for file in self.database.parent.iterdir() if names.fullmatch(file.name))

    def _keep_original(self) -> None:
        try:
            # A link, so that there is a file at the database's path at every moment.
            self.original.hardlink_to(self.database)
        except OSError:
            self.database.rename(self.original)

    def _set_earlier_original_aside(self) -> None:
        """There is one if somebody went back to the older release with a copy of it."""
        if self.original.exists():
            aside = Path(f"{self.original}.{self.original.stat().st_mtime_ns}")
            if _log(self.original).exists():
                _log(self.original).rename(_log(aside))
            self.original.rename(aside)
        # A log without its file would be taken for that of the next original.
        _log(self.original).unlink(missing_ok=True)


def _log(database: Path) -> Path:
    return Path(f"{database}.wal")


def _with_log(database: Path) -> tuple[Path, Path]:
    return database, _log(database)
