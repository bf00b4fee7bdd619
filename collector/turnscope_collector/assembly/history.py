"""Tells what is new in a replayed history from what was said before."""

from collections.abc import Sequence
from itertools import takewhile

from turnscope_collector.normalised.message import ASSISTANT, SYSTEM, TOOL, USER, Message, merged
from turnscope_collector.normalised.step import Kind, Step

_LONGEST_PREFILL = 60


def since_last_reply(context: Sequence[Message]) -> tuple[Message | None, list[Message]]:
    """The context's last assistant message, and what follows it apart from system messages."""
    following: list[Message] = []
    for message in reversed(context):
        if message.role == ASSISTANT:
            return message, following[::-1]
        if message.role != SYSTEM:
            following.append(message)
    return None, following[::-1]


def first_prompted_context(steps: Sequence[Step]) -> Sequence[Message] | None:
    """For a run whose first call has no words, as one that failed may not: the next call's, if it ends in a prompt."""
    context = next((step.inputs for step in steps if step.kind is Kind.LLM and step.inputs), None)
    return context if context and context[-1].role == USER else None


def last_results(context: Sequence[Message]) -> list[Message]:
    given = since_last_reply(context)[1]
    return [message for message in given if message.role == TOOL and all(part.get("id") for part in message.parts)]


def system_messages(call: Step) -> Message | None:
    found = [message for message in call.inputs or () if message.role == SYSTEM and message.text]
    return merged(found) if found else None


def own_history(run: Step) -> list[Message]:
    """The run's own messages, by its own account."""
    if run.history is None:
        return []
    start = run.history_start
    if start is None:
        start = max((index for index, message in enumerate(run.history) if message.role == USER), default=0)
    return [message for message in run.history[start:] if message.role != SYSTEM]


def opening(run: Step | None, first_context: Sequence[Message] | None) -> list[Message]:
    """What a run was given to start with: the prompt, or the tool results that it resumes with."""
    asked = _asked(run.inputs) if run is not None and run.inputs else []
    if asked and not (asked[-1].is_cut and first_context):
        return asked
    context = first_context or ()
    _, given = since_last_reply(context[:-1] if context and _is_prefill(context[-1]) else context)
    if run is not None and run.history_start is not None:
        declared = list(takewhile(lambda message: message.role != ASSISTANT, own_history(run)))
        # A history processor may have dropped the run's first messages from the history.
        if declared and (not given or declared[-1].parts[-1:] == given[-1].parts[-1:]):
            return declared
    return _latest_request(given)


def _is_prefill(message: Message) -> bool:
    """The first few words of a reply, which the application wrote for the model to go on from."""
    text = message.text or ""
    is_fragment = 0 < len(text) <= _LONGEST_PREFILL and not text.rstrip().endswith(tuple(".!?。"))
    return message.role == ASSISTANT and is_fragment and not message.calls_tools


def _asked(inputs: Sequence[Message]) -> list[Message]:
    reply, given = since_last_reply(inputs)
    if reply is None:
        return given
    return _latest_request(given) or [message for message in inputs if message.role == USER][-1:]


def _latest_request(given: list[Message]) -> list[Message]:
    """Earlier prompts in a row are history: a summary, an example, or a turn that failed."""
    prompts = [message for message in given if message.role == USER]
    return prompts[-1:] or [message for message in given if message.role == TOOL] or given[-1:]
