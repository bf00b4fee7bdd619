"""Finishes the filter that is being typed."""

import re
from collections.abc import Mapping, Sequence

from turnscope_reader.queries.filters import ATTRIBUTE, KEY_TAIL, KEYS, SCORE, TOKEN, condition_text, score_key
from turnscope_reader.queries.selection import LABELS

Vocabulary = Mapping[str, Sequence[str]]
"""The values that the data holds for a filter's key, commonest first. Under `attr.` are the attributes' names."""

_RECORDED = {"agent", "model", "tool", "service", "experiment", "tag", "edited", "branch", *LABELS}
_SAME_VALUES = {"failed": "tool", "repeated": "tool"}


def completions(text: str, vocabulary: Vocabulary) -> tuple[int, list[str]]:
    """Where the last word of `text` starts, and what could stand in its place."""
    token = next((token for token in TOKEN.finditer(text) if token.end() == len(text) and token[0]), None)
    if token is None:
        return len(text), [_opening(key) for key in KEYS]
    start = token.start() + token[0].startswith("-")
    typed = text[start:].lower()
    if token["key"]:
        key = token["key"].lower()
        begun = (token["bare"] or token["quoted"] or "").lower()
        return start, [
            condition_text(key, value) for value in _values(key, vocabulary) if value.lower().startswith(begun)
        ]
    if typed.startswith(ATTRIBUTE):
        openings = [f"{ATTRIBUTE}{name}:" for name in vocabulary.get(ATTRIBUTE, ()) if re.fullmatch(KEY_TAIL, name)]
    elif typed.startswith(f"{SCORE}."):
        openings = [f"{score_key(name)}:" for name in vocabulary.get(SCORE, ())]
    else:
        openings = [_opening(key) for key in KEYS]
    return start, [opening for opening in openings if opening.lower().startswith(typed)]


def _opening(key: str) -> str:
    return key if key == ATTRIBUTE else f"{key}:"


def _values(key: str, vocabulary: Vocabulary) -> Sequence[str]:
    if key in _RECORDED or key in _SAME_VALUES:
        return vocabulary.get(_SAME_VALUES.get(key, key), ())
    kind = KEYS.get(SCORE if key.startswith(f"{SCORE}.") else key)
    return kind.examples if kind else ()
