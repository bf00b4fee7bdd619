"""Lists that were flattened into attributes with names like `prefix.3.role`."""

from collections import defaultdict
from typing import Any

_MAX_DIGITS = 9


def items(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    """Each item's attributes, without the prefix and the number. The numbers may start anywhere and have gaps."""
    found: dict[int, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if key.startswith(prefix):
            number, _, rest = key.removeprefix(prefix).partition(".")
            if number.isdecimal() and len(number) <= _MAX_DIGITS:
                found[int(number)][rest] = value
    return [found[number] for number in sorted(found)]
