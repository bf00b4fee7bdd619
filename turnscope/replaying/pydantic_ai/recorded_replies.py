"""Answers each request with the recorded reply, as long as the request is the recorded one."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

from pydantic import JsonValue
from pydantic_ai.messages import ModelMessage, ModelMessagesTypeAdapter, ModelResponse
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.settings import ModelSettings
from pydantic_core import from_json, to_json

from turnscope.recording.capture import own_provider
from turnscope.replaying.cases import Case
from turnscope.replaying.differences import Clean, MessageLike, Request, first_difference
from turnscope.replaying.outcomes import DivergedError, RecordedError
from turnscope_reader.exports.openai import chat_tool
from turnscope_reader.exports.pydantic_ai.messages import reply_facts
from turnscope_reader.exports.pydantic_ai.parts import Json, reply_parts
from turnscope_reader.exports.pydantic_ai.reported_history import ReportedMessage, is_pydantic_ai
from turnscope_reader.formatting import plural
from turnscope_reader.transcript.context import tools_of
from turnscope_reader.transcript.rows import span_key
from turnscope_reader.transcript.values import structure
from turnscope_schemas.pydantic_ai import REQUEST_PARAMETERS
from turnscope_schemas.records import LlmCall

_REWRITTEN = ("title", "additionalProperties", "$schema")


@cache
def instrumentation() -> InstrumentationSettings:
    return InstrumentationSettings(tracer_provider=own_provider())


class RecordedReplies:
    def __init__(self, case: Case, clean: Clean) -> None:
        self._case = case
        self._clean = clean
        self._calls = [step for step in case.rows.steps if isinstance(step, LlmCall)]
        self._unused = list(self._calls)

    def reply(
        self,
        sub_agent: str | None,
        model: Model,
        messages: list[ModelMessage],
        settings: ModelSettings | None,
        parameters: ModelRequestParameters,
    ) -> ModelResponse:
        """Sub-agents may run side by side, so theirs are matched by what they ask and not by order."""
        waiting = [call for call in self._unused if bool(call.depth) == (sub_agent is not None)]
        named = [call for call in waiting if call.agent_name == sub_agent]
        if not (candidates := waiting[:1] if sub_agent is None else named or waiting):
            raise DivergedError(f"{sub_agent or 'the agent'} made an LLM call that the recording does not have")
        _, prepared = model.prepare_request(settings, parameters)
        told = from_json(to_json(instrumentation().messages_to_otel_messages(messages)))
        sent = list(map(ReportedMessage.model_validate, told))
        differences = []
        for call in candidates:
            if not (difference := self._difference(call, model, sent, prepared)):
                self._unused.remove(call)
                return self._response(call, model)
            differences.append(difference)
        raise DivergedError(f"at {self._place(candidates[0])}, {differences[0]}")

    def check_all_were_used(self) -> None:
        """A sub-agent's calls are not made if its tool gave the recorded result."""
        if left := [call for call in self._unused if not call.depth]:
            raise DivergedError(f"the run ended before {self._place(left[0])}, with {plural(len(left), 'call')} to go")

    def _place(self, call: LlmCall) -> str:
        own = [each for each in self._calls if each.run_span_id == call.run_span_id or not (each.depth or call.depth)]
        return f"LLM call {own.index(call) + 1} of {call.agent_name or 'the turn'}"

    def _difference(
        self, call: LlmCall, model: Model, sent: Sequence[MessageLike], parameters: ModelRequestParameters
    ) -> str | None:
        context = self._case.contexts.get(span_key(call)) or None
        if context and self._omits_history(call, context):
            sent = sent[max((place + 1 for place, each in enumerate(sent) if each.role == "assistant"), default=0) :]
        instructions = "\n".join(part.content for part in parameters.instruction_parts or ())
        now = _request(_dumped(parameters), instructions, sent)
        told = self._case.attributes_of(call).get(REQUEST_PARAMETERS) if is_pydantic_ai(self._case.turn) else None
        if isinstance(before := structure(told), dict):
            recorded = _request(before, call.system_instructions, context)
        else:
            # Only the list of tools was recorded, if that, and an output tool is one of those.
            defined = [chat_tool(tool)["function"] for tool in tools_of(call).values() if isinstance(tool, dict)]
            tools = _definitions(defined, "parameters") or None
            recorded = Request(tools, None, call.system_instructions, context)
            listed = _dumped(parameters)
            now = now._replace(tools=_definitions([*_offered(listed), *listed["output_tools"]]))
        if call.provider != model.system:
            recorded, now = _for_any_provider(recorded), _for_any_provider(now)
        return first_difference(recorded, now, self._clean)

    def _omits_history(self, call: LlmCall, context: Sequence[MessageLike]) -> bool:
        """Whether the telemetry, or the request itself, left out the history that the call followed."""
        follows = any(each.run_span_id == call.run_span_id for each in self._calls[: self._calls.index(call)])
        follows |= not call.depth and any(each.role == "assistant" for each in self._case.opening.history)
        return follows and not any(message.role == "assistant" for message in context)

    def _response(self, call: LlmCall, model: Model) -> ModelResponse:
        """It has no usage and no id, since nothing was billed and this is not the recorded call."""
        said = [each for each in self._case.rows.messages if each.role == "assistant"]
        parts = [part for message in said if span_key(message) == span_key(call) for part in message.parts]
        if call.error and not parts:
            raise RecordedError(call.error)
        written = {"parts": list(reply_parts(parts, [])), "finish_reason": reply_facts(call)["finish_reason"]}
        about = {"kind": "response", "model_name": model.model_name, "provider_name": model.system}
        [response] = ModelMessagesTypeAdapter.validate_json(to_json([written | about]))
        assert isinstance(response, ModelResponse)
        return response


def _dumped(parameters: ModelRequestParameters) -> Json:
    return {
        "function_tools": list(map(vars, parameters.function_tools)),
        "output_tools": list(map(vars, parameters.output_tools)),
        "native_tools": [{"kind": tool.kind} for tool in parameters.native_tools],
        "output_object": parameters.output_object and vars(parameters.output_object),
        "tool_visibility": parameters.tool_visibility,
    }


def _request(parameters: Json, instructions: str | None, messages: Sequence[MessageLike] | None) -> Request:
    native = {str(tool.get("kind")): None for tool in parameters.get("native_tools") or ()}
    schemas = _definitions(parameters.get("output_tools") or ())
    if output := parameters.get("output_object"):
        schemas = {"": {"parameters": output.get("json_schema")}}
    return Request(_definitions(_offered(parameters)) | native, schemas, instructions, messages)


def _offered(parameters: Json) -> list[Json]:
    visibility = parameters.get("tool_visibility") or {}
    return [tool for tool in parameters.get("function_tools") or () if visibility.get(tool.get("name")) != "withheld"]


def _definitions(tools: Iterable[Any], schema_field: str = "parameters_json_schema") -> dict[str, JsonValue]:
    return {
        str(tool.get("name")): {"description": tool.get("description") or None, "parameters": tool.get(schema_field)}
        for tool in tools
        if isinstance(tool, dict)
    }


def _for_any_provider(request: Request) -> Request:
    """Without the keywords that a schema gains or loses when it is rewritten for one provider."""

    def loosened(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(loosened, value))
        if not isinstance(value, dict):
            return value
        return {key: loosened(each) for key, each in value.items() if key not in _REWRITTEN or isinstance(each, dict)}

    return request._replace(tools=loosened(request.tools), output_schema=loosened(request.output_schema))
