"""A score from a result of any type."""

import math
from typing import Any

from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.evaluation import Score

_VERDICTS = {"pass": True, "passed": True, "fail": False, "failed": False}
_BOOLEANS = {"true": True, "false": False}
# Any number of these can be added up.
_LARGEST = 1e100


def score(name: Any, time_ns: int, value: Any, label: Any = None, comment: Any = None) -> Score:
    """A value that is neither a number nor a boolean, nor spells one, is a label."""
    found = Score(name=text(name) or "score", time_ns=time_ns, label=text(label), comment=text(comment))
    if (verdict := boolean(value)) is not None:
        found.value, found.passed = float(verdict), verdict
    else:
        found.value = _number(value)
        found.label = found.label or (text(value) if found.value is None else None)
        found.passed = _VERDICTS.get((found.label or "").lower())
    return found


def boolean(value: Any) -> bool | None:
    return value if type(value) is bool else _BOOLEANS.get(value.lower()) if type(value) is str else None


def _number(value: Any) -> float | None:
    try:
        number = float(value) if type(value) in (int, float, str) else math.nan
    except (ValueError, OverflowError):
        return None
    return number if abs(number) < _LARGEST else None
