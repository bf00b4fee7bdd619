"""`--no-content`: keeps what is known to be structure or usage, and drops everything else.

An application can put private text under any key, so a list of what to drop would never be complete. Keys are judged
by their words, which makes `tool.name`, `tool_name` and `toolName` alike.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from msgspec.structs import replace

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Attributes, Batch, Log, Origin, Span
from turnscope_collector.dialects.assistants.registry import route
from turnscope_collector.dialects.assistants.rows import is_row
from turnscope_collector.dialects.assistants.structure import structure_of
from turnscope_collector.dialects.evaluation import pydantic_evals
from turnscope_collector.dialects.registry import is_content, read_step
from turnscope_collector.normalised.step import Kind
from turnscope_collector.privacy.origins import rewrite_origins
from turnscope_schemas import attributes as names

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W_]+")

_PAYLOAD = re.compile(r"\b(args|arguments|results?|inputs?|outputs?|prompts?|completions?|messages?|body|content)\b")
_NAME_KEY = re.compile(
    r"\b(agent|deferral|entity|environment|evaluation|event|function|host|model|operation|provider|sdk|service|task"
    r"|tool( call)?|workflow) name$|\b(function|node|node parent) id$|\bgraph node$"
)
_LABEL_KEY = re.compile(
    r"\b(id|model|provider|version|checkpoint ns|retry cause|sdk language|request method|http route|(ai|llm) system)$"
    r"|\b(server address|server port|service tier|speed|environment|score label|mark scope)$"
    r"|\b(ai|component|error|exception|genkit|model|observation|os|request|span|task|tool) (type|kind|status)$"
    r"|\b(subtype|observation level|agent label)$"
)
_LABELS_KEY = re.compile(r"\b((finish|stop) reasons?|mark tags)$")
_FLAG_KEY = re.compile(r"\b(approved|imported|nested|stream|streaming)$")
_NUMBER_KEY = re.compile(
    r"\b(tokens|token count|usage|cost|duration|latency|time to first)\b"
    r"|\b(count|index|attempt|retries|step|(status|exit) code|temperature|top [pk]|penalty|level num|score value)$"
)

_USAGE = re.compile(r"[uU]sage|_tokens")
_USAGE_KEYS = (
    names.INPUT_TOKENS,
    names.OUTPUT_TOKENS,
    names.CACHE_READ_TOKENS,
    names.CACHE_WRITE_TOKENS,
    names.REASONING_TOKENS,
    "gen_ai.usage.cost",
)

_NAME = re.compile(r".{0,128}")
_LABEL = re.compile(r"\S{0,256}")
_NUMBER = re.compile(r"\s*[\d.,eE+-]{1,24}\s*")


@dataclass(frozen=True)
class StructureOnly:
    conversation_attribute: str | None = None

    def __call__(self, batch: Batch) -> Batch:
        for span in batch.spans:
            # Errors often quote their input. Their types stay.
            span.status_message = ""
            kept = self._of_record(span)
            span.replace_attributes(kept | _usage_in_content(span, kept))
            span.details = self._fields(span.details)
            for event in span.events:
                event.attributes = self._kept(event.attributes)
        for log in batch.logs:
            found = route(log) if is_row(log) else None
            log.body = structure_of(log.body, found.assistant.failure_in) if found else None
            log.attributes = self._of_record(log)
        rewrite_origins(batch, lambda origin: Origin.of(self._kept(origin.resource), self._fields(origin.scope)))
        return batch

    def _of_record(self, record: Span | Log) -> Attributes:
        """Coding assistants and pydantic-evals have names of their own for some of their structure."""
        kept = self._kept(record.attributes)
        if found := route(record):
            for key in sorted(found.assistant.telemetry.structure_keys.intersection(record.attributes)):
                if type(value := record.attributes[key]) is bool or _is_like(_LABEL, value):
                    kept[key] = value
            if type(output := record.attributes.get("output")) is str and (left := found.assistant.failure_in(output)):
                kept["output"] = left
        elif record.origin.scope_name == pydantic_evals.SCOPE:
            kept |= pydantic_evals.structure_of(record.attributes)
        return kept

    def _fields(self, fields: Attributes) -> Attributes:
        kept = {name: value for name, value in fields.items() if name != "trace_state"}
        if "attributes" in kept:
            kept["attributes"] = self._kept(kept["attributes"])
        if "links" in kept:
            kept["links"] = list(map(self._fields, kept["links"]))
        return kept

    def _kept(self, attributes: Attributes, prefix: str = "") -> Attributes:
        values = ((key, self._value(prefix + key, value)) for key, value in attributes.items())
        return {key: value for key, value in values if value is not None}

    def _value(self, key: str, value: Any) -> Any:
        if key == self.conversation_attribute and type(value) in (str, int):
            return value
        if is_content(key):
            return None
        if type(value) is dict:
            return self._kept(value, f"{key}.") or None
        if type(value) is str and _is_metadata(key) and type(parsed := jsontext.structured(value)) is dict:
            return jsontext.dumps(kept) if (kept := self._kept(parsed, f"{key}.")) else None
        return value if _test_for(key)(value) else None


def _usage_in_content(span: Span, kept: Attributes) -> Attributes:
    """Some producers have a call's model and usage only inside its response, or in JSON beside it."""
    dropped = (f"{key} {value}" for key, value in span.attributes.items() if key not in kept and type(value) is str)
    if not any(map(_USAGE.search, dropped)) or (step := read_step(span)).kind not in (Kind.LLM, Kind.EMBEDDING):
        return {}
    if read_step(replace(span, attributes=kept)).usage == step.usage:
        return {}
    found: Attributes = dict(zip(_USAGE_KEYS, step.usage, strict=True))
    found[names.RESPONSE_MODEL] = step.model if _is_like(_LABEL, step.model) else None
    return {key: value for key, value in found.items() if value is not None}


def _is_metadata(key: str) -> bool:
    """Frameworks hand on the names of agents and the ids of threads in this one object."""
    return key == "metadata"


@lru_cache(4096)
def _test_for(key: str) -> Callable[[Any], bool]:
    words = " ".join(_WORD.findall(key)).lower()
    if _LABELS_KEY.search(words):
        return lambda value: all(_is_like(_LABEL, each) for each in (value if type(value) is list else [value]))
    if _NUMBER_KEY.search(words):
        return lambda value: type(value) is float or _is_like(_NUMBER, value)
    if _PAYLOAD.search(words):
        return lambda value: False
    if _NAME_KEY.search(words):
        return lambda value: _is_like(_NAME, value)
    if _LABEL_KEY.search(words):
        return lambda value: _is_like(_LABEL, value)
    return lambda value: type(value) is bool and bool(_FLAG_KEY.search(words))


def _is_like(shape: re.Pattern[str], value: Any) -> bool:
    return type(value) is int or (type(value) is str and bool(shape.fullmatch(value)))
