"""A call read much less from the prompt cache than the call before it had left there."""

from collections.abc import Iterator, Sequence

from turnscope_collector.findings import caching
from turnscope_collector.findings.conversations import Call, Content, Turn
from turnscope_collector.findings.finding import Finding, whose
from turnscope_collector.findings.prefix_change import Change, Prefixes
from turnscope_collector.findings.tool_lists import offers_providers_tool
from turnscope_collector.normalised.message import Message

_SMALLEST_SHARE = 0.05
# A provider may cache a little less than it could. With no change to show, only a larger loss is worth a word.
_FEWEST_UNEXPLAINED_TOKENS = 2_000
# After a longer pause the cache is gone, whatever else has changed.
_LONGEST_PAUSE_MINUTES = 60
# Less than this much text, gone from the prompt, does not put the count of missed tokens in doubt.
_FEWEST_REMOVED_CHARACTERS = 1_000


def find(calls: Sequence[Call], content: Content) -> Iterator[tuple[Turn, Finding]]:
    pairs = [(call.previous, call) for call in calls if call.previous and not call.previous.ran_providers_tools]
    pairs = [pair for pair in pairs if _missed(*pair) or _missed_at_most(*pair)]
    content.load_contexts({call for pair in pairs for call in pair})
    compared = {call: Prefixes(previous, call, content) for previous, call in pairs}
    recorded = {call: prefixes for call, prefixes in compared.items() if prefixes.is_recorded}
    wanted = [key for prefixes in recorded.values() for key in prefixes.wanted()]
    messages = content.messages([*wanted, *(previous.definitions_key for previous, _ in pairs)])
    apart = {call for call, prefixes in recorded.items() if not prefixes.continues}
    sizes = content.sizes(key for call in apart for key in call.steady_keys)
    for previous, call in pairs:
        if (prefixes := recorded.get(call)) and (change := prefixes.first_change(messages)):
            if (call in apart and not change.is_small) or prefixes.is_handoff(messages):
                continue
            steady_size = sum(sizes[key] for key in call.steady_keys) if call in apart else None
            finding = _changed(previous, call, change, steady_size)
        else:
            finding = _unchanged(previous, call, prefixes is not None, messages.get(previous.definitions_key or 0))
        if finding:
            yield call.turn, finding


def _missed(previous: Call, call: Call) -> int:
    """Some producers leave out a count of 0. One that has never been reported is unknown."""
    is_reported = _is_zero_known(call) or previous.cache_read_tokens
    cached = (previous.cache_read_tokens or 0) + (previous.cache_write_tokens or 0)
    return _shortfall(cached, previous, call) if is_reported else 0


def _missed_at_most(previous: Call, call: Call) -> int:
    if call.cache_read_tokens is None or previous.cache_write_tokens or not caching.caches_every_prompt(previous):
        return 0
    return 0 if caching.has_expired(previous, call) else _shortfall(previous.input_tokens or 0, previous, call)


def _shortfall(cached: int, previous: Call, call: Call) -> int:
    missed = min(cached, call.input_tokens or 0) - (call.cache_read_tokens or 0)
    is_later = call.started_us >= previous.ended_us
    return missed if is_later and missed >= max(caching.FEWEST_CACHED_TOKENS, cached * _SMALLEST_SHARE) else 0


def _changed(previous: Call, call: Call, change: Change, steady_size: int | None) -> Finding | None:
    """`steady_size` is given if the calls share no dialogue, and so only instructions and tools."""
    given, read, missed = previous.input_tokens or 0, call.cache_read_tokens or 0, _missed(previous, call)
    tokens = missed or _missed_at_most(previous, call)
    shared = given - change.removed // caching.DENSE
    if steady_size is not None:
        once_read = previous.cache_read_tokens or 0
        shared = min(shared, max(steady_size // caching.SPARSE, once_read))
        tokens = min(tokens, max(steady_size // caching.DENSE, once_read) - read)
    # A history that was compacted saves more than it loses.
    is_compacted = change.cause == "history" and 2 * (call.input_tokens or 0) <= given
    if shared - read < caching.FEWEST_CACHED_TOKENS or is_compacted:
        return None
    is_long_after = caching.minutes_between(previous, call) > _LONGEST_PAUSE_MINUTES
    has_expired = caching.has_expired(previous, call)
    if has_expired and (is_long_after or change.cause == "history"):
        return _expired(previous, call, tokens) if _is_zero_known(call) else None
    # What the earlier call only read came before its last message.
    if change.is_last and missed and not previous.cache_write_tokens:
        return None
    is_exact = missed and steady_size is None and change.removed < _FEWEST_REMOVED_CHARACTERS
    amount = f"{tokens:,}" if is_exact else f"up to {tokens:,}"
    also = ", though the cache had probably expired too" if has_expired else ""
    message = f"{change.summary[0].upper()}{change.summary[1:]} lost {amount} cached tokens{also}: {change.evidence}."
    return _finding(call, change.cause, f"{change.summary} lost the cache", message, tokens)


def _is_zero_known(call: Call) -> bool:
    return call.cache_read_tokens is not None or bool(call.cache_write_tokens)


def _expired(previous: Call, call: Call, tokens: int) -> Finding:
    pause = caching.minutes_between(previous, call)
    evidence = f"the call before began {pause:,.0f} minutes earlier"
    message = f"{tokens:,} cached tokens were lost, and had probably expired: {evidence}."
    return _finding(call, "expired", f"{whose(call.agent_name)} cache expired in a pause", message, tokens)


def _unchanged(previous: Call, call: Call, is_recorded: bool, tools: Message | None) -> Finding | None:
    # A prompt that shrank is not the same one, whatever the record says.
    has_grown = (call.input_tokens or 0) >= (previous.input_tokens or 0)
    if not (_is_zero_known(call) and has_grown) or (tokens := _missed(previous, call)) < _FEWEST_UNEXPLAINED_TOKENS:
        return None
    if caching.has_expired(previous, call):
        return _expired(previous, call, tokens)
    # With neither a name nor words, the two calls may be doing different jobs.
    if not (is_recorded or call.agent_name):
        return None
    # Some producers leave the calls of the provider's own tools out of a reply.
    if tools and offers_providers_tool(tools):
        return None
    why = (
        "the recorded tools, instructions and history are unchanged"
        if is_recorded
        else "the prompt was not recorded whole"
    )
    message = f"{tokens:,} cached tokens were lost, with no visible cause: {why}."
    return _finding(call, "unknown", f"{whose(call.agent_name)} cache was lost with no visible cause", message, tokens)


def _finding(call: Call, cause: str, summary: str, message: str, tokens: int) -> Finding:
    return Finding(
        kind="cache_miss",
        cause=cause,
        span_id=call.span_id,
        summary=summary,
        message=message,
        tokens=tokens,
        cost_usd=caching.cost_of_missing(call, tokens),
    )
