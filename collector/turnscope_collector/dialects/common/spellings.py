"""Tells what an attribute holds from the words of its name, so `llm.usage.promptTokens` needs no dialect."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_LONGEST_KEY = 200
_MOST_CACHED_KEYS = 64
_FLATTENED = re.compile(r"(.+?\.)\d+\.")

_COUNT = r"tokens?( count)?"
_COUNTS = r"(tokens?|token counts?|usage( details)?)"
_BODY = r"( (value|text|data|body|content|messages?|json|payload|preview)){0,2}"
# For each field, how its key ends. A key has the first field that fits it, and a field's earlier spellings win.
_ENDINGS = {
    "usage": (r"usage( (details|metadata|object))?|(^|llm |ai )token counts?", r"metrics"),
    "cost_usd": (r"(usage|total|response|llm|ai|operation|cost|estimated) cost( usd)?|cost (total|usd)", r"^cost"),
    "costs": (r"cost details",),
    "input_cost": (r"(input|prompt) cost|cost (input|prompt)",),
    "output_cost": (r"(output|completion) cost|cost (output|completion)",),
    "cache_write_tokens": (rf"cached? (creation|write)( input)?( {_COUNT})?",),
    "cache_read_tokens": (rf"cached? (read|hit)( input)?( {_COUNT})?", rf"cached( input| content)?( {_COUNT})?"),
    "reasoning_tokens": (rf"(reasoning|thoughts?|thinking)( output)? {_COUNT}|({_COUNTS}|details|output) reasoning",),
    "tool_prompt_tokens": (rf"tool use prompt {_COUNT}",),
    "input_tokens": (
        rf"(input|prompt) {_COUNT}( total)?",
        rf"{_COUNTS} (input|prompt|in)|prompt eval count|usage request tokens",
    ),
    "output_tokens": (
        rf"(output|completion|candidates|generated|generation|response) {_COUNT}( total)?",
        rf"{_COUNTS} (output|completion|out)|eval count",
    ),
    "total_tokens": (rf"total {_COUNT}|{_COUNTS} total",),
    "kind": (
        r"(span( attributes)?|observation|run|step|entity|event) (kind|type)|subtype|span attributes",
        r"operation (name|id)|llm request type",
    ),
    "model": (r"response model( name| id)?", r"model( name| id)?"),
    "provider": (r"(ai|llm|model|ls) (provider|vendor)( name)?|^provider( name)?", r"(ai|llm) system"),
    "response_id": (r"(?<!previous )(response|completion) id",),
    "finish_reason": (r"(finish|stop|done) reasons?",),
    "session_id": (r"conversation id", r"(?<!mcp )(?<!trace )session id", r"(thread|chat) id"),
    "agent_name": (r"agent name",),
    "tool_name": (r"tool( call| definition)? name",),
    "tool_call_id": (r"tool (call|use) id",),
    "instructions": (r"system (prompt|instructions?|message)",),
    "tools": (r"tools|tool definitions",),
    "input": (
        r"(input|prompt|request) messages|chat (history|ctx|context)",
        rf"(inputs?|prompts?|request){_BODY}|(?<!output )(?<!response )messages",
        r"user (message|query|text)|question|query( text)?|arguments|args|tool parameters",
    ),
    "output": (
        r"(output|completion|response) messages?",
        rf"(outputs?|completions?|responses?){_BODY}",
        r"choices|generations|generated text|assistant (message|text)|answer|reply|results?( text)?|return( value)?",
    ),
    "settings": (r"metadata|(invocation|request|model) (param(eter)?s|options)",),
    "documents": (r"documents|retrieved (contexts|chunks)",),
    "tool_calls": (r"(response|output) tool calls",),
}
_PATTERNS = [
    (field, rank, re.compile(rf"\b(?:{ending})$"))
    for field, endings in _ENDINGS.items()
    for rank, ending in enumerate(endings)
]
_FIGURES = frozenset(field for field in _ENDINGS if field.endswith(("tokens", "cost", "usd", "usage")))
# Limits, rates, running totals and shares of a count are no count of the call's own.
_NO_COUNT = re.compile(
    r"\b(max|limit|remaining|budget|per|aggregated|cumulative|audio|image|video|text|ephemeral)\b"
    r"|\b(uncached|non?|tool(?! use prompt))\b"
    r"|(tokens?|prompt|completion) details (input|output|prompt|completion|total)"
)
_STORAGE = ("db.", "messaging.")
_PLUMBING = ("http.", "url.", "rpc.", "graphql.", "net.", "network.")
_ABOUT_THE_PROCESS = ("code.", "thread.", "process.", "device.", "host.", "user_agent.", "exception.")
_OF_LLMS = re.compile(
    r"\b(gen ai|genai|llms?|^ai|prompts?|open ?ai|anthropic|gemini|claude|gpt|bedrock|ollama|llama|mistral|qwen"
    r"|deepseek|grok|lang ?(chain|graph|fuse|smith)|openinference|traceloop|litellm)\b"
)

PLUMBING = "plumbing"
"""The field of every attribute that describes an HTTP request, a database query or the like."""
CONTENT_FIELDS = ("input", "output", "instructions", "tools", "documents", "tool_calls")


class Spelling(NamedTuple):
    rank: tuple[int, ...]
    field: str
    key: str
    """Ends in a dot if it is the prefix of a flattened list."""


Fields = dict[str, list[str]]
"""The keys that may hold each field, likeliest first."""


def fields(attributes: Mapping[str, Any]) -> Fields:
    """The result is shared, and must not be changed."""
    return _fields(tuple(attributes)) if len(attributes) <= _MOST_CACHED_KEYS else _fields.__wrapped__(attributes)


@lru_cache(1024)
def _fields(keys: Iterable[str]) -> Fields:
    """A producer's spans have the same few sets of keys."""
    found: Fields = {}
    for _, field, key in sorted(set(filter(None, map(spelling, keys)))):
        found.setdefault(field, []).append(key)
    return found


def words(name: str) -> str:
    """Makes `tool.name`, `tool_name` and `toolName` alike."""
    return " ".join(_WORD.findall(name[-_LONGEST_KEY:])).lower()


@lru_cache(4096)
def is_of_llms(name: str) -> bool:
    """Whether the name of a span, a scope, a key or a model has a word that belongs to language models."""
    return bool(_OF_LLMS.search(words(name)))


def is_storage(keys: Iterable[str]) -> bool:
    """Whether these describe a database query or a queue's message."""
    return any(key.startswith(_STORAGE) for key in keys)


@lru_cache(8192)
def spelling(key: str) -> Spelling | None:
    if key.startswith(_PLUMBING + _STORAGE):
        return Spelling((), PLUMBING, "")
    if key.startswith(_ABOUT_THE_PROCESS):
        return None
    prefix = item[1] if (item := _FLATTENED.match(key)) else None
    said = words(prefix or key)
    for field, rank, pattern in _PATTERNS:
        if pattern.search(said):
            if not _can_hold(field, said, is_list=bool(prefix)):
                return None
            # The conventions' own names come before any other, and a figure before the details of one.
            return Spelling((rank, not key.startswith("gen_ai."), len(said)), field, prefix or key)
    return None


def _can_hold(field: str, said: str, is_list: bool) -> bool:
    if is_list or field not in _FIGURES:
        return not is_list or field in CONTENT_FIELDS
    return not _NO_COUNT.search(said) and any(
        word in said for word in ("token", "usage", "cost", "metrics", "eval count")
    )
