"""A list of chat messages, as providers' APIs take it and as data sets and logs keep it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from itertools import chain, groupby
from typing import Any

import msgspec

from turnscope_collector.decode.json import decode_document
from turnscope_collector.decode.records import Batch
from turnscope_collector.dialects.common.messages import MessageReader
from turnscope_collector.dialects.values import listed, mapping, session_id, text
from turnscope_collector.importing.entries import MAX_ENTRY_BYTES, TOO_LARGE, Entry, Problem
from turnscope_collector.importing.formats.chat_spans import Recorder, Said
from turnscope_collector.importing.formats.format import Format
from turnscope_collector.importing.formats.otlp_json import nanoseconds, reading
from turnscope_collector.normalised.message import ASSISTANT, SYSTEM, merged
from turnscope_schemas.errors import InvalidInputError

_DESCRIPTION = "a list of chat messages"
_LISTS = ("messages", "conversations", "conversation", "contents")
_SYSTEM_PROMPTS = ("system", "system_instruction", "systemInstruction")
_OTHER_ROLES = {"gpt": ASSISTANT, "bot": ASSISTANT, "observation": "tool"}
_TIMES = ("timestamp", "created_at", "createdAt", "create_time")
# As seconds, this is in the year 2096.
_MOST_SECONDS = 4 * 10**9

_READER = MessageReader()
_fields = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


def gathered(items: Iterable[Entry | Problem]) -> Iterator[Entry | Problem]:
    """A file that opens with a lone message is one list, a message a line."""
    items = iter(items)
    if (first := next(items, None)) is None:
        return
    if not (isinstance(first, Entry) and _is_lone_message(first)):
        yield from chain([first], items)
        return
    body = bytearray(b"[" + first.body)
    for item in items:
        if isinstance(item, Entry) and _is_lone_message(item):
            body += b"," + item.body
        else:
            yield item
        if len(body) >= MAX_ENTRY_BYTES:
            yield Problem(first.place, f"{TOO_LARGE}. The file was not read")
            return
    yield Entry(first.place, bytes(body + b"]"))


def _is_lone_message(entry: Entry) -> bool:
    with suppress(ValueError, RecursionError):
        return _is_message(_fields(entry.body))
    return False


def _is_message(item: Any) -> bool:
    keys = mapping(item).keys()
    return ("role" in keys and bool(keys & {"content", "parts", "tool_calls"})) or keys >= {"from", "value"}


def _listed_messages(document: Any) -> list[Any] | None:
    candidates = map(document.get, _LISTS) if type(document) is dict else [document]
    return next((each for each in candidates if type(each) is list and each and _is_message(each[0])), None)


def _read(document: Any) -> Batch:
    with reading(_DESCRIPTION):
        request, given = mapping(document), _listed_messages(document) or []
        prompts = [
            {"role": SYSTEM, "parts": listed(mapping(prompt).get("parts", prompt))}
            for prompt in map(request.get, _SYSTEM_PROMPTS)
            if prompt
        ]
        conversations: dict[str | None, list[Any]] = defaultdict(lambda: list(prompts))
        stated = session_id(request)
        for raw in given:
            conversations[stated := session_id(mapping(raw)) or stated].append(raw)
        recorders = (Recorder(list(_said(raws)), request, stated) for stated, raws in conversations.items())
        spans = [span for recorder in recorders for span in recorder.spans()]
    if not spans:
        raise InvalidInputError("this list of chat messages has no turn: it holds only system messages")
    return decode_document({"resourceSpans": [{"scopeSpans": [{"spans": spans}]}]})


def _said(raws: list[Any]) -> Iterator[Said]:
    said = [Said(message, _time(raw)) for raw in raws for message in _READER.item(_respelled(raw))]
    for role, run in groupby(said, lambda each: each.message.role):
        together = list(run)
        # The Responses API lists a reply's reasoning, words and tool calls as items of their own.
        reply = role == ASSISTANT and Said(merged([each.message for each in together]), together[-1].at_ns)
        yield from [reply] if reply else together


def _respelled(raw: Any) -> Any:
    fields = mapping(raw)
    if not (role := (text(fields.get("role") or fields.get("from")) or "").strip().lower()):
        return raw
    content = {} if "role" in fields else {"content": fields.get("value")}
    return fields | content | {"role": _OTHER_ROLES.get(role, role)}


def _time(raw: Any) -> int | None:
    """From ISO 8601, or from seconds or milliseconds since 1970."""
    stamp: Any = next(filter(None, map(mapping(raw).get, _TIMES)), None)
    if type(stamp) in (int, float) and 0 < stamp < _MOST_SECONDS * 1_000:
        return round(float(stamp) * (10**6 if stamp < _MOST_SECONDS else 10**3)) * 1_000
    with suppress(ValueError):
        return nanoseconds(datetime.fromisoformat(text(stamp) or ""))
    return None


FORMAT = Format(description=_DESCRIPTION, claims=lambda document: _listed_messages(document) is not None, read=_read)
