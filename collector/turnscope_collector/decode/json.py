"""OTLP in JSON.

protobuf's own JSON parser is no use here: it reads hex ids as base64, and refuses what JavaScript's exporter sends.
"""

import base64
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, TypeVar, cast

import msgspec

from turnscope_collector import jsontext
from turnscope_collector.decode import json_messages, walk
from turnscope_collector.decode.json_outline import UNREAD, outline
from turnscope_collector.decode.records import Attributes, Batch
from turnscope_schemas.errors import InvalidInputError

Messages = TypeVar("Messages")

MAX_VALUE_DEPTH = 64
"""Maps and arrays within one attribute. protobuf's parser stops at about half of this."""

_LARGE_BYTES = 2**20
_OTHER_NAMES = {
    # OTLP forbids protobuf's own spelling, but it is what `MessageToJson` can be told to write.
    **{
        field.name: field.encode_name
        for kind in json_messages.KINDS
        for field in msgspec.structs.fields(kind)
        if field.encode_name != UNREAD
    },
    "batches": "resourceSpans",
    "instrumentationLibrarySpans": "scopeSpans",
    "instrumentationLibraryLogs": "scopeLogs",
    "instrumentationLibrary": "scope",
}
_NOT_MESSAGES = ("attributes", "body")
_KIND_NAMES = {dict: "an object", list: "an array", str: "a string", bool: "a boolean", type(None): "null"}


def decode_json(body: bytes | str) -> Batch:
    return decode_document(_parsed(body))


def decode_document(document: Any) -> Batch:
    """Decode a parsed request. It says itself whether it holds spans or logs."""
    return Batch.joined(_pieces(document))


def json_pieces(body: bytes) -> Iterator[Batch]:
    """The request a few spans at a time."""
    if len(body) > _LARGE_BYTES:
        with suppress(ValueError, RecursionError):
            return _pieces(outline(body, _spans))
    return _pieces(_parsed(body))


def _parsed(text: bytes | str) -> Any:
    try:
        return jsontext.parse(text)
    except UnicodeDecodeError:
        # A sender's length limit can cut a character in half, which should not cost the batch.
        return _parsed(cast(bytes, text).decode(errors="replace"))
    except ValueError as error:
        raise InvalidInputError(f"this is not valid JSON: {error}") from None


def _pieces(document: Any) -> Iterator[Batch]:
    try:
        request = _messages(document, json_messages.Request)
        yield from walk.span_batches(request.resource_spans, _JSON)
        yield walk.log_batch(request.resource_logs, _JSON)
    except (ValueError, TypeError, OverflowError, RecursionError) as error:
        raise InvalidInputError(f"this is not an OTLP JSON request: {error}") from None


def _spans(text: bytes) -> list[json_messages.Span]:
    return _messages(_parsed(text), list[json_messages.Span])


def _messages(node: Any, kind: type[Messages]) -> Messages:
    return msgspec.convert(_standardised(node), kind, dec_hook=json_messages.integer)


def _standardised(node: Any) -> Any:
    """A null field is an absent one, and fields go by other names too."""
    if type(node) is list:
        return [_standardised(item) for item in node]
    if type(node) is not dict:
        return node
    return {
        _OTHER_NAMES.get(key, key): value if key in _NOT_MESSAGES else _standardised(value)
        for key, value in node.items()
        if value is not None
    }


def _hex(identifier: str) -> str:
    try:
        return (base64.b64decode(identifier, b"-_") if identifier.endswith("=") else bytes.fromhex(identifier)).hex()
    except ValueError:
        return ""


def _attributes(pairs: Any, depth: int = 0) -> Attributes:
    return {
        _checked(_checked(pair, dict).get("key") or "", str): _value(pair.get("value"), depth)
        for pair in _checked(pairs, list)
    }


def _value(value: Any, depth: int = 0) -> Any:
    if depth > MAX_VALUE_DEPTH:
        raise ValueError(f"an attribute is nested more than {MAX_VALUE_DEPTH} deep")
    for kind, content in _checked(value or {}, dict).items():
        if content is None:
            continue
        match kind:
            case "stringValue" | "string_value":
                return _checked(content, str)
            case "boolValue" | "bool_value":
                return _checked(content, bool)
            case "intValue" | "int_value":
                return _whole(content)
            case "doubleValue" | "double_value":
                return walk.double_value(float(content))
            case "bytesValue" | "bytes_value":
                return walk.bytes_value(base64.b64decode(_checked(content, str) + "==", b"-_"))
            case "arrayValue" | "array_value":
                return [_value(item, depth + 1) for item in _checked(_values(content), list)]
            case "kvlistValue" | "kvlist_value":
                return _attributes(_values(content), depth + 1)
    return None


def _whole(content: Any) -> Any:
    """Senders that write JSON by hand put other things here too, and one attribute should not cost a batch."""
    with suppress(ValueError):
        if type(content) is not float:
            return int(content)
    try:
        number = float(content)
    except ValueError:
        return content
    return int(number) if number.is_integer() else walk.double_value(number)


def _values(container: Any) -> Any:
    return _checked(container, dict).get("values") or []


def _checked(value: Any, kind: type) -> Any:
    if type(value) is not kind:
        # Not the value itself: this is logged, and nothing has been redacted yet.
        raise ValueError(
            f"an attribute has {_KIND_NAMES.get(type(value), 'a number')} where {_KIND_NAMES[kind]} belongs"
        )
    return value


_JSON = walk.Encoding(_hex, _value, _attributes)
