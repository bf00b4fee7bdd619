"""A call read much less from the prompt cache than the call before it had left there."""

from collections.abc import Iterator, Sequence

from turnscope_collector.findings import caching
from turnscope_collector.findings.conversations import Call, Content, Turn
from turnscope_collector.findings.finding import Finding, whose
from turnscope_collector.findings.prefix_change import Change, Prefixes

_SMALLEST_SHARE = 0.05
# A provider may cache a little less than it could. With no change to show, only a larger loss is worth a word.
_FEWEST_UNEXPLAINED_TOKENS = 2_000


def find(calls: Sequence[Call], content: Content) -> Iterator[tuple[Turn, Finding]]:
    pairs = [(previous, call) for call in calls if (previous := call.previous_of_model or call.previous)]
    pairs = [pair for pair in pairs if _missed(*pair) or _missed_at_most(*pair)]
    content.load_contexts({call for pair in pairs for call in pair})
    compared = [Prefixes(previous, call, content) for previous, call in pairs]
    messages = content.messages(key for prefixes in compared if prefixes.is_recorded for key in prefixes.wanted())
    for (previous, call), prefixes in zip(pairs, compared, strict=True):
        change = prefixes.first_change(messages) if prefixes.is_recorded else None
        has_grown = (call.input_tokens or 0) >= (previous.input_tokens or 0)
        if not (prefixes.continues or (change and change.is_small) if prefixes.is_recorded else has_grown):
            continue
        if previous.model != call.model:
            change = Change("model", f"a switch of {whose(call.agent_name)} model", f"{previous.model} to {call.model}")
        finding: Finding | None
        if change:
            finding = _changed(previous, call, change, is_exact=prefixes.continues or not prefixes.is_recorded)
        else:
            # A call that ran the provider's own tools is billed for several prompts, so the next one looks smaller.
            finding = _unchanged(previous, call, prefixes.is_recorded) if has_grown else None
        if finding:
            yield call.turn, finding


def _missed(previous: Call, call: Call) -> int:
    """Some producers leave out a count of 0. One that has never been reported is unknown."""
    is_reported = call.cache_read_tokens is not None or call.cache_write_tokens or previous.cache_read_tokens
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


def _changed(previous: Call, call: Call, change: Change, is_exact: bool) -> Finding:
    missed = _missed(previous, call)
    tokens = missed or _missed_at_most(previous, call)
    amount = f"{tokens:,}" if missed and is_exact else f"up to {tokens:,}"
    also = ", though the cache had probably expired too" if caching.has_expired(previous, call) else ""
    message = f"{change.summary[0].upper()}{change.summary[1:]} lost {amount} cached tokens{also}: {change.evidence}."
    return _finding(call, change.cause, f"{change.summary} lost the cache", message, tokens)


def _unchanged(previous: Call, call: Call, is_recorded: bool) -> Finding | None:
    is_reported = call.cache_read_tokens is not None or call.cache_write_tokens
    if not is_reported or (tokens := _missed(previous, call)) < _FEWEST_UNEXPLAINED_TOKENS:
        return None
    agent, lost = whose(call.agent_name), f"{tokens:,} cached tokens were lost"
    if caching.has_expired(previous, call):
        pause = caching.minutes_between(previous, call)
        message = f"{lost}, and had probably expired: the call before began {pause:,.0f} minutes earlier."
        return _finding(call, "expired", f"{agent} cache expired in a pause", message, tokens)
    why = (
        "the recorded tools, instructions and history are unchanged"
        if is_recorded
        else "the prompt was not recorded whole"
    )
    message = f"{lost}, with no visible cause: {why}."
    return _finding(call, "unknown", f"{agent} cache was lost with no visible cause", message, tokens)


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
