"""The soak: four senders, a reader and a pruner, while the receiver is killed and its disk fills and empties.

It starts from a format 1 file, whose upgrade is killed too. Some spans carry an image of up to 3 MB.

Run it with `make soak`. It needs Linux: a limit on the size of the receiver's files stands in for the full disk.
"""

import argparse
import base64
import itertools
import json
import os
import random
import resource
import subprocess
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from http.client import HTTPException
from pathlib import Path
from urllib.parse import urlsplit

import grpc

from benchmarks.workload import START_NS, Workload
from tests.support import http
from tests.support.command import FREE_PORTS, TURNSCOPE
from tests.support.database import Database
from tests.support.format_1 import write_format_1
from tests.support.otlp import spans_request
from turnscope.cli.maintenance import Target
from turnscope_collector.access.ownership import Ownership
from turnscope_collector.access.remote import RemoteReader
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.store.maintenance import pruning, rebuilding
from turnscope_collector.store.maintenance.tasks import Prune
from turnscope_collector.store.upgrade.files import UpgradeFiles
from turnscope_schemas.errors import UnavailableError

# A third of the conversations are dated before this, for the pruner. They share prompts and tools with the rest.
CUTOFF = datetime.fromtimestamp(START_NS / 1e9 - 86_400, UTC)
AGEING_NS = 400 * 86_400 * 10**9
TOOL_RESULT = "gen_ai.tool.call.result"
IMAGE_CHANCE = 0.02
OLD_SPANS_A_KILL = 500
EXPORT = "/opentelemetry.proto.collector.trace.v1.TraceService/Export"
DERIVED_TABLES = "SELECT table_name FROM duckdb_tables() WHERE schema_name = 'derived'"


class Soak:
    def __init__(self, database, seed, seconds):
        self.database = database
        self.seed = seed
        self.random = random.Random(seed)
        self.deadline = time.monotonic() + seconds
        self.events = Counter()
        self.acknowledged = {}
        """The attributes of each span that must be there in the end, by its id."""
        self.original = b""
        self.stopping = threading.Event()
        self.actors = []

    def run(self, kills, fills):
        """Raises an AssertionError if a promise is broken. Returns what happened."""
        self.upgrade(kills=max(kills // 5, 1))
        full_lives = self.random.sample(range(kills), fills)
        with ThreadPoolExecutor(6) as pool:
            self.actors = [pool.submit(self.send, number) for number in range(4)]
            self.actors += [pool.submit(self.read), pool.submit(self.prune)]
            try:
                for life in range(kills):
                    with self.receiver(life in full_lives) as process:
                        self.live(process, life in full_lives)
                    self.events["kills"] += 1
                with self.receiver():
                    self.await_more("acknowledged requests", "reads", "pruned spans")
                    self.stopping.set()
                    self.wait_until(lambda: all(actor.done() for actor in self.actors), "the senders to finish")
            finally:
                self.stopping.set()
                self.deadline = 0
        self.check()
        return self.events

    def upgrade(self, kills):
        """Kill the receiver soon after it has written to the upgraded copy. The next one goes on from there."""
        workload = Workload(-1 - self.seed, mean_turns=3)
        spans = [_with_image(_dated(span), self.random) for span in workload.spans(kills * OLD_SPANS_A_KILL)]
        write_format_1(self.database, decode_protobuf(spans_request(spans, "pydantic-ai"), "traces").spans)
        self.acknowledge(spans)
        self.original = self.database.read_bytes()
        files = UpgradeFiles(self.database)
        log = Path(f"{files.copy}.wal")
        for _ in range(kills):
            with self.receiver():
                before = _size(log)
                self.wait_until(lambda before=before: _size(log) != before or self.owner(), "the upgrade to go on")
                time.sleep(self.random.uniform(0, kills / 10))
            if files.original.exists():
                return
            self.events["kills during the upgrade"] += 1

    def acknowledge(self, spans):
        self.acknowledged.update({span.span_id.hex(): _attributes(span) for span in spans if _stays(span)})

    @contextmanager
    def receiver(self, fills_disk=False):
        command = [*TURNSCOPE, "serve", "--db", self.database, *FREE_PORTS]
        # A module that is first imported on a full disk would be cached cut short, and never load again.
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"} if fills_disk else None
        with subprocess.Popen(command, env=env, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                yield process
                assert process.poll() is None, f"the receiver ended by itself, with status {process.returncode}"
            finally:
                process.kill()

    def live(self, process, fills_disk):
        """Returns at the moment to kill: one time in five while the receiver starts and recovers."""
        if fills_disk or self.random.random() > 0.2:
            self.wait_until(lambda: (owner := self.owner()) and owner.pid == process.pid, "the receiver to start")
            self.await_more("acknowledged requests")
        if fills_disk:
            self.fill_and_empty(process)
        time.sleep(self.random.uniform(0, 1.5))

    def fill_and_empty(self, process):
        usual = resource.prlimit(process.pid, resource.RLIMIT_FSIZE)
        log = Path(f"{self.database}.wal")
        room = (log.stat().st_size if log.exists() else 0) + self.random.randrange(100_000)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (room, usual[1]))
        self.await_more("503 replies")
        time.sleep(self.random.uniform(0, 1))
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, usual)
        for _ in range(5):  # More than were on their way already.
            self.await_more("acknowledged requests")
        self.events["full disks"] += 1

    def send(self, number):
        workload = Workload(self.seed * 4 + number, mean_turns=3)
        spans, export = map(_dated, workload.spans(10**9)), (_over_http, _over_grpc)[number % 2]
        chance = random.Random(f"{self.seed}/{number}")
        while not self.stopping.wait(chance.uniform(0, 0.2)):
            # Requests cut traces anywhere, and a few are large enough for a worker process.
            size = 100 if chance.random() < 0.02 else chance.randint(1, 12)
            batch = [_with_image(span, chance) for span in itertools.islice(spans, size)]
            while (outcome := self.attempt(export, spans_request(batch, "pydantic-ai"))) != "acknowledged requests":
                assert time.monotonic() < self.deadline, f"a request was never accepted: {outcome}"
                time.sleep(0.1)
            self.acknowledge(batch)

    def attempt(self, export, body):
        outcome = export(owner, body) if (owner := self.owner()) else "failed attempts"
        self.events[outcome] += 1
        return outcome

    def read(self):
        query = "SELECT count(*) AS stored, count(DISTINCT span_id) AS once FROM spans WHERE start_ns >= ?"
        while not self.stopping.wait(0.3):
            promised = len(self.acknowledged)
            if owner := self.owner():
                with self.tolerating("reads"):
                    reader = RemoteReader(owner.http_url, owner.token)
                    [row] = reader.sql(query, [START_NS]).to_pylist()
                    assert promised <= row["stored"] == row["once"], f"{promised} were acknowledged, and {row}"
                    reader.sql("FROM conversations")

    def prune(self):
        """Through the receiver, or on the file itself when it finds none."""
        while not self.stopping.wait(1):
            with self.tolerating("prunes"):
                self.events["pruned spans"] += Target(self.database).perform(Prune(CUTOFF)).counts.spans

    def check(self):
        with closing(Database(self.database)) as db:
            found = db.views()
            stored = Counter(row["span_id"] for row in found["spans"])
            assert max(stored.values()) == 1, "a span was doubled"
            kept = {
                row["span_id"]: json.loads(row["attributes"]) for row in found["spans"] if row["start_ns"] >= START_NS
            }
            assert kept.keys() == self.acknowledged.keys(), f"{len(self.acknowledged.keys() - kept.keys())} were lost"
            assert kept == self.acknowledged, "a span's content changed"
            steps = Counter(row["span_id"] for view in ("agent_runs", "llm_calls", "tool_calls") for row in found[view])
            assert all(steps[span_id] == 1 for span_id in kept), "a span is not in exactly one turn"
            assert found["problems"] == []

            for table in db.column(DERIVED_TABLES):
                db.store.change(lambda ingest, table=table: ingest.tables.execute(f"DELETE FROM derived.{table}"))
            rebuilding.start(db.store)
            while rebuilding.advance(db.store):
                pass
            rebuilt = db.views()
            assert [view for view in found if found[view] != rebuilt[view]] == [], "a fresh rebuild differs"

            pruning.prune(db.store, CUTOFF)
            assert set(db.column("SELECT span_id FROM spans")) == kept.keys(), "pruning left old spans"
        assert UpgradeFiles(self.database).original.read_bytes() == self.original, "the format 1 file was changed"
        self.events["spans checked"] = len(kept)
        self.events["images checked"] = sum("base64," in each.get(TOOL_RESULT, "") for each in kept.values())

    def owner(self):
        return Ownership(self.database).owner()

    @contextmanager
    def tolerating(self, event):
        """A receiver that was killed, or whose disk is full, is no fault. Any other error is."""
        try:
            yield
            self.events[event] += 1
        except UnavailableError:
            self.events[f"failed {event}"] += 1

    def await_more(self, *events):
        before = self.events.copy()
        self.wait_until(lambda: all(self.events[each] > before[each] for each in events), " and ".join(events))

    def wait_until(self, condition, what):
        while True:
            is_met = condition()
            for actor in self.actors:
                if actor.done():
                    actor.result()
            if is_met:
                return
            assert time.monotonic() < self.deadline, f"time ran out while waiting for {what}: {dict(self.events)}"
            time.sleep(0.02)


def _attributes(span):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in span.attributes}


def _dated(span):
    if int(_attributes(span)["gen_ai.conversation.id"], 16) % 3 == 0:
        span.start_time_unix_nano -= AGEING_NS
        span.end_time_unix_nano -= AGEING_NS
    return span


def _with_image(span, chance):
    for pair in span.attributes:
        if pair.key == TOOL_RESULT and chance.random() < IMAGE_CHANCE:
            image = base64.b64encode(chance.randbytes(int(10 ** chance.uniform(4, 6.35)))).decode()
            pair.value.string_value = f"data:image/png;base64,{image}"
    return span


def _size(file):
    with suppress(FileNotFoundError):
        return file.stat().st_size


def _stays(span):
    return span.start_time_unix_nano >= START_NS


def _over_http(owner, body):
    try:
        reply = http.request(f"{owner.http_url}/v1/traces", body, http.PROTOBUF)
    except (OSError, HTTPException):
        return "failed attempts"
    assert (reply.status, reply.headers["Retry-After"]) in ((200, None), (503, "1")), reply
    return "acknowledged requests" if reply.status == 200 else "503 replies"


def _over_grpc(owner, body):
    with grpc.insecure_channel(urlsplit(owner.grpc_url).netloc, [("grpc.enable_http_proxy", 0)]) as channel:
        try:
            channel.unary_unary(EXPORT)(body, timeout=60)
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.UNAVAILABLE, error
            return "failed attempts"
    return "acknowledged requests"


def main():
    parser = argparse.ArgumentParser(prog="make soak", description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--minutes", type=float, default=15, help="fail if it takes longer")
    arguments = parser.parse_args()
    print(f"Soaking with --seed {arguments.seed}", flush=True)
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        soak = Soak(Path(folder) / "soak.duckdb", arguments.seed, arguments.minutes * 60)
        events = soak.run(arguments.kills, fills=max(arguments.kills // 8, 1))
    for event, count in sorted(events.items()):
        print(f"{count:>8,}  {event}")
    print(f"Nothing was lost or doubled, and a fresh rebuild agrees ({time.monotonic() - started:.0f} s).")


if __name__ == "__main__":
    main()
