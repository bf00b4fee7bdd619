"""Where the input tokens of some LLM calls went.

Providers count only a call's total, so each piece of a prompt gets a share of that by its size. Of many calls, the
largest are read, and a sample stands for the rest.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.selection import TURNS, selected
from turnscope_reader.queries.sql import Sql, sql, values, whole_sum
from turnscope_reader.transcript.previews import omitted_bytes_of, select_rows
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.parts import MediaPart, Part, ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import ContextMessage, LlmCall

_LARGEST_CALLS, _SAMPLED_CALLS = 30, 70
# For each of the two groups. Reading this many takes about 0.1 s.
_MOST_MESSAGES = 3_000
_USUAL_BYTES_A_TOKEN = 4
# No text is denser than this, so the call was billed for more than its text.
_FEWEST_BYTES_A_TOKEN = 1.5

Row = dict[str, Any]


class Piece(NamedTuple):
    name: str
    """`instructions`, `tool definitions`, `history`, `media`, `not recorded`, or `results` with a `tool_name`."""
    tool_name: str | None = None

    def __str__(self) -> str:
        return f"results of {self.tool_name}" if self.tool_name else self.name


class TokenSplit(NamedTuple):
    tokens: dict[Piece, int]
    """The largest first. They add up to `total`, which is what was billed."""
    total: int
    calls: int
    calls_read: int


_INSTRUCTIONS, _DEFINITIONS, _HISTORY = Piece("instructions"), Piece("tool definitions"), Piece("history")
_MEDIA, _UNRECORDED = Piece("media"), Piece("not recorded")


def of_call(reader: Reader, call: LlmCall) -> TokenSplit:
    ids = (call.conversation_id, call.trace_id, call.span_id)
    return _split(reader, Sql("conversation_id = ? AND trace_id = ? AND span_id = ?", ids))


def of_conversation(reader: Reader, conversation_id: str) -> TokenSplit:
    return _split(reader, Sql("conversation_id = ?", (conversation_id,)))


def of_filter(reader: Reader, filter: Filter) -> TokenSplit:
    return _split(reader, sql("({key}) IN (SELECT {key} FROM {turns})", key=TURNS.key, turns=selected(TURNS, filter)))


def _split(reader: Reader, condition: Sql) -> TokenSplit:
    calls = sql("llm_calls WHERE input_tokens > 0 AND {condition}", condition=condition)
    totals = sql("SELECT count(*), {tokens} FROM {calls}", tokens=whole_sum("input_tokens"), calls=calls).run(reader)
    count, total = (column[0].as_py() or 0 for column in totals.columns) if len(totals) else (0, 0)
    if not count:
        return TokenSplit({}, 0, 0, 0)
    largest = _first(reader, calls, "input_tokens DESC, trace_id, span_id", _LARGEST_CALLS)
    # Span ids are random, so their order gives a sample.
    sampled = _first(reader, calls, "span_id, trace_id", _SAMPLED_CALLS, largest) if count > len(largest) else []
    rest = total - sum(call["input_tokens"] for call in largest)
    weight = rest / sum(call["input_tokens"] for call in sampled) if sampled else 0
    tokens: dict[Piece, float] = defaultdict(float)
    for call, sizes in _sizes(reader, largest + sampled):
        for piece, share in _shares(sizes, call["input_tokens"]).items():
            tokens[piece] += share * (weight if call in sampled else 1)
    return TokenSplit(_rounded(tokens, total), total, count, len(largest + sampled))


def _first(reader: Reader, calls: Sql, order: str, most: int, without: Sequence[Row] = ()) -> list[Row]:
    query = "SELECT conversation_id, trace_id, span_id, input_tokens FROM {calls} ORDER BY {order} LIMIT {most}"
    found = sql(query, calls=calls, order=order, most=str(most + len(without))).run(reader).to_pylist()
    found = [call for call in found if call not in without][:most]
    # Apart from the query above, so that only the chosen calls' contexts are counted.
    query = "SELECT trace_id, span_id, context_length FROM llm_calls WHERE {scope}"
    rows = sql(query, scope=_scope(found)).run(reader).to_pylist()
    lengths = {_key(row): row["context_length"] for row in rows}
    before = accumulate((lengths.get(_key(call), 0) for call in found), initial=0)
    return [call for call, messages in zip(found, before, strict=False) if messages < _MOST_MESSAGES]


def _sizes(reader: Reader, calls: Sequence[Row]) -> Iterator[tuple[Row, dict[Piece, int]]]:
    """The bytes of each piece of each call. Media is there with 0, since its size says nothing of its tokens."""
    contexts = defaultdict(list)
    for row in select_rows(reader, "contexts", ContextMessage.model_fields, _scope(calls), ()):
        contexts[_key(row)].append(ContextMessage.from_row(row))
    query = "SELECT trace_id, span_id, system_instructions, tool_definitions FROM llm_calls WHERE {scope}"
    settings = {_key(row): row for row in sql(query, scope=_scope(calls)).run(reader).to_pylist()}
    for call in calls:
        own, sizes = settings.get(_key(call), {}), defaultdict[Piece, int](int)
        for piece, column in ((_INSTRUCTIONS, "system_instructions"), (_DEFINITIONS, "tool_definitions")):
            if own.get(column):
                sizes[piece] = len(own[column].encode())
        parts = [part for message in contexts[_key(call)] if message.role != "system" for part in message.parts]
        names = {part.id: part.name for part in parts if isinstance(part, ToolCallPart) and part.id}
        for part in parts:
            if isinstance(part, ToolResultPart):
                sizes[Piece("results", part.name or names.get(part.id or ""))] += _size(part)
            else:
                sizes[_MEDIA if isinstance(part, MediaPart) else _HISTORY] += _size(part)
        yield call, sizes


def _size(part: Part) -> int:
    match part:
        case MediaPart():
            return 0
        case TextPart() | ReasoningPart():
            text = part.content or ""
        case ToolResultPart():
            text = as_text(part.response)
        case ToolCallPart():
            text = f"{part.name}{as_text(part.arguments)}"
        case _:
            text = part.model_dump_json()
    return len(text.encode(errors="replace")) + omitted_bytes_of(part)


def _shares(sizes: dict[Piece, int], billed: int) -> dict[Piece, float]:
    size = sum(sizes.values())
    if _MEDIA not in sizes and size >= billed * _FEWEST_BYTES_A_TOKEN:
        return {piece: billed * each / size for piece, each in sizes.items()}
    bytes_a_token = max(_USUAL_BYTES_A_TOKEN, size / billed)
    shares = {piece: each / bytes_a_token for piece, each in sizes.items()}
    return shares | {_MEDIA if _MEDIA in sizes else _UNRECORDED: billed - size / bytes_a_token}


def _rounded(tokens: dict[Piece, float], total: int) -> dict[Piece, int]:
    """The largest takes up what rounding leaves over."""
    largest, *others = sorted(tokens, key=lambda piece: (-tokens[piece], str(piece)))
    scale = total / sum(tokens.values())
    rounded = {piece: figure for piece in others if (figure := round(tokens[piece] * scale))}
    return {largest: total - sum(rounded.values())} | rounded


def _scope(calls: Sequence[Row]) -> Sql:
    ids = {name: values({call[name] for call in calls} or [""]) for name in ("conversation_id", "span_id")}
    return sql("conversation_id IN ({conversation_id}) AND span_id IN ({span_id})", **ids)


def _key(row: Row) -> tuple[str, str]:
    return row["trace_id"], row["span_id"]
