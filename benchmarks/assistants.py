"""Imports months of coding assistants' sessions, imports them again, and follows a long one as it grows."""

import subprocess
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import processes, report
from benchmarks.server import TURNSCOPE, Server, serving, turnscope
from benchmarks.session_files import FORMATS, INPUT_TOKENS, STEPS, Session, claude_turn, lines, write

_SIZES = (50_000, 200_000, 500_000, 1_000_000, 4_000_000)
_LONGEST = 100 * 10**6


def measure(megabytes: int) -> None:
    with TemporaryDirectory() as folder:
        home, database = Path(folder, "home"), Path(folder, "sessions.duckdb")
        longest = write(home, long := Session(0), next(iter(FORMATS)), min(_LONGEST, megabytes * 10**6 // 2))
        size, turns, files = longest.stat().st_size, long.turns, 1
        for pattern, wanted in zip(cycle(FORMATS), cycle(_SIZES)):
            if size >= megabytes * 10**6:
                break
            size += write(home, session := Session(files), pattern, wanted).stat().st_size
            turns, files = turns + session.turns, files + 1
        arguments = ("import", str(home), "--db", str(database))
        seconds, cpu, peak = _run(arguments)
        speed, what = size / 1e6 / seconds, f"{size / 1e6:,.0f} MB in {files:,} session files"
        report.figure(f"Importing {what}", f"{speed:.1f} MB/s, with {cpu:.0f} s of CPU", "10 MB/s", speed >= 10)
        report.figure("Peak memory meanwhile, workers included", f"{peak:.0f} MB", "700 MB", peak < 700)
        report.duration("Importing them again", turnscope(*arguments)[0], 2)
        with serving(database) as server:
            found = server.row("SELECT count(*) AS turns, sum(input_tokens)::BIGINT AS tokens FROM turns")
            if found != {"turns": turns, "tokens": turns * STEPS * INPUT_TOKENS}:
                raise RuntimeError(f"wrote {turns} turns, found {found}")
            _follow(server, arguments, long, longest)


def _run(arguments: tuple[str, ...]) -> tuple[float, float, float]:
    """Seconds, seconds of CPU, and the peak of the proportional set size, in megabytes."""
    started, cpu = time.perf_counter(), 0.0
    with (
        subprocess.Popen([*TURNSCOPE, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process,
        processes.sampling_megabytes(process.pid) as samples,
    ):
        while process.poll() is None:
            # A worker may end while it is being looked at.
            with suppress(OSError):
                cpu = max(cpu, processes.cpu_seconds(process.pid))
            time.sleep(0.1)
    if process.returncode:
        raise RuntimeError(f"turnscope import ended with status {process.returncode}")
    return time.perf_counter() - started, cpu, max(samples)


def _follow(server: Server, arguments: tuple[str, ...], session: Session, path: Path) -> None:
    def append(prompt: str) -> None:
        with path.open("ab") as file:
            file.write(lines(islice(claude_turn(session, prompt), 1)))
        while not server.row(f"SELECT count(*) AS found FROM turns WHERE user_preview = '{prompt}'")["found"]:
            if watcher.poll() is not None:
                raise RuntimeError(f"turnscope import --watch ended with status {watcher.returncode}")
            time.sleep(0.05)

    command = [*TURNSCOPE, *arguments, "--watch"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as watcher:
        try:
            append("While it starts")
            append("While it first looks")
            before = _bytes_read(watcher.pid)
            seconds = report.median_seconds(lambda: append(session.new_id()))
            read = (_bytes_read(watcher.pid) - before) / 5
        finally:
            watcher.terminate()
    report.duration(f"A line added to a {path.stat().st_size / 1e6:.0f} MB session, until a query sees it", seconds, 2)
    report.row("Read from disk for that line", f"{read / 1000:.0f} kB", "", "")


def _bytes_read(pid: int) -> int:
    return int(Path(f"/proc/{pid}/io").read_text().split()[1])
