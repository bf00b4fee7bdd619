"""Loads the turns to replay, and sets aside those that cannot be, before anything is spent."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pydantic_core import to_json

from turnscope.replaying.outcomes import ToolRequest
from turnscope_collector.privacy.masking import MASK
from turnscope_reader.batches import in_batches
from turnscope_reader.exports.dialogue import NoContentError
from turnscope_reader.exports.opening import Opening, opening_calls, opening_context, opening_of
from turnscope_reader.exports.pydantic_ai.reported_history import is_pydantic_ai
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.marks.reading import load_marks, location_of
from turnscope_reader.transcript.context import Contexts, fetch_contexts
from turnscope_reader.transcript.lineage import TurnKey
from turnscope_reader.transcript.rows import TurnRows, load_with_earlier_turns, span_key
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.parts import MediaPart, ToolCallPart
from turnscope_schemas.pydantic_ai import SCRUBBED
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import AgentRun, ContextMessage, LlmCall, Step, ToolCall, Turn
from turnscope_schemas.text import one_line

_CONTEXTS_AT_ONCE = 500
_NAME_LENGTH = 40
_LAST_WORD = re.compile(r"[!-~]+$")


@dataclass
class Case:
    turns: Sequence[TurnRows]
    """The conversation so far. The last is the turn to replay."""
    opening: Opening
    contexts: Contexts
    attributes_of: SpanAttributes
    expected_output: str | None = None
    is_marked_bad: bool = False

    @property
    def rows(self) -> TurnRows:
        return self.turns[-1]

    @property
    def turn(self) -> Turn:
        return self.rows.turn

    @property
    def name(self) -> str:
        """The same in every replay, so that two of them can be compared."""
        words = one_line(self.turn.user_text or "")
        # Half of a secret would match no pattern.
        start = _LAST_WORD.sub("", words[: _NAME_LENGTH + 1]) if words[_NAME_LENGTH:] else words
        return f"{start.strip()} …{self.turn.turn_id[-8:]}".strip()

    @property
    def first_context(self) -> Sequence[ContextMessage]:
        """What the conversation's first LLM call was given."""
        return opening_context(self.turns[0], self.contexts)

    @property
    def fork_point(self) -> Turn | None:
        """The last turn that the history holds, even if only as a summary."""
        dialogue = [each for each in self.opening.history if each.role != "system"]
        traced = [each.turn for each in dialogue[-1:] if each.turn and each.turn is not self.turn]
        earlier = [rows.turn for rows in self.turns[:-1] if dialogue and rows.turn.status == "ok"]
        return next(reversed([*earlier, *traced]), None)

    @property
    def tool_requests(self) -> list[ToolRequest]:
        said = [part for message in self.rows.messages if not message.depth for part in message.parts]
        return [ToolRequest(part.name or "", part.arguments or {}) for part in said if isinstance(part, ToolCallPart)]

    def mentions(self, address: str) -> bool:
        parts = [each.parts for each in self.opening.history] + [each.parts for each in self.rows.messages]
        results = [step.result for step in self.rows.steps if isinstance(step, ToolCall)]
        return to_json(address)[1:-1] in to_json([parts, results])


class Needs(NamedTuple):
    """What a runner needs to have loaded for each case."""

    every_request: bool
    untrimmed_history: bool


def load_cases(reader: Reader, keys: Sequence[TurnKey], needs: Needs) -> tuple[list[Case], list[str]]:
    """In the order of `keys`, and a sentence for each turn that is left out."""
    found: dict[TurnKey, Case | str] = {}
    attributes_of = SpanAttributes(reader)
    for histories in load_with_earlier_turns(reader, keys):
        contexts: Contexts = {}
        calls = {span_key(call): call for turns in histories.values() for call in _calls_to_read(turns, needs)}
        for batch in in_batches(calls.values(), _CONTEXTS_AT_ONCE):
            contexts |= fetch_contexts(reader, batch)
        attributes_of.load(step for turns in histories.values() for step in _spans_to_read(turns, needs))
        for key, turns in histories.items():
            try:
                found[key] = _case(turns, contexts, attributes_of, needs)
            except InvalidInputError as error:
                found[key] = str(error)
    marks = load_marks(reader)
    for case in (each for each in found.values() if isinstance(each, Case)):
        case.expected_output = marks.expected_of(case.turn)
        case.is_marked_bad = marks.label_of(location_of(case.turn)) == "bad"
    outcomes = [found[key] for key in keys if key in found]
    return [each for each in outcomes if isinstance(each, Case)], [each for each in outcomes if isinstance(each, str)]


def _case(turns: Sequence[TurnRows], contexts: Contexts, attributes_of: SpanAttributes, needs: Needs) -> Case:
    rows, turn = turns[-1], turns[-1].turn
    if turn.status == "incomplete":
        raise InvalidInputError(f"turn {turn.turn_index} of {turn.conversation_id} has not arrived whole")
    opening = opening_of(attributes_of, turns, opening_context(rows, contexts), is_untrimmed=needs.untrimmed_history)
    if any(isinstance(part, MediaPart) and not (part.content or part.uri) for part in opening.prompt):
        raise NoContentError(turn, "lacks a file of its prompt")
    parts = [each.parts for each in opening.history] + [each.parts for each in rows.messages]
    calls = [step.system_instructions for step in rows.steps if needs.every_request and isinstance(step, LlmCall)]
    content = to_json([parts, calls]).decode()
    if MASK in content or SCRUBBED in content:
        raise NoContentError(turn, "was redacted")
    return Case(turns, opening, contexts, attributes_of)


def _calls_to_read(turns: Sequence[TurnRows], needs: Needs) -> Iterator[LlmCall]:
    yield from (*opening_calls(turns[0]), *opening_calls(turns[-1]))
    yield from (step for step in turns[-1].steps if needs.every_request and isinstance(step, LlmCall))


def _spans_to_read(turns: Sequence[TurnRows], needs: Needs) -> Iterator[Step]:
    """Reading one of these later would work too, but would hold up the cases that are running."""
    if not is_pydantic_ai(turns[-1].turn):
        return
    for step in turns[-1].steps:
        if (isinstance(step, AgentRun) and not step.depth) or (isinstance(step, LlmCall) and needs.every_request):
            yield step
    yield from (step for rows in turns for step in rows.steps if isinstance(step, ToolCall) and step.outcome)
