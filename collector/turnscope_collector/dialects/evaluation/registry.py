"""Asks each form what a span or a log record says about evaluation."""

from xxhash import xxh3_64_hexdigest

from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects.evaluation import openinference, others, pydantic_evals, standard
from turnscope_collector.dialects.values import text
from turnscope_collector.normalised.evaluation import Evaluation, SpanAddress
from turnscope_collector.normalised.step import Kind, Step
from turnscope_schemas import attributes as names

_READERS = (
    standard.read,
    pydantic_evals.read,
    openinference.read,
    others.read_logfire,
    others.read_strands,
    others.read_braintrust,
)
_KEYS = (
    names.EVALUATION_NAME,
    names.CASE_NAME,
    others.LOGFIRE_NAME,
    others.STRANDS_CASE,
    others.BRAINTRUST_SCORES,
    *openinference.FIRST_KEYS,
)
_NOTHING = Evaluation()


def read_evaluation(span: Span, kind: Kind) -> Evaluation | None:
    if not _may_evaluate(span):
        return None
    found = Evaluation()
    for read in _READERS:
        read(span, found)
    links = span.details.get("links", ())
    # Later feedback rides a span of its own, whose single link is the target. A step's links mean something else.
    if len(links) == 1 and kind is Kind.OTHER and found.case is None:
        link = SpanAddress(links[0].get("trace_id", ""), links[0].get("span_id", ""))
        for score in found.scores:
            score.link = link
    return None if found == _NOTHING else found


def read_score_record(log: Log, log_id: str) -> Step | None:
    """A result that is sent as a log record, as feedback on its span. That span may never arrive."""
    if not standard.is_result(log):
        return None
    score = standard.read_log(log)
    return Step(
        kind=Kind.OTHER,
        span_id=f"log {log_id}",
        parent_span_id=log.span_id,
        start_ns=score.time_ns,
        end_ns=score.time_ns,
        evaluation=Evaluation(scores=(score,), is_feedback=True, log_id=log_id),
    )


def stand_in_trace_id(log: Log) -> str | None:
    """Where a result with no trace is kept: with those that name the same target, so that few are derived together."""
    if not standard.is_result(log):
        return None
    score = standard.read_log(log)
    target = score.response_id or score.turn_id or score.conversation_id or score.time_ns // 10**9
    return f"scores-{xxh3_64_hexdigest(str(target).encode())}"


def _may_evaluate(span: Span) -> bool:
    """Asked of every span, so it only looks up a few names."""
    get = span.attributes.get
    operation = get(names.OPERATION)
    if operation == "invoke_agent" and text(get(names.AGENT_NAME)) in pydantic_evals.JUDGE_AGENTS:
        return True
    return (
        not span.attributes.keys().isdisjoint(_KEYS)
        or operation in ("experiment", "evaluation", "evaluate")
        or get(openinference.KIND) in ("EVALUATOR", "evaluator")
        or span.origin.scope_name == pydantic_evals.SCOPE
        or (bool(span.events) and any(event.name == names.EVALUATION_EVENT for event in span.events))
    ) and get("logfire.span_type") != "pending_span"
