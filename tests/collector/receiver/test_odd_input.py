"""What senders really send, and what nobody should."""

import json
import tracemalloc
from base64 import b64encode
from contextlib import suppress
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.otlp import Trace, assistant, logs_request, spans_request, turn, user
from turnscope_collector.decode.body import JSON, PROTOBUF, decode_body
from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch
from turnscope_collector.privacy.options import Privacy
from turnscope_collector.store.ingest.batch import PreparedBatch
from turnscope_collector.store.rules import NO_RULES
from turnscope_schemas.errors import InvalidInputError

EXAMPLES = 400
IDS = {"traceId": "a" * 32, "spanId": "b" * 16}


def json_request(**span):
    return json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [IDS | span]}]}]}).encode()


def with_value(spelled):
    return json_request(attributes=[{"key": "k", "value": "VALUE"}]).replace(b'"VALUE"', spelled)


def strictly(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_a_resend_with_more_stores_only_what_is_new(db):
    trace = Trace()
    a, b, first, second = trace.span("a"), trace.span("b"), trace.log("a", body="1"), trace.log("a", body="2")
    assert [db.send([a]).spans, db.send([a, b]).spans] == [1, 1]
    assert [db.send_logs([first]).logs, db.send_logs([first, second]).logs] == [1, 1]
    assert db.tuples("SELECT (SELECT count(*) FROM spans), (SELECT count(*) FROM logs)") == [(2, 2)]


def test_odd_times_are_stored(db):
    trace = Trace()
    trace.span("backwards", at=(2, 1))
    trace.span("endless").end_time_unix_nano = 2**64 - 1
    log = trace.log("backwards", at=5)
    log.time_unix_nano, log.observed_time_unix_nano = 0, log.time_unix_nano
    db.send(trace.spans)
    db.send_logs([log])
    assert db.column("SELECT duration_ms IS NULL FROM spans ORDER BY name") == [True, False]
    assert db.value("SELECT epoch_ns(logged_at) FROM logs") == log.observed_time_unix_nano


def test_json_takes_times_and_enums_in_every_spelling():
    spellings = [
        {"startTimeUnixNano": "1790000000000000001", "kind": 3, "status": {"code": 2}},
        {"startTimeUnixNano": 1790000000000000001, "kind": "SPAN_KIND_CLIENT", "status": {"code": "STATUS_CODE_ERROR"}},
    ]
    for spelling in spellings:
        [span] = decode_json(json_request(**spelling)).spans
        assert (span.start_ns, span.kind, span.status_code) == (1790000000000000001, 3, 2)


def test_values_that_json_or_utf8_cannot_hold_are_stored_as_valid_json(db):
    cases = {
        rb'{"stringValue": "a\ud83e"}': "a\ufffd",
        rb'{"stringValue": "a\u0000b"}': "a\0b",
        b'{"stringValue": "a\xf0\x9f"}': "a\ufffd",
        b'{"doubleValue": "NaN"}': {"doubleValue": "NaN"},
        b'{"doubleValue": -Infinity}': {"doubleValue": "-Infinity"},
        b'{"doubleValue": 1e999}': {"doubleValue": "Infinity"},
        b'{"doubleValue": null}': None,
        b'{"intValue": 1e21}': 10**21,
        b'{"intValue": 1.5}': 1.5,
        b'{"intValue": "1e3"}': 1000,
        b'{"intValue": "n/a"}': "n/a",
        b"{}": None,
    }
    for number, spelled in enumerate(cases, 1):
        db.store.add(decode_json(with_value(spelled).replace(b"b" * 16, b"%016x" % number)))
    assert [strictly(text)["k"] for text in db.column("SELECT attributes FROM spans ORDER BY span_id")] == [
        *cases.values()
    ]


def test_odd_json_inside_an_attribute_keeps_the_turn_and_stays_valid(db):
    trace = Trace()
    trace.agent("agent")
    trace.chat("chat", "agent", given=[user("a\ud83e\0b")], reply=assistant("Hello"))
    trace.tool("tool", "agent", arguments={"x": float("nan")}, result='{"y": NaN}')
    db.send(trace.spans)
    assert db.value("SELECT user_text FROM turns") == "a\ufffd\0b"
    assert strictly(db.value("SELECT arguments FROM tool_calls")) == {"x": "NaN"}
    for text in db.column("SELECT parts FROM messages UNION ALL SELECT attributes FROM spans"):
        strictly(text)


@pytest.mark.parametrize("broken", [b"\xf0\x9f\xa4", b"\xed\xa0\xbe"], ids=["cut", "surrogate"])
def test_a_protobuf_string_that_is_not_utf8_costs_no_span(broken):
    trace = Trace()
    trace.span("good", attributes={"bytes": b"\xff"})
    trace.span("a@@@", attributes={"list": [{"text": "a@@@"}]})
    good, mended = decode_protobuf(spans_request(trace.spans).replace(b"@@@", broken), "traces").spans
    assert good.attributes == {"bytes": {"bytesValue": "/w=="}}
    assert mended.name.rstrip("\ufffd") == "a" != mended.name
    assert mended.attributes == {"list": [{"text": mended.name}]}


def test_a_large_image_replayed_in_ten_calls_is_stored_once(db):
    image = {
        "type": "blob",
        "modality": "image",
        "mime_type": "image/png",
        "content": b64encode(Random(1).randbytes(300_000)).decode(),
    }
    for number in range(10):
        db.send(turn(f"t{number}", number, [user(image), assistant("A cat")], f"Why {number}?", "Because", "c"))
    assert db.value("SELECT count(*) FROM spans WHERE contains(attributes, ?)", image["content"]) == 10
    assert 1 <= db.value("SELECT sum(len(piece)) FROM facts.pieces") / len(image["content"]) < 1.1


def test_a_refusal_does_not_repeat_the_value_that_it_could_not_read():
    with pytest.raises(InvalidInputError, match="has a string where an object belongs") as failure:
        decode_json(with_value(b'"hunter2"'))
    assert "hunter2" not in str(failure.value)


@pytest.mark.parametrize(
    ("before", "after"),
    [(b"", b""), (b'"n"', rb'"\ud83e"'), (b'"n"', b'"\xf0\x9f"'), (b"1.5", b"NaN"), (b"resourceSpans", b"batches")],
)
def test_a_large_json_request_decodes_as_a_small_one_does(before, after):
    body = json.dumps(DOCUMENT).encode().replace(before, after)
    batch = Batch.joined(decode_body(body + b" " * 2**21, JSON, "traces"))
    assert (batch, len(batch.spans), len(batch.logs)) == (decode_json(body), 1, 1)


def test_a_large_json_request_is_never_in_memory_whole():
    body = json.dumps({"resourceSpans": [{"scopeSpans": [{"spans": [SPAN] * 2000}]}]}).encode()
    tracemalloc.start()
    try:
        assert sum(len(piece.spans) for piece in decode_body(body, JSON, "traces")) == 2000
        assert tracemalloc.get_traced_memory()[1] < len(body)
    finally:
        tracemalloc.stop()


RULES = [NO_RULES, Privacy(["a+"], redact_secrets=True).added_to(NO_RULES), Privacy(no_content=True).added_to(NO_RULES)]
PAIRS = [
    {"key": "gen_ai.operation.name", "value": {"stringValue": "chat"}},
    {"key": "gen_ai.usage.input_tokens", "value": {"intValue": "1"}},
    {"key": "a", "value": {"arrayValue": {"values": [{"doubleValue": 1.5}, {"boolValue": True}]}}},
    {"key": "b", "value": {"kvlistValue": {"values": [{"key": "c", "value": {"bytesValue": "YQ=="}}]}}},
]
TIMED = {"timeUnixNano": "1", "attributes": PAIRS[1:2], "droppedAttributesCount": 1}
SPAN = IDS | {"name": "n", "kind": 1, "endTimeUnixNano": {"low": 1, "high": 1}, "flags": 1, "attributes": PAIRS}
SPAN |= {"status": {"code": 2, "message": "m"}, "events": [TIMED], "links": [IDS], "parentSpanId": "c" * 16}
LOG = IDS | TIMED | {"severityNumber": 9, "eventName": "e", "body": {"stringValue": "b"}}
DOCUMENT = {
    "resourceSpans": [
        {"resource": {"attributes": PAIRS[2:]}, "scopeSpans": [{"scope": {"name": "s"}, "spans": [SPAN]}]}
    ],
    "resourceLogs": [{"scopeLogs": [{"logRecords": [LOG]}]}],
}
ODD = [2**31, 2**63, 2**64, -1, 10**400, "\ud83e", "=", "-1", "NaN", "9" * 5000, "[{", {"low": None, "high": []}]
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.sampled_from(ODD),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["key", "value", "values"]), inner),
    max_leaves=3,
)


def places(node):
    for key in node if type(node) is dict else range(len(node)) if type(node) is list else ():
        yield node, key
        yield from places(node[key])


def prepare_or_refuse(body, media_type, signal, rules):
    """Any other error would tell the sender to try the same request again and again."""
    with suppress(InvalidInputError):
        batch = PreparedBatch.of(decode_body(body, media_type, signal), rules)
        for table in (batch.spans, batch.logs, batch.contents):
            table.validate(full=True)


@settings(max_examples=EXAMPLES)
@given(st.integers(0, len(list(places(DOCUMENT))) - 1), anything, st.sampled_from(RULES))
def test_any_value_anywhere_in_json_is_taken_or_refused_as_invalid(place, value, rules):
    document = json.loads(json.dumps(DOCUMENT))
    parent, key = list(places(document))[place]
    parent[key] = value
    prepare_or_refuse(json.dumps(document).encode(), JSON, "traces", rules)


SEEDS = [
    (json.dumps(DOCUMENT).encode(), JSON, "traces"),
    (spans_request(turn("t", 0, [], "Hi", "Hello", more={"a": [1.5, {"b": b"c"}]})), PROTOBUF, "traces"),
    (logs_request([Trace().log("a", body={"a": [1]}, attributes={"b": "c"})]), PROTOBUF, "logs"),
]


@settings(max_examples=EXAMPLES)
@given(
    st.sampled_from(SEEDS), st.randoms(use_true_random=False), st.binary(min_size=1, max_size=3), st.sampled_from(RULES)
)
def test_damaged_bytes_are_taken_or_refused_as_invalid(seed, random, damage, rules):
    body, media_type, signal = seed
    at = random.randrange(len(body))
    prepare_or_refuse(body[:at] + damage + body[at + len(damage) :], media_type, signal, rules)
