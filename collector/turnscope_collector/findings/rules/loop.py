"""An agent called one tool with the same arguments, and got the same result, again and again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from turnscope_collector.findings.exchanges import (
    REPEATS,
    Exchange,
    changes_before,
    exchanges,
    is_known,
    is_repeated,
    is_step,
    wasted,
)
from turnscope_collector.findings.finding import Finding, quoted, tool_named, who
from turnscope_collector.findings.runs import Run

# With more than this between two calls, the second is a fresh look and no repeat.
_MOST_CALLS_BETWEEN = 3
# A result as short as "ok" only acknowledges an action, such as a key press, which may well be needed again.
_LONGEST_ACKNOWLEDGEMENT = 16


def find(run: Run) -> Iterator[Finding]:
    if not (done := exchanges(run)):
        return
    places: dict[object, list[int]] = defaultdict(list)
    for place, exchange in enumerate(done):
        places[exchange.request].append(place)
    polled = {request for request, own in places.items() if len({done[place].result for place in own}) > 1}
    changes = changes_before(done)
    for request, own in places.items():
        first = done[own[0]]
        # Some producers write an empty object in place of both, when content is switched off.
        if (
            len(own) < REPEATS
            or request in polled
            or is_step(first)
            or not is_known(first.result)
            or first.arguments == first.result == "{}"
        ):
            continue
        for streak in _streaks(own, changes):
            same = [done[place] for place in streak]
            between = {each.request for each in done[streak[0] : streak[-1]]} - {request}
            is_action = len(first.result or "") <= _LONGEST_ACKNOWLEDGEMENT
            moves_on = between & polled or (is_action and any(len(places[each]) == 1 for each in between))
            if is_repeated(same) and not moves_on and not any(each.error for each in same):
                yield _finding(run, same)


def _streaks(places: Sequence[int], changes: Sequence[int]) -> Iterator[Sequence[int]]:
    """Running the tests after each edit is a check, and no repeat."""
    start = 0
    for end, (before, after) in enumerate(pairwise(places), 1):
        if after - before > _MOST_CALLS_BETWEEN + 1 or changes[after] > changes[before]:
            yield places[start:end]
            start = end
    yield places[start:]


def _finding(run: Run, same: Sequence[Exchange]) -> Finding:
    first, name = same[0], tool_named(same[0].name)
    tokens, cost_usd = wasted(run, same[1:])
    return Finding(
        kind="loop",
        cause="same_result",
        span_id=same[-1].span_id,
        summary=f"{who(run.agent_name)} got stuck calling {name}",
        message=f"{name} was called {len(same):,} times with {quoted(first.arguments or '')}, "
        f"and returned {quoted(first.result or '')} each time.",
        tokens=tokens,
        cost_usd=cost_usd,
    )
