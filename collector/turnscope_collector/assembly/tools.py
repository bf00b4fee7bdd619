"""Pairs the tool spans of one run with the calls that the model asked for and the results that it was given."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from turnscope_collector import jsontext
from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.normalised.message import TOOL, TOOL_CALL, TOOL_RESULT, Message, Part, message
from turnscope_collector.normalised.step import Step

_Request = tuple[Part, str | None]
_Item = TypeVar("_Item")


class ToolLedger:
    def __init__(self) -> None:
        self._outcomes: dict[str, str] = {}
        self._by_id: dict[str | None, _Request] = {}
        self._latest: list[_Request] = []
        self._unanswered: _Queues[_Request] | None = None
        self._unreported: dict[Any, PlacedStep] = {}
        self._unreported_keys: _Queues[Any] | None = None
        self._reported: set[str] = set()

    def note_decisions(self, decisions: dict[str, str]) -> None:
        self._outcomes.update(decisions)

    def note_requests(self, reply: Message, llm_span_id: str | None) -> None:
        self._latest = [(part, llm_span_id) for part in reply.parts if part["type"] == TOOL_CALL]
        self._unanswered = None
        for request in self._latest:
            call_id = request[0].get("id")
            self._by_id[call_id] = request
            # Some providers number their calls afresh in each reply.
            self._reported.discard(call_id or "")

    def awaits(self, results: Message) -> bool:
        """Whether this is a tool message that answers requests noted here."""
        return all(part["type"] == TOOL_RESULT and part.get("id") in self._by_id for part in results.parts)

    def note_call(self, placed: PlacedStep) -> None:
        """Fill in what the span left out from the request that it answers."""
        step = placed.step
        if request := self._request_for(step):
            part, placed.cause_span_id = request
            arguments = part.get("arguments")
            # Some producers give a tool's arguments without their names.
            is_bare = type(step.arguments) is not dict and type(arguments) is dict
            if step.tool_call_id is None or step.tool_name is None or is_bare:
                placed.step = step = replace(
                    step,
                    tool_call_id=step.tool_call_id or part.get("id"),
                    tool_name=step.tool_name or part.get("name"),
                    arguments=arguments if is_bare or step.arguments is None else step.arguments,
                )
        if step.decisions:
            self.note_decisions(step.decisions)
        if step.tool_call_id:
            if step.outcome is None and self._outcomes.get(step.tool_call_id) == "approved":
                placed.step = replace(step, outcome="approved")
            elif step.outcome == "retry":
                self._outcomes[step.tool_call_id] = "retry"
        if step.tool_call_id not in self._reported:
            self._unreported[step.tool_call_id or (step.tool_name, step.span_id)] = placed
            self._unreported_keys = None

    def report(self, results: Message) -> Message | None:
        """The results in a tool message that are new, marked with their outcomes."""
        parts = []
        for part in results.parts:
            if part["type"] != TOOL_RESULT:
                parts.append(part)
                continue
            if (call_id := part.get("id")) in self._reported:
                continue
            if call_id:
                self._reported.add(call_id)
            placed = self._unreported.pop(call_id, None) or self._unreported_by_name(part)
            if placed and placed.step.result is None and "response" in part and placed.step.outcome != "deferred":
                placed.step = replace(placed.step, result=part["response"])
            parts.append({**part, "outcome": self._outcomes.pop(call_id)} if call_id in self._outcomes else part)
        return results if parts == results.parts else message(TOOL, parts) if parts else None

    def unreported(self) -> list[tuple[Message, str]]:
        """Results that no message carries, each with its span."""
        found = []
        for placed in list(self._unreported.values()):
            step = placed.step
            if step.result is not None:
                fields = {"id": step.tool_call_id, "name": step.tool_name, "response": step.result}
                part = {"type": TOOL_RESULT} | {name: value for name, value in fields.items() if value is not None}
                if said := self.report(message(TOOL, [part])):
                    found.append((said, step.span_id))
        self._unreported.clear()
        return found

    def _request_for(self, step: Step) -> _Request | None:
        """Where either side has no id, a call answers a request of that tool, with the same arguments if possible."""
        if step.tool_call_id and (request := self._by_id.get(step.tool_call_id)):
            return request
        if self._unanswered is None:
            self._unanswered = _Queues((request, _request_labels(request[0])) for request in self._latest)
        label = step.tool_name, bool(step.tool_call_id)
        return self._unanswered.take((label, _spelling(step.arguments))) or self._unanswered.take(label)

    def _unreported_by_name(self, part: Part) -> PlacedStep | None:
        """Where either side has no id, a result belongs to the oldest call of that tool."""
        if self._unreported_keys is None:
            self._unreported_keys = _Queues(
                (
                    key,
                    _labels(placed.step.tool_name, placed.step.tool_call_id) | _labels(None, placed.step.tool_call_id),
                )
                for key, placed in self._unreported.items()
            )
        while key := self._unreported_keys.take((part.get("name"), bool(part.get("id")))):
            if key in self._unreported:
                return self._unreported.pop(key)
        return None


class _Queues(Generic[_Item]):
    """Items in order, each of which can be taken once, by any of its labels."""

    def __init__(self, labelled: Iterable[tuple[_Item, Iterable[Hashable]]]) -> None:
        self._waiting: dict[int, _Item] = {}
        self._numbers: dict[Hashable, deque[int]] = defaultdict(deque)
        for number, (item, labels) in enumerate(labelled):
            self._waiting[number] = item
            for label in labels:
                self._numbers[label].append(number)

    def take(self, label: Hashable) -> _Item | None:
        numbers = self._numbers.get(label)
        while numbers:
            if (number := numbers.popleft()) in self._waiting:
                return self._waiting.pop(number)
        return None


def _labels(name: str | None, call_id: str | None) -> set[Hashable]:
    """A label is a tool's name, and whether the seeker has an id. Two sides that both have one match only by that."""
    return {(name, False)} if call_id else {(name, False), (name, True)}


def _request_labels(part: Part) -> set[Hashable]:
    arguments = part.get("arguments")
    spellings = [_spelling(arguments)]
    if type(arguments) is dict:
        unnamed = list(arguments.values())
        spellings.append(_spelling(unnamed[0] if len(unnamed) == 1 else unnamed))
    labels = _labels(part.get("name"), part.get("id"))
    return labels | {(label, spelling) for label in labels for spelling in spellings}


def _spelling(arguments: Any) -> bytes:
    return arguments.encode() if type(arguments) is str else jsontext.encode_sorted(arguments)
