"""Assembles spans without a database."""

from collections import defaultdict

from tests.support.otlp import spans_request
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.registry import read_step


def batch_of(**spans_by_scope):
    requests = [spans_request(spans, scope) for scope, spans in spans_by_scope.items()]
    return Batch.joined([decode_protobuf(request, "traces") for request in requests])


def turns_of(batch):
    """Each trace is assembled alone."""
    logs, traces = defaultdict(list), defaultdict(dict)
    for log in sorted(batch.logs, key=lambda log: log.order):
        logs[log.trace_id, log.span_id].append(log)
    for span in batch.spans:
        traces[span.trace_id][span.span_id] = step = read_step(span, logs[span.trace_id, span.span_id])
        assert step.problem is None
    return sorted((turn for trace in traces.items() for turn in assemble(*trace)), key=lambda turn: turn.start_ns)


def outline(turn):
    """Its steps, each as its kind and its depth."""
    return " ".join(f"{placed.step.kind}{placed.place.depth or ''}" for placed in turn.steps)
