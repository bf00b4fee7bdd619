"""A comparison in words, with the names of the viewer's styles on them."""

from collections.abc import Callable, Iterator, Sequence

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.experiments.comparison import CasePair, Change, Comparison
from turnscope_reader.experiments.measures import Measure, Unit
from turnscope_reader.experiments.trials import Trial
from turnscope_reader.formatting import UNKNOWN, dotted, number, plural
from turnscope_reader.terminal.canvas import label
from turnscope_reader.terminal.table import ColumnShape, table_line

CHANGES: dict[Change, tuple[str, str, str]] = {
    "regressed": ("▼", "regressed", "error"),
    "improved": ("▲", "improved", "success"),
    "failing": ("✗", "failing", "warning"),
    "changed": ("≠", "changed", "tool"),
    "added": ("+", "added", "muted"),
    "removed": ("−", "not run", "muted"),
    "same": ("=", "same", "muted"),
}
_FORMATS: dict[Unit, Callable[[float | None], str]] = {
    "share": lambda share: formatting.share(share, 1),
    "number": number,
    "usd": formatting.cost,
    "tokens": formatting.count,
    "ms": formatting.duration,
}
_WIDEST_NAME = 28


def headline(comparison: Comparison) -> tuple[str, str]:
    """A title, and a remark to follow it."""
    about = dotted(comparison.after.dataset, plural(len(comparison.cases), "case"))
    return " → ".join(filter(None, comparison.titles)), about


def tally(comparison: Comparison) -> Text:
    if comparison.titles[0] is None:
        return Text("There is no earlier run of this data set to compare it with.", "muted")
    if not comparison.paired_count:
        return Text("These runs have no case in common.", "warning")
    counts = [
        Text(f"{count:,} {word}", style)
        for change, (_, word, style) in CHANGES.items()
        if (count := comparison.count(change)) or change == "regressed"
    ]
    if not comparison.count("regressed"):
        counts[0] = Text("None regressed", "success")
    return Text(", ").join(counts)


def measure_rows(comparison: Comparison) -> Iterator[list[Text]]:
    """Of each measure: its name, its two figures, the change, and how sure that is."""
    too_small = f"too small ({plural(comparison.paired_count, 'case')})"
    for each in comparison.measures:
        figures = [Text(_FORMATS[each.unit](figure)) for figure in (each.before, each.after)]
        yield (row := [label(each.name), *figures, *_difference(each, too_small)])
        too_small = "too small" if row[-1].plain == too_small else too_small


def measure_lines(comparison: Comparison) -> list[Text]:
    before, after = comparison.titles
    rows = [[Text(), label(before, "muted"), label(after, "muted"), Text("change", "muted"), Text()]]
    rows += measure_rows(comparison)
    return _table([row if before else [row[0], row[2]] for row in rows], numbers=range(1, 4)) if rows[1:] else []


def case_lines(comparison: Comparison, cases: Sequence[CasePair]) -> list[Text]:
    before, after = comparison.titles
    rows = [[Text(), Text("Case", "muted"), label(before, "muted"), label(after, "muted"), Text("Why", "muted")]]
    rows += [[change(case), label(case.name), verdict(case.before), verdict(case.after), why(case)] for case in cases]
    return _table([row if before else [row[1], *row[3:]] for row in rows])


def change(case: CasePair) -> Text:
    glyph, word, style = CHANGES[case.change]
    return Text(f"{glyph} {word}", style)


def verdict(trials: Sequence[Trial]) -> Text:
    failed, passed = (sum(trial.passed is wanted for trial in trials) for wanted in (False, True))
    if not (failed or passed):
        return Text("unchecked" if trials else UNKNOWN, "muted")
    if len(trials) > 1:
        glyph, style = ("✓", "success") if not failed else ("✗", "error") if failed == len(trials) else ("!", "warning")
        return Text(f"{glyph} {len(trials) - failed} of {len(trials)}", style)
    return Text("✓ passed", "success") if passed else Text("✗ raised" if trials[0].error else "✗ failed", "error")


def why(case: CasePair) -> Text:
    """What is wrong now, else what was wrong before."""
    before, after = case.telling_trials
    outcome = after.outcome if after and after.outcome != "same" else None
    if case.change == "improved" and before:
        return label(dotted(outcome, f"was: {_fault(before)}"), "muted")
    output = after.output if after and case.change in ("regressed", "failing", "changed") else None
    return label(dotted(outcome, _fault(after or before), output and f"gave: {output[:200]}"))


def comparison_lines(comparison: Comparison) -> Iterator[Text]:
    """Beside a baseline, cases that stayed the same are only counted."""
    title, about = headline(comparison)
    yield from (Text.assemble(label(title, "heading"), "  ", label(about, "muted")), tally(comparison))
    cases = [case for case in comparison.cases if case.change != "same" or comparison.titles[0] is None]
    for table in (measure_lines(comparison), case_lines(comparison, cases) if cases else []):
        yield from [Text(), *table] if table else ()


def _fault(trial: Trial | None) -> str:
    if trial is None or trial.error:
        return (trial and trial.error) or ""
    failed = [score for score in trial.scores if score.passed is False]
    faults = [f"{each.name}: {each.comment[:200]}" if each.comment else f"{each.name} failed" for each in failed]
    faults += [f"{score.name} could not judge it" for score in trial.scores if score.error]
    return " · ".join(faults) or ("marked bad" if trial.passed is False else "")


def _difference(measure: Measure, too_small: str) -> tuple[Text, Text]:
    before, after = measure.before, measure.after
    if before is None or after is None or not (measure.rose or measure.fell):
        return Text(), Text()
    if measure.unit == "share":
        text = f"{(after - before) * 100:+.0f} pts"
    elif measure.unit == "number" or not before:
        text = f"{'-' if after < before else '+'}{_FORMATS[measure.unit](abs(after - before))}"
    else:
        text = f"{after / before - 1:+.0%}"
    split = f"{measure.rose:,} up, {measure.fell:,} down"
    if not measure.is_significant:
        return Text(text), Text(too_small, "muted")
    is_better = (measure.rose > measure.fell) == measure.more_is_better
    style = "heading" if measure.more_is_better is None else "success" if is_better else "error"
    return Text(text, style), Text(split, style)


def _table(rows: Sequence[Sequence[Text]], numbers: range = range(0)) -> list[Text]:
    """The last column is as wide as it needs to be."""
    widths = [max(cell.cell_len for cell in column) for column in zip(*rows, strict=True)]
    widths = [*[min(width, _WIDEST_NAME) for width in widths[:-1]], widths[-1]]
    lines = [table_line(row, [ColumnShape(width, i in numbers) for i, width in enumerate(widths)]) for row in rows]
    for line in lines:
        line.rstrip()
    return lines
