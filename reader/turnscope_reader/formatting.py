"""Numbers, times and ids as people read them. Unknown is a dash, never 0."""

import math
from datetime import UTC, datetime

from turnscope_schemas.text import one_line

UNKNOWN = "–"

_AGES = ((86_400, "d"), (3_600, "h"), (60, "m"))
_LONGEST_AGE_SECONDS = 30 * 86_400
_LONGEST_ID = 24


def count(number: float | None) -> str:
    if number is None:
        return UNKNOWN
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size * 0.9995:
            return f"{number / size:.{0 if number / size >= 99.95 else 1}f}{suffix}"
    return f"{number:.0f}"


def number(value: float | None) -> str:
    """Three significant figures, since a score can have any scale."""
    if value is None:
        return UNKNOWN
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def cost(usd: float | None, unpriced_calls: int | None = 0) -> str:
    """A sum that leaves calls out is a lower bound, and says so."""
    if usd is None or not math.isfinite(usd):
        return UNKNOWN
    if 0 < usd < 0.000001:
        return "≥$0.00" if unpriced_calls else "<$0.00001"
    # Two significant figures below a cent.
    decimals = 2 if usd >= 1 or usd <= 0 else min(6, max(3, 1 - math.floor(math.log10(usd))))
    return f"{'≥' if unpriced_calls else ''}${usd:,.{decimals}f}"


def duration(ms: float | None) -> str:
    if ms is None:
        return UNKNOWN
    if ms < 999.5:
        return f"{ms:.1f}ms" if 0 < ms < 9.95 else f"{ms:.0f}ms"
    if ms < 59_950:
        return f"{ms / 1000:.1f}s"
    minutes, seconds = divmod(round(ms / 1000), 60)
    return f"{minutes}m{seconds:02}s" if minutes < 60 else f"{minutes // 60}h{minutes % 60:02}m"


def share(part: float | None, whole: float | None) -> str:
    if part is None or not whole:
        return UNKNOWN
    return f"{part / whole:.1%}" if 0 < part / whole < 0.1 else f"{part / whole:.0%}"


def size(byte_count: int) -> str:
    if byte_count < 1000:
        return f"{byte_count} B"
    return f"{byte_count / 1e3:.1f} kB" if byte_count < 999_950 else f"{byte_count / 1e6:.1f} MB"


def usage(input_tokens: int | None, output_tokens: int | None) -> str | None:
    if input_tokens is None and output_tokens is None:
        return None
    return f"{count(input_tokens)} in, {count(output_tokens)} out"


def now() -> datetime:
    return datetime.now(UTC)


def age(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    if not -60 < seconds < _LONGEST_AGE_SECONDS:
        return f"{moment.astimezone():%Y-%m-%d}"
    return next((f"{seconds // unit:.0f}{suffix} ago" for unit, suffix in _AGES if seconds >= unit), "just now")


def local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def short_id(identifier: str) -> str:
    """Generated ids often start with a timestamp, so the end is what tells them apart."""
    return one_line(identifier if len(identifier) <= _LONGEST_ID else f"…{identifier[-8:]}")


def dotted(*facts: str | None) -> str:
    return " · ".join(one_line(fact) for fact in facts if fact and fact != UNKNOWN)


def project(folder: str | None, branch: str | None) -> str:
    return " ".join(filter(None, [folder, branch and f"on {branch}"]))


def last_folders(path: str) -> str:
    """Enough of a path to tell one project from another."""
    return "/".join(path.replace("\\", "/").rstrip("/").split("/")[-2:]) or path


def labels(user_id: str | None, environment: str | None, version: str | None) -> str:
    return dotted(user_id and f"user {user_id}", environment, version and f"version {version}")


def sender(service_name: str | None, library: str | None = None) -> str:
    name = one_line(service_name or "an unnamed service")[:80]
    return f"{name} ({one_line(library)[:80]})" if library else name
