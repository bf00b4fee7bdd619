"""Says which turn and which case any span of a trace belongs to."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Generic, TypeVar

from turnscope_collector.assembly.segment import Segment
from turnscope_collector.normalised.step import Step

Found = TypeVar("Found")


class Places:
    def __init__(self, steps: Mapping[str, Step], turns: Sequence[Segment]) -> None:
        self._steps = steps
        self._only_turn = turns[0] if len(turns) == 1 else None
        cases = {key: step for key, step in steps.items() if step.evaluation and step.evaluation.case}
        self._cases = _Nearest(steps, cases)
        self._turns_by_case: dict[str, list[Segment]] = defaultdict(list)
        owners: dict[str, Segment | None] = {}
        latest_first = sorted(turns, key=lambda turn: (turn.start_ns, turn.span_id), reverse=True)
        for turn in latest_first:
            owners.update(dict.fromkeys([turn.span_id, *[placed.step.span_id for placed in turn.steps]], turn))
            if case := self.case_of(turn.span_id):
                self._turns_by_case[case.span_id].insert(0, turn)
        for turn in latest_first:
            for span_id in self._above(turn.span_id):
                if span_id in owners:
                    break
                owners[span_id] = turn
        # A case that ran no turn must not be given the next case's.
        self._turns = _Nearest(steps, dict.fromkeys(cases) | owners)

    def turn_of(self, span_id: str | None) -> Segment | None:
        """The turn that a span is in, else the last one beneath it, else that of the span above it."""
        if span_id not in self._steps and self._turns.of(span_id) is None:
            return self._only_turn
        return self._turns.of(span_id)

    def case_of(self, span_id: str | None) -> Step | None:
        return self._cases.of(span_id)

    def turns_in(self, case: Step) -> list[Segment]:
        return self._turns_by_case[case.span_id]

    def _above(self, span_id: str) -> Iterator[str]:
        while (step := self._steps.get(span_id)) and step.parent_span_id:
            yield (span_id := step.parent_span_id)


class _Nearest(Generic[Found]):
    """What is known of a span or of its nearest ancestor. It remembers each walk, so that all take linear time."""

    def __init__(self, steps: Mapping[str, Step], known: Mapping[str, Found | None]) -> None:
        self._steps = steps
        self._known = dict(known)

    def of(self, span_id: str | None) -> Found | None:
        walked = []
        while span_id is not None and span_id in self._steps and span_id not in self._known:
            walked.append(span_id)
            # Ends a walk round a parent cycle.
            self._known[span_id] = None
            span_id = self._steps[span_id].parent_span_id
        found = self._known.get(span_id or "")
        self._known.update(dict.fromkeys(walked, found))
        return found
