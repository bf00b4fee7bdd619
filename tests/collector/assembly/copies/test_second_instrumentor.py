"""However a second instrumentor records the calls of the recordings, no total changes. Calls made twice stay two."""

import json
import random
from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.support.database import Database
from tests.support.otlp import Trace, spans_request
from tests.support.recordings import all_apart
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch

TOTALS = """
    SELECT conversation_id, turn_id, status, user_text, assistant_text, llm_call_count, tool_call_count, error_count,
        input_tokens, output_tokens, round(cost_usd, 9)
    FROM turns ORDER BY ALL"""
CALLS = """
    SELECT calls.*, start_ns, end_ns, spans.service_name,
        (SELECT list(json_object('role', role, 'parts', parts) ORDER BY position) FROM contexts
            WHERE (trace_id, span_id) = (calls.trace_id, calls.span_id)) AS given,
        (SELECT list(json_object('role', role, 'parts', parts) ORDER BY position) FROM messages
            WHERE (trace_id, span_id, role) = (calls.trace_id, calls.span_id, 'assistant')) AS reply
    FROM llm_calls calls JOIN spans USING (trace_id, span_id) ORDER BY trace_id, span_id"""


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    batch = all_apart()
    with closing(Database(tmp_path_factory.mktemp("recorded") / "recorded.duckdb")) as db:
        db.store.add(batch)
        return batch, db.tuples(TOTALS), db.rows(CALLS)


def second_record(call, chance, *, is_another_call=False):
    """A span in the conventions that lies inside the call's own, beside it, or in a trace of its own."""
    has_id = call["response_id"] and chance.random() < 0.5
    has_words = is_another_call or call["input_tokens"] is None or chance.random() < 0.5
    more = {
        "gen_ai.request.model": call["model"],
        "gen_ai.response.id": call["response_id"] + " again" * is_another_call if has_id else None,
        "gen_ai.usage.cache_read.input_tokens": call["cache_read_tokens"],
        "gen_ai.usage.cache_creation.input_tokens": call["cache_write_tokens"],
    }
    given, reply = ([json.loads(each) for each in call[name] or ()] if has_words else [] for name in ("given", "reply"))
    trace = Trace(label := f"{call['trace_id']} {call['span_id']}")
    tokens = call["input_tokens"], call["output_tokens"]
    trace.chat(label, None, (0, 1), given, reply[0] if reply else None, tokens, more, call["error"])
    request = spans_request(trace.spans, "second instrumentor", {"service.name": call["service_name"]})
    [span] = decode_protobuf(request, "traces").spans
    start, end = call["start_ns"], call["end_ns"]
    if is_another_call:
        # An hour on, so that it coincides with no call of any recording.
        return replace(span, start_ns=start + 3_600 * 10**9, end_ns=end + 3_600 * 10**9)
    margin = (end - start) // 20
    span = replace(span, start_ns=start + chance.randint(0, margin), end_ns=end - chance.randint(0, margin))
    parent = chance.choice([call["span_id"], call["parent_span_id"], None])
    return replace(span, trace_id=call["trace_id"], parent_span_id=parent) if parent else span


def send_in_any_order(db, spans, logs, chance):
    chance.shuffle(spans)
    requests = [Batch(spans=spans[part::4]) for part in range(4)] + [Batch(logs=logs)]
    chance.shuffle(requests)
    for request in requests:
        db.store.add(request)
        if chance.random() < 0.5:
            db.store.catch_up()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_a_second_record_of_every_call_changes_no_total(db, recorded, seed):
    batch, totals, calls = recorded
    chance = random.Random(seed)
    send_in_any_order(db, batch.spans + [second_record(call, chance) for call in calls], batch.logs, chance)
    assert len(calls) > 100
    assert db.tuples(TOTALS) == totals


def test_every_call_made_again_counts_again(db, recorded):
    batch, _, calls = recorded
    chance = random.Random(0)
    again = [second_record(call, chance, is_another_call=True) for call in calls]
    db.store.add(Batch(spans=batch.spans + again, logs=batch.logs))
    assert db.tuples("SELECT count(*), sum(output_tokens) FROM llm_calls") == [
        (2 * len(calls), 2 * sum(call["output_tokens"] or 0 for call in calls))
    ]
