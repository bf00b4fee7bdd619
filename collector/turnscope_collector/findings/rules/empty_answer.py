"""A model ended its reply without saying or asking for anything."""

from collections.abc import Iterator

from turnscope_collector.assembly.segment import PlacedStep
from turnscope_collector.findings.finding import Finding, whose
from turnscope_collector.findings.rules.truncated import finish_reason
from turnscope_collector.findings.runs import Run
from turnscope_collector.normalised.message import ASSISTANT, REASONING, TEXT, message

_NOTHING = message(ASSISTANT, [])
_NORMAL_ENDINGS = ("", "stop", "end_turn", "completed", "complete")
# Providers bill a few tokens for an empty reply. Many more mean that something was said, and not recorded.
_MOST_TOKENS = 20
# Some producers leave sound out of their record, and a spoken word is only a few tokens.
_SPEAKING_MODELS = ("audio", "realtime", "tts")


def find(run: Run) -> Iterator[Finding]:
    for placed in run.calls:
        call, usage = placed.step, placed.usage
        if (not call.outputs[0].calls_tools if call.outputs else call.has_empty_reply) and _is_empty(run, placed):
            yield Finding(
                kind="empty_answer",
                span_id=call.span_id,
                summary=f"{whose(run.agent_name)} model gave an empty answer",
                message="The model's reply held no text and no tool call.",
                tokens=usage.input_tokens and usage.input_tokens + (usage.output_tokens or 0),
                cost_usd=usage.cost_usd,
            )


def _is_empty(run: Run, placed: PlacedStep) -> bool:
    call, usage = placed.step, placed.usage
    reply = call.outputs[0] if call.outputs else _NOTHING
    if (reply.text and not reply.text.isspace()) or call.error or call.hints:
        return False
    if any(word in (call.model or "") for word in _SPEAKING_MODELS):
        return False
    is_blank = all(part["type"] == REASONING or (part["type"] == TEXT and "content" in part) for part in reply.parts)
    records_content = any(each.text for each in call.inputs or ())
    ended_normally = finish_reason(call) in _NORMAL_ENDINGS and bool(finish_reason(call) or usage.input_tokens)
    unexplained = (usage.output_tokens or 0) - (usage.reasoning_tokens or len(reply.reasoning or ""))
    # Some producers leave a reply's tool calls out of their record.
    next_call = next((each.step.start_ns for each in run.calls if each.step.start_ns > call.start_ns), float("inf"))
    led_to_tool = any(call.start_ns <= tool.step.start_ns < next_call for tool in run.tools)
    return is_blank and records_content and ended_normally and unexplained <= _MOST_TOKENS and not led_to_tool
