"""What the user and a conversation's own agent said to each other, in a form that can be sent to a model again."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from turnscope_reader.transcript.lineage import TurnKey, turn_key
from turnscope_reader.transcript.rows import TurnRows, span_key
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.parts import Part, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.records import LlmCall, Message, ToolCall, Turn


class NoContentError(InvalidInputError):
    title = "No content"

    def __init__(self, turn: Turn, fault: str = "was not captured") -> None:
        advice = " ".join(turn.hints or ()) or "Record it in full, and run the agent again."
        where = f"turn {turn.turn_index} of {turn.conversation_id}"
        super().__init__(f"the content of {where} {fault}, so there are no messages to write. {advice}")


@dataclass(frozen=True)
class Utterance:
    role: str
    parts: Sequence[Part]
    turn: Turn | None = None
    """None for what no recorded turn said, such as an example or a summary."""
    call: LlmCall | None = None
    """The call that produced a reply."""
    starts_request: bool = False
    """It is known to have been sent apart from what precedes it."""


def said_in(turns: Iterable[TurnRows]) -> list[Utterance]:
    return [utterance for rows in turns for utterance in _said(rows)]


def own_calls(rows: TurnRows) -> list[LlmCall]:
    return [step for step in rows.steps if isinstance(step, LlmCall) and not step.depth]


def dialogue_of(turns: Sequence[TurnRows]) -> list[Utterance]:
    """Like `said_in`, but whole or not at all."""
    for rows in turns:
        if not rows.messages and rows.turn.llm_call_count and rows.turn.status == "ok":
            raise NoContentError(rows.turn)
    require_content(said := said_in(turns), turns[-1].turn)
    return list(_with_unrecorded_calls(said, turns))


def require_content(utterances: Sequence[Utterance], last: Turn) -> None:
    if not utterances:
        raise NoContentError(last)
    for utterance in utterances:
        for part in utterance.parts:
            if isinstance(part, TextPart) and (part.content is None or part.cut):
                fault = "was cut short by its sender" if part.cut else "was not captured"
                raise NoContentError(utterance.turn or last, fault)


def _said(rows: TurnRows) -> Iterator[Utterance]:
    calls = {span_key(call): call for call in own_calls(rows)}
    messages: Iterable[Message] = (message for message in rows.messages if not message.depth)
    for index, message in enumerate(messages):
        call = calls.get(span_key(message)) if message.role == "assistant" else None
        yield Utterance(message.role, message.parts, rows.turn, call, starts_request=index == 0)


def _with_unrecorded_calls(said: list[Utterance], turns: Sequence[TurnRows]) -> Iterator[Utterance]:
    """Where only a tool's span tells of a call, put the request that a model expects before its result."""
    asked = {part.id for utterance in said for part in utterance.parts if isinstance(part, ToolCallPart)}
    unasked: dict[tuple[TurnKey, str | None], list[ToolCall]] = {}
    for turn, step in ((rows.turn, step) for rows in turns for step in rows.steps if isinstance(step, ToolCall)):
        if not (step.depth or step.llm_span_id or (step.tool_call_id and step.tool_call_id in asked)):
            unasked.setdefault((turn_key(turn), step.tool_call_id or step.tool_name), []).append(step)
    for utterance in said:
        requests = [
            ToolCallPart(id=part.id, name=steps[0].tool_name, arguments=steps.pop(0).arguments)
            for part in utterance.parts
            if isinstance(part, ToolResultPart)
            and utterance.turn
            and (steps := unasked.get((turn_key(utterance.turn), part.id or part.name)))
        ]
        if requests:
            yield replace(utterance, role="assistant", parts=requests)
        yield utterance
