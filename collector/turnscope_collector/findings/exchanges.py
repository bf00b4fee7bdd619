"""A run's tool calls with their outcomes, in a form that can be compared."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from turnscope_collector import jsontext
from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.findings.runs import Run
from turnscope_collector.normalised.message import TOOL_CALL, TOOL_RESULT, USER
from turnscope_collector.normalised.step import Step

REPEATS = 3
"""This many make a loop."""

# Masked values look alike, whatever they were.
_MASKED = re.compile("redacted|scrubbed", re.IGNORECASE)
_MEDIA = re.compile(r'"type": ?"(blob|binary)"')
# A sender that cuts values short leaves them at least this long.
_SHORTEST_CUT = 100
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CHANGING = {
    *("edit", "write", "patch", "replace", "create", "update", "delete", "remove", "insert", "set", "save", "add"),
    *("bash", "shell", "exec", "execute", "run", "command", "terminal"),
    *("click", "fill", "navigate"),
}
_STEPPING = {"wait", "sleep", "scroll", "press"}


class Exchange(NamedTuple):
    name: str | None
    arguments: str | None
    result: str | None
    error: str | None
    span_id: str
    round: object
    """The same for the calls that one reply asked for."""

    @property
    def request(self) -> tuple[str | None, str | None]:
        return self.name, self.arguments


def exchanges(run: Run) -> list[Exchange]:
    """Empty, at little cost, unless one tool was called often enough for a loop."""
    names = [placed.step.tool_name for placed in run.tools]
    if len(names) - len(set(names)) >= REPEATS - 1:
        is_cut = any(placed.step.hints for placed in run.calls)
        return [_from_span(placed, is_cut) for placed in run.tools]
    # A tool that takes the structured answer has no span, though the others do.
    return _from_last_context(run) if not names or len(run.calls) - len(names) >= REPEATS else []


def changes_before(done: Sequence[Exchange]) -> list[int]:
    """For each place, how many calls so far tried something new that, by the tool's name, may have changed things."""
    counts = Counter(each.request for each in done)
    return list(accumulate(int(counts[each.request] == 1 and _is_named(each, _CHANGING)) for each in done))


def is_step(exchange: Exchange) -> bool:
    """Whether, by the tool's name, each call gets further although its result is the same."""
    return _is_named(exchange, _STEPPING)


def _is_named(exchange: Exchange, words: set[str]) -> bool:
    return not words.isdisjoint(map(str.lower, _WORD.findall(exchange.name or "")))


def is_known(text: str | None) -> bool:
    if text is None or _MASKED.search(text):
        return False
    # So do pictures whose bytes were left out.
    return '"content"' in text or not _MEDIA.search(text)


def is_repeated(same: Sequence[Exchange]) -> bool:
    return len({each.round for each in same}) >= REPEATS and is_known(same[0].arguments)


def wasted(run: Run, repeats: Sequence[Exchange]) -> tuple[int | None, float | None]:
    """The tokens and cost of the LLM calls that asked for these. One that asked for other tools too counts in part."""
    asked = Counter(placed.cause_span_id for placed in run.tools)
    calls = {placed.step.span_id: placed for placed in run.calls}
    askers = [calls[cause] for each in repeats if (cause := str(each.round)) in calls]
    shares = [(placed.usage, asked[placed.step.span_id] or _count_requests(placed.step)) for placed in askers]
    tokens = [(usage.input_tokens + (usage.output_tokens or 0)) // n for usage, n in shares if usage.input_tokens]
    costs = [usage.cost_usd / n for usage, n in shares if usage.cost_usd is not None]
    return sum(tokens) if tokens else None, round(sum(costs), 12) if costs else None


def _count_requests(call: Step) -> int:
    return sum(part["type"] == TOOL_CALL for reply in call.outputs for part in reply.parts) or 1


def _from_span(placed: PlacedStep, is_cut: bool) -> Exchange:
    step = placed.step
    arguments, result = _spelled(step.arguments), _spelled(step.result)
    if step.hints or (is_cut and max(len(arguments or ""), len(result or "")) >= _SHORTEST_CUT):
        arguments = None
    return Exchange(step.tool_name, arguments, result, step.error, step.span_id, placed.cause_span_id or step.span_id)


def _from_last_context(run: Run) -> list[Exchange]:
    """For tools that leave no spans. Where each call is a turn of its own, only the answer sums up the rest."""
    last = run.calls[-1].step
    context = last.inputs or ()
    if len(context) < 2 * REPEATS or context[-1].role == USER or last.hints:
        return []
    if len(run.calls) < REPEATS and (last.error or any(reply.calls_tools for reply in last.outputs)):
        return []
    askers = {len(placed.step.inputs or ()): placed.step.span_id for placed in run.calls}
    start = max((place for place, message in enumerate(context) if message.role == USER), default=0)
    found, requests = [], {}
    for place, message in enumerate(context[start:], start):
        for part in message.parts:
            if part["type"] == TOOL_CALL and "id" in part:
                requests[part["id"]] = part.get("name"), _spelled(part.get("arguments")), askers.get(place, place)
            elif part["type"] == TOOL_RESULT and part.get("id") in requests:
                name, arguments, round = requests.pop(part["id"])
                found.append(Exchange(name, arguments, _spelled(part.get("response")), None, last.span_id, round))
    return found


def _spelled(value: Any) -> str | None:
    return value if value is None or type(value) is str else jsontext.encode_sorted(value).decode()
