"""LiteLLM's `otel` callback, in the library and in the proxy.

Beneath a span of the application's it makes none for the call. It writes its attributes on the application's, where
each call overwrites the one before, and adds only a span with the provider's raw request and response.
"""

from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import general, standard, values
from turnscope_collector.dialects.common import flattened, messages, providers
from turnscope_collector.dialects.dialect import Dialect, advice
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.message import ASSISTANT, TOOL, message
from turnscope_collector.normalised.step import Kind, Step

_SCOPE, _RAW = "litellm", "raw_gen_ai_request"
_CALL_TYPE, _FUNCTIONS = "llm.request.type", "llm.request.functions"
_OVERWRITTEN = (
    "LiteLLM wrote its calls on a span of yours, where only the last one's figures are left. "
    "Set USE_OTEL_LITELLM_REQUEST_SPAN=true to give each call a span."
)


def _read(span: Span) -> Step:
    if span.name == _RAW:
        return _read_raw(span)
    if _CALL_TYPE not in span.attributes:
        return standard.bare_step(span, Kind.OTHER)
    call_type = text(span.attributes[_CALL_TYPE]) or ""
    if "embedding" in call_type:
        return general.read_as(span, Kind.EMBEDDING)
    is_chat = any(word in call_type for word in ("completion", "responses", "messages", "generate_content", "chat"))
    step = general.read_as(span, Kind.LLM) if is_chat else general.read(span)
    _read_tools(span, step)
    if span.origin.scope_name != _SCOPE:
        step.agent_name = step.agent_name or span.name.removeprefix("invoke_agent ")
        # The raw span of a streamed call has no usage.
        if span.attributes.get("llm.is_streaming") == "True" and step.inputs and step.inputs[-1].role == TOOL:
            step.hints = (_OVERWRITTEN,)
    return step


def _read_tools(span: Span, step: Step) -> None:
    step.tool_definitions = step.tool_definitions or messages.tool_definitions(
        flattened.items(span.attributes, f"{_FUNCTIONS}.")
    )
    # A later call that is written on the same span leaves an earlier one's tool calls there.
    if step.finish_reason in ("stop", "length") or any(reply.calls_tools for reply in step.outputs):
        return
    calls = [
        messages.standard_part(providers.tool_call(None, name, call.get("function_call.arguments")))
        for call in flattened.items(span.attributes, "gen_ai.completion.")
        if (name := call.get("function_call.name"))
    ]
    if calls:
        said = [part for reply in step.outputs for part in reply.parts]
        step.outputs = (message(ASSISTANT, [*said, *calls], step.finish_reason),)


def _read_raw(span: Span) -> Step:
    """The request's and the response's fields are mixed, as `llm.PROVIDER.FIELD`."""
    named = [(key.split(".", 2), value) for key, value in span.attributes.items() if key.startswith("llm.")]
    fields = {name[-1]: values.structure(value) for name, value in named}
    request = {key: fields.pop(key) for key in ("messages", "contents", "input", "system", "tools") if key in fields}
    if not request.keys() & {"messages", "contents"} and "output" not in fields:
        return standard.bare_step(span, Kind.OTHER)
    is_answered = bool(fields.keys() & {"choices", "content", "candidates", "output"})
    step = general.read_as(span, Kind.LLM, request, fields if is_answered else None)
    step.provider = named[0][0][1]
    step.attributes = {key: value for key, value in span.attributes.items() if not key.startswith("llm.")}
    return step


DIALECT = Dialect(
    name="litellm",
    claims=lambda span: span.origin.scope_name == _SCOPE or "litellm.call_id" in span.attributes,
    read=_read,
    advice=advice("leave litellm.turn_off_message_logging off"),
    content_keys=(_FUNCTIONS,),
    session_id=general.session_id,
)
