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

REPEATS = 3
"""This many make a loop."""

# Masked values look alike, whatever they were.
_MASKED = re.compile("redacted|scrubbed", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+")
_CHANGING = {
    *("edit", "write", "patch", "replace", "create", "update", "delete", "remove", "insert", "set", "save", "add"),
    *("bash", "shell", "exec", "execute", "run", "command", "terminal"),
}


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
    if not run.tools:
        return _from_last_context(run)
    names = [placed.step.tool_name for placed in run.tools]
    return list(map(_from_span, run.tools)) if len(names) - len(set(names)) >= REPEATS - 1 else []


def changes_before(done: Sequence[Exchange]) -> list[int]:
    """For each place, how many calls so far tried something new that, by the tool's name, may have changed things."""
    counts = Counter(each.request for each in done)
    return list(accumulate(int(counts[each.request] == 1 and _may_change(each.name or "")) for each in done))


def _may_change(tool_name: str) -> bool:
    return not _CHANGING.isdisjoint(map(str.lower, _WORD.findall(tool_name)))


def is_known(text: str | None) -> bool:
    return text is not None and not _MASKED.search(text)


def is_repeated(same: Sequence[Exchange]) -> bool:
    return len({each.round for each in same}) >= REPEATS and is_known(same[0].arguments)


def wasted(run: Run, repeats: Sequence[Exchange]) -> tuple[int | None, float | None]:
    """The tokens and cost of the LLM calls that asked for these. One that asked for other tools too counts in part."""
    asked = Counter(placed.cause_span_id for placed in run.tools)
    usages = {placed.step.span_id: placed.usage for placed in run.calls}
    shares = [(usages[cause], asked[cause]) for each in repeats if (cause := str(each.round)) in usages]
    tokens = [(usage.input_tokens + (usage.output_tokens or 0)) // n for usage, n in shares if usage.input_tokens]
    costs = [usage.cost_usd / n for usage, n in shares if usage.cost_usd is not None]
    return sum(tokens) if tokens else None, round(sum(costs), 12) if costs else None


def _from_span(placed: PlacedStep) -> Exchange:
    step = placed.step
    arguments = None if step.hints else _spelled(step.arguments)
    round = placed.cause_span_id or step.span_id
    return Exchange(step.tool_name, arguments, _spelled(step.result), step.error, step.span_id, round)


def _from_last_context(run: Run) -> list[Exchange]:
    """For tools that leave no spans. With no agent span each call is a turn, so only the answer sums up the rest."""
    last = run.calls[-1].step
    context = last.inputs or ()
    if len(context) < 2 * REPEATS or context[-1].role == USER or last.hints:
        return []
    if not run.has_agent_span and any(reply.calls_tools for reply in last.outputs):
        return []
    start = max((place for place, message in enumerate(context) if message.role == USER), default=0)
    found, requests = [], {}
    for place, message in enumerate(context[start:]):
        for part in message.parts:
            if part["type"] == TOOL_CALL and "id" in part:
                requests[part["id"]] = part.get("name"), _spelled(part.get("arguments")), place
            elif part["type"] == TOOL_RESULT and part.get("id") in requests:
                name, arguments, round = requests.pop(part["id"])
                found.append(Exchange(name, arguments, _spelled(part.get("response")), None, last.span_id, round))
    return found


def _spelled(value: Any) -> str | None:
    return value if value is None or type(value) is str else jsontext.encode_sorted(value).decode()
