"""Call after call sent the same long prefix, and the provider reported that it cached none of it."""

from collections.abc import Iterator, Sequence

from turnscope_collector.findings import caching
from turnscope_collector.findings.conversations import Call, Content, Turn
from turnscope_collector.findings.finding import Finding, whose

# Every model that has a cache takes a prompt of this length.
_FEWEST_TOKENS = 4096


def find(calls: Sequence[Call], content: Content) -> Iterator[tuple[Turn, Finding]]:
    """The second call of a series only adds its cost, and the third makes it a finding."""
    suspects = [(previous, call) for call in calls if (previous := _uncached_before(call))]
    content.load_contexts({each for pair in suspects for each in (*pair, pair[0].previous_of_model) if each})
    for previous, call in suspects:
        if not _extends(previous, call):
            continue
        tokens = previous.input_tokens or 0
        is_third = (earlier := _uncached_before(previous)) and _extends(earlier, previous)
        message = (
            f"Call after call sent {call.model} the same prefix, by now of {tokens:,} tokens, "
            "and none of it was read from a cache or written to one."
        )
        finding = Finding(
            kind="never_cached",
            span_id=call.span_id,
            summary=f"{whose(call.agent_name)} steady prompt was not cached",
            message=message if is_third else None,
            subject=f"{call.agent_name}/{call.model}",
            tokens=tokens,
            cost_usd=caching.cost_of_missing(call, tokens),
        )
        yield call.turn, finding


def _uncached_before(call: Call) -> Call | None:
    """The call before, if this one could have read its prompt from a cache, at a lower price, and neither used one."""
    if not (call.uncached_token_usd and _is_uncached(call) and (previous := call.previous_of_model)):
        return None
    is_long = _FEWEST_TOKENS <= (previous.input_tokens or 0) <= (call.input_tokens or 0)
    is_alike = (previous.instructions_key, previous.definitions_key) == (call.instructions_key, call.definitions_key)
    is_in_time = call.started_us >= previous.ended_us and not caching.has_expired(previous, call)
    return previous if is_long and is_alike and is_in_time and _is_uncached(previous) else None


def _is_uncached(call: Call) -> bool:
    return call.cache_read_tokens == 0 and not call.cache_write_tokens and call.is_content_whole


def _extends(previous: Call, call: Call) -> bool:
    return bool(previous.context) and call.context[: len(previous.context)] == previous.context
