"""The spans and log records that brought some turns' scores from outside those turns' own traces."""

from collections.abc import Collection, Iterator

from turnscope_reader.batches import in_batches
from turnscope_reader.exports.raw_rows import Row, one_by_one
from turnscope_reader.queries.sql import sql, values
from turnscope_reader.transcript.lineage import TurnKey
from turnscope_schemas.reader import Reader

_IDS_AT_ONCE = 1_000


def score_records(
    reader: Reader, turns: Collection[TurnKey], trace_ids: Collection[str]
) -> tuple[list[Row], list[Row]]:
    """Rows of `spans` and of `logs`. Those in `trace_ids` are left out, since they go with their traces."""
    scores = [score for score in _scores(reader, turns) if score["carrier_trace_id"] not in trace_ids]
    keys = dict.fromkeys(
        (each["carrier_trace_id"], each["carrier_span_id"]) for each in scores if each["carrier_span_id"]
    )
    spans = list(one_by_one(reader, "SELECT * FROM spans WHERE trace_id = ? AND span_id = ?", keys))
    logs: list[Row] = []
    for ids in in_batches((score["log_id"] for score in scores if score["log_id"]), _IDS_AT_ONCE):
        logs += sql("SELECT * FROM logs WHERE log_id IN ({ids})", ids=values(ids)).run(reader).to_pylist()
    return spans, logs


def _scores(reader: Reader, turns: Collection[TurnKey]) -> Iterator[Row]:
    wanted = {(turn.conversation_id, turn_id) for turn in turns for turn_id in (turn.turn_id, None)}
    query = """
        SELECT conversation_id, turn_id, carrier_trace_id, carrier_span_id, log_id FROM scores
        WHERE conversation_id IN ({ids}) ORDER BY scored_at, name"""
    for ids in in_batches(dict.fromkeys(turn.conversation_id for turn in turns), _IDS_AT_ONCE):
        rows = sql(query, ids=values(ids)).run(reader).to_pylist()
        yield from (row for row in rows if (row["conversation_id"], row["turn_id"]) in wanted)
