"""What many scores do to the lists: the same turns are read before the scores arrive, and after."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import cycle, islice
from pathlib import Path
from shutil import copy
from statistics import median
from tempfile import TemporaryDirectory

from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest

from benchmarks import report
from benchmarks.viewing import terminal
from benchmarks.workload import START_NS, Workload
from turnscope_collector.access.local import StoreReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.store import Store
from turnscope_reader.batches import in_batches
from turnscope_reader.queries.filters import parse_filter
from turnscope_reader.queries.listing import list_conversations, list_turns
from turnscope_reader.queries.scores import score_results
from turnscope_reader.transcript.load import load_transcript
from turnscope_schemas import attributes as names
from turnscope_schemas.reader import Reader

_SPANS = 100_000
_FILTERS = ("", "agent:support status:ok", "failed:* cost:>0.001")
_ROWS_ON_SCREEN = 40
_ROUNDS = 7


def measure(scores: int = 100_000, spans: int = _SPANS) -> None:
    with TemporaryDirectory() as folder:
        plain_path, scored_path = Path(folder, "plain.duckdb"), Path(folder, "scored.duckdb")
        with closing(Store(plain_path)) as store:
            for body in Workload().requests(spans):
                store.add(decode_protobuf(body, "traces"))
        copy(plain_path, scored_path)
        with closing(Store(plain_path)) as plain, closing(Store(scored_path)) as scored:
            for body in _requests(StoreReader(plain), scores):
                scored.add(decode_protobuf(body, "logs"))
            compare(StoreReader(plain), StoreReader(scored), scores)
        time_marking(scored_path)


def compare(plain: Reader, scored: Reader, scores: int) -> None:
    if (found := scored.sql("SELECT count(turn_id) FROM scores")[0][0].as_py()) != scores:
        raise RuntimeError(f"{found} of {scores} scores found their turns")

    def lists(reader: Reader) -> object:
        return [each(reader, parse_filter(text)) for text in _FILTERS for each in (list_conversations, list_turns)]

    # In turn, so that whatever else the machine is doing weighs on both alike.
    rounds = [[_cpu_seconds(lists, reader) for reader in (plain, scored)] for _ in range(_ROUNDS)]
    before, after = map(min, zip(*rounds, strict=True))
    what = f"Lists and filters with {scores:,} scores, against none"
    report.figure(what, f"{after / before:.2f} ×", "1.2 ×", after / before <= 1.2)
    ids = list_conversations(scored, limit=_ROWS_ON_SCREEN).table[0].to_pylist()
    timed: dict[str, Callable[[Reader], object]] = {
        "The scores of a screen of rows": lambda reader: score_results(reader, ids),
        "A filter on a score": lambda reader: list_turns(reader, parse_filter("score.score-1:<0.5")),
        "A scored conversation": lambda reader: load_transcript(reader, ids[0]),
    }
    for what, work in timed.items():
        seconds = min(_cpu_seconds(work, scored) for _ in range(_ROUNDS))
        report.row(f"{what}, CPU time", report.spelled(seconds), "", "")


def time_marking(path: Path) -> None:
    with terminal("--db", str(path), "--http-port", "0", "--grpc-port", "0") as viewer:
        viewer.seconds_until("When")
        viewer.seconds_until("Prompt", "2")
        times = []
        for _ in range(_ROUNDS):
            viewer.rest(2)
            # The glyph, between the codes of its colour.
            times.append(viewer.seconds_until("m+\x1b", "+"))
            viewer.rest(0.1, "u")
    report.duration("From a key to its mark in the list", median(times), 0.1)


def _cpu_seconds(work: Callable[[Reader], object], reader: Reader) -> float:
    started = time.process_time()
    work(reader)
    return time.process_time() - started


def _requests(reader: Reader, scores: int) -> Iterator[bytes]:
    """Five to a turn. One in twenty has no trace, and names its turn by id."""
    turns = reader.sql("SELECT trace_id, span_id, turn_id FROM turns ORDER BY started_at").to_pylist()
    targets = islice(cycle(turn for turn in turns for _ in range(5)), scores)
    for batch in in_batches(enumerate(targets), 2_000):
        request = ExportLogsServiceRequest()
        records = request.resource_logs.add().scope_logs.add().log_records
        for number, turn in batch:
            record = records.add(event_name=names.EVALUATION_EVENT, time_unix_nano=START_NS + number * 1000)
            if number % 20:
                record.trace_id, record.span_id = bytes.fromhex(turn["trace_id"]), bytes.fromhex(turn["span_id"])
            record.attributes.add(key=names.AGENT_CALL_ID).value.string_value = turn["turn_id"]
            record.attributes.add(key=names.EVALUATION_NAME).value.string_value = f"score-{number % 5}"
            record.attributes.add(key=names.EVALUATION_VALUE).value.double_value = number % 97 / 97
        yield request.SerializeToString()
