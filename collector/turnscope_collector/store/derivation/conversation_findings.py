"""Keeps the findings that compare turns up to date.

Linking notes which conversations changed, and from when. Their findings are made again in bulk, before any query runs,
so a request pays only for the note.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import accumulate, groupby
from typing import Any

from turnscope_collector import jsontext
from turnscope_collector.findings import registry
from turnscope_collector.findings.conversations import Call, Turn, paired
from turnscope_collector.findings.finding import Finding
from turnscope_collector.normalised.message import Message, message, text_message
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation.finding_rows import finding_row
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.rows import FindingRow, StaleConversationRow
from turnscope_collector.store.tables import Tables, among

BATCH_CONVERSATIONS = 1000
# Bounds the contexts and instructions that are held at once.
_TOKENS_AT_ONCE = 20_000_000
_FEWEST_TOKENS_A_CALL = 10_000

_OLDEST = f"""
    SELECT conversation_id, min(since_at) AS since_at FROM derived.stale_conversations
    GROUP BY conversation_id ORDER BY min(rowid) LIMIT {BATCH_CONVERSATIONS}"""
_TURNS = """
    SELECT
        segment_key, conversation_id, trace_key, turn_digest, span_id, stated_conversation_id IS NOT NULL,
        user_id, environment, started_at >= since_at
    FROM derived.live_segments JOIN stale USING (conversation_id)
    WHERE purpose IS NULL
    ORDER BY conversation_id, turn_order, steps_before"""
_CALLS = """
    SELECT
        segment_key, span_id, depth, agent_name, coalesce(run_span_id, parent_span_id),
        epoch_us(started_at), epoch_us(ended_at), model, input_tokens, cache_read_tokens, cache_write_tokens,
        uncached_token_usd, instructions_key, definitions_key, is_content_whole, ran_providers_tools
    FROM derived.steps
    WHERE segment_key {} AND kind = 'llm' AND error IS NULL AND purpose IS NULL
    ORDER BY step_index"""
_DELETE_OUTDATED = """
    DELETE FROM derived.findings f
    USING (FROM derived.segments JOIN stale USING (conversation_id) WHERE started_at >= since_at) s
    WHERE compares_turns AND f.trace_key = s.trace_key AND f.turn_digest = s.turn_digest AND turn_span_id = s.span_id
    RETURNING trace_key"""


class ConversationFindings:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.notes = self._count_notes()
        """At least as many as there are conversations to bring up to date."""
        self._has_found_any: bool | None = None

    def note_stale(self, changes: Iterable[tuple[str, int]]) -> None:
        """Each is a conversation's id, and the start of a turn that it gained or lost."""
        earliest = dict(sorted(changes, reverse=True))
        rows = [StaleConversationRow(*each) for each in earliest.items()]
        self._tables.insert(StaleConversationRow.table, as_table(StaleConversationRow, rows))
        self.notes += len(rows)

    def update_a_batch(self) -> None:
        """Call this in a transaction that has stored no message."""
        tables = self._tables
        tables.connection.register("stale", tables.connection.sql(_OLDEST).to_arrow_table())
        rows = [
            finding_row(turn.trace_key, turn.turn_digest, turn.span_id, finding, rank, compares_turns=True)
            for rank, (turn, finding) in enumerate(self._found())
        ]
        if self._has_found_any is None:
            self._has_found_any = bool(tables.select("FROM derived.findings WHERE compares_turns LIMIT 1"))
        outdated = [key for (key,) in tables.select(_DELETE_OUTDATED)] if self._has_found_any else []
        self._has_found_any |= bool(rows)
        tables.insert(FindingRow.table, as_table(FindingRow, rows))
        note_changes(tables, {*outdated, *(row.trace_key for row in rows)})
        tables.execute(
            "DELETE FROM derived.stale_conversations WHERE conversation_id IN (SELECT conversation_id FROM stale)"
        )
        tables.connection.unregister("stale")
        self.notes = self._count_notes()

    def _found(self) -> Iterator[tuple[Turn, Finding]]:
        turns = {key: Turn(*row) for key, *row in self._tables.select(_TURNS)}
        calls: dict[int, list[Call]] = defaultdict(list)
        for row in self._tables.select(_CALLS.format(among(turns))) if turns else ():
            calls[row[0]].append(Call(turns[row[0]], *row))
        new_calls: list[Call] = []
        for _, group in groupby(turns, lambda key: turns[key].conversation_id):
            keys = list(group)
            yield from registry.between_turns([turns[key] for key in keys])
            new_calls += [call for call in paired(call for key in keys for call in calls[key]) if call.turn.is_new]
        totals = accumulate(max(call.input_tokens or 0, _FEWEST_TOKENS_A_CALL) for call in new_calls)
        for _, batch in groupby(zip(new_calls, totals, strict=True), lambda each: each[1] // _TOKENS_AT_ONCE):
            yield from registry.between_calls([call for call, _ in batch], _StoredContent(self._tables))

    def _count_notes(self) -> int:
        [(count,)] = self._tables.select("SELECT count(*) FROM derived.stale_conversations")
        return int(count)


class _StoredContent:
    def __init__(self, tables: Tables) -> None:
        self._tables = tables
        self.roles: Mapping[int, str] = {}

    def load_contexts(self, calls: Collection[Call]) -> None:
        if not calls:
            return
        by_span = {(call.segment_key, call.span_id): call for call in calls}
        for segment_key, span_id, keys in self._tables.select(f"""
            SELECT segment_key, span_id, context_keys FROM derived.steps
            WHERE kind = 'llm' AND segment_key {among({call.segment_key for call in calls})}"""):
            if call := by_span.get((segment_key, span_id)):
                call.context = jsontext.parse(keys)
        self.roles = dict(self._bodies("role", set().union(*[call.context for call in calls])))

    def messages(self, keys: Iterable[int | None]) -> Mapping[int, Message]:
        columns = "role, meta.whole(text), meta.whole_parts(meta.whole(parts), meta.whole(text))"
        return {
            key: message(role, jsontext.parse(parts)) if parts else text_message(role, text)
            for key, role, text, parts in self._bodies(columns, set(filter(None, keys)))
        }

    def sizes(self, keys: Iterable[int]) -> Mapping[int, int]:
        return dict(self._bodies("parts_bytes", set(keys)))

    def _bodies(self, columns: str, keys: Collection[int]) -> list[tuple[Any, ...]]:
        query = f"SELECT body_key, {columns} FROM (FROM derived.bodies WHERE body_key {among(keys)})"
        return self._tables.select(query) if keys else []
