"""Puts each finding after the step where it shows."""

from collections.abc import Iterator, Sequence

from turnscope_reader import formatting
from turnscope_reader.queries.findings import load_findings
from turnscope_reader.queries.sql import sql, values
from turnscope_reader.transcript.entries import FindingNote
from turnscope_reader.transcript.rows import TurnRows, span_key
from turnscope_schemas.findings import KINDS
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Finding, LlmCall, Step, Turn


def finding_notes(reader: Reader, turns: Sequence[TurnRows]) -> Iterator[FindingNote]:
    scope = sql("conversation_id IN ({ids})", ids=values({rows.turn.conversation_id for rows in turns}))
    by_span: dict[tuple[str, str, str], tuple[Turn, Turn | Step]] = {}
    for rows in turns:
        places: list[Turn | Step] = [rows.turn, *rows.steps]
        by_span.update({(rows.turn.turn_id, *span_key(place)): (rows.turn, place) for place in places})
    for finding in load_findings(reader, scope):
        if found := by_span.get((finding.turn_id, finding.trace_id, finding.span_id)):
            turn, step = found
            yield FindingNote(
                turn=turn,
                span=span_key(step),
                llm_call=step if isinstance(step, LlmCall) else None,
                key=finding_key(finding.trace_id, finding.span_id, finding.message),
                finding=finding,
                title=KINDS.get(finding.kind, finding.kind),
                remark=_waste(finding),
                content=finding.message,
            )


def finding_key(trace_id: str, span_id: str, message: str) -> str:
    """The key of its entry."""
    return f"finding/{trace_id}/{span_id}/{message}"


def _waste(finding: Finding) -> str:
    tokens = f"{formatting.count(finding.tokens)} tokens" if finding.tokens else None
    return formatting.dotted(tokens, f"about {formatting.cost(finding.cost_usd)}" if finding.cost_usd else None)
