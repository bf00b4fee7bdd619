"""Lays findings out as rows."""

from xxhash import xxh3_64_intdigest

from turnscope_collector.assembly.segment import Segment
from turnscope_collector.findings.finding import Finding
from turnscope_collector.findings.registry import within_turn
from turnscope_collector.store.rows import FindingRow, SegmentRow


def finding_rows(owner: SegmentRow, segment: Segment) -> list[FindingRow]:
    return [
        finding_row(owner.trace_key, owner.turn_digest, owner.span_id, finding, rank, compares_turns=False)
        for rank, finding in enumerate(within_turn(segment))
    ]


def finding_row(
    trace_key: int, turn_digest: int, turn_span_id: str, finding: Finding, rank: int, *, compares_turns: bool
) -> FindingRow:
    subject = finding.subject or f"{turn_digest}/{finding.span_id}/{finding.message}"
    return FindingRow(
        trace_key=trace_key,
        turn_digest=turn_digest,
        turn_span_id=turn_span_id,
        rank=rank,
        compares_turns=compares_turns,
        is_lasting=finding.subject is not None,
        subject=xxh3_64_intdigest(f"{finding.kind}/{finding.cause}/{subject}".encode()),
        span_id=finding.span_id,
        kind=finding.kind,
        cause=finding.cause,
        summary=finding.summary,
        message=finding.message,
        tokens=finding.tokens,
        cost_usd=finding.cost_usd,
    )
