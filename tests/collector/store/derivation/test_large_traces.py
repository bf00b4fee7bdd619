"""Traces of shapes that make a careless assembly recurse, or take quadratic time."""

import pytest

from turnscope_collector.assembly.turns import assemble
from turnscope_collector.normalised.message import message, text_message
from turnscope_collector.normalised.step import Kind, Step, Usage

SIZE = 10_000
ASKED = (text_message("user", "Go"),)


def step(kind, number, parent, span=None, **fields):
    start, end = span or (number, number + 1)
    parent_id = None if parent is None else f"s{parent}"
    said = {
        "inputs": ASKED,
        "outputs": (text_message("assistant", f"reply {number}"),),
        "usage": Usage(1, 1, cost_usd=0),
    }
    fields = {"attributes": {f"key {number}": 1}, "hints": (f"hint {number % 3}",), **said, **fields}
    return Step(kind=kind, span_id=f"s{number}", parent_span_id=parent_id, start_ns=start, end_ns=end, **fields)


def chain(kinds, size):
    links = [step(kinds[n % len(kinds)], n, n - 1 if n else None, (n, 3 * size - n)) for n in range(size)]
    return [*links, step(Kind.LLM, size, size - 1)]


def parallel_tools(size, call_ids, span_ids):
    """One reply asks for every tool. The spans come in the opposite order, and the next call has their results."""
    ids = [{"id": f"call {n}"} if call_ids else {} for n in range(size)]
    calls = message(
        "assistant", [{"type": "tool_call", "name": f"t{n % 2}", "arguments": {"n": n}, **ids[n]} for n in range(size)]
    )
    results = message(
        "tool", [{"type": "tool_call_response", "name": "t1", "response": n, **ids[n]} for n in range(size)]
    )
    tools = [
        step(
            Kind.TOOL,
            n + 2,
            0,
            (size - n + 2,) * 2,
            tool_name=f"t{n % 2}",
            arguments={"n": n},
            tool_call_id=f"own {n}" if span_ids else None,
        )
        for n in range(size)
    ]
    first, last = step(Kind.LLM, 1, 0, outputs=(calls,)), step(Kind.LLM, size + 5, 0, inputs=(*ASKED, calls, results))
    return [step(Kind.AGENT, 0, None), first, *tools, last]


def siblings(top, kind, size):
    return [step(top, 0, None), *(step(kind, n, 0) for n in range(1, size + 1))]


def wrapped_calls(size):
    return [step([Kind.WRAPPER, Kind.LLM][n % 2], n, n - 2 + n % 2 if n else None) for n in range(size)]


def calls_recorded_twice(size):
    calls = [step(Kind.LLM, n + 1, 0, instrumentor="ab"[n % 2], response_id=f"r{n // 2}") for n in range(size)]
    return [step(Kind.AGENT, 0, None), *calls]


def orphans(size, **fields):
    return [
        step(Kind.LLM, n, f"lost {n}", **{name: f"{value}{n}" for name, value in fields.items()}) for n in range(size)
    ]


# Each shape, by size, with the number of turns and the input tokens that it comes to.
SHAPES = {
    "nested agents": (lambda size: chain([Kind.AGENT], size), 1, 1),
    "nested calls": (lambda size: chain([Kind.LLM], size), 1, 1),
    "nested tools": (lambda size: chain([Kind.TOOL], size), 1, 1),
    "nested plain spans": (lambda size: chain([Kind.OTHER], size), 1, 1),
    "nested wrappers": (lambda size: chain([Kind.WRAPPER], size), 1, 1),
    "nested delegations": (lambda size: chain([Kind.AGENT, Kind.LLM, Kind.TOOL, Kind.OTHER], size), 1, SIZE // 4 + 1),
    "one cycle": (lambda size: [step(Kind.AGENT, n, (n + 1) % size) for n in range(size)], 1, 1),
    "sibling calls": (lambda size: siblings(Kind.AGENT, Kind.LLM, 2 * size), 1, 2 * SIZE),
    "handoffs": (lambda size: siblings(Kind.WRAPPER, Kind.AGENT, 2 * size), 1, 2 * SIZE),
    "tools whose spans have no ids": (lambda size: parallel_tools(2 * size, True, False), 1, 2),
    "tools whose requests have no ids": (lambda size: parallel_tools(2 * size, False, True), 1, 2),
    "tools whose ids differ": (lambda size: parallel_tools(2 * size, True, True), 1, 2),
    "wrappers that each hold a call": (wrapped_calls, 1, SIZE // 2),
    "calls recorded twice": (calls_recorded_twice, 1, SIZE // 2),
    "turns": (lambda size: siblings(Kind.OTHER, Kind.AGENT, size), SIZE, SIZE),
    "bare calls": (lambda size: siblings(Kind.OTHER, Kind.LLM, size), SIZE, SIZE),
    "orphans": (lambda size: orphans(size, call_id="run "), SIZE, SIZE),
    "orphans of sub-agents": (lambda size: orphans(size, outer_conversation_id="talk "), SIZE, SIZE),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_a_huge_trace_is_assembled_whole(shape):
    build, turn_count, input_tokens = SHAPES[shape]
    segments = assemble("trace", {each.span_id: each for each in build(SIZE)})
    assert (len(segments), sum(each.usage.input_tokens for each in segments)) == (turn_count, input_tokens)
