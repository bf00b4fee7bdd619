"""Writes cases. Both formats have the fields of pydantic-evals' `Case`, and differ in how they spell messages."""

from collections.abc import Iterator, Sequence
from itertools import dropwhile
from typing import Any

from turnscope_reader.batches import in_batches
from turnscope_reader.exports import Export, ExportFormat
from turnscope_reader.exports.datasets.targets import Targets
from turnscope_reader.exports.dialogue import NoContentError, Utterance
from turnscope_reader.exports.openai import chat_messages
from turnscope_reader.exports.opening import opening_calls, opening_context, opening_of
from turnscope_reader.exports.pydantic_ai.messages import MessageWriter
from turnscope_reader.exports.pydantic_ai.parts import prompt_parts
from turnscope_reader.exports.pydantic_ai.reported_history import is_pydantic_ai
from turnscope_reader.exports.raw_rows import SpanAttributes
from turnscope_reader.exports.repair import repaired
from turnscope_reader.formatting import plural
from turnscope_reader.marks.reading import location_of
from turnscope_reader.transcript.context import fetch_contexts
from turnscope_reader.transcript.lineage import TurnKey
from turnscope_reader.transcript.rows import TurnRows, load_with_earlier_turns
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import AgentRun, ContextMessage
from turnscope_schemas.text import safe_json

Json = dict[str, Any]

# Each case repeats the history before it.
_EARLIER_TURNS_AT_ONCE = 2_000
# With these ids, a run that is given the history would join the recorded conversation.
_OF_ITS_RUN = ("conversation_id", "run_id", "instructions")
_ABOUT = ("conversation_id", "turn_id", "agent_name", "model", "user_id", "environment", "version")


def export_cases(reader: Reader, keys: Sequence[TurnKey], format: ExportFormat) -> Iterator[Export]:
    """A conversation's cases are together, in order. A turn whose content was not captured is left out, with a note."""
    is_one_document = format is ExportFormat.PYDANTIC_EVALS
    written = without_target = 0
    for case, notes in _cases(reader, keys, format):
        text = ""
        if case:
            separator = ",\n" if written else '{"cases": [\n'
            text = separator + safe_json(case, 2) if is_one_document else f"{safe_json(case)}\n"
            written, without_target = written + 1, without_target + (case["expected_output"] is None)
        yield Export(text.encode(), notes)
    note = (
        f"{without_target:,} of {plural(written, 'case')} had no answer to expect. "
        "`turnscope mark ID --turn N --expected TEXT` gives one."
    )
    yield Export(b"\n]}\n" if is_one_document and written else b"", (note,) if without_target else ())


def _cases(
    reader: Reader, keys: Sequence[TurnKey], format: ExportFormat
) -> Iterator[tuple[Json | None, tuple[str, ...]]]:
    for histories in load_with_earlier_turns(reader, keys):
        targets = Targets(reader, [turns[-1].turn for turns in histories.values()])
        for batch in in_batches(histories.values(), _EARLIER_TURNS_AT_ONCE, len):
            contexts = fetch_contexts(reader, [call for turns in batch for call in opening_calls(turns[-1])])
            attributes_of = SpanAttributes(reader)
            attributes_of.load(run for turns in batch for run in _reporting_runs(turns[-1]))
            for turns in batch:
                turn, notes = turns[-1].turn, list[str]()
                name = f"{turn.conversation_id}/{turn.turn_index}"
                context = opening_context(turns[-1], contexts)
                try:
                    inputs = _inputs(attributes_of, turns, context, format, notes)
                except NoContentError as error:
                    yield None, (f"Left out: {error}",)
                    continue
                case = {"name": name, "inputs": inputs, **_expectation(turns[-1], targets)}
                yield case, tuple(f"{name}: {note}" for note in dict.fromkeys(notes))


def _inputs(
    attributes_of: SpanAttributes,
    turns: Sequence[TurnRows],
    context: Sequence[ContextMessage],
    format: ExportFormat,
    notes: list[str],
) -> Json:
    """The system prompt, and any trimming of the history, are left to the agent that is being tested."""
    opening = opening_of(attributes_of, turns, context, is_untrimmed=True)
    history = list(dropwhile(lambda utterance: utterance.role == "system", opening.history))
    history = repaired([*history, Utterance("tool", opening.results, turns[-1].turn)], notes)
    if format is ExportFormat.PYDANTIC_EVALS:
        written = MessageWriter(attributes_of, turns, set(), notes).messages(history)
        messages = [{name: value for name, value in each.items() if name not in _OF_ITS_RUN} for each in written]
        prompts = list(prompt_parts("user", opening.prompt, False, notes))
    else:
        messages = chat_messages(history, notes)
        prompts = chat_messages([Utterance("user", opening.prompt)], notes) if opening.prompt else []
    return {"prompt": prompts[-1]["content"] if prompts else None, "history": messages}


def _expectation(rows: TurnRows, targets: Targets) -> Json:
    turn, target = rows.turn, targets.of(rows)
    mark = targets.marks.at(location_of(turn)) or targets.marks.given_at(turn)
    metadata = {name: getattr(turn, name) for name in _ABOUT} | {
        "mark": targets.marks.label_of(location_of(turn)),
        "note": mark.note,
        "tags": mark.tags,
        "expected_from": target.source,
    }
    return {"expected_output": target.answer, "metadata": {name: value for name, value in metadata.items() if value}}


def _reporting_runs(rows: TurnRows) -> list[AgentRun]:
    """The runs whose spans hold their history."""
    return [step for step in rows.steps if isinstance(step, AgentRun) and not step.depth and is_pydantic_ai(rows.turn)]
