"""What a span of an unknown producer seems to be and to hold, by the words of its keys and the shapes of its values."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from turnscope_collector.decode.records import STATUS_ERROR, Attributes, Span
from turnscope_collector.dialects import values
from turnscope_collector.dialects.common import flattened, shapes, spellings, usage
from turnscope_collector.dialects.common.spellings import PLUMBING
from turnscope_collector.dialects.common.tidying import is_stand_in
from turnscope_collector.normalised.step import Kind

_DECLARED = [
    (kind, re.compile(rf"\b(?:{ending})$"))
    for kind, ending in (
        (Kind.OTHER, r"create agent|session|conversation|prompt|stt|tts|usage|rerank(er|ing)?|count tokens"),
        (Kind.EMBEDDING, r"a?embed(der|dings?| many)?"),
        (Kind.RETRIEVAL, r"retriev(er?|al)"),
        (Kind.TOOL, r"tool( (call|invocation|execution|use|run))?|function call"),
        (
            Kind.LLM,
            r"llm( call| request)?|generation|inference|model|a?completions?|chat|a?responses|do (generate|stream)",
        ),
        (Kind.AGENT, r"agent( run| call| turn)?"),
        (Kind.WRAPPER, r"chain|workflow|pipeline|flow|graph"),
    )
]
# What a function is given or returns that nobody said.
_ID_OR_STATUS = re.compile(
    r"(?=\D*\d)[\w-]{8,64}|\d{3}|ok|success(ful)?|succeeded|done|completed?|true|false|null|none",
    re.IGNORECASE | re.ASCII,
)


class Guesses:
    """A span's attributes and those of its events, by what their keys suggest."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self.attributes = span.attributes
        if span.events:
            self.attributes = _of_events(span) | span.attributes
        self.keys = spellings.fields(self.attributes)

    def all(self, field: str) -> list[Any]:
        found = [
            flattened.nested(self.attributes, key) if key.endswith(".") else self.attributes[key]
            for key in self.keys.get(field, ())
        ]
        return [
            each
            for each in found
            if each and (not is_stand_in(each) if type(each) is str else type(each) in (list, dict))
        ]

    def name(self, field: str) -> str | None:
        found = (values.listed(values.decoded(value))[:1] for value in self.all(field))
        return next((each[0] for each in found if each and type(each[0]) is str), None)

    def content(self, field: str, find: Callable[[Any], shapes.Found]) -> Any:
        """The likeliest value that holds messages, else the likeliest."""
        found = sorted(map(shapes.unwrapped, self.all(field)), key=is_id_or_status)
        holding = (value for value in found if len(found) == 1 or any(map(_has_body, find(value).messages)))
        return next(holding, found[0] if found else None)

    def model_in_settings(self) -> str | None:
        settings = (values.json_mapping(value) for value in self.all("settings"))
        return next(filter(None, (values.text(each.get("model") or each.get("model_name")) for each in settings)), None)

    def declared_kind(self) -> Kind | None:
        for value in self.all("kind"):
            if kind := _kind_named(values.text(values.json_mapping(value).get("type", value)) or ""):
                return kind
        return None

    def kind(self) -> Kind:
        declared = self.declared_kind()
        if declared and declared is not Kind.LLM:
            return declared
        if self._is_model_call(is_declared=declared is Kind.LLM):
            return Kind.LLM
        if PLUMBING in self.keys:
            return Kind.OTHER
        if self.name("tool_name"):
            return Kind.TOOL
        return Kind.WRAPPER if self.all("input") and self.all("output") else Kind.OTHER

    def _is_model_call(self, is_declared: bool) -> bool:
        given, produced = self.content("input", shapes.request), self.content("output", shapes.response)
        request, response = shapes.request(given), shapes.response(produced)
        model = self.name("model") or shapes.model(request.envelope) or shapes.model(response.envelope)
        counts = usage.from_attributes(self.attributes).completed(usage.in_response(response.envelope))
        has_tokens, has_dialogue = counts.output_tokens is not None, bool(request.messages and response.messages)
        if PLUMBING in self.keys:
            # A web server's span may quote a request and its response, and a query may store a call's usage.
            has_own_tokens = "output_tokens" in self.keys or "usage" in self.keys
            if not (is_declared or has_own_tokens) or (spellings.is_storage(self.attributes) and not produced):
                return False
        if has_tokens:
            is_named = names_a_call(self._span.name) and self._is_of_llms(model)
            return bool(model or self.model_in_settings()) or is_declared or is_named or has_dialogue
        if has_dialogue and (model or is_declared):
            return True
        # Databases, classifiers and search engines have models, inference and completions too.
        if not self._is_of_llms(model) or (self.name("tool_name") and not is_declared):
            return False
        if is_declared:
            return bool(model or given or produced)
        if not model or response.messages:
            return bool(model)
        if request.messages and any(map(spellings.is_of_llms, [self._span.name, *self.keys.get("model", ())])):
            return True
        # The model's name may have been copied to every span, so a plain input and output are not enough.
        has_prompt = any(map(spellings.is_of_llms, self.keys.get("input", ())))
        return has_prompt and (bool(produced) or self._span.status_code == STATUS_ERROR)

    def _is_of_llms(self, model: str | None) -> bool:
        names = (model or "", self._span.name, self._span.origin.scope_name, self.name("kind") or "", *self.attributes)
        return any(map(spellings.is_of_llms, names))


def names_a_call(span_name: str) -> bool:
    return _kind_named(span_name) is Kind.LLM and not span_name.endswith("model")


def is_id_or_status(value: Any) -> bool:
    return type(value) is str and bool(_ID_OR_STATUS.fullmatch(value))


@lru_cache(1024)
def _kind_named(name: str) -> Kind | None:
    # An operation's name may be followed by that of its agent or its model.
    for said in map(spellings.words, (name.partition(" ")[0], name)):
        if kind := next((kind for kind, pattern in _DECLARED if pattern.search(said)), None):
            return kind
    return None


def _has_body(raw: Any) -> bool:
    return type(raw) is not dict or not raw.keys() <= {"role", "name"}


def _of_events(span: Span) -> Attributes:
    """An event's name says what its `content` or `value` is."""
    return {
        key if spellings.spelling(key) else f"{event.name}.{key}": value
        for event in span.events
        for key, value in event.attributes.items()
    }
