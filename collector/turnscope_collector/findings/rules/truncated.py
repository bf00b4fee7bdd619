"""The provider cut a reply short."""

from collections.abc import Iterator

from turnscope_collector.findings.finding import Finding, quoted, whose
from turnscope_collector.findings.runs import Run
from turnscope_collector.normalised.step import Step

_TOKEN_LIMITS = ("length", "max_tokens", "max_output_tokens", "model_length", "model_context_window_exceeded")
_FILTERS = (
    *("content_filter", "content-filter", "content_filtered", "guardrail_intervened", "refusal"),
    *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
)
_CAUSES = dict.fromkeys(_TOKEN_LIMITS, "token_limit") | dict.fromkeys(_FILTERS, "content_filter")
_CULPRITS = {"token_limit": "the token limit", "content_filter": "a content filter"}


def finish_reason(call: Step) -> str:
    """In lower case, and without the name of the enum that some producers print before it."""
    reason = call.finish_reason or (call.outputs[-1].finish_reason if call.outputs else None)
    return reason.lower().rpartition(".")[2] if reason else ""


def is_cut(call: Step) -> bool:
    return finish_reason(call) in _CAUSES


def find(run: Run) -> Iterator[Finding]:
    for placed in run.calls:
        call, tokens = placed.step, placed.usage.output_tokens
        cause = _CAUSES.get(reason := finish_reason(call))
        # A limit of one token is set on purpose, to classify or to probe.
        if cause is None or (cause == "token_limit" and tokens == 1):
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
