"""An agent's call carried on its dialogue without the system instructions that the call before had."""

from collections.abc import Iterator, Sequence

from turnscope_collector.findings.conversations import Call, Content, Turn
from turnscope_collector.findings.finding import Finding, quoted, whose
from turnscope_collector.normalised.message import ASSISTANT, SYSTEM


def find(calls: Sequence[Call], content: Content) -> Iterator[tuple[Turn, Finding]]:
    pairs = [(call.previous, call) for call in calls if call.previous and _lost_them(call.previous, call)]
    content.load_contexts({call for pair in pairs for call in pair})
    pairs = [(previous, call) for previous, call in pairs if _carries_on(previous, call, content)]
    instructions = content.messages(previous.instructions_key for previous, _ in pairs)
    for previous, call in pairs:
        lost = quoted(instructions[previous.instructions_key or 0].text or "")
        finding = Finding(
            kind="broken_history",
            cause="missing_instructions",
            span_id=call.span_id,
            summary=f"{whose(call.agent_name)} instructions went missing",
            message=f"This call had no system instructions, though the one before had {lost}.",
        )
        yield call.turn, finding


def _lost_them(previous: Call, call: Call) -> bool:
    if call.instructions_key or not previous.instructions_key or not call.is_content_whole:
        return False
    # Instructions that only one call had were for a job on the side.
    if previous.previous and not previous.previous.instructions_key:
        return False
    # Other tools mean another job. A cache hit means that the prompt began as before, and only its record did not.
    return call.definitions_key == previous.definitions_key and not call.cache_read_tokens


def _carries_on(previous: Call, call: Call, content: Content) -> bool:
    now = {key for key in call.context if content.roles[key] != SYSTEM}
    return ASSISTANT in map(content.roles.get, now) and not now.isdisjoint(previous.context)
