"""The rows that the views hold for some turns. The SQL is plain enough for any backend."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

from pydantic_core import from_json, to_json

from turnscope_reader.batches import in_batches
from turnscope_reader.queries.inventory import UNKNOWN, Inventory
from turnscope_reader.queries.sql import Sql, among_ids, joined
from turnscope_reader.transcript.lineage import Lineage, TurnKey, Window, key_among, load_lineages
from turnscope_reader.transcript.previews import Row, select_rows
from turnscope_reader.transcript.values import structure
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import AgentRun, Conversation, LlmCall, Message, Retrieval, Step, ToolCall, Turn

STEP_VIEWS: dict[str, type[Step]] = {
    "agent_runs": AgentRun,
    "llm_calls": LlmCall,
    "tool_calls": ToolCall,
    "retrievals": Retrieval,
}

_TURNS_AT_ONCE = 2_000
_QUERIES_AT_ONCE = 3
_MOST_READ_APART = 4
# With more turns than this, a query names only their conversations.
_MOST_NAMED_TURNS = 1_000

# Small columns, of which at least one changes whenever a turn does.
_OF_STEPS = ("span_id", "step_index", "message_position", "status")
_VERSION_COLUMNS = {
    "turns": ("span_id", "status", "error_count", "cost_usd", "unpriced_call_count", "duration_ms", "service_name"),
    "messages": ("span_id", "position", "parts_bytes"),
    **dict.fromkeys(STEP_VIEWS, _OF_STEPS),
    "llm_calls": (*_OF_STEPS, "context_length", "finish_reason", "cost_usd"),
    "tool_calls": (*_OF_STEPS, "outcome", "arguments_bytes", "result_bytes"),
    "retrievals": (*_OF_STEPS, "content_bytes", "cost_usd"),
}

SpanKey = tuple[str, str]
"""A trace id and a span id. A span id alone is unique only within its trace."""


@dataclass
class TurnRows:
    turn: Turn
    messages: list[Message] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    omitted_bytes: dict[SpanKey, int] = field(default_factory=dict)
    """For each step that holds previews. A message's parts each say so themselves."""
    version: Set[tuple[object, ...]] = frozenset()
    """Differs once the turn has changed, or other values of it are wanted whole."""

    def in_order(self) -> list[Message | Step]:
        def place(row: Message | Step) -> tuple[int, float]:
            return (row.position, float("inf")) if isinstance(row, Message) else (row.message_position, row.step_index)

        return sorted([*self.messages, *self.steps], key=place)


class ConversationRows(NamedTuple):
    conversation: Conversation
    turns: list[TurnRows]
    """A fork's inherited turns come first."""


def span_key(row: Turn | Message | Step) -> SpanKey:
    return row.trace_id, row.span_id


def in_turns(keys: Collection[TurnKey], *, is_summed: bool = False) -> Sql:
    """A condition for any view of turns or steps. It may let other rows through, which `key_among` tells apart."""
    condition = among_ids("conversation_id", {key.conversation_id for key in keys}, is_summed=is_summed)
    if len(keys) > _MOST_NAMED_TURNS:
        return condition
    return joined(" AND ", [condition, among_ids("turn_id", {key.turn_id for key in keys}, is_summed=is_summed)])


def apart(keys: Collection[TurnKey]) -> list[Collection[TurnKey]]:
    """By conversation, if they have few. DuckDB reads every message unless it expects few rows, as it does of one."""
    groups = defaultdict(list)
    for key in keys:
        groups[key.conversation_id].append(key)
    return list(groups.values()) if len(groups) <= _MOST_READ_APART else [keys]


def load_rows(reader: Reader, conversation_id: str, window: Window | None = None) -> ConversationRows:
    [lineage] = load_lineages(reader, [conversation_id])
    turns = fetch_turns(reader, lineage.numbered(lineage.places(window)))
    return ConversationRows(lineage.conversation, list(turns.values()))


def load_in_batches(
    reader: Reader, conversation_ids: Iterable[str]
) -> Iterator[tuple[list[Lineage], dict[TurnKey, TurnRows]]]:
    """Whole conversations, some two thousand turns at a time."""
    for batch in in_batches(load_lineages(reader, conversation_ids), _TURNS_AT_ONCE, lambda each: len(each.turns)):
        numbers = {key: number for each in batch for key, number in each.numbered(each.places()).items()}
        yield batch, fetch_turns(reader, numbers)


def load_with_earlier_turns(reader: Reader, keys: Collection[TurnKey]) -> Iterator[dict[TurnKey, list[TurnRows]]]:
    """For each of these turns, its conversation up to and including it. They come a batch at a time."""
    wanted = set(keys)
    for lineages, rows in load_in_batches(reader, dict.fromkeys(key.conversation_id for key in keys)):
        yield {
            key: [rows[each] for each in lineage.turns[: place + 1] if each in rows]
            for lineage in lineages
            for place, key in enumerate(lineage.turns)
            if key in wanted and key in rows and key.conversation_id == lineage.conversation.conversation_id
        }


def fetch_turns(
    reader: Reader,
    numbers: Mapping[TurnKey, int],
    whole_spans: Collection[SpanKey] | None = None,
    inventory: Inventory = UNKNOWN,
) -> dict[TurnKey, TurnRows]:
    """In the order of `numbers`, without any turn that has been regrouped or deleted since those were read."""
    if not numbers:
        return {}
    # To give `turn_index`, the view would sum up every turn of the conversation.
    prompt = "user_text" if whole_spans is None else "user_preview"
    wanted: dict[str, Iterable[str]] = {
        "turns": [prompt, *(Turn.model_fields.keys() - {"turn_index", "user_text"})],
        "messages": Message.model_fields,
        **{view: record.model_fields for view, record in STEP_VIEWS.items()},
    }
    selected = _select(reader, wanted, numbers, whole_spans, inventory)
    versions: dict[TurnKey, set[tuple[object, ...]]] = defaultdict(set)

    def rows(view: str, keys: Collection[TurnKey]) -> Iterator[tuple[TurnKey, Row]]:
        for row in selected[view]:
            if key := key_among(keys, row):
                versions[key].add(_version(view, row, whole_spans))
                yield key, row

    turns = dict(rows("turns", numbers))
    found = {
        key: TurnRows(
            Turn.from_row(turns[key] | {"turn_index": number, "user_text": turns[key][prompt]}), version=versions[key]
        )
        for key, number in numbers.items()
        if key in turns
    }
    for key, row in sorted(rows("messages", found), key=lambda pair: pair[1]["position"]):
        found[key].messages.append(Message.from_row(row))
    parse = cache(from_json)
    for view, record in STEP_VIEWS.items():
        for key, row in sorted(rows(view, found), key=lambda pair: pair[1]["step_index"]):
            if "whole_bytes" in row:
                row, found[key].omitted_bytes[row["trace_id"], row["span_id"]] = _step_preview(row)
            # Every LLM call repeats the tools' definitions, which are parsed once.
            tools = row.get("tool_definitions")
            step = record.from_row(row | {"tool_definitions": None})
            found[key].steps.append(step.model_copy(update={"tool_definitions": parse(tools)}) if tools else step)
    return found


def fetch_changed_turns(
    reader: Reader,
    numbers: Mapping[TurnKey, int],
    whole_spans: Collection[SpanKey] | None,
    known: Mapping[TurnKey, TurnRows],
    inventory: Inventory,
) -> dict[TurnKey, TurnRows]:
    """As `fetch_turns`, but it reads the content only of turns that are new or differ from the known ones."""
    held = {key: known[key] for key, number in numbers.items() if key in known and known[key].turn.turn_index == number}
    versions: dict[TurnKey, set[tuple[object, ...]]] = defaultdict(set)
    ids = dict.fromkeys(_VERSION_COLUMNS, TurnKey._fields)
    for view, rows in _select(reader, ids, held, None, inventory).items() if held else ():
        for row in rows:
            if key := key_among(held, row):
                versions[key].add(_version(view, row, whole_spans))
    turns = {key: rows for key, rows in held.items() if rows.version == versions[key]}
    changed = {key: number for key, number in numbers.items() if key not in turns}
    turns |= fetch_turns(reader, changed, whole_spans, inventory)
    return {key: turns[key] for key in numbers if key in turns}


def _select(
    reader: Reader,
    columns: Mapping[str, Iterable[str]],
    keys: Collection[TurnKey],
    whole_spans: Collection[SpanKey] | None,
    inventory: Inventory,
) -> dict[str, list[Row]]:
    """Each view's rows. Most of a query's time goes into planning, on one core, so they run side by side."""
    span_ids = None if whole_spans is None else {span_id for _, span_id in whole_spans}

    def select(view: str) -> list[Row]:
        is_retrieval = view == "retrievals"
        if is_retrieval and not inventory.retrievals:
            return []
        chosen = sorted({*columns[view], *_VERSION_COLUMNS[view]})
        whole = span_ids if is_retrieval or inventory.large_values else None
        scopes = [in_turns(group, is_summed=view == "turns") for group in apart(keys)]
        return [row for scope in scopes for row in select_rows(reader, view, chosen, scope, whole)]

    with ThreadPoolExecutor(_QUERIES_AT_ONCE) as pool:
        return dict(zip(columns, pool.map(select, columns), strict=True))


def _version(view: str, row: Row, whole_spans: Collection[SpanKey] | None) -> tuple[object, ...]:
    is_whole = whole_spans is None or (row["trace_id"], row["span_id"]) in whole_spans
    return view, is_whole, *(row[column] for column in _VERSION_COLUMNS[view])


def _step_preview(row: Row) -> tuple[Row, int]:
    """Arguments that were cut are no longer JSON, so they become a string. Also gives the bytes left out."""
    arguments = row.get("arguments")
    shown = sum(len((row.get(name) or "").encode()) for name in ("arguments", "result", "query"))
    if arguments and structure(arguments) is None:
        row = row | {"arguments": to_json(arguments)}
    return row, row["whole_bytes"] - shown
