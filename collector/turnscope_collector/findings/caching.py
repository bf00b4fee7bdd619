"""What is known of the providers' prompt caches."""

import re
from functools import lru_cache

from turnscope_collector.assembly.cost import premium_over_cache
from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.findings.conversations import Call

FEWEST_CACHED_TOKENS = 1024
"""Most models cache no shorter prompt."""

SPARSE, DENSE = 5, 3
"""Characters in a token, at most and at least, in ordinary text."""

_MINUTE_US = 60 * 10**6
_OPENAI = re.compile(r"(openai/|azure/)?(gpt-(4o|4\.\d|[5-9])|o[1-9])")
# The first that matches counts. Claude's can be bought for an hour, and some of OpenAI's for a day.
_LIFETIME_MINUTES = (
    (re.compile("claude|nova-"), 5),
    (re.compile(r"gpt-(5\.[6-9]|[6-9])"), 30),
    (_OPENAI, 10),
    (re.compile(""), 60),
)


def caches_every_prompt(call: Call) -> bool:
    """Whether the provider stores a long prompt unasked, so that it is there even if no write was reported."""
    return bool(_OPENAI.match(call.model or ""))


def minutes_between(previous: Call, call: Call) -> float:
    """A cache's life is counted from the start of its last use."""
    return (call.started_us - previous.started_us) / _MINUTE_US


def has_expired(previous: Call, call: Call) -> bool:
    return minutes_between(previous, call) > _lifetime_minutes(previous.model or "")


@lru_cache(256)
def _lifetime_minutes(model: str) -> int:
    return next(minutes for pattern, minutes in _LIFETIME_MINUTES if pattern.search(model))


def uncached_token_usd(call: PlacedStep) -> float | None:
    uncached = (call.usage.input_tokens or 0) - (call.usage.cache_read_tokens or 0)
    return premium_over_cache(call.step, call.usage) if uncached >= FEWEST_CACHED_TOKENS else None


def cost_of_missing(call: Call, tokens: int) -> float | None:
    return None if call.uncached_token_usd is None else round(tokens * call.uncached_token_usd, 12)
