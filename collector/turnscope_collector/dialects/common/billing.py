"""Reads where a call went, its service tier, and the tokens that have rates of their own, in any usual spelling."""

import re
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from turnscope_collector.decode.records import Attributes
from turnscope_collector.dialects import values
from turnscope_collector.normalised.billing import Billing

_WORD = re.compile(r"[A-Z]?[a-z\d]+|[A-Z]+")
_SETTINGS = {
    "server": re.compile(r"\b(server address|net peer name|api base|base url)$"),
    "port": re.compile(r"\b(server|net peer) port$"),
    "requested_tier": re.compile(r"\b(request|settings)\b.* service tier$"),
    "service_tier": re.compile(r"\bservice tier$"),
    "speed": re.compile(r"\b(usage|response|request) speed$"),
}
_MEDIA = ("audio", "image", "video")


def read_billing(attributes: Attributes) -> Billing | None:
    if not (fields := _fields(tuple(attributes))):
        return None
    found: dict[str, Any] = {field: attributes[key] for field, key in fields.items()}
    host, port = _address(values.text(found.pop("server", None)))
    port = values.count(found.pop("port", None)) or port
    # A provider that is short of capacity answers on another tier than the one that was asked for.
    served, requested, speed = (
        values.text(found.pop(name, None)) for name in ("service_tier", "requested_tier", "speed")
    )
    tokens = {name: count for name, value in found.items() if (count := values.count(value))}
    return Billing(host, port, served or requested, speed, tokens)


def _address(server: str | None) -> tuple[str | None, int | None]:
    with suppress(ValueError):
        if server:
            parts = urlsplit(server if "//" in server else f"//{server}")
            return parts.hostname or server, parts.port
    return server, None


@lru_cache(512)
def _fields(keys: tuple[str, ...]) -> dict[str, str]:
    """A producer's calls have the same few sets of keys."""
    return {field: key for key in keys if (field := _field(key))}


@lru_cache(4096)
def _field(key: str) -> str | None:
    words = [word.lower() for word in _WORD.findall(key[-200:])]
    if setting := next((name for name, pattern in _SETTINGS.items() if pattern.search(" ".join(words))), None):
        return setting
    if not {"token", "tokens"}.intersection(words) or "cost" in words:
        return None
    if "1h" in words:
        return "cache_write_1h"
    if not (medium := next((word for word in words if word in _MEDIA), None)):
        return None
    if {"cache", "cached"}.intersection(words):
        return None if {"write", "creation"}.intersection(words) else f"cache_{medium}_read"
    return f"output_{medium}" if {"output", "completion", "candidates"}.intersection(words) else f"input_{medium}"
