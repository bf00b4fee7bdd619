"""MLflow and Phoenix on the same traffic. Each is installed in `.rivals/`, and runs with no network but loopback."""

import os
import signal
import sqlite3
import subprocess
import sys
import time
import urllib.request
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from benchmarks import ingest, report, small_batches
from benchmarks.server import http_client
from benchmarks.traffic import reference, send_all

SPANS = 5_000
"""They would need a quarter of an hour for more."""

_HOME = Path(__file__).parent.parent / ".rivals"
_URL = "http://127.0.0.1:6006"
_PATIENCE_SECONDS = 600
_OUR_SPANS_IN_SMALL_BATCHES = 20_000
_ISOLATED = ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


class Rival(NamedTuple):
    packages: str
    command: str
    environment: str
    health: str
    database: str


RIVALS = {
    "MLflow": Rival(
        "mlflow==3.18.2",
        "mlflow server --host 127.0.0.1 --port 6006 --workers 1 --backend-store-uri sqlite:///mlflow.db",
        "MLFLOW_DISABLE_TELEMETRY=true MLFLOW_SERVER_ENABLE_JOB_EXECUTION=false",
        "/health",
        "mlflow.db",
    ),
    "Phoenix": Rival(
        "arize-phoenix==20.26.1 opentelemetry-sdk<1.46 opentelemetry-instrumentation>=0.60b0",
        "phoenix serve --host 127.0.0.1 --port 6006",
        "PHOENIX_WORKING_DIR={folder} PHOENIX_TELEMETRY_ENABLED=false PHOENIX_ALLOW_EXTERNAL_RESOURCES=false",
        "/healthz",
        "phoenix.db",
    ),
}


def install(name: str) -> None:
    home = _HOME / name
    if not (home / "installed").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", *RIVALS[name].packages.split()], check=True)
        (home / "installed").touch()


def measure(names: Sequence[str] = tuple(RIVALS)) -> None:
    for name in names:
        install(name)
    for batch, our_spans in ((512, ingest.SPANS), (small_batches.BATCH, _OUR_SPANS_IN_SMALL_BATCHES)):
        rates = {
            name: float(subprocess.check_output([*_ISOLATED, sys.executable, "-m", __name__, name, str(batch)]))
            for name in names
        }
        ours, _ = ingest.one_run(reference(our_spans, batch=batch))
        times = ours / max(rates.values())
        theirs = ", ".join(f"{name} {rate:,.0f}" for name, rate in rates.items())
        measured = f"{times:.1f} × ({ours:,.0f} spans/s; {theirs})"
        report.figure(f"Ingest against the faster rival, {batch} spans a request", measured, "20 ×", times >= 20)


def _rate(name: str, batch: int) -> float:
    rival, traffic = RIVALS[name], reference(SPANS, batch=batch)
    with TemporaryDirectory() as folder:
        settings = dict(pair.format(folder=folder).split("=") for pair in rival.environment.split())
        environment = {"PATH": f"{_HOME / name / 'bin'}:{os.defpath}", "HOME": folder, **settings}
        quiet = subprocess.DEVNULL
        with subprocess.Popen(
            rival.command.split(), cwd=folder, env=environment, stdout=quiet, stderr=quiet, start_new_session=True
        ) as process:
            try:
                opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
                _wait_for(lambda: opener.open(_URL + rival.health))
                started = time.perf_counter()
                send_all(traffic.requests, lambda: http_client(_URL, {"x-mlflow-experiment-id": "0"}))
                # Phoenix replies before it stores.
                _wait_for(lambda: _stored(Path(folder, rival.database)) == traffic.spans)
                return traffic.spans / (time.perf_counter() - started)
            finally:
                os.killpg(process.pid, signal.SIGKILL)


def _stored(database: Path) -> int:
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute("SELECT count(*) FROM spans").fetchone()[0]


def _wait_for(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(OSError, sqlite3.OperationalError):
            if condition():
                return
        time.sleep(0.2)
    raise TimeoutError("a rival did not start, or did not store every span")


if __name__ == "__main__":
    print(_rate(sys.argv[1], int(sys.argv[2])))
