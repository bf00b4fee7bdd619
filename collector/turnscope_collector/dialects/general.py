"""Reads the spans that no dialect claims: by the conventions, then by the words of keys and the shapes of values.

A guess must not make a turn of an ordinary span. So a model call needs a model, tokens or messages to show for it,
and a guessed run or tool is generic: it counts only together with a step that is certain.
"""

import re
from collections.abc import Callable
from functools import lru_cache
from itertools import chain
from typing import Any

from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import standard, values
from turnscope_collector.dialects.common import exchange, flattened, messages, shapes, spellings, usage
from turnscope_collector.dialects.common.spellings import PLUMBING
from turnscope_collector.dialects.dialect import Dialect
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step
from turnscope_schemas import attributes as names

_DECLARED = [
    (kind, re.compile(rf"\b(?:{ending})$"))
    for kind, ending in (
        (Kind.OTHER, r"create agent|session|conversation|prompt|stt|tts"),
        (Kind.EMBEDDING, r"a?embed(der|dings?| many)?"),
        (Kind.RETRIEVAL, r"retriev(er?|al)"),
        (Kind.TOOL, r"tool( (call|invocation|execution|use|run))?|function call"),
        (Kind.LLM, r"llm( call| request)?|generation|inference|model|a?completions?|chat|do (generate|stream)"),
        (Kind.AGENT, r"agent( run| call| turn)?|agentic invocation"),
        (Kind.WRAPPER, r"chain|workflow|pipeline|flow|graph|agentic request"),
    )
]
_TELLING_FIELDS = frozenset(("kind", "input", "output", "tool_name", "output_tokens", "usage"))
_CONVENTIONAL_KEYS = frozenset(
    (
        *[value for name, value in vars(names).items() if name.isupper() and type(value) is str],
        "gen_ai.system",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.total_tokens",
    )
)


class _Guesses:
    """A span's attributes and those of its events, by what their keys suggest."""

    def __init__(self, span: Span) -> None:
        self.attributes = span.attributes
        if span.events:
            self.attributes = _of_events(span) | span.attributes
        self.keys = spellings.fields(self.attributes)

    def all(self, field: str) -> list[Any]:
        found = [
            flattened.nested(self.attributes, key) if key.endswith(".") else self.attributes[key]
            for key in self.keys.get(field, ())
        ]
        return [value for value in found if value and type(value) in (str, list, dict)]

    def name(self, field: str) -> str | None:
        found = (values.listed(values.decoded(value))[:1] for value in self.all(field))
        return next((each[0] for each in found if each and type(each[0]) is str), None)

    def content(self, field: str, find: Callable[[Any], shapes.Found]) -> Any:
        """The likeliest value that holds messages, else the likeliest."""
        found = [shapes.unwrapped(value) for value in self.all(field)]
        holding = (value for value in found if len(found) == 1 or any(map(_has_body, find(value).messages)))
        return next(holding, found[0] if found else None)

    def model_in_settings(self) -> str | None:
        settings = (values.json_mapping(value) for value in self.all("settings"))
        return next(filter(None, (values.text(each.get("model") or each.get("model_name")) for each in settings)), None)

    def declared_kind(self) -> Kind | None:
        for value in self.all("kind"):
            if kind := _kind_named(values.text(value) or ""):
                return kind
        return None


@lru_cache(1024)
def _kind_named(name: str) -> Kind | None:
    # An operation's name may be followed by that of its agent or its model.
    for said in map(spellings.words, (name.partition(" ")[0], name)):
        if kind := next((kind for kind, pattern in _DECLARED if pattern.search(said)), None):
            return kind
    return None


def _has_body(raw: Any) -> bool:
    return type(raw) is not dict or not raw.keys() <= {"role", "name"}


def read(span: Span) -> Step:
    kind = standard.kind_of(span)
    if not span.events and _needs_no_guess(span.attributes, kind):
        return _named(span, standard.read_as(span, kind))
    guesses = _Guesses(span)
    is_guessed = kind is Kind.OTHER
    if is_guessed and not (guesses.keys.keys().isdisjoint(_TELLING_FIELDS) or standard.is_session(span.name)):
        kind = _guessed_kind(guesses)
    elif kind is Kind.LLM and len(guesses.keys.get("kind", ())) > (names.OPERATION in span.attributes):
        # A producer's own name for the kind of span says more than the conventions' that it was mapped to.
        kind = guesses.declared_kind() or kind
    step = _read(span, kind, guesses)
    if is_guessed and kind is Kind.LLM and step.usage == NO_USAGE and any(s.role != ASSISTANT for s in step.outputs):
        # It only prepares a request.
        return standard.bare_step(span, Kind.OTHER)
    has_talked = kind is Kind.AGENT and bool(step.inputs and step.outputs)
    has_used_a_model = bool(step.model and step.usage.output_tokens is not None)
    step.is_generic |= is_guessed and kind not in (Kind.LLM, Kind.OTHER) and not (has_talked or has_used_a_model)
    return step


def read_as(span: Span, kind: Kind, given: Any = None, produced: Any = None) -> Step:
    """For a dialect that knows a span's kind, and perhaps where its input and output are, but not their shape."""
    return _read(span, kind, _Guesses(span), given, produced)


def read_function(span: Span, kind: Kind, given: Any = None, produced: Any = None) -> Step:
    """As `read_as`, for a tracer that puts a span round any function, with or without a model in it."""
    step = read_as(
        span, Kind.OTHER if kind is Kind.WRAPPER and standard.is_session(span.name) else kind, given, produced
    )
    if step.kind is Kind.WRAPPER:
        step.is_generic, step.agent_name = True, step.agent_name or span.name or None
    return step


def session_id(attributes: Attributes) -> str | None:
    for key in spellings.fields(attributes).get("session_id", ()):
        # A thread id that is a number is the operating system's.
        if type(value := attributes[key]) is str and value:
            return values.text(values.decoded(value))
    return values.session_id(values.json_mapping(attributes["metadata"])) if "metadata" in attributes else None


def _needs_no_guess(attributes: Attributes, kind: Kind) -> bool:
    """Most spans either follow the conventions or have nothing to do with models, and those must stay cheap."""
    found = spellings.fields(attributes)
    if kind is Kind.OTHER:
        return _TELLING_FIELDS.isdisjoint(found)
    return _CONVENTIONAL_KEYS.issuperset(chain.from_iterable(found.values()))


def _named(span: Span, step: Step) -> Step:
    step.session_id = step.session_id and values.unquoted(step.session_id)
    if step.kind is Kind.TOOL:
        step.tool_name = step.tool_name or span.name or None
    elif step.kind is Kind.AGENT and span.name != "invoke_agent":
        step.agent_name = step.agent_name or span.name or None
    return step


def _guessed_kind(guesses: _Guesses) -> Kind:
    declared = guesses.declared_kind()
    if declared is Kind.OTHER:
        return Kind.LLM if guesses.name("model") and "output_tokens" in guesses.keys else declared
    if declared and declared is not Kind.LLM:
        return declared
    if _is_model_call(guesses, is_declared=declared is Kind.LLM):
        return Kind.LLM
    if PLUMBING in guesses.keys:
        return Kind.OTHER
    if guesses.name("tool_name"):
        return Kind.TOOL
    return Kind.WRAPPER if guesses.all("input") and guesses.all("output") else Kind.OTHER


def _is_model_call(guesses: _Guesses, is_declared: bool) -> bool:
    request = shapes.request(guesses.content("input", shapes.request))
    response = shapes.response(guesses.content("output", shapes.response))
    has_model = bool(guesses.name("model") or shapes.model(request.envelope) or shapes.model(response.envelope))
    counts = usage.from_attributes(guesses.attributes).completed(usage.in_response(response.envelope))
    has_tokens = counts.output_tokens is not None
    has_messages = bool(request.messages or response.messages)
    if has_tokens and (has_model or guesses.model_in_settings()):
        # The response of a web server may quote the usage of the calls beneath it, or of another service.
        return PLUMBING not in guesses.keys or "output_tokens" in guesses.keys or "usage" in guesses.keys
    if is_declared:
        # A database layer has models too, and their names are plain words.
        return has_tokens or has_messages or (has_model and not (guesses.name("model") or "").isalpha())
    # A web server's span may hold the chat request that it was sent.
    return has_model and has_messages and PLUMBING not in guesses.keys


def _read(span: Span, kind: Kind, guesses: _Guesses, given: Any = None, produced: Any = None) -> Step:
    step = standard.read_as(span, kind)
    if kind is Kind.OTHER:
        return _named(span, step)
    if kind is Kind.TOOL:
        step.tool_name = step.tool_name or guesses.name("tool_name")
        step.tool_call_id = step.tool_call_id or guesses.name("tool_call_id")
    else:
        _read_details(span, guesses, step)
    if given is None and not step.inputs:
        given = guesses.content("input", shapes.request)
    if produced is None and not step.outputs:
        produced = next(iter(guesses.all("documents")), None) or guesses.content("output", shapes.response)
        if kind is Kind.LLM and (calls := guesses.all("tool_calls")) and not shapes.response(produced).messages:
            produced = {"role": "assistant", "content": produced or "", "tool_calls": values.structure(calls[0])}
    exchange.fill(step, given, produced)
    content = tuple(key for field in spellings.CONTENT_FIELDS for key in guesses.keys.get(field, ()))
    if content and kind is not Kind.TOOL:
        lists = tuple(key for key in content if key.endswith("."))
        step.attributes = {k: v for k, v in span.attributes.items() if k not in content and not k.startswith(lists)}
    return _named(span, step)


def _read_details(span: Span, guesses: _Guesses, step: Step) -> None:
    step.model = step.model or guesses.name("model") or guesses.model_in_settings()
    step.provider = step.provider or guesses.name("provider")
    step.agent_name = step.agent_name or guesses.name("agent_name")
    if span.events and step.usage == NO_USAGE:
        step.usage = usage.from_attributes(guesses.attributes, step.model)
    if step.kind is Kind.LLM:
        step.response_id = step.response_id or guesses.name("response_id")
        step.finish_reason = step.finish_reason or guesses.name("finish_reason")
        step.instructions = step.instructions or messages.instructions(next(iter(guesses.all("instructions")), None))
        step.tool_definitions = step.tool_definitions or messages.tool_definitions(
            next(iter(guesses.all("tools")), None)
        )


def _of_events(span: Span) -> Attributes:
    """An event's name says what its `content` or `value` is."""
    return {
        key if spellings.spelling(key) else f"{event.name}.{key}": value
        for event in span.events
        for key, value in event.attributes.items()
    }


DIALECT = Dialect(
    name="genai",
    claims=lambda span: True,
    read=read,
    advice=standard.ADVICE,
    content_keys=standard.CONTENT_KEYS,
    session_id=session_id,
    advised_scopes=("opentelemetry.",),
)
