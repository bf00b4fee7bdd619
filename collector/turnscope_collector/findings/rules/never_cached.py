"""Call after call sent the same long prefix, and the provider reported that it cached none of it."""

from collections.abc import Iterator, Mapping, Sequence

from turnscope_collector.findings import caching
from turnscope_collector.findings.conversations import Call, Content, Turn
from turnscope_collector.findings.finding import Finding, whose

# Every model that has a cache takes a prompt of this length.
_FEWEST_TOKENS = 4096


def find(calls: Sequence[Call], content: Content) -> Iterator[tuple[Turn, Finding]]:
    """The second call of a series only adds its cost, and the third makes it a finding."""
    suspects = [(previous, call) for call in calls if (previous := _uncached_before(call))]
    links = {each for pair in suspects for each in (*pair, pair[0].previous) if each}
    content.load_contexts(links)
    sizes = content.sizes({key for call in links for key in (*call.steady_keys, *call.context)})
    for previous, call in suspects:
        if not (tokens := _prefix_tokens(previous, call, sizes)):
            continue
        is_third = (earlier := _uncached_before(previous)) and _prefix_tokens(earlier, previous, sizes)
        amount = f"by now of {tokens:,}" if _extends(previous, call) else f"of about {tokens:,}"
        message = (
            f"Call after call sent {call.model} the same prefix, {amount} tokens, "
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
    if not (call.uncached_token_usd and _is_uncached(call) and (previous := call.previous)):
        return None
    is_long = min(previous.input_tokens or 0, call.input_tokens or 0) >= _FEWEST_TOKENS
    is_alike = (previous.instructions_key, previous.definitions_key) == (call.instructions_key, call.definitions_key)
    is_in_time = call.started_us >= previous.ended_us and not caching.has_expired(previous, call)
    return previous if is_long and is_alike and is_in_time and _is_uncached(previous) else None


def _is_uncached(call: Call) -> bool:
    is_one_known_prompt = call.is_content_whole and not call.ran_providers_tools
    return call.cache_read_tokens == 0 and not call.cache_write_tokens and is_one_known_prompt


def _prefix_tokens(previous: Call, call: Call, sizes: Mapping[int, int]) -> int:
    """How much of the earlier prompt was sent again, or 0 if that is too little."""
    tokens = min(previous.input_tokens or 0, call.input_tokens or 0)
    if not _extends(previous, call):
        tokens = min(tokens, sum(sizes[key] for key in call.steady_keys) // caching.SPARSE)
    elif caching.caches_every_prompt(call) and sum(sizes[key] for key in {*call.steady_keys, *call.context}) < tokens:
        # The provider would have cached a prompt this long, so it billed for something else, such as search results.
        return 0
    return tokens if tokens >= _FEWEST_TOKENS else 0


def _extends(previous: Call, call: Call) -> bool:
    has_grown = (previous.input_tokens or 0) <= (call.input_tokens or 0)
    return has_grown and bool(previous.context) and call.context[: len(previous.context)] == previous.context
