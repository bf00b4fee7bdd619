"""A row of a session file is stored as a log record: the row is its body, and its attributes say where it stood.

Each turn's rows make a trace of their own, so a file that grows changes only the trace of its last turn.
"""

from collections import ChainMap
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from msgspec import Struct

from turnscope_collector.decode.records import Attributes, Log
from turnscope_collector.dialects.assistants.runs import Run
from turnscope_collector.dialects.values import text
from turnscope_schemas.attributes import AGENT_VERSION, BRANCH, PROJECT, SESSION_ID

Row = dict[str, Any]

SCOPE = "turnscope.session_file"
TURN_ID = "turnscope.turn.id"
_AGENT_ID, _AGENT_NAME, _CALLER_ID = "gen_ai.agent.id", "gen_ai.agent.name", "gen_ai.tool.call.id"
_PARENT = "session.previous_id"

OWN_SESSION = "turnscope_session_id"
"""Added to one row of a sub-agent that telemetry takes for a session of its own, with that session's id."""

ANY_TURN = ""
"""In place of a turn's id, for rows that do not say which turn they serve. They are derived with the whole session."""


class Progress(Struct, omit_defaults=True):
    """What must be remembered to go on reading a file. It holds ids only, since no privacy option applies to it."""

    session_id: str | None = None
    turn_id: str | None = None
    """Rows that come before the first turn wait for it."""
    parent_session_id: str | None = None
    is_in_copy: bool = False
    """These rows repeat history."""
    has_usage_records: bool = False
    total_tokens: int = 0
    """The latest running total, which may be written again in the next turn."""
    relayed_turn_id: str | None = None
    """Of a sub-agent whose rows are written to this file too. Empty while one is awaited."""
    unpriced_turn_ids: list[str] = []
    """The turns that the next row of totals covers."""


class Position(Struct, kw_only=True):
    """Where a row stands. Apart from its progress, this is read from the file's head and its neighbours."""

    progress: Progress
    agent_id: str | None = None
    agent_name: str | None = None
    caller_id: str | None = None
    project: str | None = None
    branch: str | None = None
    version: str | None = None
    first_own_ordinal: int = 0
    copied_ns: int = 0
    """When the latest row of a copy was written, or else the first row."""
    is_index: bool = False
    """Each row tells of another session, and goes with that session's latest turn."""
    earlier_turn_ids: Sequence[str] = ()
    """The turns that get a copy of this row."""
    own_turn_id: str | None = None
    """Of a row that was written after its turn was over."""

    def attributes(self) -> Attributes:
        progress = self.progress
        named = {
            SESSION_ID: progress.session_id,
            TURN_ID: self.own_turn_id or progress.turn_id,
            _PARENT: progress.parent_session_id,
            _AGENT_ID: self.agent_id,
            _AGENT_NAME: self.agent_name,
            _CALLER_ID: self.caller_id,
            PROJECT: self.project,
            BRANCH: self.branch,
            AGENT_VERSION: self.version,
        }
        return {key: value for key, value in named.items() if value}


def is_row(log: Log) -> bool:
    return log.origin.scope_name == SCOPE and type(log.body) is dict


def writer_of(log: Log) -> tuple[str | None, ...]:
    """The same for all the rows that one agent wrote in one turn."""
    return tuple(text(log.attributes.get(key)) for key in (SESSION_ID, TURN_ID, _AGENT_ID))


def new_run(logs: Sequence[Log]) -> Run:
    """Where the rows differ, as when the branch changes, the first that says is taken."""
    first, get = logs[0], ChainMap(*[log.attributes for log in logs]).get
    return Run(
        session_id=text(get(SESSION_ID)) or "",
        start_ns=first.time_ns,
        turn_id=text(get(TURN_ID)),
        trace_id=first.trace_id or None,
        agent_id=text(get(_AGENT_ID)),
        agent_name=text(get(_AGENT_NAME)),
        caller_id=text(get(_CALLER_ID)),
        project=text(get(PROJECT)),
        branch=text(get(BRANCH)),
        version=text(get(AGENT_VERSION)),
    )


def parent_session_id(log: Log) -> str | None:
    return text(log.attributes.get(_PARENT))


def instant_ns(timestamp: Any) -> int | None:
    try:
        moment = datetime.fromisoformat(timestamp)
        microseconds = round((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp() * 10**6)
    except (TypeError, ValueError, OverflowError):
        return None
    return microseconds * 1000 if 0 < microseconds < 2**53 else None


def without(row: Row, *keys: str) -> Row:
    return {key: value for key, value in row.items() if key not in keys}
