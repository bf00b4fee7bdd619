"""What the viewer remembers from one run to the next."""

from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

_MOST_QUERIES = 50


class _Saved(BaseModel):
    theme: str | None = None
    queries: list[str] = []


class Preferences:
    """If the file cannot be read or written, the viewer works on and forgets its preferences at exit."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._saved = _Saved()
        with suppress(OSError, ValidationError):
            self._saved = _Saved.model_validate_json(path.read_bytes())

    @property
    def theme(self) -> str | None:
        return self._saved.theme

    @property
    def queries(self) -> list[str]:
        """The latest first."""
        return self._saved.queries

    def remember_theme(self, theme: str) -> None:
        self._saved.theme = theme
        self._save()

    def remember_query(self, query: str) -> None:
        self._saved.queries = list(dict.fromkeys([query.strip(), *self.queries]))[:_MOST_QUERIES]
        self._save()

    def _save(self) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(parents=True, exist_ok=True)
            self._path.touch(mode=0o600)
            self._path.write_text(self._saved.model_dump_json(indent=2), encoding="utf-8")
