import base64
import json

from google.protobuf.json_format import MessageToDict
from hypothesis import given, settings
from hypothesis import strategies as st
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.otlp import Trace, spans_request
from turnscope_collector.decode.json import decode_json
from turnscope_collector.decode.protobuf import decode_protobuf

values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63 - 1) | st.floats() | st.text() | st.binary(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=150)
@given(st.dictionaries(st.text(), values, max_size=4), st.sampled_from(["lower", "upper", None]), st.booleans())
def test_json_and_protobuf_decode_alike(attributes, hex_case, numeric_enums):
    trace = Trace()
    span = trace.span("span", "parent", attributes=attributes, error="failed")
    span.kind, span.flags, span.dropped_attributes_count = span.SPAN_KIND_CLIENT, 257, 3
    span.events.add(name="event", time_unix_nano=2**63 + 1, attributes=span.attributes)
    body = spans_request(trace.spans)
    document = MessageToDict(ExportTraceServiceRequest.FromString(body), use_integers_for_enums=numeric_enums)
    [spelled] = document["resourceSpans"][0]["scopeSpans"][0]["spans"]
    for key in ("traceId", "spanId", "parentSpanId") if hex_case else ():
        spelled[key] = getattr(base64.b64decode(spelled[key]).hex(), hex_case)()
    assert decode_json(json.dumps(document)) == decode_protobuf(body, "traces")
