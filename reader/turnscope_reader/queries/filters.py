"""The language of the search box: `refund agent:support tokens:>10k "exact phrase"`."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from difflib import get_close_matches
from functools import partial
from typing import NamedTuple

from turnscope_schemas import findings
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.quantities import AmbiguousUnitError, parse_duration

STATUSES = ("ok", "error", "incomplete")
ATTRIBUTE = "attr."
SCORE = "score"

KEY_TAIL = r"[\w./-]*"
TOKEN = re.compile(
    rf'(?:(?P<minus>-?)(?P<key>[A-Za-z]{KEY_TAIL}):(?!//))?(?:"(?P<quoted>(?:[^"]|"")*)"?|(?P<bare>\S*))'
)

_OPERATORS = (">=", "<=", ">", "<", "=")
_NUMBER = re.compile(r"\$?(\d+\.?\d*|\.\d+)([km]?)")
_MULTIPLES = {"": 1.0, "k": 1e3, "m": 1e6}


class FilterError(InvalidInputError):
    title = "Cannot read the filter"


class Comparison(NamedTuple):
    operator: str
    number: float


Value = str | Comparison | datetime


@dataclass(frozen=True)
class Condition:
    key: str
    value: Value
    is_negated: bool = False


@dataclass(frozen=True)
class Filter:
    """A row must contain every term and meet every condition."""

    terms: tuple[str, ...] = ()
    conditions: tuple[Condition, ...] = ()
    keeps_judges: bool = False
    """Otherwise judges pass only with `is:judge`."""
    searched_from: tuple[int, int] | None = None
    """If set, the terms are sought only in what was stored last. `listing.newest_part` sets it."""
    conversation_ids: tuple[str, ...] | None = None
    """If set, no other conversation passes."""

    def __bool__(self) -> bool:
        return bool(self.terms or self.conditions)

    @property
    def pattern(self) -> re.Pattern[str] | None:
        """Finds the terms in a text, for highlighting."""
        longest_first = sorted(self.terms, key=len, reverse=True)
        return re.compile("|".join(map(re.escape, longest_first)), re.IGNORECASE) if self.terms else None


def _name(text: str, _now: datetime) -> str:
    return text


def _choice(choices: tuple[str, ...], text: str, _now: datetime) -> str:
    if text.lower() not in choices:
        raise ValueError(text)
    return text.lower()


def _comparison(read: Callable[[str], float], text: str, _now: datetime) -> Comparison:
    operator = next((each for each in _OPERATORS if text.startswith(each)), "")
    return Comparison(operator or "=", read(re.sub("[,_]", "", text.removeprefix(operator))))


def _number(text: str) -> float:
    if not (found := _NUMBER.fullmatch(text.lower())):
        raise ValueError(text)
    return float(found[1]) * _MULTIPLES[found[2]]


def _result(text: str, now: datetime) -> Comparison | str:
    """A score may be negative, and what is not a number is a label."""
    try:
        return _comparison(_finite, text, now)
    except ValueError:
        if text.startswith(_OPERATORS):
            raise
        return text


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def _milliseconds(text: str) -> float:
    return parse_duration(text) / timedelta(milliseconds=1)


def _moment(text: str, now: datetime) -> datetime:
    if text.lower() in ("today", "yesterday"):
        midnight = now.astimezone().replace(hour=0, minute=0, second=0, microsecond=0)
        return midnight - timedelta(days=text.lower() == "yesterday")
    try:
        return datetime.fromisoformat(text).astimezone()
    except ValueError:
        return now - parse_duration(text)


class Key(NamedTuple):
    read: Callable[[str, datetime], Value]
    takes: str
    examples: tuple[str, ...]
    meaning: str


_count = partial(_comparison, _number)
_duration = partial(_comparison, _milliseconds)
_KINDS = ("fork", "trimmed", "judge")
_MARKS = ("bad", "good", "no", "any")
_FINDINGS = ("*", *findings.KINDS)
_TIMES = "an age or a date"

KEYS = {
    "agent": Key(_name, "a name", ("support",), "an agent or sub-agent ran"),
    "tool": Key(_name, "a name", ("lookup_order",), "a tool was called"),
    "model": Key(_name, "a name", ("gpt-5",), "a model was called"),
    "status": Key(partial(_choice, STATUSES), "a status", STATUSES, "how a turn ended"),
    "since": Key(_moment, _TIMES, ("2h", "7d", "today", "2026-01-31"), "active since then"),
    "until": Key(_moment, _TIMES, ("2h", "yesterday", "2026-01-31T09:30"), "started before then"),
    "tokens": Key(_count, "a comparison", (">10k", "<=500"), "input and output tokens"),
    "cost": Key(_count, "a comparison in dollars", (">0.05",), "cost in dollars"),
    "time": Key(_duration, "a comparison with a unit", (">5s", "<200ms"), "time spent"),
    "errors": Key(_count, "a comparison", (">0",), "failed steps, even in a turn that recovered"),
    "turns": Key(_count, "a comparison", (">10",), "turns in the conversation"),
    "failed": Key(_name, "a tool's name", ("lookup_order",), "a call of this tool failed"),
    "repeated": Key(_name, "a tool's name", ("*",), "a turn called it twice with the same arguments"),
    "service": Key(_name, "a name", ("checkout",), "the service that sent it"),
    "user": Key(_name, "a user's id", ("42",), "the user that it served"),
    "env": Key(_name, "a name", ("production",), "the environment that it ran in"),
    "version": Key(_name, "a version", ("1.4.*",), "the version of the agent or service"),
    "project": Key(_name, "a folder", ("shop",), "the folder that a coding assistant worked in, or its last part"),
    "branch": Key(_name, "a name", ("main",), "the git branch that it worked on"),
    "edited": Key(_name, "a file", ("cart.py", "*.sql"), "a coding assistant changed this file"),
    "marked": Key(partial(_choice, (*_MARKS, "*")), "a mark", _MARKS, "its mark; marked:no, neither good nor bad yet"),
    "tag": Key(_name, "a tag", ("refund",), "a tag of its mark"),
    SCORE: Key(
        _result,
        "a result or a comparison",
        ("fail", "pass", "error", "<0.5", "*"),
        "any score; or one by name, as in score.relevance:<3 or score.tone:rude",
    ),
    "finding": Key(
        partial(_choice, _FINDINGS), "a kind", _FINDINGS, "any finding; or one of a kind, as in finding:loop"
    ),
    "experiment": Key(_name, "a name or an id", ("prompt-v2",), "it ran in this experiment"),
    "case": Key(_name, "a name", ("refund",), "it ran for this case of an experiment"),
    "is": Key(partial(_choice, _KINDS), "a kind", _KINDS, "a fork; is:trimmed, lost history; is:judge, a judge"),
    ATTRIBUTE: Key(_name, "a value", ("42",), "an attribute of the turn or its resource, as in attr.metadata.plan:pro"),
}


def parse_filter(text: str, now: datetime | None = None) -> Filter:
    """Raises a `FilterError` that says what is wrong. Ages count back from `now`."""
    terms: list[str] = []
    conditions: list[Condition] = []
    for token in TOKEN.finditer(text):
        key, value = token["key"], token["bare"] or (token["quoted"] or "").replace('""', '"')
        if key and (value or _known(key)):
            read = _read(key, value, now or datetime.now(UTC))
            conditions.append(Condition(_known(key) or key, read, bool(token["minus"])))
        elif term := token[0] if key else value:
            terms.append(term)
    return Filter(tuple(dict.fromkeys(terms)), tuple(conditions))


def condition_text(key: str, value: str) -> str:
    """A condition as it would be typed. What cannot be typed, or shown safely, becomes a wildcard."""
    value = "".join(character if character.isprintable() else "*" for character in value)
    needs_quotes = re.search(r'[\s"]|^//', value)
    return '{}:"{}"'.format(key, value.replace('"', '""')) if needs_quotes else f"{key}:{value}"


def score_key(name: str) -> str:
    """The filter for one score. An underscore stands for what a key cannot hold."""
    return f"{SCORE}." + re.sub(r"[^\w./-]+", "_", name)


def _known(key: str) -> str | None:
    if key.lower().startswith(ATTRIBUTE):
        return ATTRIBUTE + key[len(ATTRIBUTE) :]
    if key.lower().startswith(f"{SCORE}."):
        return SCORE + key[len(SCORE) :]
    return key.lower() if key.lower() in KEYS else None


def _read(key: str, value: str, now: datetime) -> Value:
    if not (known := _known(key)):
        raise FilterError(_unknown(key))
    if known == ATTRIBUTE:
        raise FilterError("attr. needs an attribute's name, as in attr.user.id:42")
    kind = KEYS.get(known.partition(".")[0], KEYS[ATTRIBUTE])
    try:
        if value:
            return kind.read(value, now)
    except AmbiguousUnitError as error:
        raise FilterError(f"{known}:{error}") from None
    except (ValueError, OverflowError, InvalidInputError):
        pass
    examples = " or ".join(f"{known}:{example}" for example in kind.examples)
    raise FilterError(f"{known}: takes {kind.takes}, as in {examples}")


def _unknown(key: str) -> str:
    spelled = {name: name if name.endswith(".") else f"{name}:" for name in sorted(KEYS)}
    # A longer form, such as `environment` or `user_id`, is not close by its letters.
    close = get_close_matches(key.lower(), KEYS, 1) or [name for name in KEYS if key.lower().startswith(name)]
    advice = f"Did you mean {spelled[close[0]]}?" if close else "To search for this text, put it in double quotes."
    return f"There is no filter {key}: {advice} The filters are {' '.join(spelled.values())}"
