"""Marks one turn or conversation, for the command line and the Python client."""

from collections.abc import Callable

from turnscope_collector.importing.writing import write_otlp
from turnscope_reader.ids import Location, find
from turnscope_reader.marks.mark import Change, Mark
from turnscope_reader.marks.reading import load_marks
from turnscope_reader.marks.writing import write_marks
from turnscope_reader.transcript.lineage import Window, load_lineages
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import one_line


def mark_one(
    reader: Reader, identifier: str, turn: int | str | None, change: Change, warn: Callable[[str], object]
) -> tuple[str, Mark]:
    """Returns what was marked, in words, and the mark as it was stored, which privacy options may have altered."""
    location = find(reader, identifier)
    name = f"conversation {location.conversation_id}"
    if window := Window.at(location, turn):
        [lineage] = load_lineages(reader, [location.conversation_id], are_whole=False)
        # A turn that a fork inherited belongs to its parent.
        [(key, number)] = lineage.numbered(lineage.places(window)).items()
        location = Location(key.conversation_id, key.turn_id, key.trace_id or None)
        name = f"turn {number} of {key.conversation_id}"
    if warning := write_marks(reader, write_otlp, [(location, change)]):
        warn(warning)
    return one_line(name), load_marks(reader, [location.conversation_id]).at(location)
