"""Takes out of a step's messages what nobody said, whichever dialect read them."""

import re

from turnscope_collector import jsontext
from turnscope_collector.dialects import reprs
from turnscope_collector.dialects.common import shapes
from turnscope_collector.normalised.message import ASSISTANT, USER, Message, text_message
from turnscope_collector.normalised.step import Kind, Step

_STAND_IN = re.compile(r"<[\w. <>]+ at 0x\w+>|\[object \w+\]|None|null|undefined|[\[<_]+(?i:redacted)[\]>_]+")


def is_stand_in(text: str) -> bool:
    """What a tracer prints for a value that it cannot, or may not, record."""
    return bool(_STAND_IN.fullmatch(text))


def tidy(step: Step) -> None:
    if step.kind is Kind.LLM:
        _drop_own_reply(step)
    elif step.kind in (Kind.AGENT, Kind.WRAPPER):
        step.inputs = step.inputs and (_in_words(step.inputs) or None)
        step.outputs = _in_words(step.outputs)


def _drop_own_reply(call: Step) -> None:
    """A tracer that keeps the application's list of messages finds the reply appended to it."""
    given, replies = call.inputs, call.outputs
    if given and replies and given[-1].role == ASSISTANT and given[-1].marks and given[-1].marks == replies[-1].marks:
        call.inputs = given[:-1]


def _in_words(messages: tuple[Message, ...]) -> tuple[Message, ...]:
    """A run's prompt or answer may be the repr of the object that holds it."""
    if not (messages and (last := messages[-1]).is_plain_text and (text := last.text)):
        return messages
    if is_stand_in(text):
        return messages[:-1]
    if not reprs.is_repr(text) or type(jsontext.structured(text)) is not str:
        return messages
    if type(value := reprs.structured(text)) is str:
        return messages
    words = shapes.prompt(value) if last.role == USER else shapes.answer(value)
    return (*messages[:-1], text_message(last.role, words)) if words else messages
