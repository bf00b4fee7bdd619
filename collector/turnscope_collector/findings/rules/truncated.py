"""The provider cut a reply short."""

from collections.abc import Iterator

from turnscope_collector.findings.finding import Finding, quoted, whose
from turnscope_collector.findings.runs import Run
from turnscope_collector.normalised.step import Step
from turnscope_schemas.findings import cut_by, plain_reason

_CULPRITS = {"token_limit": "the token limit", "content_filter": "a content filter"}


def finish_reason(call: Step) -> str:
    return plain_reason(call.finish_reason or (call.outputs[-1].finish_reason if call.outputs else None))


def find(run: Run) -> Iterator[Finding]:
    for placed in run.calls:
        call, tokens = placed.step, placed.usage.output_tokens
        cause = cut_by(reason := finish_reason(call))
        # A limit of one token or none is set on purpose, to classify, to probe or to warm the cache.
        if cause is None or (reason in ("length", "max_tokens") and tokens in (0, 1)):
            continue
        said = (call.outputs[-1].text or "") if call.outputs else ""
        after = f" after {tokens:,} tokens" if tokens else ""
        ending = f", at {quoted('…' * (len(said) > 40) + said[-40:])}" if said else ""
        yield Finding(
            kind="truncated",
            cause=cause,
            span_id=call.span_id,
            summary=f"{_CULPRITS[cause]} cut {whose(run.agent_name)} reply",
            message=f"The reply was cut by {_CULPRITS[cause]} ({reason}){after}{ending}.",
        )
