"""Notices LLM traffic that could not be read, so that the user is told why and is not sent after the wrong setting."""

import re
from functools import lru_cache

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Span
from turnscope_collector.dialects.common import spellings
from turnscope_collector.normalised.step import Kind, Step

_BY_REFERENCE = (
    "Messages were sent by reference, in {}, and turnscope fetches nothing. "
    "Have the instrumentation put them on its spans as well as uploading them."
)
_UNREAD_WORDS = (
    "Messages seem to be in {}, in a shape that turnscope cannot read. The view `spans` has them as they arrived. "
    "To read them here, send them as gen_ai.input.messages and gen_ai.output.messages."
)
_UNREAD_CALL = (
    "Its spans look like model calls, in a shape that turnscope cannot read. "
    "Give each call gen_ai.operation.name=chat, with gen_ai.input.messages and gen_ai.output.messages."
)
_NO_CALL = "Its spans seem to come from an LLM library, but none is a model call. Instrument the model's client too."
_ONLY_HTTP = (
    "Only the HTTP requests to a model were traced, and they hold no messages or tokens. "
    "Instrument the model's client or the agent framework too."
)

_REFERENCE = re.compile(r"\b(messages|prompt|completion|body|input|output) (ref|uri|url)$")
_NOT_SAID = re.compile(
    r"\b(tools?|functions?|description|schema|param(eter)?s|settings|config|instructions?|system|exception|error|msg"
    r"|name|code|user agent|headers?|metadata|role|goal|backstory|template|type|tags)\b"
)
# Three words in a row, or a run of a script that has no spaces. JSON's own syntax has neither.
_PROSE = re.compile(r"[^\W\d_] [^\W\d_]{1,30},? [^\W\d_]|[\u0e00-\u0e7f\u3040-\u9fff]{4}|(\\u[3-9][0-9a-f]{3}){4}")
_LOOKED_AT = 4_000

_SIGNS = {"model": "call", "input_tokens": "tokens", "output_tokens": "tokens", "input": "words", "output": "words"}
_URL_KEYS = ("url.full", "http.url")
_MODEL_API = re.compile(r"(/chat/completions|/v1/(messages|responses)|enerateContent|/converse(-stream)?)(\?|$)")
_CLIENT = 3


def why_no_words(span: Span, step: Step) -> str | None:
    """None if the step has words, or if none seem to have been sent."""
    said = (*step.outputs, *(step.inputs or ())[-1:], *(step.history or ())[-1:])
    if any(message.text for message in said):
        return None
    attributes = {key: value for event in span.events for key, value in event.attributes.items()} | span.attributes
    roles = [(key, role) for key in attributes if (role := _role(key)) and attributes[key]]
    if key := next((key for key, role in roles if role == "reference"), None):
        return _BY_REFERENCE.format(key[:100])
    prose = (key for key, _ in roles if _PROSE.search(jsontext.as_text(attributes[key]), 0, _LOOKED_AT))
    return _UNREAD_WORDS.format(key[:100]) if (key := next(prose, None)) else None


def why_no_turn(span: Span, step: Step) -> str | None:
    """What to say if the span's trace turns out to hold no turn. None if it does not look like LLM traffic."""
    signs = _signs(tuple(span.attributes))
    if spellings.PLUMBING in signs and "tokens" not in signs:
        urls = (url for key in _URL_KEYS if type(url := span.attributes.get(key)) is str)
        return _ONLY_HTTP if span.kind == _CLIENT and any(map(_MODEL_API.search, urls)) else None
    if not signs or span.name.startswith("create_agent"):
        return None
    is_of_llms = "llm" in signs or _is_of_llms(span.name) or _is_of_llms(span.origin.scope_name)
    if ("call" in signs and is_of_llms) or ("tokens" in signs and (is_of_llms or len(signs) > 1)):
        return _UNREAD_CALL
    if not is_of_llms or not signs & {"llm", "words"}:
        return None
    return _UNREAD_CALL if step.kind is Kind.OTHER and _is_of_llms(span.name) else _NO_CALL


@lru_cache(4096)
def _role(key: str) -> str | None:
    said = spellings.words(key)
    return "reference" if _REFERENCE.search(said) else None if _NOT_SAID.search(said) else "content"


@lru_cache(1024)
def _signs(keys: tuple[str, ...]) -> frozenset[str]:
    signs = set()
    for key in keys:
        field = spelling.field if (spelling := spellings.spelling(key)) else ""
        if field == spellings.PLUMBING:
            signs.add(field)
        elif field in _SIGNS:
            signs.add(_SIGNS[field])
        # Ids and names are copied to every span of a request, whatever it does.
        if _is_of_llms(key) and not spellings.words(key).endswith((" id", " name", " version")):
            signs.add("llm")
    return frozenset(signs)


@lru_cache(4096)
def _is_of_llms(name: str) -> bool:
    """These two words are too common elsewhere to make a turn, but they are worth a hint."""
    return spellings.is_of_llms(name) or any(word in name.lower() for word in ("completion", "inference"))
