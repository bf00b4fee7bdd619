"""Reads token counts and cost in any usual spelling, and makes them add up as the conventions want.

Input must include cached tokens, and output reasoning. Providers and producers disagree on both, so the total decides
where there is one, then the shape of the provider's own usage object, and last which figure is the larger.
"""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from turnscope_collector.dialects import values
from turnscope_collector.dialects.common import spellings
from turnscope_collector.normalised.step import NO_USAGE, Usage

_READERS: dict[str, Callable[[Any], float | None]] = {
    **dict.fromkeys((*Usage._fields, "total_tokens", "tool_prompt_tokens"), values.count),
    **dict.fromkeys(("cost_usd", "input_cost", "output_cost"), values.amount),
    "costs": lambda details: _total_cost(values.json_mapping(details)),
}
_USAGE_KEYS = ("usage", "usage_metadata", "usageMetadata", "token_usage", "tokenUsage", "tokens", "meta")
# Anthropic's and Bedrock's own names for the input, and for the cached tokens that it leaves out.
_CACHE_APART = {
    "input_tokens": ("cache_read_input_tokens", "cache_creation_input_tokens"),
    "inputTokens": ("cacheReadInputTokens", "cacheWriteInputTokens"),
}


def from_attributes(attributes: Mapping[str, Any], model: str | None = None, *, cache_is_apart: bool = False) -> Usage:
    """`cache_is_apart` is for a producer that is known to leave cached tokens out of its input count."""
    found = spellings.fields(attributes)
    usage = _read(attributes, found, model, cache_is_apart)
    for key in found.get("usage", ()):
        usage = usage.completed(from_object(attributes[key], model))
    return usage


def from_object(value: Any, model: str | None = None) -> Usage:
    """A provider's or a framework's usage object, or the text of one."""
    if not (fields := values.mapping(values.structure(value))):
        return NO_USAGE
    # Cohere also counts the tokens of its own prompt template, which are free.
    flat = dict(_flattened(values.mapping(fields.get("billed_units")) or fields, "usage"))
    found = spellings.fields(flat)
    is_apart = any(given in fields and not fields.keys().isdisjoint(cached) for given, cached in _CACHE_APART.items())
    return _read(flat, found, model, cache_is_apart=is_apart and "total_tokens" not in found)


def in_response(fields: Mapping[str, Any], model: str | None = None) -> Usage:
    # Ollama, and Bedrock's older models, have their counts among the response's own fields.
    counts = {key: value for key, value in fields.items() if key.endswith(("eval_count", "token_count"))}
    usage = NO_USAGE
    for each in filter(None, (*map(fields.get, _USAGE_KEYS), counts)):
        usage = usage.completed(from_object(each, model))
    return usage


def _read(attributes: Mapping[str, Any], found: spellings.Fields, model: str | None, cache_is_apart: bool) -> Usage:
    figures: dict[str, Any] = {}
    for field in _READERS.keys() & found.keys():
        for key in found[field]:
            if (figure := _READERS[field](attributes[key])) is not None:
                figures[field] = figure
                # A zero may be a default, with the real count under another name.
                if figure:
                    break
    if not figures:
        return NO_USAGE
    if "input_cost" in figures:
        figures.setdefault("costs", figures["input_cost"] + figures.get("output_cost", 0))
    figures.setdefault("cost_usd", figures.get("costs"))
    if "input_tokens" in figures:
        figures["input_tokens"] += figures.get("tool_prompt_tokens", 0)
    total = figures.get("total_tokens")
    if total is None and "output_tokens" in figures and "candidates" in found["output_tokens"][0].lower():
        # Gemini's own count of the reply leaves out its thoughts.
        figures["output_tokens"] += figures.get("reasoning_tokens", 0)
    return _added_up(Usage._make(map(figures.get, Usage._fields)), total, model, cache_is_apart)


def _total_cost(details: Mapping[str, Any]) -> float | None:
    amounts = [values.amount(each) for each in ([details["total"]] if "total" in details else details.values())]
    return sum(filter(None, amounts)) if any(each is not None for each in amounts) else None


def _added_up(usage: Usage, total: int | None, model: str | None, cache_is_apart: bool) -> Usage:
    given, produced = usage.input_tokens, usage.output_tokens
    if given is None:
        return usage
    if produced is None:
        return usage._replace(output_tokens=total - given) if total and total > given else usage
    cached, reasoned = usage.cached_tokens, usage.reasoning_tokens or 0
    unexplained = max((total or 0) - given - produced, 0)
    if not (cached or reasoned or unexplained):
        return usage
    if cache_is_apart or cached > given or unexplained in (cached, cached + reasoned):
        given += cached
    if reasoned > produced or unexplained in (reasoned, cached + reasoned):
        produced += reasoned
    if (unexplained := (total or 0) - given - produced) > 0:
        # Claude counts thinking as output, and its cache apart. Gemini and Grok count thinking apart.
        if reasoned or any(name in (model or "") for name in ("claude", "nova")):
            given += unexplained
        else:
            usage, produced = usage._replace(reasoning_tokens=unexplained), produced + unexplained
    return usage._replace(input_tokens=given, output_tokens=produced)


def _flattened(fields: Mapping[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, value in fields.items():
        if type(value) is dict:
            yield from _flattened(value, f"{prefix}.{key}")
        elif value is not None:
            yield f"{prefix}.{key}", value
