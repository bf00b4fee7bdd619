"""Reads each run of each case, with its scores and what it cost."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from turnscope_reader.batches import in_batches
from turnscope_reader.ids import Location
from turnscope_reader.queries.findings import load_findings
from turnscope_reader.queries.scores import load_scores
from turnscope_reader.queries.selection import TOKENS
from turnscope_reader.queries.sql import Sql, sql, start_of, value, values
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Finding, Score

LONGEST_TEXT = 4_000
_IDS_AT_ONCE = 1_000
_TEXTS = ("input", "expected_output", "output", "error")
_TURNS = f"conversation_id, turn_id, trace_id, cost_usd, unpriced_call_count, {TOKENS} AS tokens, duration_ms"

Row = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Trial:
    """One run of a case. Its texts are cut at `LONGEST_TEXT` characters."""

    case_name: str
    trial: int = 1
    input: str | None
    expected_output: str | None
    output: str | None
    error: str | None
    passed: bool | None
    duration_ms: float | None
    cost_usd: float | None
    tokens: int | None
    scores: Sequence[Score]
    findings: Sequence[Finding] = ()
    turn: Location | None
    """The last turn that it ran."""
    replayed_turn_id: str | None = None
    outcome: str | None = None


def load_trials(reader: Reader, experiment_id: str) -> list[Trial]:
    in_experiment = sql("experiment_id = {id}", id=value(experiment_id))
    found = sql("SELECT {columns} FROM turns WHERE {where}", columns=_TURNS, where=in_experiment).run(reader)
    turns = {(turn["trace_id"], turn["turn_id"]): turn for turn in found.to_pylist()}
    findings = _findings(reader, sql("turn_id IN (SELECT turn_id FROM turns WHERE {where})", where=in_experiment))
    scores = defaultdict(list)
    for score in load_scores(reader, sql("{where} AND source = 'telemetry'", where=in_experiment)):
        scores[score.case_name, score.trial].append(score)
    query = """
        SELECT
            case_name, trial, passed, duration_ms, replayed_turn_id, outcome, trace_id, turn_ids,
            {input} AS short_input, {expected_output} AS short_expected_output, {output} AS short_output,
            {error} AS short_error
        FROM experiment_cases WHERE {where} ORDER BY case_name, trial, started_at"""
    texts = {name: start_of(name, LONGEST_TEXT) for name in _TEXTS}
    trials = []
    for row in sql(query, where=in_experiment, **texts).run(reader).to_pylist():
        own = [turns[key] for turn_id in row["turn_ids"] if (key := (row["trace_id"], turn_id)) in turns]
        trials.append(
            Trial(
                **{name: row[name] for name in ("case_name", "trial", "duration_ms", "replayed_turn_id", "outcome")},
                **{name: row[f"short_{name}"] for name in _TEXTS},
                passed=None if row["passed"] is None else bool(row["passed"]),
                cost_usd=_cost(own),
                tokens=_total(turn["tokens"] for turn in own),
                scores=scores[row["case_name"], row["trial"]],
                findings=[each for turn in own for each in findings[turn["conversation_id"], turn["turn_id"]]],
                turn=_location(own[-1]) if own else None,
            )
        )
    return trials


def recorded_trials(reader: Reader, replayed: Sequence[Trial]) -> list[Trial]:
    """The turns that a replay ran again, as if they had been trials of its cases. A mark counts as a check."""
    cases = {(trial.case_name, trial.replayed_turn_id): trial for trial in replayed if trial.replayed_turn_id}
    turns: dict[str | None, Row] = {}
    scores = defaultdict(list)
    for among in _conditions({turn_id for _, turn_id in cases if turn_id}):
        query = "SELECT {columns}, {output} AS output, {error} AS short_error FROM turns WHERE {among}"
        texts = {"output": start_of("assistant_text", LONGEST_TEXT), "error": start_of("error", LONGEST_TEXT)}
        found = sql(query, columns=_TURNS, among=among, **texts).run(reader).to_pylist()
        findings = _findings(reader, among)
        turns |= {
            turn["turn_id"]: turn | {"findings": findings[turn["conversation_id"], turn["turn_id"]]} for turn in found
        }
        for score in load_scores(reader, among):
            scores[score.turn_id].append(score)
    return [_recorded(trial, turns[key], scores[key]) for (_, key), trial in cases.items() if key in turns]


def _recorded(replayed: Trial, turn: Row, scores: Sequence[Score]) -> Trial:
    marks = [score.passed for score in scores if score.passed is not None and score.source == "mark"]
    checks = marks or [score.passed for score in scores if score.passed is not None]
    return replace(
        replayed,
        trial=1,
        output=turn["output"],
        error=turn["short_error"],
        passed=False if turn["short_error"] else all(checks) if checks else None,
        duration_ms=turn["duration_ms"],
        cost_usd=_cost([turn]),
        tokens=turn["tokens"],
        scores=[score for score in scores if score.source != "mark"],
        findings=turn["findings"],
        turn=_location(turn),
        replayed_turn_id=None,
        outcome=None,
    )


def _findings(reader: Reader, condition: Sql) -> dict[tuple[str, str], list[Finding]]:
    by_turn = defaultdict(list)
    for finding in load_findings(reader, condition):
        by_turn[finding.conversation_id, finding.turn_id].append(finding)
    return by_turn


def _conditions(turn_ids: Collection[str]) -> Iterator[Sql]:
    return (sql("turn_id IN ({ids})", ids=values(batch)) for batch in in_batches(turn_ids, _IDS_AT_ONCE))


def _location(turn: Row) -> Location:
    return Location(turn["conversation_id"], turn["turn_id"], turn["trace_id"])


def _cost(turns: Sequence[Row]) -> Any:
    """A lower bound cannot say how much the cost changed."""
    return None if any(turn["unpriced_call_count"] for turn in turns) else _total(turn["cost_usd"] for turn in turns)


def _total(figures: Iterable[Any]) -> Any:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None
