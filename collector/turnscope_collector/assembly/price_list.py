"""Finds a model in the list bundled with genai-prices, under the vendor that really billed the call.

The provider on the wire is often only the client library, as with any OpenAI-compatible server, or a framework. A
closed model costs its maker's price through any proxy. An open one may be served by anyone, so it is priced only if its
vendor is known.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_ALIASES = {
    "aws.bedrock": "aws",
    "azure.ai.inference": "azure",
    "azure.ai.openai": "azure",
    "az.ai.inference": "azure",
    "az.ai.openai": "azure",
    "gcp.gemini": "google",
    "gcp.gen_ai": "google",
    "gcp.vertex_ai": "google",
    # Google's agent framework, whatever model it calls.
    "gcp.vertex.agent": "",
    "mistral_ai": "mistral",
    "x_ai": "x-ai",
}
_CLIENT_LIBRARIES = ("openai", "anthropic")
_CLOSED_MAKERS = (*_CLIENT_LIBRARIES, "google", "x-ai", "perplexity", "voyageai")
_OPEN_MODEL = re.compile(r"gpt-oss|gemma|llama")
# LiteLLM puts the vendor before a slash. These look like vendors, but say only who made the model.
_HUGGING_FACE_OWNERS = ("deepseek-ai", "mistralai", "meta-llama", "moonshotai", "minimaxai", "zai-org", "coherelabs")
_LOCAL_RUNTIME = re.compile(r"ollama|vllm|lm[ _.-]?studio|llama[ _.-]?cpp|llamafile|sglang|localai|mlx|gpt4all")
# Ollama's and LM Studio's.
_LOCAL_PORTS = (11434, 1234)
_LOCAL_MODEL = re.compile(r":(latest|[\dx.]+[bm]\b)|\bgguf\b")
_BEDROCK_MAKERS = ("anthropic", "amazon", "meta", "mistral", "cohere", "ai21", "deepseek", "openai", "qwen", "writer")
_BEDROCK_ID = re.compile(rf"^arn:aws|(^|/)([a-z-]+\.)?({'|'.join(_BEDROCK_MAKERS)})\.[a-z]|-v\d+:\d+$")


class Listed(NamedTuple):
    model: "ModelInfo"
    has_tiers: bool
    """False if a reseller borrows the maker's entry, whose service tiers are not its own."""


@lru_cache(1024)
def find_model(provider: str | None, model: str, host: str | None, port: int | None) -> Listed | None:
    provider, model = (provider or "").lower(), model.lower()
    prefix = model.rpartition("/")[0]
    if _LOCAL_RUNTIME.search(f"{provider} {prefix} {host}") or port in _LOCAL_PORTS or _LOCAL_MODEL.search(model):
        return None
    for vendor in filter(None, _vendors(provider, model, host)):
        for name in _names(model, vendor):
            if found := vendor.find_model(name, all_providers=_providers()):
                return Listed(found, any(found is each for each in vendor.models))
    return None


def _vendors(provider: str, model: str, host: str | None) -> list["Provider | None"]:
    """Those that may have billed it, the likeliest first."""
    for each in _providers() if host else ():
        if re.match(each.api_pattern, f"https://{host}/"):
            return [each]
    prefix, _, bare_model = model.rpartition("/")
    named, router = _named(provider), _named(prefix.partition("/")[0])
    makers = [each for each in _providers() if each.model_match and each.model_match.is_match(bare_model)]
    is_open = _OPEN_MODEL.search(model)
    closed = [each for each in (named, *makers) if each and each.id in _CLOSED_MAKERS and not is_open]
    if named and named.id not in _CLIENT_LIBRARIES:
        return [named, *closed]
    if _BEDROCK_ID.search(model):
        return [_named("aws")]
    if host or prefix in _HUGGING_FACE_OWNERS:
        return [*closed]
    if router and router.id not in _CLOSED_MAKERS:
        return [router, *closed]
    return [*closed] if prefix or is_open else [*closed, *makers]


def _named(name: str) -> "Provider | None":
    from genai_prices.data_snapshot import find_provider_by_id

    return find_provider_by_id(_providers(), name) if (name := _ALIASES.get(name, name)) else None


def _names(model: str, vendor: "Provider") -> Iterator[str]:
    """Routers put prefixes before a model's name, and some instrumentations take Bedrock's own off."""
    bare_model = model.rpartition("/")[2]
    yield from dict.fromkeys([model, model.partition("/")[2] or model, bare_model])
    if vendor.id == "aws":
        yield from (f"{maker}.{bare_model}" for maker in _BEDROCK_MAKERS)


def _providers() -> list["Provider"]:
    # Loading the price list takes a fifth of a second, which a producer that reports cost never needs.
    from genai_prices.data_snapshot import get_snapshot

    return get_snapshot().providers
