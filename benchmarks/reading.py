"""The wait after a key or a command, in a large database and in a very long conversation."""

from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks import report
from benchmarks.processes import cpu_seconds, own_peak_megabytes
from benchmarks.server import Server, serving, turnscope
from benchmarks.traffic import send_all
from benchmarks.viewing import terminal
from benchmarks.workload import Workload

_IDLE_SECONDS = 10
_LONG_TURNS = 50_000
_SPANS_QUERIED = 200_000
_SPAN_QUERIES = {
    "`SELECT * FROM spans LIMIT 5`": "SELECT * FROM spans LIMIT 5",
    "The ten latest error spans": "SELECT * FROM spans WHERE status = 'error' ORDER BY started_at DESC LIMIT 10",
    "One conversation's spans, joined to `turns`": """
        SELECT spans.* FROM spans JOIN turns USING (trace_id)
        WHERE conversation_id = (SELECT min(conversation_id) FROM conversations)""",
}
_BY_ATTRIBUTE = """SELECT count(*) FROM spans WHERE short_attributes ->> '$."gen_ai.tool.name"' = 'get_order'"""


class OneConversation(Workload):
    """Every turn has the same conversation id and starts afresh, as when an application never changes the id."""

    def spans(self, at_least: int) -> Iterator[Span]:
        """Counts turns, and not spans."""
        for _ in range(at_least):
            yield from self.turn("default", "support", [])


def measure() -> None:
    with TemporaryDirectory() as folder:
        long, wide = Path(folder, "long.duckdb"), Path(folder, "wide.duckdb")
        for database, requests in (
            (long, OneConversation().requests(_LONG_TURNS)),
            (wide, Workload().requests(_SPANS_QUERIED)),
        ):
            with serving(database) as server:
                send_all(requests, server.client)
                server.totals()
        measure_long_conversation(long)
        measure_spans(wide)


def measure_long_conversation(database: Path) -> None:
    def figure(what: str, seconds: float, megabytes: float, most_megabytes: int) -> None:
        measured, is_met = (
            f"{report.spelled(seconds)}, {megabytes:.0f} MB",
            seconds <= 1 and megabytes <= most_megabytes,
        )
        report.figure(f"{what}, of {_LONG_TURNS:,} turns", measured, f"1 s, {most_megabytes} MB", is_met)

    def show() -> tuple[float, float]:
        return sorted(turnscope("show", "default", "--turn", "-1", "--db", str(database)) for _ in range(3))[1]

    with serving(database):
        figure("`show --turn -1`", *show(), 250)
        with terminal("view", "--db", str(database)) as screen:
            screen.seconds_until(f"{_LONG_TURNS:,}")
            screen.rest(1)
            seconds = screen.seconds_until("Turn ", "\r")
            figure("Viewer: open a conversation", seconds, own_peak_megabytes(screen.pid), 300)
    figure("`show --turn -1` with no receiver", *show(), 250)


def measure_spans(database: Path) -> None:
    for what, query in _SPAN_QUERIES.items():
        report.duration(f"{what}, among {_SPANS_QUERIED:,}", _sql_seconds(database, query), 2)
    seconds, megabytes = turnscope("sql", "FROM spans", "--format", "parquet", "--db", str(database))
    report.row(f"All {_SPANS_QUERIED:,} spans as Parquet", f"{report.spelled(seconds)}, {megabytes:.0f} MB", "", "")


def measure_filter(server: Server) -> None:
    report.duration("A filter on `short_attributes`", _sql_seconds(server.database, _BY_ATTRIBUTE), 2)


def measure_viewer(server: Server) -> None:
    newest = server.reader.sql("SELECT first_user_text FROM conversations ORDER BY ended_at DESC LIMIT 1")
    title = newest[0][0].as_py()[:20]
    conversations = server.row("SELECT count(*) AS n FROM conversations")["n"]
    first_lists = []
    for _ in range(3):
        with terminal("view", "--db", str(server.database)) as screen:
            first_lists.append(screen.seconds_until(title))
    report.duration("Viewer: from the command to the first list", median(first_lists), 1.5)
    with terminal("view", "--db", str(server.database)) as screen:
        screen.seconds_until(title)
        screen.rest(2)
        before = cpu_seconds(screen.pid) + cpu_seconds(server.owner.pid)
        screen.rest(_IDLE_SECONDS)
        idle = (cpu_seconds(screen.pid) + cpu_seconds(server.owner.pid) - before) / _IDLE_SECONDS
        rested, moved, jumped, first_hits, all_hits = [], [], [], [], []
        for _ in range(7):
            screen.rest(0.6, "j")
            rested.append(screen.seconds_until("instructions", "\r"))
            screen.rest(0.6, "\x1b")
            moved.append(screen.seconds_until("instructions", "j\r"))
            screen.rest(0.6, "\x1b")
        for _ in range(5):
            # A page down, beyond what was read ahead.
            jumped.append(screen.seconds_until("instructions", "\x1b[6~\r"))
            screen.rest(1, "\x1b")
        for word in Workload().words[5000:5003]:
            screen.rest(1.5, "/")
            whole = f" of {conversations:,} conversations"
            first, last = screen.seconds_until_each([" so far", whole], f"{word}\r")
            first_hits.append(first)
            all_hits.append(last)
            screen.rest(1.5, "\x1b")
    report.duration("Viewer: open the conversation on which the cursor rests", median(rested), 0.1)
    report.duration("Viewer: move and open at once", median(moved), 0.12)
    report.row("Viewer: go down a page and open at once", report.spelled(median(jumped)), "", "")
    report.duration("Viewer: search all text, first hits", median(first_hits), 0.3)
    report.duration("Viewer: search all text, every hit", median(all_hits), 1)
    report.figure("Idle receiver and viewer", f"{idle:.1%} of a core", "1%", idle < 0.01)


def _sql_seconds(database: Path, query: str) -> float:
    return median(turnscope("sql", query, "--format", "json", "--db", str(database))[0] for _ in range(3))
