import pyarrow as pa

from tests.support.otlp import Trace, assistant, user
from turnscope_collector.store import outbox, shipped_rows
from turnscope_collector.store.shipped_rows import Sent, ShippedRows, read_traces

SIZE = 200_000


def test_chunks_that_have_been_sent_are_not_kept(db, monkeypatch):
    monkeypatch.setattr(shipped_rows, "_CHUNK_BYTES", SIZE)
    trace = Trace()
    for number in range(20):
        trace.chat(f"chat {number}", None, (number, number + 1), [user(f"{number:02}" * (SIZE // 2))], assistant("Yes"))
    db.send(trace.spans)
    keys = db.store.run(outbox.all_trace_keys)
    with db.store.connect() as connection:
        connection.begin()
        rows = ShippedRows(connection, read_traces(connection, keys), Sent())
        before = pa.total_allocated_bytes()
        assert sum(chunk.nbytes for chunk in rows.bodies()) > 20 * SIZE
        assert pa.total_allocated_bytes() - before < 3 * SIZE
