"""Puts each score, and the case that a turn ran for, at the end of its turn."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from turnscope_reader.formatting import dotted, number
from turnscope_reader.queries.scores import in_conversations, load_scores
from turnscope_reader.queries.sql import sql, start_of, values
from turnscope_reader.transcript.entries import Annotation, ScoreNote
from turnscope_reader.transcript.rows import TurnRows
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Score, Turn

_LONGEST_EXPECTATION = 4_000
_LOOKS = {True: ("✓", "success"), False: ("✗", "error"), None: ("◇", "tool")}
_VERDICTS = {True: "passed", False: "failed", None: None}


@dataclass(kw_only=True)
class CaseNote(Annotation):
    title: str = "Case"
    glyph: str = "▪"


def score_notes(reader: Reader, turns: Sequence[TurnRows]) -> Iterator[Annotation]:
    by_id: dict[tuple[str | None, str | None], list[Turn]] = defaultdict(list)
    for rows in turns:
        by_id[rows.turn.conversation_id, rows.turn.turn_id].append(rows.turn)
    scores = load_scores(reader, in_conversations({rows.turn.conversation_id for rows in turns}))
    if whole := {score.conversation_id for score in scores if score.turn_id is None}:
        query = "SELECT conversation_id, turn_count FROM conversations WHERE conversation_id IN ({ids})"
        last = {tuple(row.values()) for row in sql(query, ids=values(whole)).run(reader).to_pylist()}
        for rows in turns:
            if (rows.turn.conversation_id, rows.turn.turn_index) in last:
                by_id[rows.turn.conversation_id, None].append(rows.turn)
    for score in sorted(scores, key=lambda score: (score.turn_id is None, score.passed is not False)):
        if found := by_id.get((score.conversation_id, score.turn_id)):
            # Turns that take their ids from their spans can share one.
            yield _note(score, next((turn for turn in found if turn.trace_id == score.trace_id), found[0]))


def result_of(score: Score) -> str:
    """Such as `0.2`, `failed` or `4 · relevant`."""
    if score.error:
        return "the evaluator failed"
    is_verdict = score.passed is not None and score.value in (None, score.passed)
    is_repeated = (score.label or "").lower() in ("pass", "fail", "passed", "failed")
    value, label = None if is_verdict else number(score.value), None if is_repeated else score.label
    return dotted(value, label and label[:200], _VERDICTS[score.passed])


def glyph_and_style(score: Score) -> tuple[str, str]:
    return ("!", "warning") if score.error else _LOOKS[score.passed]


def _note(score: Score, turn: Turn) -> ScoreNote:
    glyph, style = glyph_and_style(score)
    remark = dotted(result_of(score), None if score.turn_id else "of the whole conversation")
    content = score.error or score.comment
    return ScoreNote(turn=turn, score=score, title=score.name, remark=remark, content=content, glyph=glyph, style=style)


def case_notes(reader: Reader, shown: Sequence[TurnRows]) -> Iterator[CaseNote]:
    if not (turns := [rows.turn for rows in shown if rows.turn.experiment_id and not rows.turn.purpose]):
        return
    by_id = {(turn.trace_id, turn.turn_id): turn for turn in turns}
    query = """
        SELECT trace_id, turn_ids, case_name, experiment_name, trial, {expected} AS expected FROM experiment_cases
        WHERE trace_id IN ({traces}) AND case_name IN ({names})"""
    traces, names = values({turn.trace_id for turn in turns}), values({turn.case_name for turn in turns})
    expected = start_of("expected_output", _LONGEST_EXPECTATION)
    for row in sql(query, expected=expected, traces=traces, names=names).run(reader).to_pylist():
        if row["turn_ids"] and (turn := by_id.get((row["trace_id"], row["turn_ids"][-1]))):
            trial = f"trial {row['trial']}" if row["trial"] > 1 else None
            remark = dotted(row["case_name"], f"in {row['experiment_name']}", trial)
            yield CaseNote(turn=turn, remark=remark, content=row["expected"] and f"Expected: {row['expected']}")
