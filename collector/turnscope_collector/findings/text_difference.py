"""Where two texts first differ."""

import re
from bisect import bisect_left
from typing import NamedTuple

from turnscope_collector.findings.finding import quoted

_BEFORE, _AFTER = 24, 32
_CLAUSE_END = re.compile(r"[\n.,]")
_TIME = re.compile(
    r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?|(?<![\d:])[0-2]?\d:[0-5]\d(:\d\d(\.\d+)?)?(?![\d:])"
)


class Difference(NamedTuple):
    old: str
    new: str
    start: int
    end: int
    """How many characters the two have in common at their start, and after that at their end."""

    @classmethod
    def of(cls, old: str, new: str) -> "Difference":
        start = _common_start(old, new)
        return cls(old, new, start, _common_start(old[start:][::-1], new[start:][::-1]))

    @property
    def removed(self) -> int:
        """About how many characters of the old text the new one lacks."""
        old, new = (_CLAUSE_END.split(text[self.start : len(text) - self.end]) for text in (self.old, self.new))
        kept = set(new)
        return sum(len(clause) + 1 for clause in old if clause not in kept)

    @property
    def is_small(self) -> bool:
        """Whether one text is mostly the other."""
        if 2 * (self.start + self.end) >= max(len(self.old), len(self.new)):
            return True
        old_words, new_words = set(self.old.split()), set(self.new.split())
        return len(old_words & new_words) >= 0.9 * len(old_words | new_words)

    @property
    def is_in_a_time(self) -> bool:
        def has_time_there(text: str) -> bool:
            times = _TIME.finditer(text, max(0, self.start - 30), self.start + 30)
            return any(time.start() <= self.start < time.end() for time in times)

        return has_time_there(self.old) and has_time_there(self.new)

    def __str__(self) -> str:
        return f"{self._excerpt(self.old)} became {self._excerpt(self.new)} at character {self.start + 1:,}"

    def _excerpt(self, text: str) -> str:
        first, last = max(0, self.start - _BEFORE), self.start + _AFTER
        return quoted(f"{'…' * (first > 0)}{text[first:last]}{'…' * (last < len(text))}")


def _common_start(one: str, other: str) -> int:
    """By halving, because comparing slices is far quicker than comparing characters in Python."""
    lengths = range(1, min(len(one), len(other)) + 1)
    return bisect_left(lengths, True, key=lambda length: one[:length] != other[:length])
