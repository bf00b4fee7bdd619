"""The tool calls of a recorded turn, to be found again by name and arguments."""

from dataclasses import dataclass, field

from pydantic import JsonValue

from turnscope.replaying.differences import Clean, canonical, text_difference
from turnscope.replaying.outcomes import DivergedError
from turnscope_reader.exports.opening import Opening
from turnscope_reader.transcript.rows import TurnRows
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.parts import Part, ToolCallPart, ToolResultPart
from turnscope_schemas.records import Message, ToolCall

_SHOWN_CHARACTERS = 300


@dataclass
class RecordedCall:
    """A call may have a result in the messages, a span, or both. One with neither never ran."""

    id: str | None
    name: str | None
    arguments: JsonValue
    run_span_id: str | None = None
    result: ToolResultPart | None = None
    step: ToolCall | None = None
    attachments: list[Part] = field(default_factory=list)
    """What the tool sent the model beside its result."""
    is_used: bool = False


class RecordedTools:
    def __init__(self, rows: TurnRows, opening: Opening, clean: Clean) -> None:
        self._clean = clean
        waiting = {result.id for result in opening.results}
        asked = [part for each in opening.history for part in each.parts if isinstance(part, ToolCallPart)]
        resumed = {part.id: RecordedCall(part.id, part.name, part.arguments) for part in asked if part.id in waiting}
        self.calls = list(resumed.values())
        self._add_messages(rows.messages)
        for step in rows.steps:
            if isinstance(step, ToolCall):
                self._add_step(step)

    def find(self, name: str, arguments: JsonValue, call_id: str | None) -> RecordedCall:
        """Calls that are alike get their results in order, and the last again when those run out."""
        wanted = self._key(arguments)
        named = [call for call in self.calls if call.name == name and (call.result or call.step)]
        if alike := [call for call in named if self._key(call.arguments) == wanted]:
            unused = [call for call in alike if not call.is_used]
            found = next((call for call in unused if call.id == call_id), unused[0] if unused else alike[-1])
            found.is_used = True
            return found
        if named:
            nearest = next((call for call in named if not call.is_used), named[-1])
            difference = text_difference(self._key(nearest.arguments), wanted)
            raise DivergedError(f"{name} was called with other arguments than the recorded ones\n{difference}")
        raise DivergedError(f"the recording has no result for {name}({as_text(arguments)[:_SHOWN_CHARACTERS]})")

    def _key(self, arguments: JsonValue) -> str:
        return self._clean(canonical(arguments or {}))

    def _add_messages(self, messages: list[Message]) -> None:
        answered: dict[str | None, RecordedCall | None] = {}
        for message in messages:
            run = message.run_span_id
            if message.role == "user" and (call := answered.get(run)):
                call.attachments += message.parts
            elif message.role == "assistant":
                answered[run] = None
            for part in message.parts:
                if isinstance(part, ToolCallPart):
                    self.calls.append(RecordedCall(part.id, part.name, part.arguments, run))
                elif isinstance(part, ToolResultPart) and (call := self._match(part.id, part.name, run, "result")):
                    call.result = part
                    # What follows the results that a turn resumes with is its prompt.
                    answered[run] = call if run in answered else None

    def _add_step(self, step: ToolCall) -> None:
        if not (call := self._match(step.tool_call_id, step.tool_name, step.run_span_id, "step")):
            self.calls.append(call := RecordedCall(step.tool_call_id, step.tool_name, step.arguments))
        call.step = step

    def _match(self, call_id: str | None, name: str | None, run: str | None, lacking: str) -> RecordedCall | None:
        """Some producers give no ids, and some providers number each reply's calls afresh."""
        fitting = [
            call
            for call in self.calls
            if not getattr(call, lacking)
            and (call.id == call_id or not (call.id and call_id))
            and name in (None, call.name)
        ]
        return next((call for call in fitting if call.run_span_id == run), fitting[0] if fitting else None)
