"""Writes a trace as nested calls, and sums up the turns that it gives. Most traces tell the story below."""

import json
from itertools import count
from typing import NamedTuple

from msgspec.structs import replace

from tests.support.assembling import batch_of, turns_of
from tests.support.otlp import Trace, logs_request, pairs
from turnscope_collector.decode.protobuf import decode_protobuf

Q, A, MODEL = "When is the ferry?", "At nine.", "gpt-4o"
ARGUMENTS, RESULT = {"pier": "north"}, "09:00"
ASKED = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": Q}]
CALL = {"id": "c1", "type": "function", "function": {"name": "times", "arguments": json.dumps(ARGUMENTS)}}
REQUEST = {"role": "assistant", "content": None, "tool_calls": [CALL]}
TOLD = [*ASKED, REQUEST, {"role": "tool", "tool_call_id": "c1", "content": RESULT}]
REPLY = {"role": "assistant", "content": A}


class Summary(NamedTuple):
    prompt: str | None = Q
    answer: str | None = A
    roles: str = "user assistant"
    calls: int = 1
    tokens: tuple = (14, 6)
    tools: tuple = ()
    model: str | None = MODEL
    conversation: str | None = None
    status: str = "ok"


ONE_CALL = Summary()
LOOP = Summary(roles="user assistant tool assistant", calls=2, tokens=(44, 10), tools=(("times", ARGUMENTS, RESULT),))


class Sketch(NamedTuple):
    name: str
    attributes: dict
    children: tuple
    events: tuple
    logs: tuple
    scope: str | None
    error: str | None
    at: tuple | None


def span(name, attributes=None, *children, events=(), logs=(), scope=None, error=None, at=None):
    """Children follow each other inside it, and inherit its scope. Events and logs are pairs of a name and fields."""
    return Sketch(name, attributes or {}, children, tuple(events), tuple(logs), scope, error, at)


def used(given=14, produced=6, names=("gen_ai.usage.input_tokens", "gen_ai.usage.output_tokens")):
    return dict(zip(names, (given, produced), strict=True))


def chat(given=ASKED, reply=REPLY, tokens=(14, 6), more=None, *children, **options):
    attributes = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": MODEL,
        "gen_ai.input.messages": given,
        "gen_ai.output.messages": reply and [reply],
        **(used(*tokens) if tokens else {}),
    }
    return span("chat", attributes | (more or {}), *children, **options)


def tool(more=None, *children, **options):
    attributes = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "times",
        "gen_ai.tool.call.id": "c1",
        "gen_ai.tool.call.arguments": ARGUMENTS,
        "gen_ai.tool.call.result": RESULT,
    }
    return span("execute_tool times", attributes | (more or {}), *children, **options)


def agent(*children, more=None, **options):
    attributes = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "guide"}
    return span("invoke_agent guide", attributes | (more or {}), *children, **options)


TOOL = tool()


def loop(call=chat, between=TOOL):
    """`call` makes a model span of what it was given, its reply and its tokens."""
    return call(ASKED, REQUEST, (14, 6)), *filter(None, [between]), call(TOLD, REPLY, (30, 4))


def turns_in(*roots):
    """Lists and dicts are sent as JSON text, and tuples as arrays."""
    trace, clock, by_scope, logs = Trace(), count(), {}, []

    def add(sketch, parent, scope):
        label, scope = str(start := next(clock)), sketch.scope or scope
        for child in sketch.children:
            add(child, label, scope)
        at = sketch.at or (start, next(clock))
        made = trace.span(label, parent, at, _encoded(sketch.attributes), sketch.name, sketch.error)
        for name, fields in sketch.events:
            made.events.add(name=name, attributes=pairs(_encoded(fields)))
        for number, (name, body) in enumerate(sketch.logs):
            logs.append(trace.log(label, start + number / 100, body, event_name=name))
        by_scope.setdefault(scope, []).append(made)

    for root in roots:
        add(root, None, "acme")
    return turns_of(replace(batch_of(**by_scope), logs=decode_protobuf(logs_request(logs), "logs").logs))


def summary(turn):
    steps = [placed.step for placed in turn.steps]
    return Summary(
        turn.user_text,
        turn.assistant_text,
        " ".join(placed.message.role for placed in turn.messages),
        sum(step.kind == "llm" for step in steps),
        turn.usage[:2],
        tuple((step.tool_name, step.arguments, step.result) for step in steps if step.kind == "tool"),
        turn.model,
        turn.conversation_id,
        turn.status,
    )


def _encoded(attributes):
    encoders = {list: json.dumps, dict: json.dumps, tuple: list}
    return {
        key: encoders.get(type(value), lambda same: same)(value)
        for key, value in attributes.items()
        if value is not None
    }
