"""The same call failed in the same way again and again."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, pairwise

from turnscope_collector.findings.exchanges import REPEATS, Exchange, changes_before, exchanges, is_repeated, wasted
from turnscope_collector.findings.finding import Finding, quoted, tool_named, who
from turnscope_collector.findings.runs import Run


def find(run: Run) -> Iterator[Finding]:
    if len([placed for placed in run.tools if placed.step.error]) >= REPEATS:
        yield from _of_tools(run)
    if len([placed for placed in run.calls if placed.step.error]) >= REPEATS:
        yield from _of_model(run)


def _of_tools(run: Run) -> Iterator[Finding]:
    requests: dict[object, list[Exchange]] = defaultdict(list)
    done = exchanges(run)
    tries = list(zip(done, changes_before(done), strict=True))
    last_errors = {(exchange.request, changes): exchange.error for exchange, changes in tries}
    for exchange, changes in tries:
        # A call that works in the end, with nothing changed, was a poll or a retry that was worth making.
        if exchange.error and not last_errors[exchange.request, changes]:
            continue
        # After a change, only the result can show that the failure is still the same one.
        requests[exchange.request, None if exchange.result else changes].append(exchange)
    for own in requests.values():
        # An error can be as bare as "exit code 1", and then the result tells one failure from another.
        for (error, _), group in groupby(own, lambda each: (each.error, each.result)):
            if error and is_repeated(same := list(group)):
                name, arguments = tool_named(same[0].name), quoted(same[0].arguments or "")
                tokens, cost_usd = wasted(run, same[1:])
                yield Finding(
                    kind="loop",
                    cause="same_error",
                    span_id=same[-1].span_id,
                    summary=f"{who(run.agent_name)} got stuck on a failing call of {name}",
                    message=f"{name} was called {len(same):,} times with {arguments}, "
                    f"and failed with {quoted(error)} each time.",
                    tokens=tokens,
                    cost_usd=cost_usd,
                )


def _of_model(run: Run) -> Iterator[Finding]:
    """Retries that get through in the end are healthy, and calls to other models or at one time are no retries."""
    if not run.calls[-1].step.error:
        return
    for (error, _), group in groupby(run.calls, lambda placed: (placed.step.error, placed.step.model)):
        same = list(group)
        if error and 1 + sum(one.step.end_ns <= later.step.start_ns for one, later in pairwise(same)) >= REPEATS:
            yield Finding(
                kind="loop",
                cause="same_error",
                span_id=same[-1].step.span_id,
                summary=f"{who(run.agent_name)} got stuck on a failing LLM call",
                message=f"{len(same):,} LLM calls in a row failed with {quoted(error)}.",
            )
