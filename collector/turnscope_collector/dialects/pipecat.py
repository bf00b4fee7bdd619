"""Pipecat. One trace is a whole call, whose turns hold spans for speech to text, the model, and text to speech."""

from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.normalised.step import Kind, Step

# A speech-to-speech model has a span for each response in place of `llm`.
_CALLS = ("llm", "llm_response")


def _read(span: Span) -> Step:
    get = span.attributes.get
    if span.name == "turn":
        step = standard.bare_step(span, Kind.WRAPPER)
        # Silence is a turn to Pipecat too.
        step.is_generic = True
    elif span.name == "llm_tool_call":
        step = general.read_as(span, Kind.TOOL, get("tool.arguments"))
        step.tool_name, step.tool_call_id = text(get("tool.function_name")), text(get("tool.call_id"))
    elif span.name in _CALLS or standard.kind_of(span) is Kind.LLM:
        context = [*map(_with_plain_result, listed(jsontext.structured(get("input"))))]
        step = general.read_as(span, Kind.LLM, context or None, get("output", get("text_output")))
        if (seconds := values.amount(get("metrics.ttfb"))) is not None:
            step.time_to_first_chunk_ms = seconds * 1000
    else:
        step = standard.bare_step(span, Kind.OTHER)
    return step


def _with_plain_result(said: Any) -> Any:
    """A tool's result is encoded as JSON even if it is a string."""
    content = mapping(said).get("content")
    is_quoted = type(content) is str and content.startswith('"') and said.get("role") == "tool"
    return {**said, "content": values.decoded(content)} if is_quoted else said


DIALECT = Dialect(
    name="pipecat",
    claims=lambda span: span.origin.scope_name.startswith("pipecat"),
    read=_read,
    advice=advice("use a model that is given text", "give the PipelineTask a conversation_id"),
    content_keys=("transcript", "text_output"),
    session_id=lambda attributes: text(attributes.get("conversation.id")),
)
