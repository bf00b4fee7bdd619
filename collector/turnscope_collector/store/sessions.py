"""Which traces make up a coding assistant's session, and how far its files have been read."""

from collections.abc import Collection, Mapping

import pyarrow as pa

from turnscope_collector.store.rows.facts import Member
from turnscope_collector.store.tables import Tables, among

_WITH_TELEMETRY = "SELECT digest FROM facts.session_members WHERE digest = session_digest"
JOINED_MEMBERS = f"(FROM facts.session_members WHERE session_digest IN ({_WITH_TELEMETRY}))"
"""The members that are derived together with others. A turn of a file stands alone if no telemetry came."""


def add_members(tables: Tables, members: Collection[Member]) -> set[int]:
    """Returns the digests of those traces that are derived together with others."""
    chosen = f"digest {among({digest for digest, _ in members}, 'UBIGINT')}"
    new = set(members).difference(tables.select(f"FROM facts.session_members WHERE {chosen}"))
    tables.insert("facts.session_members", _table(("digest", "session_digest"), new))
    return {digest for (digest,) in tables.select(f"SELECT digest FROM {JOINED_MEMBERS} WHERE {chosen}")}


def derived_together(tables: Tables, trace_keys: Collection[int]) -> dict[int, int]:
    """Those of these traces that are derived with others, and all those others. Each maps to the first of its group."""
    links: set[tuple[int, int]] = set()
    seen: set[int] = set()
    keys = set(trace_keys) if trace_keys and tables.select("FROM facts.session_members LIMIT 1") else set()
    # A sub-agent's session is a member of its parent's, so it takes a round for each level.
    while keys:
        seen |= keys
        links.update(
            tables.select(f"""
                WITH members AS (
                    SELECT own.trace_key AS member, whole.trace_key AS session FROM {JOINED_MEMBERS} members
                    JOIN facts.traces own USING (digest) JOIN facts.traces whole ON whole.digest = session_digest
                )
                FROM members WHERE session IN (SELECT session FROM members WHERE member {among(keys)})""")
        )
        keys = {key for link in links for key in link} - seen
    groups: dict[int, set[int]] = {}
    for member, session in links:
        group, other = groups.setdefault(session, {session}), groups.get(member, {member})
        if other is not group:
            group |= other
            groups.update(dict.fromkeys(other, group))
    firsts = {id(group): min(group) for group in {id(group): group for group in groups.values()}.values()}
    return {key: firsts[id(group)] for key, group in groups.items()}


def note_removal(tables: Tables, trace_keys: Collection[int]) -> None:
    """Call this before the traces are deleted, so that reading their sessions' files again does not bring them back."""
    chosen = f"trace_key {among(trace_keys)}"
    members = f"digest IN (SELECT digest FROM facts.traces WHERE {chosen})"
    tables.execute(f"""
        INSERT INTO meta.removed_sessions
        SELECT session_digest, max(at_ns)
        FROM (
            SELECT trace_key, greatest(time_ns, observed_ns) AS at_ns FROM facts.logs WHERE {chosen}
            UNION ALL SELECT trace_key, end_ns FROM facts.spans WHERE {chosen}
        )
        JOIN facts.traces USING (trace_key) JOIN facts.session_members USING (digest)
        GROUP BY session_digest""")
    tables.execute(f"DELETE FROM facts.session_members WHERE {members}")


def read_removals(tables: Tables) -> dict[int, int]:
    return dict(tables.select("SELECT session_digest, max(until_ns) FROM meta.removed_sessions GROUP BY ALL"))


def read_cursors(tables: Tables) -> dict[int, str]:
    return dict(tables.select("FROM meta.session_files"))


def write_cursors(tables: Tables, cursors: Mapping[int, str]) -> None:
    rows = pa.table({"digest": pa.array(list(cursors), pa.uint64()), "cursor": list(cursors.values())})
    with tables.transaction():
        tables.execute(f"DELETE FROM meta.session_files WHERE digest {among(cursors, 'UBIGINT')}")
        tables.connection.from_arrow(rows).insert_into("meta.session_files")


def _table(names: tuple[str, str], members: Collection[Member]) -> pa.Table:
    return pa.table({name: pa.array([each[i] for each in members], pa.uint64()) for i, name in enumerate(names)})
