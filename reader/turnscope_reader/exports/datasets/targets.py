"""Chooses the answer that a case expects. A recorded answer is one only if nothing speaks against it."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from pydantic import JsonValue

from turnscope_reader.exports.dialogue import own_calls
from turnscope_reader.ids import Location
from turnscope_reader.marks.reading import load_marks, location_of
from turnscope_reader.queries.scores import score_results
from turnscope_reader.transcript.lineage import rows_where
from turnscope_reader.transcript.rows import TurnRows
from turnscope_reader.transcript.values import structure
from turnscope_schemas.findings import cut_by
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn


class Target(NamedTuple):
    answer: JsonValue = None
    source: Literal["mark", "experiment", "recording"] | None = None


class Targets:
    def __init__(self, reader: Reader, turns: Sequence[Turn]) -> None:
        conversation_ids = {turn.conversation_id for turn in turns}
        self.marks = load_marks(reader, conversation_ids)
        self._scores = score_results(reader, conversation_ids)
        traces = {turn.trace_id for turn in turns if turn.experiment_id}
        columns = "trace_id, turn_ids, expected_output, passed"
        cases = rows_where(reader, "experiment_cases", "trace_id", traces, columns).to_pylist() if traces else []
        self._cases = {(case["trace_id"], turn_id): case for case in cases for turn_id in case["turn_ids"]}

    def of(self, rows: TurnRows) -> Target:
        turn = rows.turn
        case = self._cases.get((turn.trace_id, turn.turn_id))
        if expected := self.marks.expected_of(turn):
            return Target(_shaped(expected, rows), "mark")
        if case and case["expected_output"] and case["turn_ids"][-1] == turn.turn_id:
            return Target(_shaped(case["expected_output"], rows), "experiment")
        is_failed_case = bool(case and case["passed"] is not None and not case["passed"])
        label = self.marks.label_of(location_of(turn))
        if turn.assistant_text and (label == "good" or not (is_failed_case or self._is_in_doubt(rows))):
            return Target(_shaped(turn.assistant_text, rows), "recording")
        return Target()

    def _is_in_doubt(self, rows: TurnRows) -> bool:
        """A note or a rating may well say that the answer was bad, so only a pass is safe."""
        turn = rows.turn
        scores = [each for each in self._scores.get(turn.conversation_id, ()) if each.turn_id in (None, turn.turn_id)]
        return bool(
            turn.status != "ok"
            or self.marks.at(location_of(turn))
            or self.marks.at(Location(turn.conversation_id))
            or not all(score.passed for score in scores)
            or any(cut_by(call.finish_reason) for call in own_calls(rows)[-1:])
        )


def _shaped(answer: str, rows: TurnRows) -> JsonValue:
    """An agent with structured output gives an object, which no message spells, and is expected to give one."""
    is_spoken = any(message.text == rows.turn.assistant_text for message in rows.messages)
    return (None if is_spoken else structure(answer)) or answer
