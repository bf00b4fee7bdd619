"""Everything that is measured with a million spans stored."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks import ingest, reading, report
from benchmarks.processes import own_peak_megabytes, sampling_megabytes
from benchmarks.server import Server, serving, turnscope
from benchmarks.traffic import reference, send_all
from benchmarks.viewing import terminal
from benchmarks.workload import Workload
from turnscope_collector.access.ownership import Ownership

_SAMPLE_SPANS = 30_000
_YEAR_NS = 365 * 24 * 3600 * 10**9


def measure(spans: int, runs: int) -> None:
    with TemporaryDirectory() as folder:
        database = Path(folder, "bench.duckdb")
        now_ns = _fill(database, spans)
        measure_reading(database)
        measure_writing(database, now_ns, runs)
        measure_both(database, now_ns + (runs + 2) * _YEAR_NS)


def _fill(database: Path, spans: int) -> int:
    workload, sizes = Workload(), []

    def requests() -> Iterator[bytes]:
        for body in workload.requests(spans):
            sizes.append(len(body))
            yield body

    with serving(database) as server:
        with sampling_megabytes(server.owner.pid) as samples:
            send_all(requests(), server.client)
        peak, own_peak = max(samples), own_peak_megabytes(server.owner.pid)
        if server.totals() != workload.totals:
            raise RuntimeError(f"the totals are wrong: sent {workload.totals}, found {server.totals()}")
    share = sum(sizes) / database.stat().st_size
    report.figure(f"Database against the wire, {spans:,} spans", f"1/{share:.1f}", "1/15", share >= 15)
    measured = f"{peak:.0f} MB (the receiver's own resident peak: {own_peak:.0f})"
    report.figure("Peak proportional set size of the receiver and its workers", measured, "600 MB", peak <= 600)
    return workload.now


def measure_reading(database: Path) -> None:
    starts = []
    for _ in range(3):
        with serving(database) as server:
            starts.append(server.ready_seconds)
    report.duration("`serve` ready", median(starts), 1.5)
    report.duration("`--help`", median(turnscope("--help")[0] for _ in range(5)), 0.3)
    with serving(database) as server:
        count = ("sql", "SELECT count(*) FROM turns", "--db", str(database))
        report.duration("`turnscope sql` on a running receiver", median(turnscope(*count)[0] for _ in range(5)), 0.5)
        reading.measure_filter(server)
        reading.measure_viewer(server)


def measure_writing(database: Path, now_ns: int, runs: int) -> None:
    ratios = []
    for run in range(1, runs + 1):
        traffic = reference(_SAMPLE_SPANS, seed=now_ns + run, start_ns=now_ns + run * _YEAR_NS)
        empty_rate, _ = ingest.one_run(traffic)
        with serving(database) as server:
            ratios.append(traffic.spans / server.ingest_seconds(traffic) / empty_rate)
    report.figure("Ingest rate, against an empty database", f"{median(ratios):.0%}", "80%", median(ratios) >= 0.8)

    singles = reference(200, seed=now_ns, batch=1, start_ns=now_ns + (runs + 1) * _YEAR_NS)
    with serving(database) as server:
        send, bodies = server.client(), iter(singles.requests)
        report.duration("Reply to a one-span request", report.median_seconds(lambda: send(next(bodies)), 200), 0.025)


def measure_both(database: Path, start_ns: int) -> None:
    """The viewer, while its own process ingests as fast as it can."""
    traffic = reference(ingest.SPANS, seed=start_ns, start_ns=start_ns)
    with terminal("--db", str(database), "--http-port", "0", "--grpc-port", "0") as screen:
        screen.seconds_until(" conversations")
        server, waits = Server(database, Ownership(database).owner(), 0), []
        screen.rest(2, "/")
        with ThreadPoolExecutor(1) as sender:
            sending = sender.submit(server.ingest_seconds, traffic)
            while not sending.done():
                waits.append(screen.seconds_until("Ω", "Ω"))
                screen.rest(0.5, "\x15")
        measured = f"{report.spelled(median(waits))} (worst {report.spelled(max(waits))})"
        report.row(
            f"Viewer: echo of a key while it ingests {traffic.spans / sending.result():,.0f} spans/s", measured, "", ""
        )
