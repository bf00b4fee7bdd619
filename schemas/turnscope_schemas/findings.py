"""The kinds of finding, each with its title."""

KINDS = {
    "cache_miss": "Lost cache",
    "never_cached": "Not cached",
    "loop": "Loop",
    "large_result": "Large result",
    "broken_history": "Broken history",
    "truncated": "Cut short",
    "unfinished_stream": "Unfinished stream",
    "empty_answer": "Empty answer",
    "unknown_tool": "Unknown tool",
    "shared_id": "Shared id",
}

SWITCHED_OFF_SETTING = "findings_off"
"""Holds the kinds that the `findings` view leaves out, with commas between them."""

_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_FILTERS = (
    *("content_filter", "content-filter", "content_filtered", "guardrail_intervened", "refusal"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
)
_CUTS = dict.fromkeys(_TOKEN_LIMITS, "token_limit") | dict.fromkeys(_FILTERS, "content_filter")


def plain_reason(finish_reason: str | None) -> str:
    """In lower case, and without the name of the enum that some producers print before it."""
    return (finish_reason or "").lower().rpartition(".")[2]


def cut_by(finish_reason: str | None) -> str | None:
    """`token_limit` or `content_filter`, if the provider cut the reply short."""
    return _CUTS.get(plain_reason(finish_reason))
