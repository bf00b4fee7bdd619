"""The views of how well it went."""

from turnscope_schemas.catalog.columns import TRACE, TURN
from turnscope_schemas.catalog.view import View
from turnscope_schemas.findings import KINDS

VIEWS = {
    "scores": View(
        "One row for each judgement of a turn or a conversation: by an evaluator, a user or a reviewer.",
        {
            "conversation_id": "The conversation that it is about; NULL until that arrives.",
            "turn_id": "The turn that it is about; NULL until that arrives, or if it is about a whole conversation.",
            "span_id": "The span that it was aimed at.",
            "experiment_id": "The experiment that it was given in.",
            "case_name": "The case that it was given for.",
            "name": "What it measures.",
            "value": "The result as a number; true is 1 and false is 0.",
            "label": "The result as a word.",
            "passed": "NULL unless it is a pass or a fail.",
            "comment": "The reason that was given.",
            "error": "Why the evaluator gave no result.",
            "source": "`telemetry`, or `mark` for one made in turnscope.",
            "scored_at": "When it was given.",
            "trace_id": "The trace that it was aimed at.",
            "trial": "Which run of the case it was given for, from 1.",
            "judge_turn_id": "The turn of the judge that gave it.",
            "tags": "A mark's tags, as a list.",
            "expected_output": "The answer that a mark says should have been given.",
            "carrier_trace_id": "The trace that brought it; a made-up id for a log record that has none.",
            "carrier_span_id": "The span that brought it; NULL if a log record did.",
            "log_id": "The log record that brought it; NULL if a span did.",
        },
    ),
    "experiments": View(
        "One row for each run of a data set.",
        {
            "experiment_id": "The sender's id, else one derived from its span.",
            "name": "Its name. Until a run of pydantic-evals ends, the name of its task.",
            "dataset": "The data set's name.",
            "started_at": "When its first case started.",
            "case_count": "Its cases; one that is repeated counts once for each trial.",
            "passed_count": "The trials that passed.",
            "failed_count": "The trials that failed or raised.",
            "metadata": "What the sender said about it, usually as JSON.",
        },
    ),
    "experiment_cases": View(
        "One row for each trial of each case of an experiment.",
        {
            "experiment_id": "The experiment.",
            "experiment_name": "The experiment's name.",
            "case_name": "The case's name, which is the same in every trial.",
            "trial": "Which run of the case it is, from 1.",
            "input": "What the task was given: plain text, or JSON.",
            "expected_output": "What it should have given.",
            "output": "What it gave.",
            "error": "What it raised.",
            "turn_ids": "The turns that the task ran, in order, without the judges'.",
            "passed": "False if it raised or an assertion failed; NULL if nothing was checked.",
            "started_at": "When it started.",
            "duration_ms": "Milliseconds that the task took, without its evaluators.",
            **TRACE,
            "span_id": "The case's span.",
            "replayed_turn_id": "In a replay, the recorded turn that it ran again.",
            "outcome": "In a replay, how it compares with the recording.",
        },
    ),
    "findings": View(
        "What went wrong or was wasted, as found by [rule](findings.md).",
        {
            **TURN,
            "span_id": "The step where it shows. A fault that lasts is reported once, where it began.",
            "kind": f"One of {', '.join(f'`{kind}`' for kind in KINDS)}.",
            "cause": "Tells apart the findings of a kind; for `cache_miss`, what changed, `expired` or `unknown`.",
            "message": "One sentence, with the evidence.",
            "tokens": "The tokens that it wasted, or that were billed at more than the cache's price.",
            "cost_usd": "About what that cost. Findings can overlap, so a sum over kinds may count a token twice.",
            **TRACE,
            "summary": "The cause in a few words, which are the same each time that it strikes. Group by it.",
        },
    ),
}
