"""Lists that were flattened into attributes with names like `prefix.3.role`."""

from collections import defaultdict
from typing import Any

_MAX_DIGITS = 9
_MAX_DEPTH = 10


def items(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Each item's attributes, without the prefix and the number. The numbers may start anywhere and have gaps."""
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            if number.isdecimal() and len(number) <= _MAX_DIGITS:
                found[int(number)][rest] = value
    return [found[number] for number in sorted(found)]


def members(attributes: dict[str, Any], prefix: str) -> dict[str, Any]:
    """The attributes that start with the prefix, without it."""
    return {key.removeprefix(prefix): value for key, value in attributes.items() if key.startswith(prefix)}


def nested(attributes: dict[str, Any], prefix: str) -> list[Any]:
    """The list as it was before it was flattened."""
    return [_unflattened(item, 0) for item in items(attributes, prefix)]


def _unflattened(fields: dict[str, Any], depth: int) -> Any:
    if "" in fields or depth == _MAX_DEPTH:
        return fields.get("", fields)
    fields_by_name: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in fields.items():
        name, _, rest = key.partition(".")
        fields_by_name[name][rest] = value
    if all(name.isdecimal() for name in fields_by_name):
        return [_unflattened(item, depth + 1) for item in items(fields, "")]
    return {name: _unflattened(member, depth + 1) for name, member in fields_by_name.items()}
