"""Pairs the tool spans of one run with the calls that the model asked for and the results that it was given."""

from collections import defaultdict
from typing import Any

from msgspec.structs import replace

from turnscope_collector import jsontext
from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.neutral.message import TOOL, TOOL_CALL, TOOL_RESULT, Message, Part, message
from turnscope_collector.neutral.step import Step

_Request = tuple[Part, str | None]


class ToolLedger:
    def __init__(self, decisions: dict[str, str] | None) -> None:
        self._outcomes = dict(decisions or {})
        self._by_id: dict[str | None, _Request] = {}
        self._latest_by_name: dict[str | None, list[_Request]] = {}
        self._unreported: dict[Any, PlacedStep] = {}
        self._reported: set[str] = set()

    def note_requests(self, reply: Message, llm_span_id: str | None) -> None:
        self._latest_by_name = defaultdict(list)
        for part in reply.parts:
            if part["type"] == TOOL_CALL:
                call_id = part.get("id")
                self._by_id[call_id] = request = part, llm_span_id
                self._latest_by_name[part.get("name")].append(request)
                # Some providers number their calls afresh in each reply.
                self._reported.discard(call_id or "")

    def note_call(self, placed: PlacedStep) -> None:
        """Fill in what the span left out from the request that it answers."""
        step = placed.step
        if request := self._request_for(step):
            part, placed.cause_span_id = request
            arguments = part.get("arguments")
            # Some producers give a tool's only argument without its name.
            is_bare = type(step.arguments) is not dict and type(arguments) is dict
            if step.tool_call_id is None or step.tool_name is None or is_bare:
                placed.step = step = replace(
                    step,
                    tool_call_id=step.tool_call_id or part.get("id"),
                    tool_name=step.tool_name or part.get("name"),
                    arguments=arguments if is_bare or step.arguments is None else step.arguments,
                )
        if step.decisions:
            self._outcomes.update(step.decisions)
        if step.tool_call_id:
            if step.outcome is None and self._outcomes.get(step.tool_call_id) == "approved":
                placed.step = replace(step, outcome="approved")
            elif step.outcome == "retry":
                self._outcomes[step.tool_call_id] = "retry"
        if step.tool_call_id not in self._reported:
            self._unreported[step.tool_call_id or (step.tool_name, step.span_id)] = placed

    def report(self, results: Message) -> Message | None:
        """The results in a tool message that are new, marked with their outcomes."""
        parts = []
        for part in results.parts:
            call_id = part.get("id") if part["type"] == TOOL_RESULT else None
            if call_id in self._reported:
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
        if step.tool_call_id and (request := self._by_id.get(step.tool_call_id)):
            return request
        requests = self._latest_by_name.get(step.tool_name)
        if not requests:
            return None
        if step.tool_call_id and all(part.get("id") for part, _ in requests):
            return None
        index = next((i for i, (part, _) in enumerate(requests) if _is_same(part.get("arguments"), step.arguments)), 0)
        return requests.pop(index)

    def _unreported_by_name(self, part: Part) -> PlacedStep | None:
        """Where either side has no id, a result belongs to the oldest call of that tool."""
        for key, placed in self._unreported.items():
            lacks_id = not (part.get("id") and placed.step.tool_call_id)
            if lacks_id and part.get("name") in (None, placed.step.tool_name):
                return self._unreported.pop(key)
        return None


def _is_same(requested: Any, received: Any) -> bool:
    only_values = [jsontext.as_text(value) for value in requested.values()] if type(requested) is dict else None
    return bool(requested == received or only_values == [received])
