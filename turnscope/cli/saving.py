"""Writes an export, to a file or to standard output, and cleans it on request."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO

from turnscope.cli.output import tell
from turnscope_collector.privacy.options import Privacy
from turnscope_reader.exports import Export, ExportFormat
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line


def cleaned(reader: Reader, privacy: Privacy) -> Reader:
    if not privacy.is_set:
        return reader
    from turnscope_collector.privacy.reading import CleanedReader

    return CleanedReader(reader, privacy)


def cleaned_otlp(requests: Iterable[Export], privacy: Privacy) -> Iterator[Export]:
    """Raw spans are cleaned as `import` cleans them, in a throwaway database."""
    from turnscope.samples import throwaway_database
    from turnscope_collector.access.local import StoreReader
    from turnscope_collector.importing.bundles import Bundle, store_bundle
    from turnscope_collector.store.store import Store
    from turnscope_reader.exports.writing import export_many

    with throwaway_database() as path, closing(Store(path)) as store:
        for request in requests:
            store_bundle(store, Bundle([request.content], privacy))
        reader = StoreReader(store)
        ids = reader.sql("SELECT conversation_id FROM conversations ORDER BY started_at")[0].to_pylist()
        yield from export_many(reader, ids, ExportFormat.OTLP)


def save(pieces: Iterable[Export], path: Path | None) -> None:
    with _opened(path) as file:
        size = 0
        for content, notes in pieces:
            size += file.write(content)
            for note in notes:
                tell(one_line(note))
        file.flush()
        if not size:
            raise InvalidInputError("none of these conversations has content to write")


@contextmanager
def _opened(path: Path | None) -> Iterator[IO[bytes]]:
    """A file is replaced only by a finished export."""
    if path is None or path == Path("-"):
        yield sys.stdout.buffer
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device
    else:
        path = path.resolve()
        draft = path.with_name(f".turnscope-{os.getpid()}.part")
        try:
            with draft.open("wb") as file:
                if path.exists():
                    draft.chmod(path.stat().st_mode)
                yield file
            draft.replace(path)
        except OSError as error:
            raise InvalidInputError(f"cannot write {path}: {error.strerror}") from None
        finally:
            draft.unlink(missing_ok=True)
