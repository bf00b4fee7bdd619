"""Finds the next hit, error, fork or trimmed history beyond a window.

SQL names the turns that may hold one. The window around each is then loaded in order, until an entry really matches.
"""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from turnscope_reader.queries.filters import SCORE, Condition
from turnscope_reader.queries.score_filters import meeting
from turnscope_reader.queries.selection import holds
from turnscope_reader.queries.sql import Sql, either, joined, sql, values
from turnscope_reader.queries.trimming import trimmed_calls
from turnscope_reader.transcript import search
from turnscope_reader.transcript.entries import Entry
from turnscope_reader.transcript.lineage import Window, load_lineages, turn_key
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.sliding_window import load_at
from turnscope_schemas.reader import Reader

_SEARCHED_COLUMNS = {
    "messages": ("text", "reasoning", "tool_requests"),
    "tool_calls": ("tool_name", "arguments", "result", "error"),
    "retrievals": ("query", "documents", "error"),
    "llm_calls": ("error",),
    "agent_runs": ("error",),
    "turns": ("error",),
}


class Target(NamedTuple):
    matches: Callable[[Entry], object]
    candidates: Callable[[Sql], list[Sql]]
    """Given a condition on `conversation_id`, queries for the conversation and turn ids that may hold a match."""


def hits(pattern: re.Pattern[str]) -> Target:
    return Target(lambda entry: search.has_hit(entry, pattern), partial(_turns_with_text, pattern))


def seek(
    reader: Reader, known: Transcript, target: Target, step: int, pattern: re.Pattern[str] | None = None
) -> tuple[Transcript, Entry] | None:
    """The first match outside the known window in that direction, going round at the end, and the window around it."""
    [lineage] = load_lineages(reader, [known.conversation.conversation_id], are_whole=False)
    scope = sql("conversation_id IN ({ids})", ids=values({key.conversation_id for key in lineage.turns}))
    found = joined(" UNION ALL ", target.candidates(scope)).run(reader)
    candidates = set(zip(*(column.to_pylist() for column in found.columns), strict=True))
    searched = set(map(turn_key, known.turns))
    edge, count = lineage.places(Window(known.turns[-1 if step > 0 else 0])).start, len(lineage.turns)
    for place in ((edge + step * distance) % count for distance in range(1, count)):
        if (key := lineage.turns[place])[:2] in candidates and key not in searched:
            window = load_at(reader, lineage, place, known, pattern)
            ahead = set(lineage.turns[place::step]).intersection(map(turn_key, window.turns))
            for entry in window.entries[::step]:
                if turn_key(entry.turn) in ahead and target.matches(entry):
                    return window, entry
            searched |= ahead
    return None


def _turns(source: Sql | str, scope: Sql, test: Sql | str = "1 = 1") -> Sql:
    query = "SELECT DISTINCT conversation_id, turn_id FROM {source} WHERE {scope} AND ({test})"
    return sql(query, source=source, scope=scope, test=test)


def _turns_with_text(pattern: re.Pattern[str], scope: Sql) -> list[Sql]:
    # Every call repeats its instructions, and a transcript shows them where they first appear.
    first_uses = sql(
        """(
            SELECT conversation_id, {first}(turn_id, started_at) AS turn_id FROM llm_calls WHERE {scope} AND {test}
            GROUP BY conversation_id, agent_name, system_instructions
        ) first_uses""",
        first=either("arg_min", "argMin"),
        scope=scope,
        test=holds(pattern, "system_instructions"),
    )
    return [
        _turns(first_uses, scope),
        *(_turns(view, scope, holds(pattern, *columns)) for view, columns in _SEARCHED_COLUMNS.items()),
    ]


def _turns_in_trouble(scope: Sql) -> list[Sql]:
    return [
        _turns("turns", scope, "status = 'error' OR error_count > 0"),
        _turns("findings", scope),
        _turns("tool_calls", scope, "outcome = 'retry'"),
        _turns(meeting(Condition(SCORE, "fail")), scope),
        _turns("messages", scope, """role = 'retry' OR (role = 'tool' AND parts_preview LIKE '%"outcome":"retry"%')"""),
    ]


def _turns_with_fork_or_trim(scope: Sql) -> list[Sql]:
    fork_points = """(
        SELECT coalesce(forked_from, '') AS conversation_id, coalesce(forked_at_turn_id, '') AS turn_id
        FROM (SELECT forked_from, forked_at_turn_id FROM conversations WHERE forked_from IS NOT NULL) forks
    ) fork_points"""
    first_turns = _turns("turns", scope, "turn_index = 1")
    return [_turns(trimmed_calls(scope), scope), _turns(fork_points, scope), first_turns]


TROUBLE = Target(search.is_trouble, _turns_in_trouble)
FORK_OR_TRIM = Target(search.is_fork_or_trim, _turns_with_fork_or_trim)
