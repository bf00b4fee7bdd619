"""Joins the three records of a tool call: the model asks, the tool runs, and the model is given the result."""

from collections.abc import Callable

from turnscope_reader.transcript.entries import ToolUse
from turnscope_schemas.parts import ToolCallPart, ToolResultPart
from turnscope_schemas.records import LlmCall, ToolCall, Turn


class ToolUses:
    """The calls of one agent that still wait for their results. A wait may outlast its turn."""

    def __init__(self) -> None:
        self._waiting: list[ToolUse] = []
        self._carried: dict[str | None, ToolUse] = {}

    def asked(self, turn: Turn, part: ToolCallPart, llm_call: LlmCall | None) -> ToolUse:
        # Older requests with no id, or with this same id, can no longer be matched to a result for certain.
        self._waiting = [use for use in self._waiting if use.llm_call is llm_call or use.call_id not in (None, part.id)]
        use = ToolUse(
            turn=turn,
            name=part.name,
            call_id=part.id,
            arguments=part.arguments,
            outcome=part.outcome,
            llm_call=llm_call,
        )
        self._waiting.append(use)
        return use

    def ran(self, turn: Turn, call: ToolCall, omitted_bytes: int) -> ToolUse:
        def has_not_run(use: ToolUse) -> bool:
            return use.call is None or use.turn is not turn

        use = self._find(turn, call.tool_call_id, call.tool_name, has_not_run)
        use.call, use.error, use.result = call, call.error, call.result
        use.name, use.outcome = call.tool_name or use.name, call.outcome or use.outcome
        use.span = call.trace_id, call.span_id
        use.note_preview([use.span], omitted_bytes)
        # The request has more of long arguments than the span's preview does.
        if call.arguments is not None and not (omitted_bytes and isinstance(call.arguments, str) and use.arguments):
            use.arguments = call.arguments
        return use

    def answered(self, turn: Turn, part: ToolResultPart) -> ToolUse:
        if part.outcome in ("approved", "denied"):
            self._mark_deferred(turn, part.id)
        use = self._find(turn, part.id, part.name, lambda _: True)
        self._waiting = [other for other in self._waiting if other is not use]
        use.is_answered, use.outcome = True, part.outcome or use.outcome
        if part.response is not None:
            use.result = part.response
        return use

    def _find(self, turn: Turn, call_id: str | None, name: str | None, is_free: Callable[[ToolUse], bool]) -> ToolUse:
        """The matching use in this turn, made afresh if the call was asked for in an earlier one or not at all."""
        free = [use for use in self._waiting if is_free(use)]
        same_id = (use for use in free if call_id and use.call_id == call_id)
        same_name = (use for use in free if not (call_id and use.call_id) and name in (None, use.name))
        found = next(same_id, None) or next(same_name, None)
        if found and found.turn is turn:
            return found
        use = ToolUse(turn=turn, name=name, call_id=call_id)
        if found:
            use.name, use.arguments, use.llm_call = name or found.name, found.arguments, found.llm_call
            use.note_preview(found.preview_spans, found.omitted_bytes)
            self._waiting = [other for other in self._waiting if other is not found]
            self._carried[call_id], found.continues_later = found, True
        self._waiting.append(use)
        return use

    def _mark_deferred(self, turn: Turn, call_id: str | None) -> None:
        """An approval or denial shows that the request, in an earlier turn, was waiting for a person."""
        for use in (*self._waiting, self._carried.get(call_id)):
            if use and call_id and use.call_id == call_id and use.turn is not turn:
                use.outcome = "deferred"
