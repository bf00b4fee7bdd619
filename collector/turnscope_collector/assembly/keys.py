"""The keys by which linking recognises that one turn continues another.

A history's key is a hash chained over its messages' marks. A turn offers the key of the history it ends with, and
seeks the keys of the history it began with. Two chains are kept, because an application may replay everything,
or only prompts and answers.
"""

from collections.abc import Sequence

from xxhash import xxh3_64_intdigest

from turnscope_collector.normalised.message import ASSISTANT, USER, Message

_MULTIPLIER = 0x9E3779B97F4A7C15
_MASK = 2**64 - 1


def response_key(response_id: str) -> int:
    return xxh3_64_intdigest(response_id.encode())


def history_keys(messages: Sequence[Message]) -> list[tuple[int, ...]]:
    """The keys at each point where a turn may have ended; the last entry is for the end, and may be empty.

    Only a reply ends a turn: conversations that merely open with the same prompt have nothing in common.
    A history whose words were withheld looks like any other, and has no keys from there on.
    """
    found: list[tuple[int, ...]] = []
    keys: tuple[int, ...] = ()
    whole = dialogue = 1
    for message in messages:
        if (marks := message.marks) is None:
            return [*found, ()]
        if not marks:
            continue
        for mark in marks:
            whole = (whole * _MULTIPLIER + mark) & _MASK
        for mark in message.dialogue_marks:
            dialogue = (dialogue * _MULTIPLIER + mark) & _MASK
        if message.role == ASSISTANT:
            keys = (whole,) if message.calls_tools or dialogue == whole else (whole, dialogue)
        elif message.role == USER and keys:
            found.append(keys)
            keys = ()
    return [*found, keys]
