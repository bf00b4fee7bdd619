"""Scores in few characters."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from rich.text import Text

from turnscope_reader.formatting import number
from turnscope_reader.queries.scores import Result
from turnscope_reader.terminal.canvas import label


def has_failed(results: Sequence[Result]) -> bool:
    return any(result.passed is False for result in results)


def brief(results: Sequence[Result], wanted: re.Pattern[str] | None = None) -> Text:
    """The scores with a `wanted` name, else how many checks failed and passed, else the first score."""
    if named := [result for result in results if wanted and wanted.match(result.name)]:
        return _combined(named)
    return _checks(results) or _combined([result for result in results if result.name == results[0].name])


def spelled_out(results: Sequence[Result]) -> Text:
    """Each score by name, failures first."""
    by_name = defaultdict(list)
    for result in sorted(results, key=lambda result: result.passed is not False):
        by_name[result.name].append(result)
    return Text(", ").join(Text.assemble(label(name), " ", _combined(named)) for name, named in by_name.items())


def _checks(results: Sequence[Result]) -> Text:
    verdicts = [result.passed for result in results]
    counts = [("✗", verdicts.count(False), "error"), ("✓", verdicts.count(True), "success")]
    is_single = len(verdicts) - verdicts.count(None) == 1
    return Text(" ").join(Text(glyph if is_single else f"{glyph}{n}", style) for glyph, n, style in counts if n)


def _combined(results: Sequence[Result]) -> Text:
    """Results of one name: the mean of numbers, the count of verdicts, or the latest label."""
    numbers = [result.value for result in results if result.value is not None]
    if any(result.value not in (None, result.passed) for result in results):
        return Text(number(fmean(numbers)), "error" if has_failed(results) else "")
    labels = [result.label for result in results if result.label]
    nothing = Text("!", "warning") if any(result.has_error for result in results) else Text()
    return _checks(results) or (label(labels[-1]) if labels else nothing)
