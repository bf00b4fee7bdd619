"""Puts parts into requests and responses, with the ids, times and usage that the views know."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from turnscope_reader.exports.dialogue import Utterance, own_calls
from turnscope_reader.exports.pydantic_ai import parts
from turnscope_reader.exports.pydantic_ai.parts import Json, ToolRun
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.transcript.lineage import TurnKey, turn_key
from turnscope_reader.transcript.rows import TurnRows
from turnscope_schemas.parts import ToolResultPart
from turnscope_schemas.pydantic_ai import OUTPUT_ACCEPTED, RETRY_PREFIX
from turnscope_schemas.records import LlmCall, ToolCall, Turn

_FINISH_REASONS = {reason: reason for reason in ("stop", "length", "content_filter", "tool_call", "error")}
_FINISH_REASONS |= {"end_turn": "stop", "max_tokens": "length", "tool_calls": "tool_call", "tool_use": "tool_call"}


class MessageWriter:
    def __init__(
        self, attributes_of: SpanAttributes, turns: Sequence[TurnRows], system_prompts: set[str], notes: list[str]
    ) -> None:
        """The views show a system prompt as a call's instructions; `system_prompts` says which texts were prompts."""
        self._notes = notes
        self._system_prompts = system_prompts
        self._start = turns[0].turn.started_at
        self._last_calls = {turn_key(rows.turn): calls[-1] for rows in turns if (calls := own_calls(rows))}
        self._tool_runs = _tool_runs(attributes_of, turns)
        self._output_tools: set[str | None] = set()

    def messages(self, utterances: Sequence[Utterance]) -> list[Json]:
        results = [part for utterance in utterances for part in utterance.parts if isinstance(part, ToolResultPart)]
        self._output_tools = {part.name for part in results if part.response == OUTPUT_ACCEPTED}
        groups: list[list[Utterance]] = []
        for utterance in utterances:
            if not groups or utterance.starts_request or "assistant" in (utterance.role, groups[-1][0].role):
                groups.append([])
            groups[-1].append(utterance)
        messages = [
            self._response(group[0]) if group[0].role == "assistant" else self._request(group, before, after)
            for before, group, after in zip([[], *groups], groups, [*groups[1:], []], strict=False)
        ]
        return [message for message in messages if message["parts"] or message["kind"] == "response"]

    def _request(self, group: list[Utterance], before: list[Utterance], after: list[Utterance]) -> Json:
        # As in Pydantic AI, a request that was merged from several runs belongs to none.
        spoken = [utterance for utterance in group if utterance.role != "system"] or group
        turn = spoken[0].turn if all(utterance.turn is spoken[0].turn for utterance in spoken) else None
        answering = after[0].call if after else None
        if not answering and turn and turn.status == "error":
            answering = self._last_calls.get(turn_key(turn))
        follows_reply = bool(turn and before and before[0].turn is turn)
        if follows_reply and turn:
            moment = answering.started_at if answering else turn.ended_at
        else:
            moment = last.started_at if (last := group[-1].turn) else self._start
        stamp = {"timestamp": _time(moment)}
        instructions = answering.system_instructions if answering else None
        return {
            "parts": [part | stamp for utterance in group for part in self._request_parts(utterance, follows_reply)],
            **stamp,
            "instructions": None if instructions in self._system_prompts else instructions,
            "kind": "request",
            **_ids(turn),
        }

    def _request_parts(self, utterance: Utterance, follows_reply: bool) -> Iterator[Json]:
        if not isinstance(result := utterance.parts[0], ToolResultPart):
            yield from parts.prompt_parts(utterance.role, utterance.parts, follows_reply, self._notes)
            return
        run = self._tool_runs.get((turn_key(utterance.turn) if utterance.turn else None, result.id), ToolRun())
        yield self._with_tool_kind(parts.result_part(result, run, result.name in self._output_tools))

    def _response(self, reply: Utterance) -> Json:
        written = list(map(self._with_tool_kind, parts.reply_parts(reply.parts, self._notes)))
        moment = reply.call.ended_at if reply.call else reply.turn.ended_at if reply.turn else self._start
        facts = reply_facts(reply.call) if reply.call else {}
        return {"parts": written, **facts, "timestamp": _time(moment), "kind": "response", **_ids(reply.turn)}

    def _with_tool_kind(self, part: Json) -> Json:
        is_output = part["part_kind"] in ("tool-call", "tool-return") and part["tool_name"] in self._output_tools
        return part | {"tool_kind": "output"} if is_output else part


def _ids(turn: Turn | None) -> Json:
    if turn is None:
        return {"run_id": None, "conversation_id": None}
    # A span id is unique only in its trace. The collector knows a turn that has no call id by this same pair.
    run_id = f"{turn.trace_id}/{turn.span_id}" if turn.turn_id == turn.span_id else turn.turn_id
    return {"run_id": run_id, "conversation_id": turn.conversation_id}


def _time(moment: datetime) -> str:
    return moment.astimezone(UTC).isoformat().replace("+00:00", "Z")


def reply_facts(call: LlmCall) -> Json:
    usage = call.model_dump(include={"input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens"})
    usage["output_reasoning_tokens"] = call.reasoning_tokens
    return {
        "usage": {name: tokens for name, tokens in usage.items() if tokens},
        "model_name": call.model,
        "provider_name": call.provider,
        "provider_response_id": call.response_id,
        "finish_reason": _FINISH_REASONS.get((call.finish_reason or "").lower()),
    }


def tool_run(attributes_of: SpanAttributes, call: ToolCall) -> ToolRun:
    attributes = attributes_of(call).items() if call.outcome == "retry" else ()
    retry = {key.removeprefix(RETRY_PREFIX): value for key, value in attributes if key.startswith(RETRY_PREFIX)}
    return ToolRun(bool(call.error), retry)


def _tool_runs(
    attributes_of: SpanAttributes, turns: Sequence[TurnRows]
) -> dict[tuple[TurnKey | None, str | None], ToolRun]:
    failed = [(rows.turn, step) for rows in turns for step in rows.steps if isinstance(step, ToolCall) and step.error]
    attributes_of.load(call for _, call in failed if call.outcome == "retry")
    return {
        (turn_key(turn), call.tool_call_id): tool_run(attributes_of, call) for turn, call in failed if not call.depth
    }
