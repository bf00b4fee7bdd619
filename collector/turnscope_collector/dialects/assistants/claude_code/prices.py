"""Prices a model that is newer than the bundled list, from the totals that Claude Code writes when it exits.

The totals cover many calls and give no rates. But all of Claude's rates are set multiples of the input rate, so one
cost is enough to solve for that. It is believed only if it comes to whole cents for a million tokens.
"""

from functools import lru_cache
from typing import Any

from turnscope_collector.dialects.assistants.rows import Row
from turnscope_collector.dialects.assistants.runs import Rates
from turnscope_collector.dialects.values import amount, count, listed, mapping, text

TOTALS = "cost-state"

_COUNTS = {
    "input_tokens": "inputTokens",
    "output_tokens": "outputTokens",
    "cache_read_tokens": "cacheReadInputTokens",
    "cache_write_tokens": "cacheCreationInputTokens",
    "cache_write_1h_tokens": "cacheCreationEphemeral1hInputTokens",
}
_OUTPUT, _WRITE, _WRITE_1H = 5, 1.25, 2
_READS = (0.1, 0.05, 0.025)
_SEARCH_USD = 0.01


def unlisted_totals(row: Row) -> Row | None:
    """The part of a row of totals that is about models with no listed price."""
    if row.get("hasUnknownModelCost"):
        # Claude Code has guessed.
        return None
    # A suffix such as `[1m]` names the size of the context.
    totals = [(name.partition("[")[0], mapping(each)) for name, each in mapping(row.get("modelUsage")).items()]
    usage = [_total(model, total) for model, total in totals if not _is_listed(model)]
    return {"type": TOTALS, "usage": usage} if usage else None


def rates_by_model(row: Row) -> dict[str | None, Rates]:
    """Takes what `unlisted_totals` returned."""
    totals = map(mapping, listed(row.get("usage")))
    return {text(total.get("model")): rates for total in totals if (rates := _solved(total))}


def _total(model: str, total: dict[str, Any]) -> Row:
    cost = (amount(total.get("costUSD")) or 0) - _SEARCH_USD * (count(total.get("webSearchRequests")) or 0)
    return {"model": model, "cost_usd": cost} | {name: count(total.get(key)) for name, key in _COUNTS.items()}


@lru_cache(64)
def _is_listed(model: str) -> bool:
    from genai_prices import Usage, calc_price

    try:
        calc_price(Usage(), model, provider_id="anthropic")
    except LookupError:
        return False
    return True


def _solved(total: Row) -> Rates | None:
    given, produced, read, written, for_an_hour = (count(total.get(name)) or 0 for name in _COUNTS)
    weight = given + _OUTPUT * produced + _WRITE * (written - for_an_hour) + _WRITE_1H * for_an_hour
    if weight <= 0 or not (cost := amount(total.get("cost_usd"))):
        return None
    cents = {factor: cost * 1e8 / (weight + factor * read) for factor in (_READS if read else _READS[:1])}
    fitting = [(factor, each / 1e8) for factor, each in cents.items() if _is_whole(each)]
    if len(fitting) != 1:
        return None
    [(factor, rate)] = fitting
    return Rates(rate, rate * _OUTPUT, rate * factor, rate * _WRITE, rate * _WRITE_1H)


def _is_whole(cents: float) -> bool:
    return 0.5 < cents < 1e8 and abs(cents - round(cents)) < 1e-6
