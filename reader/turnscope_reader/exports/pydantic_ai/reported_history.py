"""The history as a run itself reported it on its span.

That is the only record of what history processors left of it. It has no ids or times, which come from the views.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice, pairwise
from typing import Any, NamedTuple

from pydantic import BaseModel, Field, Json, ValidationError, field_validator

from turnscope_reader.exports.dialogue import Utterance, own_calls, said_in
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.transcript.lineage import turn_key
from turnscope_reader.transcript.rows import TurnRows, span_key
from turnscope_schemas import attributes as names
from turnscope_schemas import pydantic_ai as own
from turnscope_schemas.parts import MediaPart, Part, ToolCallPart, ToolResultPart
from turnscope_schemas.records import AgentRun, LlmCall, Turn

# How many earlier occurrences of the same words are tried, when a run was resumed from the middle of a conversation.
_MOST_CANDIDATES = 20


class ReportedMessage(BaseModel):
    """A message in Pydantic AI's telemetry, with its parts as the views spell them."""

    role: str
    parts: list[Part]

    @field_validator("parts", mode="before")
    @classmethod
    def _standardised(cls, parts: Any) -> Any:
        if not (isinstance(parts, list) and all(isinstance(part, dict) for part in parts)):
            raise ValueError("these are not parts")
        return list(map(_as_in_views, parts))


class _Attributes(BaseModel):
    messages: Json[list[ReportedMessage]] | list[ReportedMessage] = Field(alias=own.ALL_MESSAGES)
    first_new: int = Field(0, alias=own.NEW_MESSAGE_INDEX)
    run_id: str | None = Field(None, alias=names.AGENT_CALL_ID)
    is_imported: bool = Field(False, alias=names.IMPORTED)


class _SaidPart(NamedTuple):
    fingerprint: object
    part: Part
    utterance: Utterance


def _as_in_views(part: dict[str, Any]) -> dict[str, Any]:
    if (kind := part.get("type")) in ("tool_call", "tool_call_response"):
        return part | {"type": f"server_{kind}" if part.get("builtin") else kind, "response": part.get("result")}
    return own.standard_part(part)


def is_pydantic_ai(turn: Turn) -> bool:
    return (turn.producer or "").startswith(own.SCOPE)


def reported_history(attributes_of: SpanAttributes, turns: Sequence[TurnRows]) -> list[Utterance] | None:
    """The history at the end of the last of these turns, or None if its span does not tell."""
    last = turns[-1]
    if (attributes := _attributes(attributes_of, last)) is None:
        return None
    # An imported turn may have come with its new messages alone.
    if attributes.is_imported and not attributes.first_new and turns[1:]:
        return None
    said = said_in(turns)
    said_parts = [_SaidPart(_fingerprint(each.role, part), part, each) for each in said for part in each.parts]
    fingerprints = [_fingerprint(message.role, part) for message in attributes.messages for part in message.parts]
    places = _aligned(fingerprints, said_parts)
    found = (None if place is None else said_parts[place] for place in places)
    sources = [list(islice(found, len(message.parts))) for message in attributes.messages]
    empty_replies = {turn_key(rows.turn): _calls_with_empty_reply(rows) for rows in turns}
    history: list[Utterance] = []
    for index, (message, turn) in enumerate(zip(attributes.messages, _enclosing_turns(sources), strict=True)):
        # Used only for what the views lack: some releases give no index, or count before splitting requests.
        if attributes.run_id is not None and index >= attributes.first_new:
            turn = last.turn
        call = next(empty_replies[turn_key(turn)], None) if turn and not message.parts else None
        # One request is sent as several messages if its parts have different roles.
        is_apart = index in (0, attributes.first_new) or attributes.messages[index - 1].role == message.role
        history += _split_by_source(Utterance(message.role, message.parts, turn, call, is_apart), sources[index])
    if last.turn.status == "error" and places and places[-1] is not None:
        # A run that fails reports its history as of its last request.
        reached = said_parts[places[-1]].utterance
        after = next(index for index, each in enumerate(said) if each is reached) + 1
        history += said[after:] if reached.turn is last.turn else []
    return history


def _enclosing_turns(sources: Sequence[list[_SaidPart | None]]) -> list[Turn | None]:
    """A message that the views lack belongs to a turn if those on both sides of it do."""
    turns: list[Turn | None] = [None] * len(sources)
    known = [(index, said_part.utterance.turn) for index, each in enumerate(sources) for said_part in each if said_part]
    for (start, earlier), (end, later) in pairwise(known):
        if earlier is later:
            turns[start + 1 : end] = [later] * (end - start - 1)
    return turns


def _attributes(attributes_of: SpanAttributes, rows: TurnRows) -> _Attributes | None:
    runs = [step for step in rows.steps if isinstance(step, AgentRun) and not step.depth]
    try:
        return _Attributes.model_validate(attributes_of(runs[0])) if len(runs) == 1 else None
    except ValidationError:
        return None


def _calls_with_empty_reply(rows: TurnRows) -> Iterator[LlmCall]:
    """An empty reply is in the history, but is no message."""
    answered = {span_key(message) for message in rows.messages if message.role == "assistant"}
    yield from (call for call in own_calls(rows) if not call.error and span_key(call) not in answered)


def _fingerprint(role: str, part: Part) -> object:
    if isinstance(part, ToolCallPart | ToolResultPart):
        return part.type, part.id
    content = part.content or part.uri if isinstance(part, MediaPart) else getattr(part, "content", None)
    return role == "assistant", part.type, str(content)


def _aligned(fingerprints: Sequence[object], said_parts: Sequence[_SaidPart]) -> list[int | None]:
    """Where each part of a history was said, if it was. Works backwards, since a history keeps what is recent."""
    places_of: dict[object, list[int]] = defaultdict(list)
    for place, said_part in enumerate(said_parts):
        places_of[said_part.fingerprint].append(place)

    def fits_its_turn(index: int, place: int) -> bool:
        turn = said_parts[place].utterance.turn
        while place >= 0 and said_parts[place].utterance.turn is turn:
            if index < 0 or fingerprints[index] != said_parts[place].fingerprint:
                return False
            index, place = index - 1, place - 1
        return True

    found: list[int | None] = [None] * len(fingerprints)
    limit = len(said_parts)
    for index in reversed(range(len(fingerprints))):
        places = places_of[fingerprints[index]]
        while places and places[-1] >= limit:
            places.pop()
        if places:
            latest = places[-1]
            is_in_turn = (
                limit == len(said_parts) or said_parts[latest].utterance.turn is said_parts[limit].utterance.turn
            )
            candidates = () if is_in_turn else reversed(places[-_MOST_CANDIDATES:])
            found[index] = limit = next((place for place in candidates if fits_its_turn(index, place)), latest)
    return found


def _split_by_source(message: Utterance, sources: list[_SaidPart | None]) -> Iterator[Utterance]:
    """Pydantic AI merges requests that follow each other, so one message may hold pieces of several turns."""
    if message.role in ("assistant", "system"):
        source = next((source.utterance for source in sources if source), message)
        yield replace(message, turn=source.turn or message.turn, call=source.call)
        return
    pairs = zip(message.parts, sources, strict=True)
    is_apart = message.starts_request
    for _, run in groupby(pairs, lambda pair: pair[1] and id(pair[1].utterance)):
        parts, [said_part, *_] = zip(*[(_with_outcome(*pair), pair[1]) for pair in run], strict=True)
        source = said_part.utterance if said_part else message
        yield Utterance(source.role, parts, source.turn or message.turn, starts_request=is_apart)
        is_apart = False


def _with_outcome(part: Part, said_part: _SaidPart | None) -> Part:
    if isinstance(part, ToolResultPart) and said_part and isinstance(said_part.part, ToolResultPart):
        return part.model_copy(update={"outcome": said_part.part.outcome})
    return part
