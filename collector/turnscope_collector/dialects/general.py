"""Reads the spans that no dialect claims: by the conventions, then by the words of keys and the shapes of values.

A guess must not make a turn of an ordinary span. So a model call needs a model, tokens or messages to show for it,
and a guessed run or tool is generic: it counts only together with a step that is certain.
"""

from itertools import chain
from typing import Any

from turnscope_collector.decode.records import Attributes, Span
from turnscope_collector.dialects import standard, values
from turnscope_collector.dialects.common import events, exchange, messages, shapes, spellings, usage
from turnscope_collector.dialects.common.guesses import Guesses, is_id_or_status, names_a_call
from turnscope_collector.dialects.dialect import Dialect
from turnscope_collector.normalised.message import ASSISTANT
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step, bare_tool_name
from turnscope_schemas import attributes as names

_TELLING_FIELDS = frozenset(("kind", "input", "output", "tool_name", "output_tokens", "usage"))
_CONVENTIONAL_KEYS = frozenset(
    (
        *[value for name, value in vars(names).items() if name.isupper() and type(value) is str],
        "gen_ai.system",
        "gen_ai.usage.cache_creation.input_tokens",
        "gen_ai.usage.total_tokens",
    )
)


def read(span: Span) -> Step:
    span = events.in_attribute(span) if events.LIST in span.attributes else span
    kind = standard.kind_of(span)
    if not span.events and _needs_no_guess(span.attributes, kind):
        step = _named(span, standard.read_as(span, kind))
    elif kind is Kind.OTHER:
        step = _read_unknown(span, Guesses(span))
    else:
        guesses = Guesses(span)
        if kind is Kind.LLM and any(key != names.OPERATION for key in guesses.keys.get("kind", ())):
            # A producer's own name for the kind of span says more than the conventions' that it was mapped to.
            kind = guesses.declared_kind() or kind
        step = _read(span, kind, guesses)
    if step.kind is Kind.LLM and names.OPERATION not in span.attributes:
        step.is_guessed = not names_a_call(span.name) and Guesses(span).declared_kind() is None
    return step


def _read_unknown(span: Span, guesses: Guesses) -> Step:
    is_telling = not (guesses.keys.keys().isdisjoint(_TELLING_FIELDS) or standard.is_session(span.name))
    step = _read(span, guesses.kind() if is_telling else Kind.OTHER, guesses)
    if step.kind is Kind.LLM:
        only_prepares_a_request = step.usage == NO_USAGE and any(said.role != ASSISTANT for said in step.outputs)
        kind = Kind.OTHER if only_prepares_a_request else standard.kind_of_model(step.model)
        return step if kind is Kind.LLM else _read(span, kind, guesses)
    has_talked = step.kind is Kind.AGENT and bool(step.inputs and step.outputs)
    has_used_a_model = bool(step.model and step.usage.output_tokens is not None)
    step.is_generic = step.kind is not Kind.OTHER and not (has_talked or has_used_a_model)
    return step


def read_as(span: Span, kind: Kind, given: Any = None, produced: Any = None) -> Step:
    """For a dialect that knows a span's kind, and perhaps where its input and output are, but not their shape."""
    return _read(span, kind, Guesses(span), given, produced)


def completed(span: Span, step: Step) -> Step:
    """For a dialect whose marks others borrow: a model call gets what the dialect did not find, by guessing."""
    if step.kind is Kind.LLM and not (step.inputs and (step.outputs or step.error) and step.model):
        guessed = read_as(span, Kind.LLM)
        step.inputs, step.outputs = step.inputs or guessed.inputs, step.outputs or guessed.outputs
        step.model, step.usage = step.model or guessed.model, step.usage.completed(guessed.usage)
    return step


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
        if type(value := attributes[key]) in (str, int) and value and not _is_of_the_system(key, value):
            return values.text(values.decoded(value))
    return values.session_id(values.json_mapping(attributes["metadata"])) if "metadata" in attributes else None


def _is_of_the_system(key: str, value: str | int) -> bool:
    """The operating system has threads too, and numbers them."""
    said = spellings.words(key)
    return said.endswith("thread id") and (type(value) is int or (said == "thread id" and str(value).isdigit()))


def _needs_no_guess(attributes: Attributes, kind: Kind) -> bool:
    """Most spans either follow the conventions or have nothing to do with models, and those must stay cheap."""
    found = spellings.fields(attributes)
    if kind is Kind.OTHER:
        return _TELLING_FIELDS.isdisjoint(found)
    return _CONVENTIONAL_KEYS.issuperset(chain.from_iterable(found.values()))


def _named(span: Span, step: Step) -> Step:
    step.session_id = step.session_id and values.unquoted(step.session_id)
    if step.kind is Kind.TOOL and span.name != "execute_tool":
        step.tool_name = step.tool_name or bare_tool_name(span.name) or None
    elif step.kind is Kind.AGENT and span.name != "invoke_agent":
        step.agent_name = step.agent_name or span.name or None
    return step


def _read(span: Span, kind: Kind, guesses: Guesses, given: Any = None, produced: Any = None) -> Step:
    step = standard.read_as(span, kind)
    if kind is Kind.OTHER:
        return _named(span, step)
    if kind is Kind.TOOL:
        step.tool_name = step.tool_name or guesses.name("tool_name")
        step.tool_call_id = step.tool_call_id or guesses.name("tool_call_id")
    else:
        _read_details(span, guesses, step)
    if given is None and not step.inputs:
        given = _unless_noise(kind, guesses.content("input", shapes.request))
    if produced is None and not step.outputs:
        produced = next(iter(guesses.all("documents")), None) or guesses.content("output", shapes.response)
        produced = _unless_noise(kind, produced)
        if kind is Kind.LLM and (calls := guesses.all("tool_calls")) and not shapes.response(produced).messages:
            produced = {"role": "assistant", "content": produced or "", "tool_calls": values.structure(calls[0])}
    exchange.fill(step, given, produced)
    content = tuple(key for field in spellings.CONTENT_FIELDS for key in guesses.keys.get(field, ()))
    if content and kind is not Kind.TOOL:
        lists = tuple(key for key in content if key.endswith("."))
        step.attributes = {k: v for k, v in span.attributes.items() if k not in content and not k.startswith(lists)}
    return _named(span, step)


def _unless_noise(kind: Kind, value: Any) -> Any:
    """If a run's prompt or answer really was an id or a word like "done", its model calls have that too."""
    return None if kind in (Kind.AGENT, Kind.WRAPPER) and is_id_or_status(value) else value


def _read_details(span: Span, guesses: Guesses, step: Step) -> None:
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


DIALECT = Dialect(
    name="genai",
    claims=lambda span: True,
    read=read,
    advice=standard.ADVICE,
    content_keys=standard.CONTENT_KEYS,
    session_id=session_id,
    advised_scopes=("opentelemetry.",),
)
