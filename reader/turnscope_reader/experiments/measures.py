"""How each figure changed between two runs, and whether there are enough cases to say so.

Each case counts once, as the mean of its trials. The test is the sign test, which assumes nothing about a score's
scale: had nothing changed, a case would be as likely to rise as to fall.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import Literal

from turnscope_reader.experiments.trials import Trial

Unit = Literal["share", "number", "usd", "tokens", "ms"]
Read = Callable[[Trial], float | None]
Pair = tuple[float | None, float | None]

_SIGNIFICANCE = 0.05
# A label with more values than this is free text.
_MOST_LABELS = 5


@dataclass(frozen=True)
class Measure:
    name: str
    unit: Unit
    before: float | None
    after: float | None
    """Means over the cases that have the figure in both runs, if any do."""
    rose: int
    fell: int
    """Numbers of cases."""
    is_significant: bool
    more_is_better: bool | None
    """None where that is not known."""


def measure(name: str, unit: Unit, pairs: Sequence[Pair], more_is_better: bool | None = None) -> Measure:
    both = [(before, after) for before, after in pairs if before is not None and after is not None]
    changes = [after - before for before, after in both if not math.isclose(before, after)]
    rose = sum(change > 0 for change in changes)
    before, after = (mean([pair[side] for pair in both or pairs]) for side in (0, 1))
    is_significant = sign_test(rose, len(changes) - rose) <= _SIGNIFICANCE
    return Measure(name, unit, before, after, rose, len(changes) - rose, is_significant, more_is_better)


def measures(cases: Sequence[tuple[Sequence[Trial], Sequence[Trial]]]) -> list[Measure]:
    """Each score and kind of finding, then cost, tokens and time."""
    trials = [trial for sides in cases for side in sides for trial in side]
    figures: list[tuple[str, Unit, Read, bool | None]] = [
        *_score_figures(trials),
        *_finding_figures(trials),
        ("Cost per case", "usd", lambda trial: trial.cost_usd, False),
        ("Tokens per case", "tokens", lambda trial: trial.tokens, False),
        ("Time per case", "ms", lambda trial: trial.duration_ms, False),
    ]
    found = [
        measure(name, unit, [(mean([*map(read, one)]), mean([*map(read, other)])) for one, other in cases], is_better)
        for name, unit, read, is_better in figures
    ]
    return [each for each in found if each.before is not None or each.after is not None]


def mean(figures: Sequence[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return fmean(known) if known else None


def sign_test(rose: int, fell: int) -> float:
    """The chance of a split at least this uneven, either way, between outcomes that are equally likely."""
    total = rose + fell
    scale = math.lgamma(total + 1) - total * math.log(2)
    chances = (math.exp(scale - math.lgamma(k + 1) - math.lgamma(total - k + 1)) for k in range(min(rose, fell) + 1))
    return min(1.0, 2 * math.fsum(chances))


def _score_figures(trials: Sequence[Trial]) -> Iterator[tuple[str, Unit, Read, bool | None]]:
    scores = [score for trial in trials for score in trial.scores]
    checks = {score.name for score in scores if score.passed is not None}
    numbers = {score.name for score in scores if score.value not in (None, score.passed)}
    numbers |= {score.name for score in scores if score.value is not None} - checks
    labels: dict[str, Counter[str]] = defaultdict(Counter)
    for score in scores:
        if score.label and score.name not in checks and score.name not in numbers:
            labels[score.name][score.label] += 1
    yield from ((name, "share", partial(_check, name), True) for name in sorted(checks))
    for name in sorted(numbers):
        yield f"{name}, mean" if name in checks else name, "number", partial(_number, name), None
    for name, counts in sorted(labels.items()):
        for label in sorted(counts) if len(counts) <= _MOST_LABELS else ():
            yield f"{name}: {label}", "share", partial(_has_label, name, label), None


def _finding_figures(trials: Sequence[Trial]) -> Iterator[tuple[str, Unit, Read, bool | None]]:
    for kind in sorted({finding.kind for trial in trials for finding in trial.findings}):
        yield f"Finding: {kind}", "share", partial(_has_finding, kind), False


def _has_finding(kind: str, trial: Trial) -> float | None:
    return any(finding.kind == kind for finding in trial.findings) if trial.turn else None


def _check(name: str, trial: Trial) -> float | None:
    return mean([score.passed for score in trial.scores if score.name == name])


def _number(name: str, trial: Trial) -> float | None:
    return mean([score.value for score in trial.scores if score.name == name])


def _has_label(name: str, label: str, trial: Trial) -> float | None:
    return mean([score.label == label for score in trial.scores if score.name == name and score.label])
