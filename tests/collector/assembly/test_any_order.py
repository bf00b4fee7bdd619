"""Order, batching, resends and restarts never change the views."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.database import Database
from tests.support.otlp import Trace, assistant, spans_request, user
from turnscope_collector.assembly.turns import assemble
from turnscope_collector.decode.protobuf import decode_protobuf
from turnscope_collector.dialects.registry import read_step


@st.composite
def conversations(draw):
    """Turns that continue, fork and echo one another. So few words are used that many histories are alike."""
    spans, histories = [], [[]]
    for number in range(draw(st.integers(2, 9))):
        history = [*draw(st.sampled_from(histories)), user(draw(st.sampled_from("ab")))]
        reply = assistant(draw(st.sampled_from("xy")))
        histories.append([*history, reply])
        start = number - draw(st.sampled_from([0, 0, 0, 1, 3]))
        trace, run = Trace(f"trace {number}"), f"run {number}"
        error = draw(st.sampled_from([None, None, None, "failed"]))
        trace.chat(f"chat {number}", run, (start + 0.1, start + 0.5), history, reply, (number + 1, 1), error=error)
        if draw(st.booleans()):
            trace.tool(f"tool {number}", run, (start + 0.5, start + 0.6), {"n": number}, "done")
        if draw(st.integers(0, 9)):
            conversation = draw(st.sampled_from([None, None, None, "first", "second"]))
            call = draw(st.sampled_from([None, run, run, "shared"]))
            trace.agent(run, at=(start, start + 0.9), conversation=conversation, call=call)
        spans += trace.spans
    return spans


@st.composite
def tangles(draw):
    """One trace in which any span may name any parent: itself, a descendant, or one that never arrives."""
    trace, labels = Trace(), [f"span {number}" for number in range(draw(st.integers(1, 10)))]
    for label in labels:
        parent = draw(st.sampled_from([None, "absent", *labels]))
        at = (draw(st.integers(0, 3)), draw(st.integers(0, 6)))
        match draw(st.sampled_from(["agent", "chat", "tool", "turn", "plain"])):
            case "agent":
                trace.agent(label, parent, at, call=draw(st.sampled_from([None, "one", "two"])), tokens=(100, 100))
            case "chat":
                trace.chat(label, parent, at, [user("hi")], assistant(label), (1, 1))
            case "tool":
                trace.tool(label, parent, at, {}, label)
            case name:
                trace.span(label, parent, at, name=name)
    return trace.spans


def views_after(requests, restart_after=None):
    with TemporaryDirectory() as folder, closing(Database(Path(folder, "any.duckdb"))) as db:
        for number, spans in enumerate(requests):
            db.send(spans)
            if number % 5:
                db.store.catch_up()
            if number == restart_after:
                db.reopen()
        return db.views()


@pytest.mark.slow
@settings(max_examples=20)
@given(st.one_of(conversations(), conversations(), tangles()), st.randoms(use_true_random=True))
def test_the_views_do_not_depend_on_how_spans_arrive(spans, chance):
    waiting = [*spans, *chance.sample(spans, len(spans) // 3)]
    chance.shuffle(waiting)
    requests = []
    while waiting:
        size = chance.choice([1, 1, 2, 4])
        requests.append(waiting[:size])
        del waiting[:size]
    assert views_after(requests, restart_after=chance.randrange(2 * len(requests))) == views_after([spans])


@settings(max_examples=300)
@given(tangles(), st.randoms(use_true_random=True))
def test_assembly_places_each_tool_once_whatever_the_order(spans, chance):
    decoded = decode_protobuf(spans_request(spans), "traces").spans

    def placed(order):
        segments = assemble("trace", {span.span_id: read_step(span) for span in order})
        return sorted(
            (each.turn_id, each.usage.input_tokens or 0, [s.step.span_id for s in each.steps]) for each in segments
        )

    assert placed(chance.sample(decoded, len(decoded))) == placed(decoded)
    span_ids = [span_id for *_, steps in placed(decoded) for span_id in steps]
    assert len(span_ids) == len(set(span_ids))
