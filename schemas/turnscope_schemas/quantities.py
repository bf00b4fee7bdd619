"""Ages and sizes as people type them."""

import re
from datetime import UTC, datetime, timedelta

from turnscope_schemas.errors import InvalidInputError

_NUMBER = r"(\d{1,15}(?:\.\d{1,15})?|\.\d{1,15})"
_SECONDS: dict[str, float] = {
    "ms": 0.001,
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1),
    **dict.fromkeys(("m", "min", "mins", "minute", "minutes"), 60),
    **dict.fromkeys(("h", "hr", "hrs", "hour", "hours"), 3_600),
    **dict.fromkeys(("d", "day", "days"), 86_400),
    **dict.fromkeys(("w", "week", "weeks"), 7 * 86_400),
    **dict.fromkeys(("y", "year", "years"), 365 * 86_400),
}
_LONGEST = timedelta(days=365 * 1000)
# A database with a few turns in it takes 1.3 MB.
_SMALLEST_BYTES = 2 * 10**6


class AmbiguousUnitError(InvalidInputError):
    pass


def parse_duration(text: str) -> timedelta:
    """Such as `30d`, `1.5 hours` or `1h30m`."""
    if re.search(r"\d\s*M(?![A-Za-z])", text):
        raise AmbiguousUnitError(f"{text} could mean minutes or months; write minutes as 30min, and months as days")
    packed = re.sub(r"(?<!\d)\s+|\s+(?!\d)", "", text).lower()
    terms = re.findall(rf"{_NUMBER}([a-z]+)", packed)
    if not terms or "".join(map("".join, terms)) != packed or any(unit not in _SECONDS for _, unit in terms):
        raise InvalidInputError(f"{text!r} is not an age; give a number and one of s, m, h, d, w or y, such as 30d")
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in terms)
    return timedelta(seconds=min(seconds, _LONGEST.total_seconds()))


def ago(age: timedelta) -> datetime:
    return datetime.now(UTC) - age


def parse_size(text: str) -> int:
    """Bytes, from such as `500MB`, `2 GiB` or `10g`."""
    match = re.fullmatch(rf"{_NUMBER}\s*(?:([kmgt])(i?))?b?", text.strip().lower())
    if not match:
        raise InvalidInputError(f"{text!r} is not a size; give a number and a unit, such as 500MB or 2GiB")
    number, prefix, is_binary = match.groups()
    size = int(float(number) * (1024 if is_binary else 1000) ** ("kmgt".index(prefix) + 1 if prefix else 0))
    if size < _SMALLEST_BYTES:
        raise InvalidInputError(f"{text} is too small: a database needs 2MB at least. Give a size such as 500MB")
    return size
