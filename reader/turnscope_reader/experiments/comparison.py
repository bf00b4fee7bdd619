"""Two runs of a data set, paired by case. It is plain data, so that every reader tells the same story."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, is_dataclass
from typing import Literal, get_args

from pydantic_core import to_json

from turnscope_reader.experiments.listing import Experiment, find_experiment, list_experiments, previous_run
from turnscope_reader.experiments.measures import Measure, Pair, mean, measure, measures
from turnscope_reader.experiments.trials import Trial, load_trials, recorded_trials
from turnscope_reader.formatting import local_time, short_id
from turnscope_reader.ids import Location
from turnscope_schemas.reader import Reader

Change = Literal["regressed", "improved", "failing", "changed", "added", "removed", "same"]
"""In the order in which cases are listed. `changed`: no check tells the runs apart, but their outputs differ."""

RECORDING = "recording"


@dataclass(frozen=True)
class CasePair:
    name: str
    change: Change
    before: Sequence[Trial]
    after: Sequence[Trial]

    @property
    def telling_trials(self) -> tuple[Trial | None, Trial | None]:
        """A trial from each run, chosen to show the change: of a regression, one that passed and one that failed."""
        return _trial(self.before, self.change == "regressed"), _trial(self.after, self.change == "improved")


@dataclass(frozen=True)
class Comparison:
    before: Experiment | None
    """None if `after` is set beside the turns that it replayed, or beside nothing."""
    after: Experiment
    titles: tuple[str | None, str]
    """What to call each run. They differ, and the first is None if there is nothing to compare with."""
    cases: Sequence[CasePair]
    measures: Sequence[Measure]
    """The pass rate comes first, if anything was checked."""

    def count(self, change: Change) -> int:
        return sum(case.change == change for case in self.cases)

    @property
    def paired_count(self) -> int:
        return sum(bool(case.before and case.after) for case in self.cases)


def compare(reader: Reader, first: str, second: str | None = None) -> Comparison:
    """Each is an experiment's name or id. One name given twice means its last two runs.

    Alone, a replay is compared with the turns that it replayed, and any other with the previous run of its data set.
    """
    experiments = list_experiments(reader)
    after = find_experiment(experiments, first if second is None else second)
    if second is not None:
        before: Experiment | None = find_experiment(experiments, first, other_than=after)
    else:
        before = None if after.is_replay else previous_run(experiments, after)
    trials = load_trials(reader, after.experiment_id)
    earlier = load_trials(reader, before.experiment_id) if before else recorded_trials(reader, trials)
    titles = _titles(before, after) if before else (RECORDING if earlier else None, after.name)
    cases = _paired(earlier, trials)
    # A case that only one run has would move the means without anything having changed.
    measured = [case for case in cases if case.before and case.after] or cases
    rate = measure("Pass rate", "share", [_pass_rates(case.before, case.after) for case in measured], True)
    others = measures([(case.before, case.after) for case in measured])
    return Comparison(before, after, titles, cases, others if rate.before is rate.after is None else [rate, *others])


def as_json(comparison: Comparison) -> bytes:
    def plain(value: object) -> object:
        if isinstance(value, Experiment | Location):
            return value._asdict()
        if is_dataclass(value):
            return {name: plain(each) for name, each in vars(value).items()}
        return list(map(plain, value)) if isinstance(value, list) else value

    return to_json(plain(comparison), indent=2) + b"\n"


def _titles(before: Experiment, after: Experiment) -> tuple[str, str]:
    names, times = (before.name, after.name), (local_time(before.started_at), local_time(after.started_at))
    if names[0] != names[1]:
        return names
    apart = [time[5:] for time in times] if times[0] != times[1] else [short_id(each[0]) for each in (before, after)]
    return f"{names[0]} {apart[0]}", f"{names[1]} {apart[1]}"


def _paired(before: Sequence[Trial], after: Sequence[Trial]) -> list[CasePair]:
    sides: dict[str, tuple[list[Trial], list[Trial]]] = defaultdict(lambda: ([], []))
    for side, trials in enumerate((before, after)):
        for trial in trials:
            sides[trial.case_name][side].append(trial)
    cases = [CasePair(name, _change(*both, has_baseline=bool(before)), *both) for name, both in sides.items()]
    return sorted(cases, key=lambda case: (get_args(Change).index(case.change), case.name))


def _change(before: Sequence[Trial], after: Sequence[Trial], *, has_baseline: bool) -> Change:
    if has_baseline and not (before and after):
        return "added" if after else "removed"
    earlier, later = _pass_rates(before, after)
    if earlier is not None and later is not None and earlier != later:
        return "regressed" if later < earlier else "improved"
    if later is not None and later < 1:
        return "failing"
    outputs = [{trial.output for trial in side} for side in (before, after)]
    is_changed = outputs[0] != outputs[1]
    if before and after[0].outcome and not before[0].outcome:
        # The replay compared tool calls too, and left out what it was told to ignore.
        is_changed = any(trial.outcome != "same" for trial in after)
    return "changed" if before and None in (earlier, later) and is_changed else "same"


def _pass_rates(before: Sequence[Trial], after: Sequence[Trial]) -> Pair:
    """A trial that nothing checked has no verdict, unless another raised: then getting through counts as a pass."""
    unchecked = True if any(trial.error for trial in (*before, *after)) else None
    earlier, later = ([unchecked if each.passed is None else each.passed for each in side] for side in (before, after))
    return mean(earlier), mean(later)


def _trial(trials: Sequence[Trial], has_passed: bool) -> Trial | None:
    return min(trials, key=lambda trial: (trial.passed is not False) != has_passed, default=None)
