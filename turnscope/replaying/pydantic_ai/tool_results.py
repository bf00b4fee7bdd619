"""Makes a tool do what it did in the recording: return, raise or pause."""

from typing import Any

from pydantic_ai import ApprovalRequired, CallDeferred, DeferredToolResults, ModelRetry, ToolDenied, ToolReturn
from pydantic_ai.exceptions import ToolFailed
from pydantic_ai.messages import ModelMessagesTypeAdapter, UserContent
from pydantic_core import to_json

from turnscope.replaying.cases import Case
from turnscope.replaying.outcomes import DivergedError, RecordedError
from turnscope.replaying.recorded_tools import RecordedCall, RecordedTools
from turnscope_reader.exports.pydantic_ai.parts import Json, ToolRun, prompt_parts, result_part
from turnscope_reader.transcript.values import as_text, structure
from turnscope_schemas import pydantic_ai as own
from turnscope_schemas.parts import Part, ToolResultPart


def play(call: RecordedCall, case: Case) -> Any:
    step, result = call.step, call.result
    attributes = case.attributes_of(step) if step and step.outcome else {}
    if attributes.get(own.FAILURE_STAGE) or (result and as_text(result.response).startswith(own.UNKNOWN_TOOL)):
        raise DivergedError(f"the recording has no result for {call.name}, because it refused the call")
    if step and step.outcome == "deferred":
        raise ApprovalRequired() if attributes.get(own.DEFERRAL) == ApprovalRequired.__name__ else CallDeferred()
    if step and step.error and not result:
        raise ModelRetry(step.result or step.error) if step.outcome == "retry" else RecordedError(step.error)
    if result is None:
        result = ToolResultPart(response=step and (structure(step.result) or step.result))
    if isinstance(outcome := _outcome(call, result), Exception):
        raise outcome
    return ToolReturn(outcome, content=user_content(call.attachments)) if call.attachments else outcome


def resumed_with(tools: RecordedTools) -> DeferredToolResults:
    """The approvals and outside results that the turn was started with."""
    given = DeferredToolResults()
    for call in tools.calls:
        if call.run_span_id is None and call.id and (result := call.result):
            if result.outcome == "denied":
                given.approvals[call.id] = ToolDenied(as_text(result.response))
            elif call.step:
                given.approvals[call.id] = True
            else:
                given.calls[call.id] = _outcome(call, result)
    return given


def user_content(parts: list[Part]) -> str | list[UserContent] | None:
    return next((_loaded(part).content for part in prompt_parts("user", parts, False, [])), None)


def _outcome(call: RecordedCall, result: ToolResultPart) -> Any:
    named = result.model_copy(update={"name": call.name, "id": call.id or ""})
    written = result_part(named, ToolRun(bool(call.step and call.step.error)), is_output=False)
    # An old release's retry is a part of another kind, with no outcome.
    match written.get("outcome", "retried"):
        case "retried":
            return ModelRetry(as_text(written["content"]))
        case "failed":
            return ToolFailed(as_text(written["content"]))
    return _loaded(written).content


def _loaded(part: Json) -> Any:
    """Pydantic AI's own object, with any files in it restored."""
    return ModelMessagesTypeAdapter.validate_json(to_json([{"kind": "request", "parts": [part]}]))[0].parts[0]
