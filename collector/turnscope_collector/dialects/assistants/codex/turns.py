"""Corrects the turns that come of cutting Codex's log records at each prompt."""

from itertools import pairwise

from turnscope_collector.dialects.assistants.runs import Call, Run
from turnscope_collector.normalised.message import TEXT
from turnscope_collector.normalised.step import NO_USAGE

# Within a turn, the next request follows in a few milliseconds.
_PAUSE_NS = 100 * 10**6


def split_after_answer(run: Run) -> Run | None:
    """Takes away what followed the run's answer. A turn that a sub-agent's report starts has no prompt to cut at."""
    answered = max((place for place, call in enumerate(run.calls, 1) if call.parts), default=0)
    if not 0 < answered < len(run.calls):
        return None
    start_ns = run.calls[answered].start_ns
    rest = Run(session_id=run.session_id, start_ns=start_ns, user_id=run.user_id, resource=run.resource)
    run.calls, rest.calls = run.calls[:answered], run.calls[answered:]
    rest.tools = [tool for tool in run.tools if tool.start_ns >= start_ns]
    run.tools = [tool for tool in run.tools if tool.start_ns < start_ns]
    return rest


def joined(pieces: list[Run]) -> list[Run]:
    """What the user types during a turn is logged as a prompt, at the moment when the next request takes it up."""
    turns = pieces[:1]
    for piece in pieces[1:]:
        if _goes_on(turn := turns[-1], piece):
            turn.asides += [(piece.start_ns, piece.prompt)] if piece.prompt else []
            turn.turn_id, turn.calls, turn.tools = piece.turn_id, turn.calls + piece.calls, turn.tools + piece.tools
        else:
            turns.append(piece)
    return turns


def _goes_on(earlier: Run, later: Run) -> bool:
    if earlier.turn_id:
        return earlier.turn_id == later.turn_id
    if not (earlier.prompt and earlier.calls) or (last := earlier.calls[-1]).error:
        return False
    is_busy = last.usage == NO_USAGE or any(tool.start_ns >= last.start_ns for tool in earlier.tools)
    ends = [last.end_ns, *[tool.end_ns for tool in earlier.tools]]
    return is_busy and any(0 <= later.start_ns - end_ns < _PAUSE_NS for end_ns in ends)


def move_summary(earlier: Run, later: Run) -> None:
    """A turn that starts with a summary logs that call before its prompt, and after a pause."""
    if not earlier.calls or earlier.calls[-1].parts or earlier.calls[-1].error:
        return
    *before, call = earlier.calls
    if earlier.prompt or before:
        ends = [each.end_ns for each in before] + [tool.end_ns for tool in earlier.tools]
        pause_ns = call.start_ns - max(earlier.start_ns, *ends, 0)
        if (before and before[-1].error) or pause_ns < max(later.start_ns - call.end_ns, _PAUSE_NS):
            return
    call.is_background = True
    later.calls.insert(0, earlier.calls.pop())


def mark_summaries(run: Run) -> None:
    """A silent call is a summary: before the answer, of a full context; after it, one that the user asked for."""
    answered = max((place for place, call in enumerate(run.calls) if _answers(call)), default=0)
    for call in run.calls[:answered]:
        call.is_background |= not call.parts and call.usage != NO_USAGE
    for earlier, call in pairwise(run.calls):
        if not call.parts and not call.error and _answers(earlier):
            call.is_background = not earlier.asks_for_tools


def _answers(call: Call) -> bool:
    return any(part["type"] == TEXT for part in call.parts)


def mark_title(run: Run) -> None:
    """Nothing ties the call that writes a title to its session."""
    run.add_context(run.start_ns, run.prompt.parts if run.prompt else [])
    run.prompt, run.is_background, run.is_finished = None, True, True
    for call in run.calls:
        call.is_background = True
