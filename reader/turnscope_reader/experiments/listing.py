"""Lists the experiments, and finds the one that someone means."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from turnscope_reader import formatting
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line

_MOST_NAMED = 10
_SHORTEST_ENDING = 4


class Experiment(NamedTuple):
    experiment_id: str
    name: str
    dataset: str | None
    started_at: datetime
    case_count: int
    passed_count: int
    failed_count: int
    cost_usd: float | None = None
    """Of the task's own turns."""
    judges_cost_usd: float | None = None
    unpriced_call_count: int = 0
    is_replay: bool = False
    judges_unpriced_call_count: int = 0


def list_experiments(reader: Reader) -> list[Experiment]:
    """The latest first."""
    columns = "experiment_id, name, dataset, started_at, case_count, passed_count, failed_count"
    rows = reader.sql(f"SELECT {columns} FROM experiments ORDER BY started_at DESC, experiment_id").to_pylist()
    if not rows:
        return []
    spent = reader.sql("""
        SELECT
            experiment_id, coalesce(purpose, '') = 'evaluation' AS is_judge, sum(cost_usd) AS spent,
            sum(unpriced_call_count) AS unpriced
        FROM turns WHERE experiment_id IS NOT NULL GROUP BY experiment_id, is_judge""").to_pylist()
    costs = {(row["experiment_id"], bool(row["is_judge"])): row["spent"] for row in spent}
    unpriced = {(row["experiment_id"], bool(row["is_judge"])): int(row["unpriced"] or 0) for row in spent}
    replayed = reader.sql("SELECT DISTINCT experiment_id FROM experiment_cases WHERE replayed_turn_id IS NOT NULL")
    replays = set(replayed[0].to_pylist())
    return [
        Experiment(
            **row,
            cost_usd=costs.get((row["experiment_id"], False)),
            judges_cost_usd=costs.get((row["experiment_id"], True)),
            unpriced_call_count=unpriced.get((row["experiment_id"], False), 0),
            judges_unpriced_call_count=unpriced.get((row["experiment_id"], True), 0),
            is_replay=row["experiment_id"] in replays,
        )
        for row in rows
    ]


def find_experiment(experiments: Sequence[Experiment], given: str, other_than: Experiment | None = None) -> Experiment:
    """By its id, else the latest of that name, else by the end of its id."""
    text = given.strip()
    candidates = [each for each in experiments if each != other_than]
    endings = [each for each in candidates if each.experiment_id.endswith(text.removeprefix("…"))]
    found = (
        [each for each in candidates if each.experiment_id == text]
        or [each for each in candidates if each.name == text]
        or [each for each in candidates if each.name.casefold() == text.casefold()]
        or (endings if len(endings) == 1 and len(text) >= _SHORTEST_ENDING else [])
    )
    if found:
        return found[0]
    if not experiments:
        raise NotFoundError("no experiment has been recorded here yet")
    listed = "".join(
        f"\n  {one_line(each.experiment_id)}  {formatting.local_time(each.started_at)}  {one_line(each.name)}"
        for each in experiments[:_MOST_NAMED]
    )
    is_the_other = other_than is not None and text in (other_than.name, other_than.experiment_id)
    raise NotFoundError(f"there is no {'second ' * is_the_other}experiment {one_line(text)}. The latest are:{listed}")


def previous_run(experiments: Sequence[Experiment], experiment: Experiment) -> Experiment | None:
    """The one before it on the same data set. A data set with no name is known by the experiment's."""
    same = (each for each in experiments if (each.dataset or each.name) == (experiment.dataset or experiment.name))
    return next((each for each in same if each.started_at < experiment.started_at), None)
