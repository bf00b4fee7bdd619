"""No attribute value, however odd, makes a dialect or assembly fail, or gives rows that the store would refuse."""

import json
import random
from functools import cache

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace
from pydantic import TypeAdapter

from tests.support.recordings import RECORDINGS, batches
from turnscope_collector import jsontext
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.registry import read_step
from turnscope_collector.store.derivation.trace_rows import DerivedRows
from turnscope_collector.store.rows import BodyRow
from turnscope_schemas.parts import Part

WORDS = """role parts content type text id name arguments response result tool_calls function messages message data lc
kwargs args inputs outputs output input update choices value source image_url toolUse toolResult function_call call_id
function_response inline_data reasoningContent image tool_call_id tool_call tool_call_response tool-call tool-result
tool_use tool_result thinking reasoning blob file binary user assistant tool system cut outcome finish_reason contents
config tools summary event.name gen_ai.choice gen_ai.user.message LLM TOOL AGENT CHAIN chat invoke_agent execute_tool
workflow agent ai.toolCall ai.streamText __REDACTED__ [REDACTED] <elided> data: [{ {" " NaN 1e999"""
words = st.sampled_from([*WORDS.split(), "", "For context:"])
scalars = st.none() | st.booleans() | st.sampled_from([0, -1, 7, 2**63 - 1, 0.5, 1e308]) | words
structures = st.recursive(
    scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4), max_leaves=8
)
odd_values = structures | structures.map(json.dumps) | st.just(f"[{2**70}]")
PARTS = TypeAdapter(list[Part])


@cache
def recorded_traces():
    """The start of every recording, which between them reach every dialect."""
    traces = []
    for name in RECORDINGS:
        batch = Batch.joined(batches(name))
        for trace_id in list(dict.fromkeys(span.trace_id for span in batch.spans))[:2]:
            traces.append(([span for span in batch.spans if span.trace_id == trace_id], batch.logs))
    return traces


def spoiled(value, odd, chance):
    """The value with one of its members, at any depth and even inside JSON text, replaced or removed."""
    parsed = jsontext.structured(value)
    if not parsed or type(parsed) not in (dict, list) or chance.random() < 0.2:
        return chance.choice(odd)
    copy = parsed.copy()
    key = chance.choice(list(copy) if type(copy) is dict else range(len(copy)))
    if chance.random() < 0.15:
        del copy[key]
    else:
        copy[key] = spoiled(copy[key], odd, chance)
    return json.dumps(copy) if type(value) is str else copy


def with_spoiled_attributes(record, odd, chance, **more):
    attributes = {
        key: spoiled(value, odd, chance) if chance.random() < 0.25 else value
        for key, value in record.attributes.items()
        if chance.random() < 0.95
    }
    return replace(record, attributes=attributes, **more)


@pytest.mark.slow
@settings(max_examples=60)
@given(st.lists(odd_values, min_size=8, max_size=8), st.integers())
def test_any_values_in_any_dialect_give_turns_and_no_problem(db, odd, seed):
    chance = random.Random(seed)
    traces = {}
    for number, (spans, logs) in enumerate(chance.sample(recorded_traces(), 15)):
        steps = traces[str(number)] = {}
        for span in spans:
            events = [with_spoiled_attributes(event, odd, chance) for event in span.events]
            own_logs = [
                with_spoiled_attributes(log, odd, chance, body=spoiled(log.body, odd, chance))
                for log in logs
                if log.span_id == span.span_id
            ]
            changed = with_spoiled_attributes(span, odd, chance, events=events, _items={})
            steps[span.span_id] = read_step(changed, own_logs, "session.id")
    assert [step.problem for steps in traces.values() for step in steps.values() if step.problem] == []
    derived_rows = DerivedRows.of(traces)
    for table in derived_rows.tables.values():
        table.validate(full=True)
    with db.store.connect() as connection:
        connection.register("bodies", derived_rows.tables[BodyRow])
        whole = connection.execute("SELECT meta.whole_parts(parts, text) FROM bodies WHERE parts IS NOT NULL")
        for (parts,) in whole.fetchall():
            PARTS.validate_json(parts)
