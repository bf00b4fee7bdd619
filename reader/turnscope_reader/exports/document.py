"""A conversation as one JSON object: the rows of the views, each inside what it belongs to."""

from typing import Any

from turnscope_reader.transcript.entries import Annotation, FindingNote, Fork, ScoreNote
from turnscope_reader.transcript.lineage import TurnKey, turn_key
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.rows import STEP_VIEWS, TurnRows
from turnscope_schemas.records import Record

Json = dict[str, Any]


def as_document(transcript: Transcript) -> Json:
    turns: dict[TurnKey, Json] = {turn_key(rows.turn): _turn(rows) for rows in transcript.rows}
    for entry in transcript.entries:
        if isinstance(entry, ScoreNote):
            turns[turn_key(entry.turn)]["scores"].append(entry.score.model_dump(mode="json"))
        elif isinstance(entry, FindingNote):
            turns[turn_key(entry.turn)]["findings"].append(_row(entry.finding))
        elif isinstance(entry, Annotation):
            turns[turn_key(entry.turn)]["annotations"].append(_annotation(entry))
        elif isinstance(entry, Fork) and entry.direction == "to":
            turns[turn_key(entry.turn)]["forks"].append(entry.other.conversation_id)
    return transcript.conversation.model_dump(mode="json") | {"turns": list(turns.values())}


def _turn(rows: TurnRows) -> Json:
    steps = {view: [_row(step) for step in rows.steps if isinstance(step, kind)] for view, kind in STEP_VIEWS.items()}
    messages = list(map(_row, rows.messages))
    later: Json = {"annotations": [], "forks": [], "scores": [], "findings": []}
    return rows.turn.model_dump(mode="json") | {"messages": messages, **steps, **later}


def _annotation(entry: Annotation) -> Json:
    span = dict(zip(("trace_id", "span_id"), entry.span or (), strict=False))
    return {"title": entry.title, "remark": entry.remark, "content": entry.content, **span}


def _row(record: Record) -> Json:
    return record.model_dump(mode="json", exclude={"conversation_id", "turn_id"}, exclude_unset=True)
