"""The report of two experiments."""

from turnscope_reader.experiments import wording
from turnscope_reader.experiments.comparison import Comparison
from turnscope_reader.exports import Export
from turnscope_reader.exports.html.page import render
from turnscope_reader.exports.html.turns import Section, sections
from turnscope_reader.ids import Location
from turnscope_reader.transcript.load import load_transcripts
from turnscope_reader.transcript.scores import glyph_and_style, result_of
from turnscope_schemas.reader import Reader

# Cases come with the worst first, and this many of them have their turns in the report.
_MOST_WITH_TURNS = 200


def comparison_page(reader: Reader, comparison: Comparison) -> Export:
    return render(
        "comparison.html",
        comparison=comparison,
        turns=_turns(reader, comparison),
        report=wording,
        glyph_and_style=glyph_and_style,
        result_of=result_of,
    )


def _turns(reader: Reader, comparison: Comparison) -> dict[Location, Section]:
    cases = comparison.cases[:_MOST_WITH_TURNS]
    wanted = {trial.turn for case in cases for trial in case.telling_trials if trial and trial.turn}
    found = {}
    for transcript in load_transcripts(reader, {location.conversation_id for location in wanted}):
        for section in sections(transcript):
            turn = section.start.turn
            if (location := Location(turn.conversation_id, turn.turn_id, turn.trace_id)) in wanted:
                found[location] = section
    return found
