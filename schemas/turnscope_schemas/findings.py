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
