"""Prices a call from the list bundled with genai-prices. Nothing is fetched.

`genai_prices.calc_price` takes longer than the rest of a span's whole journey, so its rates are looked up once
and applied here. A test holds the two to the same results.
"""

from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

from turnscope_collector.normalised.step import Usage

# Some prices change with the time of day, always on the hour or the half hour.
_PERIOD_NS = 30 * 60 * 10**9
_PROVIDERS = {
    "aws.bedrock": "aws",
    "azure.ai.inference": "azure",
    "azure.ai.openai": "azure",
    "az.ai.inference": "azure",
    "az.ai.openai": "azure",
    "gcp.gemini": "google",
    "gcp.gen_ai": "google",
    "gcp.vertex_ai": "google",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
}


class _Rates(NamedTuple):
    """Dollars for each token, and for the request, when the input is longer than `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    reasoning: float
    request: float


def price(provider: str | None, model: str | None, usage: Usage, at_ns: int) -> float | None:
    if model is None or (usage.input_tokens is None and usage.output_tokens is None):
        return None
    given, produced = usage.input_tokens or 0, usage.output_tokens or 0
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    reasoned = min(usage.reasoning_tokens or 0, produced)
    for rates in _tiers(provider, model, at_ns // _PERIOD_NS):
        if given > rates.above:
            return round(
                max(given - read - written, 0) * rates.input
                + read * rates.cache_read
                + written * rates.cache_write
                + (produced - reasoned) * rates.output
                + reasoned * rates.reasoning
                + rates.request,
                12,
            )
    return None


@lru_cache(4096)
def _tiers(provider: str | None, model: str, period: int) -> list[_Rates]:
    """The highest tier comes first. Empty for a model with no known price."""
    if (info := _find_model(provider, model)) is None:
        return []
    prices = info.get_prices(datetime.fromtimestamp(period * _PERIOD_NS // 10**9, UTC))
    starts = {tier.start for value in vars(prices).values() for tier in getattr(value, "tiers", ())}
    return [_rates(prices, above) for above in sorted({-1, *starts}, reverse=True)]


def _rates(prices: Any, above: int) -> _Rates:
    def rate(name: str, otherwise: float = 0, per: float = 1e6) -> float:
        value = getattr(prices, name, None)
        if hasattr(value, "tiers"):
            value = [value.base, *(tier.price for tier in value.tiers if tier.start <= above)][-1]  # type: ignore[union-attr]
        return otherwise if value is None else float(value) / per

    given, produced = rate("input_mtok"), rate("output_mtok")
    return _Rates(
        above,
        given,
        produced,
        rate("cache_read_mtok", given),
        rate("cache_write_mtok", given),
        rate("output_reasoning_mtok", produced),
        rate("requests_kcount", per=1e3),
    )


@lru_cache(1024)
def _find_model(provider: str | None, model: str) -> Any:
    # Loading the price list takes a fifth of a second, which a producer that reports cost never needs.
    from genai_prices.data_snapshot import get_snapshot

    snapshot = get_snapshot()
    prefix, _, bare_model = model.rpartition("/")
    # The provider on the wire is often just the client library, as with any OpenAI-compatible server.
    for provider_id, name in (
        (_PROVIDERS.get(provider or "", provider), model),
        (prefix, bare_model),
        (None, bare_model),
    ):
        try:
            return snapshot.find_provider_model(name, None, provider_id or None, None)[1]
        except LookupError:
            continue
    return None
