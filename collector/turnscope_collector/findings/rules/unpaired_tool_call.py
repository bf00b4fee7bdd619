"""A model was sent a tool call with no result, or a result with no call.

Producers drop and invent ids, so a mismatch of ids is not enough: the numbers must be wrong too.
"""

from collections.abc import Iterator, Sequence
from itertools import takewhile

from turnscope_collector.findings.finding import Finding, quoted, tool_named, whose
from turnscope_collector.findings.runs import Run
from turnscope_collector.findings.tool_lists import is_providers_call
from turnscope_collector.normalised.message import ASSISTANT, TOOL, TOOL_CALL, TOOL_RESULT, Message, Part
from turnscope_collector.normalised.step import Step


def find(run: Run) -> Iterator[Finding]:
    reported: set[str] = set()
    sound: Sequence[Message] = ()
    for placed in run.calls:
        call, context = placed.step, placed.step.inputs or ()
        # A call mostly extends the one before, and then only what is new needs a look.
        asked, answered = _ids(context[len(sound) :] if context[: len(sound)] == sound else context)
        if asked == answered:
            sound = context
            continue
        if call.hints:
            continue
        asked, answered = _ids(context)
        unpaired = set(asked).symmetric_difference(answered) - reported - {None}
        for place, message in enumerate(context if unpaired else ()):
            for part in message.parts if message.calls_tools or message.role == TOOL else ():
                if part.get("id") in unpaired and (finding := _judged(run, call, context, place, part)):
                    reported.add(part["id"])
                    yield finding


def _ids(messages: Sequence[Message]) -> tuple[list[str | None], list[str | None]]:
    """Of the tool calls, and of the results."""
    asked = [p.get("id") for each in messages if each.calls_tools for p in each.parts if p["type"] == TOOL_CALL]
    return asked, [part.get("id") for each in messages if each.role == TOOL for part in each.parts]


def _judged(run: Run, call: Step, context: Sequence[Message], place: int, part: Part) -> Finding | None:
    if is_providers_call(part):
        return None
    name, call_id = tool_named(part.get("name")), quoted(part["id"])
    if part["type"] == TOOL_CALL and _lacks_result(context, place, part):
        cause, lack = "missing_result", "a tool call with no result"
        message = f"The model was sent a call of {name}, {call_id}, with no result after it."
    elif part["type"] == TOOL_RESULT and _lacks_call(call, context, place, part):
        cause, lack = "missing_call", "a tool result with no call"
        message = f"The model was sent a result of {name}, {call_id}, without the call that it answers."
    else:
        return None
    return Finding(
        kind="broken_history",
        cause=cause,
        span_id=call.span_id,
        summary=f"{whose(run.agent_name)} history held {lack}",
        message=message,
        subject=part["id"],
    )


def _lacks_result(context: Sequence[Message], place: int, request: Part) -> bool:
    following = context[place + 1 :]
    calls, results = _exchange_at(context, place)
    is_legible = bool(following) and all(each.parts and each.marks is not None for each in following[:1])
    return is_legible and results < calls and not _is_mentioned(request, following)


def _lacks_call(call: Step, context: Sequence[Message], place: int, result: Part) -> bool:
    # With no reply in the context, the provider may hold the history. If it does not, it refuses the request.
    if call.previous_response_id or not (call.error or any(each.role == ASSISTANT for each in context)):
        return False
    before = next((at for at in reversed(range(place)) if context[at].role != TOOL), None)
    if before is not None and context[before].role == ASSISTANT:
        calls, results = _exchange_at(context, before)
        # Some producers never record the calls in a reply that is sent back.
        if results <= calls or not any(each.calls_tools for each in context):
            return False
    return not _is_mentioned(result, [each for each in context[:place] if each.role != TOOL])


def _exchange_at(context: Sequence[Message], place: int) -> tuple[int, int]:
    """How many calls the replies in a row make, and how many results come before the next reply."""
    start = end = place
    while start and context[start - 1].role == ASSISTANT:
        start -= 1
    while end < len(context) and context[end].role == ASSISTANT:
        end += 1
    answers = takewhile(lambda each: each.role != ASSISTANT, context[end:])
    calls = [part for each in context[start:end] for part in each.parts if part["type"] == TOOL_CALL]
    own_calls = [part for part in calls if not is_providers_call(part)]
    return len(own_calls), sum(len(each.parts) for each in answers if each.role == TOOL)


def _is_mentioned(part: Part, messages: Sequence[Message]) -> bool:
    """The other half may be there in a shape that no dialect knew."""
    return any(f'"{part["id"]}'.encode() in each.parts_json for each in messages)
