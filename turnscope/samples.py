"""The sample conversations: recorded OTLP requests that ship with turnscope."""

import atexit
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from turnscope_collector.access.local import StoreReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch, Signal
from turnscope_collector.importing.bundles import Bundle, store_bundle
from turnscope_collector.importing.sessions.cursors import Cursors
from turnscope_collector.importing.sources import find_sources
from turnscope_collector.importing.writing import write_otlp
from turnscope_collector.privacy.options import NO_PRIVACY
from turnscope_collector.store.store import Store
from turnscope_reader.ids import Location
from turnscope_reader.marks.mark import change
from turnscope_reader.marks.writing import write_marks
from turnscope_schemas.reader import Reader

_MARKED = "shop-ines"
_MARKS = (
    change("good"),
    change("bad", "It had the price, and did not give it.", ["evasive", "prices"], "A full service is £85."),
)


def add_samples(store: Store) -> None:
    requests = [
        decode_protobuf(file.read_bytes(), "traces") for file in sorted((_folder() / "stories").glob("*/*.traces.pb"))
    ]
    store.add(Batch(spans=[span for request in requests for span in request.spans]))


def add_demo(store: Store) -> None:
    """The samples, two experiments, chats that were scored, marked or wasteful, and a session of Codex."""
    add_samples(store)
    signals: tuple[Signal, ...] = ("traces", "logs")
    files = [
        (file, signal)
        for folder in ("evaluations", "findings")
        for signal in signals
        for file in sorted((_folder() / folder).glob(f"*.{signal}.pb"))
    ]
    store.add(Batch.joined(decode_protobuf(file.read_bytes(), signal) for file, signal in files))
    reader = StoreReader(store)
    query = "SELECT turn_id FROM turns WHERE conversation_id = ? ORDER BY turn_index"
    turns = [Location(_MARKED, turn_id) for turn_id in reader.sql(query, [_MARKED])[0].to_pylist()]
    write_marks(reader, write_otlp, list(zip(turns, _MARKS, strict=False)))
    sources = find_sources([_folder() / "coding_session"], Cursors(None))
    store_bundle(store, Bundle([entry.body for source in sources for entry in source.read(store.path)], NO_PRIVACY))


@contextmanager
def throwaway_database() -> Iterator[Path]:
    with TemporaryDirectory(prefix="turnscope-") as folder:
        yield Path(folder, "samples.duckdb")


@contextmanager
def open_samples() -> Iterator[Reader]:
    with throwaway_database() as path, closing(Store(path)) as store:
        add_demo(store)
        yield StoreReader(store)


@cache
def demo_database() -> Path:
    """One for the process, which removes it on leaving."""
    stack = ExitStack()
    atexit.register(stack.close)
    with closing(Store(path := stack.enter_context(throwaway_database()))) as store:
        add_demo(store)
    return path


def _folder() -> Path:
    root = Path(__file__).parent.parent
    installed = root / "turnscope_samples"
    return installed if installed.is_dir() else root / "sample_traces"
