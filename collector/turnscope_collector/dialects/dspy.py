"""DSPy under OpenInference. Modules take and give named fields, which an adapter marks up in the model's text."""

import re
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects import openinference, standard, values
from turnscope_collector.dialects.common import exchange, messages, providers, shapes
from turnscope_collector.dialects.openinference import INPUT, OUTPUT
from turnscope_collector.dialects.values import listed, mapping
from turnscope_collector.normalised.message import ASSISTANT, REASONING, TEXT, USER, Message, Part, message
from turnscope_collector.normalised.step import Kind, Step

_CHAT_MARK = re.compile(r"^\[\[ ## (\w+) ## \]\]", re.MULTILINE)
_XML_MARK = re.compile(r"^<(\w+)>", re.MULTILINE)
_THOUGHTS = ("reasoning", "plan", "rationale", "next_thought")
_BOOKKEEPING = ("completed", "trajectory", "history", "termination_reason", "turn_budget")


def _read(span: Span) -> Step:
    step = openinference.read(span)
    given, produced = openinference.value(span, INPUT), openinference.value(span, OUTPUT)
    if step.kind is Kind.LLM:
        request = mapping(values.structure(mapping(given).get("prompt")))
        if "messages" in request:
            # From 3.5 a call takes and gives one object, and the span has only their reprs.
            step.inputs, step.outputs = None, ()
            exchange.fill(step, request, produced, _MESSAGES)
        step.outputs = tuple(map(_without_markup, step.outputs))
        step.inputs = step.inputs and tuple(map(_as_context, step.inputs))
    elif step.kind is Kind.TOOL:
        step.tool_name = step.tool_name and step.tool_name.removesuffix(".__call__").removesuffix(".acall")
    elif step.kind is Kind.WRAPPER:
        if "Adapter." in span.name:
            return standard.bare_step(span, Kind.OTHER)
        step.agent_name = span.name.rpartition(".")[0] or span.name
        fields = mapping(mapping(given).get("input_args")) or mapping(given)
        step.inputs = exchange.MESSAGES.value(listed(shapes.prompt(fields) or _words(fields))) or None
        outputs = mapping(values.structure(produced))
        if answer := _words(outputs) or _words(outputs, _BOOKKEEPING):
            step.outputs = exchange.MESSAGES.value([answer], ASSISTANT)
    return step


def _words(fields: dict[str, Any], left_out: tuple[str, ...] = _THOUGHTS + _BOOKKEEPING) -> str | None:
    said = {name: jsontext.as_text(value) for name, value in fields.items() if name not in left_out}
    return "\n".join(value if len(said) == 1 else f"{name}: {value}" for name, value in said.items()) or None


def _without_markup(reply: Message) -> Message:
    text = (reply.text or "").strip()
    before, *pieces = (_XML_MARK if text.startswith("<") else _CHAT_MARK).split(text)
    if before or not pieces:
        return reply
    fields = {
        name: value.strip().removesuffix(f"</{name}>").strip()
        for name, value in zip(pieces[::2], pieces[1::2], strict=True)
    }
    parts: list[Part] = [{"type": REASONING, "content": fields[name]} for name in _THOUGHTS if name in fields]
    if tool := fields.pop("next_tool_name", None):
        parts.append(messages.standard_part(providers.tool_call(None, tool, fields.pop("next_tool_args", None))))
    if words := _words(fields):
        parts.append({"type": TEXT, "content": words})
    return message(reply.role, [*parts, *(part for part in reply.parts if part["type"] != TEXT)], reply.finish_reason)


def _as_context(said: Message) -> Message:
    """An agent's reminder of how many turns it has left is not the user's."""
    is_reminder = said.role == USER and (said.text or "").startswith(("<turn_budget>", "[[ ## turn_budget"))
    return message("system", said.parts) if is_reminder else said


def _part(raw: Any) -> Part:
    get = mapping(raw).get
    if get("type") == "tool_call":
        raw = providers.tool_call(get("id"), get("name"), get("input"))
    elif get("type") == "tool_result":
        texts = [values.text(mapping(block).get("text")) for block in listed(get("content"))]
        raw = providers.tool_result(get("id"), get("name"), "\n".join(filter(None, texts)))
    elif get("type") in (TEXT, "thinking"):
        raw = {"type": TEXT if get("type") == TEXT else REASONING, "content": get("text")}
    return messages.standard_part(raw)


_MESSAGES = messages.MessageReader(_part)

DIALECT = openinference.instrumentor("dspy", _read)
