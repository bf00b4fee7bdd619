"""Content that travels beside a span, in its events or in log records, put where the conventions have it on a span."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from turnscope_collector.decode.records import Attributes, Event, Log, Span
from turnscope_collector.dialects.values import json_mapping, listed, mapping, structure, text
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_schemas import attributes as names

EVENT_NAME = "event.name"
CHOICE = "gen_ai.choice"
LIST = "events"
_JSON_BODY = "gen_ai.event.content"
CONTENT_KEYS = (_JSON_BODY, "content", "message", "tool_calls")

# These hold attributes that might as well be on the span. The last two are from before version 1.28.
_ATTRIBUTE_EVENTS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")
_LISTS = (names.INPUT_MESSAGES, names.OUTPUT_MESSAGES)
_CHUNK, _CHUNK_TEXT = "gen_ai.content.completion.chunk", "gen_ai.completion.chunk"
_ROLE_IN_NAME = re.compile(r"(system|user|assistant|tool)[._ ]message$")
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "developer", "user", "assistant", "tool")}


def with_content(span: Span, logs: Sequence[Log]) -> Span:
    """The span's own attributes win, since an event may only repeat them."""
    if unpacked := [event for log in logs for event in _packed_events(log)]:
        span = replace(span, events=span.events + unpacked)
    records = [(event.name, event.attributes, None) for event in span.events]
    records += [(_name(log), log.attributes, log.body) for log in logs]
    added: Attributes = {}
    pieces: Attributes = {}
    bodies, streamed = [], []
    operation = span.attributes.get(names.OPERATION)
    for name, attributes, body in records:
        if name in _ATTRIBUTE_EVENTS:
            details = json_mapping(body) | attributes
            # A record that is written when a stream ends may name the span that was current then, such as an agent's.
            if operation is None or details.get(names.OPERATION, operation) == operation:
                added |= details
        elif (key := next((key for key in _LISTS if key == name or key in attributes), None)) and name != CHOICE:
            pieces.setdefault(key, []).extend(listed(structure(attributes.get(key) or attributes.get(_JSON_BODY))))
        elif name in _ROLES or name == CHOICE:
            bodies.append((name, json_mapping(body or attributes.get(_JSON_BODY)) or _loose_body(attributes, body)))
        elif role := _role_of(name, attributes):
            bodies.append((f"gen_ai.{role}.message", attributes))
        elif name == _CHUNK:
            streamed.append(text(attributes.get(_CHUNK_TEXT)) or "")
    if streamed and not any(name == CHOICE for name, _ in bodies):
        added.setdefault("gen_ai.completion", "".join(streamed))
    added = message_attributes(bodies) | pieces | added
    others = [_as_event(log) for log in logs if _name(log) and not _name(log).startswith("gen_ai.")]
    if others and not unpacked:
        span = replace(span, events=span.events + others)
    return replace(span, attributes=added | span.attributes) if added else span


def message_attributes(events: Iterable[tuple[str | None, dict[str, Any]]]) -> Attributes:
    """Gathers events that hold one message each, given by name and body."""
    gathered: Attributes = {}
    for name, body in events:
        if name == CHOICE:
            said = body.get("message")
            reply = said if type(said) is dict else {**body, "content": body.get("content", said)}
            reason = body.get("finish_reason")
            gathered.setdefault(names.OUTPUT_MESSAGES, []).append({"role": ASSISTANT, "finish_reason": reason, **reply})
        elif name in _ROLES:
            gathered.setdefault(names.INPUT_MESSAGES, []).append({"role": _ROLES[name], **body})
    given = gathered.get(names.INPUT_MESSAGES, ())
    if names.OUTPUT_MESSAGES not in gathered and len(given) > 1 and given[-1]["role"] == ASSISTANT:
        # Some producers send the reply as they send the messages before it.
        gathered[names.OUTPUT_MESSAGES] = [given.pop()]
    return gathered


def in_attribute(span: Span) -> Span:
    """Logfire, and others after it, put the events in a list in one attribute."""
    listed_events = map(mapping, listed(structure(span.attributes[LIST])))
    found = message_attributes((text(event.get(EVENT_NAME)), event) for event in listed_events)
    return replace(span, attributes=found | span.attributes)


def _role_of(name: str, attributes: Attributes) -> str | None:
    """Of an event that holds one message, though not under the conventions' name."""
    if "content" not in attributes:
        return None
    return text(attributes.get("role")) or (named[1] if (named := _ROLE_IN_NAME.search(name)) else None)


def _name(log: Log) -> str:
    return text(log.attributes.get(EVENT_NAME)) or log.event_name


def _packed_events(log: Log) -> Iterator[Event]:
    """AWS's distribution moves all of a span's messages to one log record, as its input and its output."""
    for side in ("input", "output"):
        for said in map(mapping, listed(mapping(mapping(log.body).get(side)).get("messages"))):
            name = CHOICE if side == "output" else f"gen_ai.{said.get('role')}.message"
            yield Event(name, log.order[0], mapping(said.get("content")) or said)


def _as_event(log: Log) -> Event:
    return Event(_name(log), log.order[0], json_mapping(log.body) | log.attributes)


def _loose_body(attributes: Attributes, body: Any) -> dict[str, Any]:
    return {"content": body} if body and type(body) is str and body != "{}" else attributes
