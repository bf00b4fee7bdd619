"""JSON as producers really write it on the way in, and strictly valid JSON on the way out."""

import json
import re
from typing import Any, NamedTuple

import msgspec
from xxhash import xxh3_64_intdigest

MAX_DEPTH = 100
"""Levels of nesting in one value. Readers parse what is stored recursively, and some stop at 200."""

_SURROGATE = re.compile("[\ud800-\udfff]")
_decode = msgspec.json.Decoder().decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
encode = msgspec.json.Encoder().encode
encode_sorted = msgspec.json.Encoder(order="sorted").encode


class Items(NamedTuple):
    """The text of a JSON array, cut into its items without parsing them."""

    texts: list[msgspec.Raw]
    digests: list[int]
    separator: bytes | None
    """What stands between the items; None if joining them would not give the same text back."""


def dumps(value: Any) -> str:
    return encode(value).decode()


def parse(text: str | bytes) -> Any:
    """Parse JSON of any depth. A bare NaN becomes its name, and a lone surrogate U+FFFD. Raises ValueError."""
    try:
        try:
            return _decode(text)
        except msgspec.DecodeError:
            mended = json.dumps(json.loads(text, parse_constant=str), ensure_ascii=False)
            return json.loads(_SURROGATE.sub("\ufffd", mended), parse_constant=str)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def loads(text: str) -> Any:
    """Parse JSON that is going to be stored. Raises ValueError."""
    value = parse(text)
    if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH and _is_too_deep(value):
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    return value


def structured(value: Any) -> Any:
    """The array or object that a string spells, else the value as it is."""
    if type(value) is str and value.lstrip().startswith(("{", "[")):
        try:
            return loads(value)
        except ValueError:
            pass
    return value


def as_text(value: Any) -> str:
    return value if type(value) is str else dumps(value)


def split(text: str) -> Items | None:
    """None unless the text is a strictly valid array."""
    data = text.encode()
    try:
        texts = _decode_items(data)
    except (msgspec.DecodeError, RecursionError):
        return None
    gaps = len(texts) - 1
    between = len(data) - sum(map(len, texts)) - len("[]")
    separator = b"," if between == gaps else b", " if b"[%b]" % b", ".join(texts) == data else None
    return Items(texts, list(map(xxh3_64_intdigest, texts)), separator)


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        containers = [item.values() if type(item) is dict else item for item in level if type(item) in (dict, list)]
        if not containers:
            return False
        level = [item for container in containers for item in container]
    return True
