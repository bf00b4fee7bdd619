"""Prices a call: by the user's own price, else the sender's figure, else the bundled list. Nothing is fetched.

`genai_prices.calc_price` takes longer than the rest of a span's whole journey, so its rates are looked up once
and applied here. A test holds the two to the same results.
"""

import re
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import Any, NamedTuple

from turnscope_collector.assembly.price_list import find_model
from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.normalised.billing import NO_BILLING, OwnPrice, OwnPrices
from turnscope_collector.normalised.step import NO_USAGE, Kind, Step, Usage

# Some prices change with the time of day, always on the hour or the half hour.
_PERIOD_NS = 30 * 60 * 10**9
_MILLION = 1e6
_MEDIA = ("audio", "image", "video")
_DATE = re.compile(r"[-@](\d{4}-\d\d-\d\d|\d{8})$")


class _Rates(NamedTuple):
    """Dollars for each token, and for the request, when the input is longer than `above`."""

    above: int
    input: float
    output: float
    cache_read: float
    cache_write: float
    reasoning: float
    request: float = 0
    special: Mapping[str, float] = {}
    """By the names in `Billing.tokens`."""


_FREE = _Rates(-1, 0, 0, 0, 0, 0)


def cost_of(step: Step, usage: Usage) -> float | None:
    """A sender's figure is mostly worked out from a public list too, so it does not outrank the user's own price."""
    if usage.cost_usd is not None and not (step.own_prices and step.model and own_price(step.own_prices, step.model)):
        return usage.cost_usd
    priced = price(step, usage)
    return usage.cost_usd if priced is None else priced


def price(step: Step, usage: Usage) -> float | None:
    """What `usage`, which need not be the step's own, comes to at the step's rates."""
    rates = _rates_of(step, usage)
    return None if rates is None else _total(rates, usage, (step.billing or NO_BILLING).tokens)


def premium_over_cache(step: Step, usage: Usage) -> float | None:
    """How much more the call paid for a token that it wrote to the cache, or else sent plain, than for one read."""
    if (rates := _rates_of(step, usage)) is None:
        return None
    if not (written := usage.cache_write_tokens):
        return rates.input - rates.cache_read
    long_lived = min((step.billing or NO_BILLING).tokens.get("cache_write_1h", 0) / written, 1)
    extra = rates.special.get("cache_write_1h", rates.cache_write) - rates.cache_write
    return rates.cache_write + long_lived * extra - rates.cache_read


def count_unpriced(steps: Sequence[PlacedStep], usages: Sequence[Usage]) -> int:
    """How many calls a turn's cost leaves out. `usages` are those that the turn adds up."""
    unpriced = sum(usage.cost_usd is None and any(usage) for usage in usages)
    calls = [placed for placed in steps if placed.step.kind in (Kind.LLM, Kind.EMBEDDING)]
    if len(usages) > sum(placed.usage != NO_USAGE for placed in calls):
        # An agent's total stands in for calls that have no figures of their own.
        return unpriced
    # A call that failed and reports nothing was not billed.
    return unpriced + sum(placed.usage == NO_USAGE and not placed.step.error for placed in calls)


@lru_cache(1024)
def own_price(prices: OwnPrices, model: str) -> OwnPrice | None:
    """A name also stands for its dated snapshots, and for itself behind a router's prefix. The closest match wins."""
    bare_model = (model := model.lower()).rpartition("/")[2]
    names = (model, _DATE.sub("", model), bare_model, _DATE.sub("", bare_model))
    exact = (each for name in names for each in prices if each.model.lower() == name)
    patterns = [each for each in prices if "*" in each.model]
    matches = [each for each in patterns if any(fnmatchcase(name, each.model.lower()) for name in names)]
    return next(exact, None) or max(matches, key=lambda each: len(each.model), default=None)


def _rates_of(step: Step, usage: Usage) -> _Rates | None:
    if step.model is None or (usage.input_tokens is None and usage.output_tokens is None):
        return None
    if step.own_prices and (own := own_price(step.own_prices, step.model)):
        return _own_rates(own)
    host, port, tier, speed, _ = step.billing or NO_BILLING
    for rates in _listed_rates(step.provider, step.model, host, port, tier, speed, step.start_ns // _PERIOD_NS):
        if (usage.input_tokens or 0) > rates.above:
            return rates
    return None


def _total(rates: _Rates, usage: Usage, special: Mapping[str, int]) -> float:
    read, written = usage.cache_read_tokens or 0, usage.cache_write_tokens or 0
    reasoned = min(usage.reasoning_tokens or 0, usage.output_tokens or 0)
    given, produced = max((usage.input_tokens or 0) - read - written, 0), (usage.output_tokens or 0) - reasoned
    total = rates.request + reasoned * rates.reasoning

    def take(name: str, most: int, less: int = 0) -> int:
        """Bills the tokens of one kind at their own rate, if they have one."""
        nonlocal total
        tokens = min(max(special.get(name, 0) - less, 0), most) if name in rates.special else 0
        total += tokens * rates.special.get(name, 0)
        return tokens

    if special:
        written -= take("cache_write_1h", written)
        for medium in _MEDIA:
            read -= take(f"cache_{medium}_read", read)
            given -= take(f"input_{medium}", given, less=special.get(f"cache_{medium}_read", 0))
            produced -= take(f"output_{medium}", produced)
    total += given * rates.input + read * rates.cache_read + written * rates.cache_write + produced * rates.output
    return round(total, 12)


def _own_rates(own: OwnPrice) -> _Rates:
    read, written = (own.input if rate is None else rate for rate in (own.cache_read, own.cache_write))
    return _Rates(-1, *(rate / _MILLION for rate in (own.input, own.output, read, written, own.output)))  # type: ignore[arg-type]


@lru_cache(4096)
def _listed_rates(
    provider: str | None,
    model: str,
    host: str | None,
    port: int | None,
    tier: str | None,
    speed: str | None,
    period: int,
) -> list[_Rates]:
    """Those for the longest input come first. Empty for a model with no known price."""
    if model.endswith(":free"):
        return [_FREE]
    if (listed := find_model(provider, model, host, port)) is None:
        return []
    context = {"processing" if tier == "batch" else "service_tier": tier or "", "speed": speed or ""}
    moment = datetime.fromtimestamp(period * _PERIOD_NS // 10**9, UTC)
    prices = listed.model.get_prices(moment, context if listed.has_tiers else None)
    known = {name for name, value in vars(prices).items() if value is not None}
    if known and not known & {"input_mtok", "output_mtok", "requests_kcount"}:
        # It is billed by the hour or the page, which spans do not count. An entry with no rate at all is free.
        return []
    starts = {step.start for value in vars(prices).values() for step in getattr(value, "tiers", ())}
    return [_rates(prices, known, above) for above in sorted({-1, *starts}, reverse=True)]


def _rates(prices: Any, known: set[str], above: int) -> _Rates:
    def rate(name: str, otherwise: float = 0, per: float = _MILLION) -> float:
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
        {name.removesuffix("_mtok"): rate(name) for name in known if name.endswith("_mtok")},
    )
