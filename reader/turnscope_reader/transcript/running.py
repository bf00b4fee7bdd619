"""Ends an incomplete turn with the steps that are under way."""

from collections.abc import Iterator, Sequence

from turnscope_reader.formatting import dotted
from turnscope_reader.queries.running import running_steps
from turnscope_reader.transcript.entries import Annotation, Entry, Running, ToolUse, TurnStart
from turnscope_reader.transcript.rows import TurnRows
from turnscope_schemas.reader import Reader

_NOUNS = {"llm": "LLM call", "agent": "agent"}


def running_notes(reader: Reader, turns: Sequence[TurnRows]) -> Iterator[Running]:
    open_turns = {
        (each.conversation_id, each.turn_id): each
        for each in (rows.turn for rows in turns)
        if each.status == "incomplete"
    }
    for step in running_steps(reader, {key[0] for key in open_turns}) if open_turns else ():
        if turn := open_turns.get((step.conversation_id, step.turn_id)):
            title = step.name or _NOUNS.get(step.kind, step.kind)
            about = dotted(_NOUNS.get(step.kind, step.kind) if step.name else None, step.state)
            yield Running(turn=turn, step=step, title=title, remark=about, content=step.arguments_preview)


def absorb_running(entries: Sequence[Entry], annotations: Sequence[Annotation]) -> list[Annotation]:
    """Marks a turn's start, and each tool call that the model was seen to ask for. Returns what is left to show."""
    notes = [each for each in annotations if isinstance(each, Running)]
    holders = {note.step.parent_span_id for note in notes}
    waiting = [each for each in entries if isinstance(each, ToolUse) and not (each.call or each.is_answered)]
    shown = []
    for note in notes:
        step = note.step
        if isinstance(start := entries[0], TurnStart):
            start.running = start.running or step
        uses = (use for use in waiting if step.kind == "tool" and not use.running and use.name == step.name)
        if use := next(
            (use for use in uses if not (use.call_id and step.tool_call_id) or use.call_id == step.tool_call_id), None
        ):
            use.running = step
        elif (
            step.kind == "tool"
            or (step.span_id not in holders and step.span_id != note.turn.span_id)
            or step.kind == "llm"
        ):
            shown.append(note)
    return [each for each in annotations if not isinstance(each, Running)] + shown
