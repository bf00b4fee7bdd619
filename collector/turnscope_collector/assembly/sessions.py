"""Tells a span round a whole session from one round a single turn, where the producer does not say which it is."""

from collections.abc import Iterator, Mapping

from turnscope_collector.assembly import history
from turnscope_collector.assembly.forest import in_time
from turnscope_collector.normalised.message import USER
from turnscope_collector.normalised.step import Kind, Step

# Each test walks all that is beneath a span, so a long chain of sessions would take quadratic time.
_MOST_NESTED = 8


class Sessions:
    def __init__(self, children: Mapping[str, list[Step]]) -> None:
        self._children = children
        self._depths: dict[str | None, int] = {}

    def holds_turns(self, wrapper: Step) -> bool:
        """It has no prompt or answer of its own, and beneath it a user replies to an answer."""
        if not wrapper.is_generic or wrapper.inputs or wrapper.outputs:
            return False
        depth = self._depths.get(wrapper.parent_span_id, 0)
        if depth == _MOST_NESTED:
            return False
        steps = sorted(self._beneath(wrapper), key=in_time)
        answered_at: dict[tuple[int, ...] | None, int] = {}
        for step in steps:
            if step.kind is Kind.TOOL:
                # The reply before it named the tool in plain text, and its result comes as a user's message.
                answered_at.clear()
            if step.kind is not Kind.LLM:
                continue
            reply, given = history.since_last_reply(step.inputs or ())
            is_later = reply and answered_at.get(reply.marks, step.start_ns + 1) <= step.start_ns
            if is_later and given and given[-1].role == USER:
                self._depths.update(dict.fromkeys([wrapper.span_id, *[each.span_id for each in steps]], depth + 1))
                return True
            for said in step.outputs:
                if said.marks and not said.calls_tools:
                    answered_at.setdefault(said.marks, step.end_ns)
        return False

    def _beneath(self, top: Step) -> Iterator[Step]:
        pending = [top]
        while pending:
            for step in self._children.get(pending.pop().span_id, ()):
                yield step
                if step.kind is not Kind.TOOL:
                    pending.append(step)
