"""Anthropic's Messages API."""

from typing import Any

from turnscope_exporter.messages import Usage


def usage_from_anthropic(message: Any) -> Usage:
    """Anthropic leaves cached tokens out of its input count, and the GenAI conventions include them."""
    counts = message.usage
    written, read = counts.cache_creation_input_tokens or 0, counts.cache_read_input_tokens or 0
    return Usage(
        input_tokens=counts.input_tokens + written + read,
        output_tokens=counts.output_tokens,
        cache_creation_input_tokens=written,
        cache_read_input_tokens=read,
    )
