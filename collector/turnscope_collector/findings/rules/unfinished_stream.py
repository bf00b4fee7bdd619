"""A streamed reply stopped without the last chunks, which say why it ended and what it used."""

from collections.abc import Iterator

from turnscope_collector.findings.finding import Finding, whose
from turnscope_collector.findings.rules.truncated import finish_reason
from turnscope_collector.findings.runs import Run


def find(run: Run) -> Iterator[Finding]:
    for placed in run.calls:
        call = placed.step
        if placed.usage.output_tokens or call.error or call.hints or finish_reason(call):
            continue
        if call.is_streamed or call.time_to_first_chunk_ms is not None:
            yield Finding(
                kind="unfinished_stream",
                span_id=call.span_id,
                summary=f"{whose(run.agent_name)} stream ended with no finish reason or usage",
                message="The stream ended with no finish reason and no count of its output, so it may have broken off.",
            )
