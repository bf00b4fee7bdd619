"""Finds the dialect of a span and reads it."""

from collections.abc import Sequence
from functools import lru_cache

from turnscope_collector.decode.records import Attributes, Log, Span
from turnscope_collector.dialects import (
    agent_framework,
    claude_agent_sdk,
    crewai,
    dspy,
    general,
    genkit,
    google_adk,
    haystack,
    langfuse,
    langsmith,
    litellm,
    livekit,
    llamaindex,
    logfire,
    mastra,
    mlflow,
    monocle,
    notices,
    openinference,
    openlit,
    openllmetry,
    otel_openai,
    pipecat,
    pydantic_ai,
    semantic_kernel,
    smolagents,
    spring_ai,
    standard,
    strands,
    vercel,
    weave,
)
from turnscope_collector.dialects.assistants import registry as assistants
from turnscope_collector.dialects.common import events, limits, unread
from turnscope_collector.dialects.common.billing import read_billing
from turnscope_collector.dialects.common.tidying import tidy
from turnscope_collector.dialects.dialect import GENERAL_ADVICE, Dialect
from turnscope_collector.dialects.evaluation.registry import read_evaluation
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas.attributes import CONVERSATION_ID, SESSION_ID

DIALECTS = (
    assistants.DIALECT,
    logfire.DIALECT,
    pydantic_ai.DIALECT,
    weave.DIALECT,
    weave.OWN_DIALECT,
    vercel.DIALECT,
    strands.DIALECT,
    agent_framework.DIALECT,
    otel_openai.DIALECT,
    google_adk.DIALECT,
    llamaindex.DIALECT,
    crewai.DIALECT,
    smolagents.DIALECT,
    dspy.DIALECT,
    claude_agent_sdk.DIALECT,
    haystack.OPENINFERENCE_DIALECT,
    openinference.DIALECT,
    haystack.DIALECT,
    langfuse.DIALECT,
    langsmith.DIALECT,
    mlflow.DIALECT,
    monocle.DIALECT,
    genkit.DIALECT,
    mastra.DIALECT,
    spring_ai.DIALECT,
    semantic_kernel.DIALECT,
    livekit.DIALECT,
    pipecat.DIALECT,
    openlit.DIALECT,
    litellm.DIALECT,
    openllmetry.DIALECT,
    general.DIALECT,
)
"""The first that claims a span reads it. Frameworks come before the instrumentations that may add to their spans."""

_SESSION_READERS = tuple({dialect.session_id: None for dialect in DIALECTS})
_CONTENT_PREFIXES = tuple(f"{key}." for dialect in DIALECTS for key in dialect.content_keys)


@lru_cache(4096)
def is_content(key: str) -> bool:
    """Whether an attribute of a span, an event or a log record holds what was said, in any dialect."""
    return f"{key}.".startswith(_CONTENT_PREFIXES)


def stated_conversation_id(attributes: Attributes, conversation_attribute: str | None = None) -> str | None:
    """The conversation that a span or a log record names by itself, in any dialect."""
    names = filter(None, (conversation_attribute, CONVERSATION_ID, SESSION_ID))
    ids = [text(attributes.get(name)) for name in names] + [read(attributes) for read in _SESSION_READERS]
    return next(filter(None, ids), None)


def read_step(span: Span, logs: Sequence[Log] = (), conversation_attribute: str | None = None) -> Step:
    """Never raises: a span that its dialect cannot read keeps its place in the trace, and says why in `problem`."""
    try:
        for dialect in DIALECTS:
            if dialect.claims(span):
                break
        step = dialect.read(events.with_content(span, logs) if logs or span.events else span)
        if not (dialect.is_verbatim or step.is_imported):
            tidy(step)
        step.session_id = step.session_id or dialect.session_id(span.attributes)
        if step.model or step.kind is Kind.LLM:
            step.billing = step.billing or read_billing(span.attributes)
        step.evaluation = read_evaluation(span, step.kind)
    except Exception as error:
        step = standard.bare_step(span, Kind.OTHER)
        step.problem = f"the {dialect.name} dialect could not read it: {type(error).__name__}: {error}"
    step.producer = dialect.name
    if dialect is not assistants.DIALECT:
        _add_hints(span, step, dialect)
    if dialect is logfire.DIALECT and (begun := notices.announced_by_span(span)):
        step.announces = read_step(begun, (), conversation_attribute)
    if step.kind is not Kind.TOOL:
        attributes = span.attributes if step.attributes is None else step.attributes
        step.attributes = {key: value for key, value in attributes.items() if not is_content(key)}
    if conversation_attribute:
        own = text(span.attributes.get(conversation_attribute))
        step.chosen_conversation_id = own or text(span.origin.resource.get(conversation_attribute))
    return step


def read_notice(log: Log, step_id: str, conversation_attribute: str | None = None) -> Step | None:
    """A step of no kind that carries the notice, if the record is one."""
    if not (begun := notices.announced_by_log(log)):
        return None
    step, at = read_step(begun, (), conversation_attribute), begun.start_ns
    return Step(kind=Kind.OTHER, span_id=step_id, parent_span_id=begun.span_id, start_ns=at, end_ns=at, announces=step)


def _add_hints(span: Span, step: Step, dialect: Dialect) -> None:
    step.advice = dialect.advice if span.origin.scope_name.startswith(dialect.advised_scopes) else GENERAL_ADVICE
    if step.kind is not Kind.OTHER:
        step.hints = limits.hints(span, step)
    if step.kind is Kind.OTHER or step.is_generic:
        step.why_no_turn = unread.why_no_turn(span, step)
    elif step.kind in (Kind.LLM, Kind.AGENT):
        step.why_no_words = unread.why_no_words(span, step)
