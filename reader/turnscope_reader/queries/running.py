"""What the turns that have not ended are doing, and whether they are still heard from."""

from collections import defaultdict
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from turnscope_reader import formatting
from turnscope_reader.queries.sql import sql, values
from turnscope_schemas.attributes import NOTICE_SECONDS
from turnscope_schemas.reader import Reader

# Two notices in a row have not come.
_SILENCE = timedelta(seconds=2.5 * NOTICE_SECONDS)


class RunningStep(NamedTuple):
    conversation_id: str
    turn_id: str
    trace_id: str
    span_id: str
    parent_span_id: str | None
    kind: str
    name: str | None
    tool_call_id: str | None
    arguments_preview: str | None
    started_at: datetime
    heard_at: datetime
    """When anything in its turn last was."""

    @property
    def is_silent(self) -> bool:
        return formatting.now() - self.heard_at > _SILENCE

    @property
    def elapsed(self) -> str:
        seconds = max(0, int((formatting.now() - self.started_at).total_seconds()))
        return f"{seconds}s" if seconds < 60 else formatting.duration(seconds * 1000)

    @property
    def state(self) -> str:
        return f"last heard of {formatting.age(self.heard_at)}" if self.is_silent else f"running {self.elapsed}"


def running_steps(reader: Reader, conversation_ids: Collection[str]) -> list[RunningStep]:
    """In order of their start, so a turn's first is the turn's own."""
    query = "SELECT {columns} FROM running_steps WHERE conversation_id IN ({ids}) ORDER BY started_at, kind, span_id"
    found = sql(query, columns=", ".join(RunningStep._fields), ids=values(conversation_ids or [""])).run(reader)
    steps = [RunningStep(**row) for row in found.to_pylist()]
    heard = defaultdict(list)
    for step in steps:
        heard[step.conversation_id, step.turn_id].append(step.heard_at)
    latest = {turn: max(times) for turn, times in heard.items()}
    return [step._replace(heard_at=latest[step.conversation_id, step.turn_id]) for step in steps]
