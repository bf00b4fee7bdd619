"""`turnscope.replay()`, for tests and scripts."""

import asyncio
import logging
import os
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Unpack

from turnscope.client import Client, connect
from turnscope.recording.temporary import TemporaryReader
from turnscope.replaying.experiment import Experiment
from turnscope.replaying.outcomes import Replay
from turnscope.replaying.settings import Options, Settings
from turnscope_collector.importing.sources import Source as File
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line

Source = str | os.PathLike[str] | Client | None

_DATABASE_SUFFIXES = (".duckdb", ".db")
_LOG = logging.getLogger("turnscope")


def replay(agent: Any, source: Source = None, filter: str = "", **options: Unpack[Options]) -> Replay:
    """Run an agent again on the recorded turns that pass a filter. The options are those of `turnscope replay`.

    `source` is an exported file, which is only read, or a client or anything that `connect()` takes.
    """
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        raise InvalidInputError("an event loop is running here, so use `await turnscope.replay_async(...)`")
    # Unlike `asyncio.run`, this leaves the thread's own event loop in place.
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        return runner.run(replay_async(agent, source, filter, **options))


async def replay_async(agent: Any, source: Source = None, filter: str = "", **options: Unpack[Options]) -> Replay:
    """`replay`, in an event loop that is already running."""
    settings = Settings(**options)
    with _opened(source) as reader:
        experiment = Experiment(reader, filter, agent, settings)
        for warning in experiment.warnings:
            _LOG.warning("%s", one_line(warning))
        await experiment.run()
        return experiment.result


@contextmanager
def _opened(source: Source) -> Iterator[Reader]:
    if isinstance(source, Client):
        reader = source._reader
        yield reader.store_reader() if isinstance(reader, TemporaryReader) else reader
    elif source is None or "://" in str(source) or (path := Path(source).expanduser()).suffix in _DATABASE_SUFFIXES:
        yield connect(source)._reader
    else:
        file = File(path)
        bodies = [entry.body for entry in file.read(Path(os.devnull))]
        file.sound_entries = len(bodies)
        if complaints := file.complaints():
            raise InvalidInputError(f"{complaints[0]}; `turnscope export --format otlp` writes a file to replay")
        with closing(TemporaryReader(lambda: bodies)) as temporary:
            yield temporary.store_reader()
