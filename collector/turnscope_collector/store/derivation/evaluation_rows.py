"""Lays a trace's scores and cases out as rows."""

from collections.abc import Iterator

from turnscope_collector.assembly.evaluation.cases import PlacedCase
from turnscope_collector.assembly.evaluation.scores import PlacedScore
from turnscope_collector.assembly.evaluation.trace import AssembledTrace
from turnscope_collector.store.rows import CaseRow, Row, ScoreRow, SpanTurnRow, trace_digest


def evaluation_rows(trace_id: str, trace: AssembledTrace) -> Iterator[Row]:
    for span_id, turn in trace.turns_by_span.items():
        yield SpanTurnRow(trace_digest(trace_id), span_id, turn.turn_digest)
    for score in trace.scores:
        yield _score_row(trace_id, score, trace.cases.get(score.case.span_id) if score.case else None)
    for case in trace.cases.values():
        yield _case_row(trace_id, case)


def _score_row(trace_id: str, placed: PlacedScore, in_experiment: PlacedCase | None) -> ScoreRow:
    score = placed.score
    case = placed.case.evaluation.case if placed.case and placed.case.evaluation else None
    target_trace_id, span_id = score.link or (trace_id if placed.span_id else None, placed.span_id)
    names_a_target = bool(score.response_id or score.turn_id or score.link)
    log_id = placed.carrier.evaluation.log_id if placed.carrier.evaluation else None
    return ScoreRow(
        trace_key=trace_digest(trace_id),
        name=score.name,
        value=score.value,
        label=score.label,
        passed=score.passed,
        comment=score.comment,
        error=score.error,
        source=score.source,
        tags=list(score.tags),
        expected_output=score.expected_output,
        scored_at=score.time_ns // 1000,
        experiment_id=in_experiment.experiment_id if in_experiment else None,
        case_name=case.name if case else None,
        trial=case.trial if case else None,
        judge_turn_id=placed.judge.turn_id if placed.judge else None,
        carrier_trace_id=trace_id,
        carrier_span_id=None if log_id else placed.carrier.span_id,
        log_id=log_id,
        is_about_conversation=score.is_about_conversation,
        target_trace_id=target_trace_id,
        span_id=span_id,
        turn_digest=placed.turn.turn_digest if placed.turn else None,
        is_settled=placed.turn is not None and not names_a_target,
        is_linked=score.link is not None,
        response_id=score.response_id,
        stated_turn_id=score.turn_id,
        stated_conversation_id=score.conversation_id,
    )


def _case_row(trace_id: str, placed: PlacedCase) -> CaseRow:
    case, step, experiment = placed.case, placed.step, placed.experiment
    spent = [max(turn.end_ns - turn.start_ns, 0) / 1e6 for turn in placed.turns]
    return CaseRow(
        trace_key=trace_digest(trace_id),
        span_id=step.span_id,
        experiment_id=placed.experiment_id,
        experiment_name=experiment.name or placed.experiment_id,
        dataset=experiment.dataset,
        metadata=experiment.metadata,
        case_name=case.name,
        trial=case.trial,
        input=case.input,
        expected_output=case.expected_output,
        output=case.output,
        error=step.error,
        turn_ids=[turn.turn_id for turn in placed.turns],
        passed=placed.passed,
        started_at=step.start_ns // 1000,
        duration_ms=case.duration_ms or (sum(spent) if spent else None),
        replayed_turn_id=case.replayed_turn_id,
        outcome=case.outcome,
    )
