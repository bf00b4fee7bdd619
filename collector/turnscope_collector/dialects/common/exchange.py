"""Fills in a step from what its span was given and what it produced, in any shape. What the step has already stays."""

from collections.abc import Iterable
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.dialects import values
from turnscope_collector.dialects.common import langchain, limits, messages, providers, shapes, usage
from turnscope_collector.dialects.reprs import CLASS
from turnscope_collector.dialects.values import first, listed, mapping, text
from turnscope_collector.normalised.message import ASSISTANT, USER
from turnscope_collector.normalised.step import Kind, Step

MESSAGES = messages.MessageReader(respell=shapes.with_blocks_parsed)

# LangChain makes up an id for a reply that came without one.
_MADE_UP_IDS = ("run-", "lc_")
_DOCUMENT_TEXT = ("content", "page_content", "pageContent", "text", "document")


def fill(step: Step, given: Any, produced: Any, reader: messages.MessageReader = MESSAGES) -> None:
    if given is None and produced is None:
        return
    if step.kind is Kind.LLM:
        _request(step, given, reader)
        _response(step, produced, reader)
    elif step.kind is Kind.TOOL:
        _tool(step, given, produced)
    elif step.kind in (Kind.EMBEDDING, Kind.RETRIEVAL):
        _lookup(step, given, produced)
    elif step.kind is not Kind.OTHER:
        _run(step, given, produced, reader)


def documents(value: Any) -> list[dict[str, Any]]:
    """Each with what it has of `id`, `score`, `content` and `metadata`."""
    value = values.structure(value)
    inside = first(mapping(value), ("documents", "nodes", "results", "output"))
    return [found for raw in listed(inside or value) if (found := _document(values.structure(raw)))]


def _request(step: Step, given: Any, reader: messages.MessageReader) -> None:
    if given is None:
        return
    found, fields = shapes.request(parsed := shapes.parsed(given))
    if not step.inputs:
        words = None if found or type(parsed) is str else shapes.prompt(parsed)
        # What is neither messages nor a request's settings is the prompt itself, which may well be JSON.
        step.inputs = reader.value(found or ([words] if words else [] if shapes.model(fields) else given)) or None
    settings = mapping(fields.get("config")) | fields
    instructions = first(settings, ("system", "instructions", "system_instruction", "systemInstruction", "preamble"))
    step.instructions = step.instructions or messages.instructions(mapping(instructions).get("parts", instructions))
    tools = settings.get("tools") or mapping(settings.get("toolConfig")).get("tools")
    step.tool_definitions = step.tool_definitions or messages.tool_definitions(tools)
    step.model = step.model or shapes.model(fields)
    step.previous_response_id = step.previous_response_id or _name(fields, ("previous_response_id",))


def _response(step: Step, produced: Any, reader: messages.MessageReader) -> None:
    if produced is None:
        return
    found, fields = shapes.response(produced)
    found = found or listed(shapes.completion(fields))
    if not step.outputs:
        # Anything else is the reply itself, which may well be JSON.
        is_list = type(produced) is list or limits.is_cut(produced)
        step.outputs = messages.one_reply(reader.value(found or (produced if is_list else [produced]), ASSISTANT))
    if not found:
        return
    step.model = shapes.model(fields) or step.model
    response_id = _name(fields, ("id", "responseId", "response_id"))
    if response_id and not response_id.startswith(_MADE_UP_IDS):
        step.response_id = step.response_id or response_id
    reasons = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason")
    step.finish_reason = step.finish_reason or _name(fields, reasons)
    step.usage = step.usage.completed(usage.in_response(fields, step.model))


def _run(step: Step, given: Any, produced: Any, reader: messages.MessageReader) -> None:
    given, produced = (None if limits.is_cut(value) else shapes.parsed(value) for value in (given, produced))
    thread = reader.value(shapes.response(produced).messages, ASSISTANT)
    if not step.inputs:
        asked = reader.value(shapes.request(given).messages or listed(shapes.prompt(given)))
        step.inputs = asked or tuple(said for said in thread if said.role == USER)[-1:] or None
    if not step.outputs:
        # A run may return its whole thread, which ends in the answer unless it was interrupted.
        words = None if thread and "raw" not in mapping(produced) else shapes.answer(produced)
        last = reader.value([words], ASSISTANT) if words else thread[-1:]
        step.outputs = tuple(said for said in last if said.role == ASSISTANT and not said.calls_tools)


def _tool(step: Step, given: Any, produced: Any) -> None:
    if step.arguments is None:
        step.arguments = arguments(values.structure(values.decoded(given)))
    if step.result is None:
        result = values.decoded(produced)
        # LangChain's ToolMessage, as `str` prints it.
        if (
            type(result) is str
            and result.startswith("content=")
            and "tool_call_id" in mapping(values.structure(result))
        ):
            result = values.structure(result)
        call_id, result = langchain.tool_output(result["output"] if mapping(result).keys() == {"output"} else result)
        step.tool_call_id, step.result = step.tool_call_id or call_id, providers.plain_result(result)


def arguments(given: Any) -> Any:
    """A tool's arguments, without the `args` and `kwargs` that a decorator puts round them."""
    envelope = mapping(given)
    if not {"args", "kwargs"} <= envelope.keys():
        return envelope["kwargs"] if envelope.keys() == {"kwargs"} else given
    # Positional arguments have no names here. Assembly takes them from the model's request.
    positional = [*listed(envelope["args"]), *mapping(envelope["kwargs"]).values()]
    return envelope["kwargs"] if not envelope["args"] else positional[0] if len(positional) == 1 else positional


def _lookup(step: Step, given: Any, produced: Any) -> None:
    if step.query is None and given is not None:
        said = MESSAGES.value(shapes.request(given).messages)
        step.query = "\n".join(each.text for each in said if each.text) or shapes.prompt(given)
    if step.kind is Kind.RETRIEVAL and step.documents is None and produced is not None:
        step.documents = documents(produced)
    elif step.kind is Kind.EMBEDDING and produced is not None:
        step.usage = step.usage.completed(usage.from_object(values.json_mapping(produced).get("usage")))


def _document(raw: Any) -> dict[str, Any]:
    if type(raw) is not dict:
        return {"content": jsontext.as_text(raw)} if raw else {}
    fields = {key.removeprefix("document."): value for key, value in raw.items() if key != CLASS}
    fields |= mapping(first(fields, ("kwargs", "node", "document")))
    score = first(fields, ("score", "relevance_score", "similarity"))
    found = {
        "id": text(first(fields, ("id", "id_", "doc_id"))),
        "score": score if type(score) in (int, float) else None,
        "content": _name(fields, _DOCUMENT_TEXT),
        "metadata": values.json_mapping(first(fields, ("metadata", "meta"))) or None,
    }
    return {key: value for key, value in found.items() if value is not None} or {"content": jsontext.dumps(raw)}


def _name(fields: dict[str, Any], keys: Iterable[str]) -> str | None:
    return next((fields[key] for key in keys if type(fields.get(key)) is str and fields[key]), None)
