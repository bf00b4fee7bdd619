"""Says what a sender left out, and what to do about it."""

from collections.abc import Collection, Sequence

from turnscope_collector.assembly.dialogue import Dialogue
from turnscope_collector.normalised.message import TOOL
from turnscope_collector.normalised.step import Kind, Step


def turn_hints(spans: Sequence[Step], dialogue: Dialogue, *, is_complete: bool, has_id: bool) -> list[str]:
    """`spans` begins with the turn's own. If the turn has no words, the first hint says why."""
    hints = list(dict.fromkeys([hint for step in spans for hint in step.hints]))
    head = spans[0]
    calls = [placed.step for placed in dialogue.steps if placed.step.kind is Kind.LLM]
    roles = {placed.message.role for placed in dialogue.messages if placed.message.text}
    # Tools may have a switch of their own, so their results do not show that the calls' content is on.
    has_only_results = roles == {TOOL} and calls and not any(call.inputs for call in calls)
    if not hints and (not roles or has_only_results):
        # A call that failed may have recorded nothing although content is on.
        finished = [step for step in calls or [head] * is_complete if not step.error]
        reasons = [step.why_no_words for step in spans] + [step.advice and step.advice.no_content for step in finished]
        hints += [reason for reason in reasons if reason][:1]
    if is_complete and not has_id and head.advice and not head.is_imported:
        hints.append(head.advice.no_conversation_id)
    return hints


def unread_span(steps: Collection[Step]) -> Step | None:
    """Of a trace with no turn, the span that looks most like LLM traffic. None if the trace has another purpose."""
    if any(step.kind in (Kind.EMBEDDING, Kind.RETRIEVAL) or step.is_relay or step.evaluation for step in steps):
        return None
    suspects = [step for step in steps if step.why_no_turn]
    parents = {step.parent_span_id for step in suspects}
    # A model call is the innermost of a library's spans.
    return min(suspects, key=lambda step: (step.span_id in parents, step.start_ns, step.span_id), default=None)
