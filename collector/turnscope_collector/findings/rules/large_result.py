"""One tool result made up most of a long context. Every call that is given it adds to its cost."""

from collections.abc import Iterator

from turnscope_collector import jsontext
from turnscope_collector.assembly.cost import price
from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.findings.finding import Finding, tool_named
from turnscope_collector.findings.runs import Run
from turnscope_collector.normalised.message import ASSISTANT, TOOL, TOOL_CALL, TOOL_RESULT, Message, Part
from turnscope_collector.normalised.step import Usage

_FEWEST_TOKENS = 8_000
_SMALLEST_SHARE = 0.5
# Characters in a token. Outside this range the record is not what was billed: it holds media, or lacks history.
_DENSEST, _USUAL, _SPARSEST = 2, 4, 8
_FEWEST_CHARACTERS = _FEWEST_TOKENS * _DENSEST


def find(run: Run) -> Iterator[Finding]:
    before = 0
    for call in run.calls:
        if (billed := call.usage.input_tokens) is None or billed >= _FEWEST_TOKENS:
            context = call.step.inputs or ()
            if [each for each in context if each.role == TOOL and len(each.text or "") >= _FEWEST_CHARACTERS]:
                yield from _carried_by(run, call, before)
        before = billed or before


def _carried_by(run: Run, call: PlacedStep, billed_before: int) -> Iterator[Finding]:
    step, billed = call.step, call.usage.input_tokens
    context = step.inputs or ()
    offset = sum(map(_size, filter(None, (step.instructions, step.tool_definitions))))
    total = offset + sum(map(_size, context))
    if step.error or (billed and total > billed * _SPARSEST):
        return
    last_reply = max((place for place, message in enumerate(context) if message.role == ASSISTANT), default=-1)
    # With no reply in the context, the provider holds the history, and bills for that too.
    per_token = max(total / billed, _USUAL if last_reply < 0 else _DENSEST) if billed else _USUAL
    # The record may lack tools or pictures, but a new result is no larger than what the input grew by.
    has_swelled = not billed or not billed * (1 - _SMALLEST_SHARE) < billed_before < billed
    for place, message in enumerate(context):
        for part, size in _large_results(message):
            if (tokens := round(size / per_token)) < _FEWEST_TOKENS:
                continue
            share = tokens / billed if billed else size / total
            tool = next((each.step for each in run.tools if each.step.tool_call_id == part.get("id", "")), None)
            name = tool_named(part.get("name") or (tool and tool.tool_name) or _requested(part, context[:place]))
            evidence = (
                f"{name} returned {size:,} characters, about {tokens:,} tokens, "
                f"which made up {share:.0%} of the next call's input."
            )
            yield Finding(
                kind="large_result",
                span_id=(tool or step).span_id,
                summary=f"a result of {name} swamped the context",
                message=evidence if place > last_reply and has_swelled and share >= _SMALLEST_SHARE else None,
                subject=f"{part.get('id')}/{size}",
                tokens=tokens,
                cost_usd=_cost(call, round(offset / per_token), tokens),
            )
        offset += _size(message)


def _size(message: Message) -> int:
    return len(message.parts_json) if message.calls_tools else len(message.text or "")


def _large_results(message: Message) -> Iterator[tuple[Part, int]]:
    if message.role == TOOL and (size := _size(message)) >= _FEWEST_CHARACTERS:
        for part in message.parts:
            if part["type"] == TOOL_RESULT and "response" in part:
                yield part, size if len(message.parts) == 1 else len(jsontext.as_text(part["response"]))


def _requested(result: Part, earlier: tuple[Message, ...]) -> str | None:
    parts = (part for message in reversed(earlier) if message.calls_tools for part in message.parts)
    return next((p.get("name") for p in parts if p["type"] == TOOL_CALL and p.get("id") == result.get("id")), None)


def _cost(call: PlacedStep, start: int, tokens: int) -> float | None:
    """A prompt is read from the cache as far as it can be, and what follows is written to it or sent plain."""
    usage = call.usage
    if not usage.input_tokens:
        return None
    read = min(max((usage.cache_read_tokens or 0) - start, 0), tokens)
    written = min(usage.cache_write_tokens or 0, tokens - read)
    rest = Usage(
        usage.input_tokens - tokens, 0, (usage.cache_read_tokens or 0) - read, (usage.cache_write_tokens or 0) - written
    )
    paid, without = price(call.step, Usage(usage.input_tokens, 0, *usage[2:4])), price(call.step, rest)
    return None if paid is None or without is None else round(paid - without, 12)
