"""Long values reach ClickHouse whole, in inserts of bounded size."""

import base64
import random

from tests.collector.clickhouse.cluster.comparing import assert_same_views
from tests.support.otlp import Trace, assistant, user
from turnscope_collector.clickhouse.server import Server
from turnscope_collector.clickhouse.session import Session
from turnscope_collector.clickhouse.shipping import OutboxWorker
from turnscope_collector.store import outbox, shipped_rows

SIZE = 70_000


def send_large_turns(db, trace, numbers):
    for number in numbers:
        image = base64.b64encode(random.Random(number).randbytes(SIZE)).decode()
        prompt = user(f"{number} é\t" * 2000, {"type": "blob", "modality": "image", "content": image})
        name, at = f"turn {number}", 20 * number
        trace.chat(f"chat {number}", name, (at + 1, at + 2), [prompt], assistant("\x02 starts like a reference"))
        trace.tool(f"tool {number}", name, (at + 3, at + 4), {"path": "p " * 3000}, "line\n" * 2000, error="e " * 3000)
        trace.agent(name, at=(at, at + 5), conversation="large")
    db.send(trace.spans)
    db.send_logs([trace.log(f"turn {numbers[0]}", body="logged " * 2000)])


def test_long_values_are_shipped_whole_a_few_at_a_time(url, db, monkeypatch):
    monkeypatch.setattr(shipped_rows, "_BATCH_BYTES", 3 * SIZE)
    monkeypatch.setattr(shipped_rows, "_CHUNK_BYTES", 3 * SIZE)
    sizes, post = [], Server.post
    monkeypatch.setattr(Server, "post", lambda self, body, *more: sizes.append(len(body)) or post(self, body, *more))
    db.store.run(lambda tables: outbox.attach(tables, url))
    worker = OutboxWorker(db.store, Session(url))
    send_large_turns(db, Trace("many turns"), range(1, 6))
    send_large_turns(db, Trace("one turn"), [6])

    assert worker.ship_a_batch()
    assert db.store.run(outbox.count_waiting) == 1
    # An earlier turn moves all the others of its trace to new slots.
    send_large_turns(db, Trace("many turns"), [0])
    while worker.ship_a_batch():
        pass
    assert db.store.run(outbox.count_waiting) == 0
    assert SIZE < max(sizes) < 4 * SIZE
    assert_same_views(url, db)
