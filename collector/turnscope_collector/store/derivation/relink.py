"""Links new segments, and again the few stored ones that they can affect.

The outcome is the same as linking the whole database at once.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import pyarrow as pa

from turnscope_collector.linking.link import Linkable, Linkage, Offer, link, order_of
from turnscope_collector.store.columns import as_table
from turnscope_collector.store.derivation.conversation_findings import ConversationFindings
from turnscope_collector.store.outbox import note_changes
from turnscope_collector.store.rows import LinkRow
from turnscope_collector.store.tables import Tables, among

_FIELDS = Linkable.__struct_fields__
_LINKABLE = ", ".join(_FIELDS).replace("started_us", "epoch_us(started_at)").replace("seeks", "seeks::UBIGINT[]")


class LinkedSegment(NamedTuple):
    segment: Linkable
    link: Linkage


def stored_segments(tables: Tables, condition: str) -> list[LinkedSegment]:
    rows = tables.select(f"SELECT {_LINKABLE}, {', '.join(Linkage._fields)} FROM derived.segments WHERE {condition}")
    cut = len(_FIELDS)
    return [LinkedSegment(Linkable(*row[:cut]), Linkage(*row[cut:])) for row in rows]


def relink(tables: Tables, new: pa.Table, removed: Sequence[LinkedSegment], findings: ConversationFindings) -> pa.Table:
    """Returns `new`, which are not yet stored, with their links. Corrects those of stored segments."""
    columns = [new[name] if name != "started_us" else new["started_at"].cast(pa.int64()) for name in _FIELDS]
    fresh = list(map(Linkable, *[column.to_pylist() for column in columns]))
    affected = _affected(tables, fresh, removed)
    segments = [*fresh, *[each.segment for each in affected]]
    links = link(segments, _offers_to(tables, segments, [each.segment.segment_key for each in affected]))
    if changed := [segment.segment_key for segment, before in affected if links[segment.segment_key] != before]:
        tables.update(LinkRow.table, "segment_key", _linked(pa.table({"segment_key": changed}), links))
        owners = tables.select(f"SELECT trace_key FROM derived.segments WHERE segment_key {among(changed)}")
        note_changes(tables, [key for (key,) in owners])
    moved = [each for each in affected if links[each.segment.segment_key] != each.link]
    findings.note_stale(
        [(before.conversation_id, segment.started_us) for segment, before in (*removed, *moved)]
        + [
            (links[each.segment_key].conversation_id, each.started_us)
            for each in (*fresh, *(each.segment for each in moved))
        ]
    )
    return _linked(new, links)


def _linked(segments: pa.Table, links: Mapping[int, Linkage]) -> pa.Table:
    rows = as_table(LinkRow, [LinkRow(*links[key]) for key in segments["segment_key"].to_pylist()])
    return pa.table([*segments.columns, *rows.columns], [*segments.column_names, *rows.column_names])


def _affected(tables: Tables, fresh: Sequence[Linkable], removed: Sequence[LinkedSegment]) -> list[LinkedSegment]:
    """The stored segments whose links may depend on these, directly or through one another."""
    found: dict[int, LinkedSegment] = {}
    segments, stored = [*fresh, *[each.segment for each in removed]], removed
    while segments:
        stored = [each for each in _dependants(tables, segments, stored) if each.segment.segment_key not in found]
        found.update((each.segment.segment_key, each) for each in stored)
        segments = [each.segment for each in stored]
    return list(found.values())


def _dependants(tables: Tables, segments: Sequence[Linkable], stored: Sequence[LinkedSegment]) -> list[LinkedSegment]:
    """The rest of these segments' turns, and the later turns that may continue them or compete with them."""
    later = f"started_at >= make_timestamptz({min(segment.started_us for segment in segments)})"
    offered = {key for segment in segments for key in segment.offers}
    contested = {key for segment in segments if not segment.stated_conversation_id for key in segment.seeks}
    finders = [
        f"SELECT turn_digest FROM derived.segments WHERE turn_digest {_digests({s.turn_digest for s in segments})}"
    ]
    if offered or contested:
        finders.append(f"""
            SELECT turn_digest
            FROM (
                SELECT turn_digest, stated_conversation_id, unnest(seeks::UBIGINT[]) AS key
                FROM derived.segments
                WHERE {later}
            )
            WHERE key {_digests(offered)} OR (stated_conversation_id IS NULL AND key {_digests(contested)})""")
    turns = {digest for (digest,) in tables.select(" UNION ALL ".join(finders))}
    # A chain of response ids would otherwise be followed one query per turn.
    if conversations := list({each.link.conversation_id for each in stored}) if turns else None:
        chained = f"""
            SELECT turn_digest FROM derived.segments
            WHERE {later} AND stated_conversation_id IS NULL AND conversation_id IN (SELECT unnest(?))"""
        turns.update(digest for (digest,) in tables.select(chained, [conversations]))
    return stored_segments(tables, f"turn_digest {_digests(turns)}") if turns else []


def _offers_to(tables: Tables, segments: Sequence[Linkable], stored_keys: Sequence[int]) -> list[Offer]:
    """What the other turns offer to these. Of many equal offers made before them all, only the last can matter."""
    seekers = [segment for segment in segments if segment.seeks]
    if not seekers:
        return []
    first, last = min(each.started_us for each in seekers), max(each.started_us for each in seekers)
    others = f"NOT superseded AND segment_key NOT {among(stored_keys)}" if stored_keys else "NOT superseded"
    competes = any(not each.stated_conversation_id for each in seekers)
    claimed = f"xor(turn_digest, key) IN (SELECT claim FROM derived.segments WHERE claim IS NOT NULL AND {others})"
    rows = tables.select(f"""
        SELECT *, {claimed if competes else "false"} AS is_claimed
        FROM (
            SELECT epoch_us(started_at) AS started_us, history_length, turn_digest, turn_id, conversation_id,
                unnest(offers) AS key
            FROM derived.segments
            WHERE started_at <= make_timestamptz({last}) AND {others}
        )
        WHERE key {_digests({key for each in seekers for key in each.seeks})}
        QUALIFY started_us >= {first} OR row_number() OVER (
            PARTITION BY key, is_claimed, started_us >= {first}
            ORDER BY started_us DESC, history_length DESC, turn_digest DESC
        ) <= {len(seekers)}""")
    return [
        Offer(order_of(started_us, history_length, digest), key, digest, turn_id, conversation_id, is_claimed)
        for started_us, history_length, digest, turn_id, conversation_id, key, is_claimed in rows
    ]


def _digests(digests: set[int]) -> str:
    return among(digests, "UBIGINT")
