"""The turns around the one that is being read, so that a conversation of any length costs about the same to browse."""

import re

from turnscope_reader.queries.inventory import Inventory, take_inventory
from turnscope_reader.transcript.lineage import Lineage, Window, load_lineages, turn_key
from turnscope_reader.transcript.load import Transcript, load_places
from turnscope_reader.transcript.previews import spans_with_large_hits
from turnscope_reader.transcript.rows import in_turns
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn

# On each side of the middle. Fewer turns are taken if they have many steps, but always enough to fill a screen.
_MOST_TURNS, _FEWEST_TURNS, _MOST_STEPS = 100, 12, 600


def load_around(
    reader: Reader,
    conversation_id: str,
    middle: Window,
    known: Transcript | None = None,
    pattern: re.Pattern[str] | None = None,
) -> Transcript:
    """Large values are previews, but for those that hold a hit of the pattern.

    Returns `known` itself if that is the same window and nothing in it has changed.
    """
    # That of one conversation says nothing of changes to its parent or its forks.
    inventory = None if (found := take_inventory(reader, [conversation_id])).forks else found
    if known and inventory and inventory.turns and inventory.turns == known.basis.inventory.turns:
        lineage = known.basis.lineage
    else:
        [lineage] = load_lineages(reader, [conversation_id], are_whole=False)
    return load_at(reader, lineage, lineage.places(middle).start, known, pattern, inventory)


def load_at(
    reader: Reader,
    lineage: Lineage,
    place: int,
    known: Transcript | None,
    pattern: re.Pattern[str] | None,
    inventory: Inventory | None = None,
) -> Transcript:
    places = _places_around(lineage, place)
    scope = in_turns(lineage.turns[places.start : places.stop])
    may_be_large = not inventory or inventory.large_values or inventory.retrievals
    whole = spans_with_large_hits(reader, scope, pattern) if pattern and may_be_large else ()
    return load_places(reader, lineage, places, known, whole_spans=whole, stands_alone=False, inventory=inventory)


def _places_around(lineage: Lineage, place: int) -> range:
    conversation, count = lineage.conversation, len(lineage.turns)
    steps_a_turn = (conversation.llm_call_count + conversation.tool_call_count) // max(1, conversation.turn_count)
    reach = max(_FEWEST_TURNS, min(_MOST_TURNS, _MOST_STEPS // max(1, steps_a_turn)))
    start = max(0, min(place - reach, count - 2 * reach - 1))
    return range(start, min(count, start + 2 * reach + 1))


def is_near_edge(transcript: Transcript, turn: Turn) -> bool:
    """Whether the turn is in the window's first or last quarter, with more turns beyond that end."""
    keys = list(map(turn_key, transcript.turns)) if transcript.is_partial else []
    if turn_key(turn) not in keys:
        return False
    share = keys.index(turn_key(turn)) / len(keys)
    return bool((share < 0.25 and transcript.earlier) or (share > 0.75 and transcript.later))


def slid_to(reader: Reader, transcript: Transcript, turn: Turn) -> Transcript:
    """A window with room on both sides of the turn."""
    if not is_near_edge(transcript, turn):
        return transcript
    return load_around(reader, transcript.conversation.conversation_id, Window(turn), transcript)
