"""Loads a conversation, or a window of its turns, as the transcript that every reader shows."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from turnscope_reader.queries.inventory import UNKNOWN, Inventory, take_inventory
from turnscope_reader.transcript.builder import EntryBuilder
from turnscope_reader.transcript.call_pairs import CallPair, call_pairs
from turnscope_reader.transcript.entries import Annotation, Entry, Fork, HistoryChange
from turnscope_reader.transcript.findings import finding_notes
from turnscope_reader.transcript.history_changes import history_changes
from turnscope_reader.transcript.lineage import (
    Lineage,
    TurnKey,
    Window,
    fork_point,
    load_forks,
    load_lineages,
    turn_key,
)
from turnscope_reader.transcript.marks import mark_annotations
from turnscope_reader.transcript.rows import (
    SpanKey,
    TurnRows,
    fetch_changed_turns,
    load_in_batches,
    span_key,
)
from turnscope_reader.transcript.running import running_notes
from turnscope_reader.transcript.scores import case_notes, score_notes
from turnscope_schemas.errors import NotFoundError
from turnscope_schemas.reader import Reader, kept_open
from turnscope_schemas.records import Conversation, LlmCall, Turn

ANNOTATORS: tuple[Callable[[Reader, Sequence[TurnRows]], Iterable[Annotation]], ...] = (
    history_changes,
    finding_notes,
    running_notes,
    case_notes,
    score_notes,
    mark_annotations,
)
"""Each is given turns in order, perhaps of many conversations, and says what to show about them."""

# These are not run unless the inventory has something of that kind.
_KINDS: dict[object, str] = {finding_notes: "findings", score_notes: "scores", mark_annotations: "marks"}


class Basis(NamedTuple):
    """What a transcript was made from. While all of it stays the same, so does the transcript."""

    lineage: Lineage
    places: range
    whole_spans: frozenset[SpanKey] | None
    stands_alone: bool
    inventory: Inventory


@dataclass
class Transcript:
    conversation: Conversation
    entries: list[Entry]
    """In reading order. A fork's inherited turns come first."""
    rows: list[TurnRows]
    earlier: int
    later: int
    """How many turns lie outside the window, on each side."""
    _lead_in: list[TurnRows]
    """The turn before the window."""
    _read: dict[TurnKey, TurnRows] = field(compare=False)
    """Every turn that was read for it, so that a later load can keep those that have not changed."""
    basis: Basis = field(compare=False, repr=False)

    @cached_property
    def turns(self) -> list[Turn]:
        return [rows.turn for rows in self.rows]

    @property
    def llm_calls(self) -> list[LlmCall]:
        return [row for rows in self.rows for row in rows.steps if isinstance(row, LlmCall)]

    @property
    def is_partial(self) -> bool:
        return bool(self.earlier or self.later)

    @property
    def has_previews(self) -> bool:
        return any(entry.omitted_bytes for entry in self.entries)

    def is_inherited(self, turn: Turn) -> bool:
        return turn.conversation_id != self.conversation.conversation_id

    def call_pair(self, call: LlmCall) -> CallPair:
        """What `load_context` needs."""
        is_trimmed = any(isinstance(entry, HistoryChange) and entry.span == span_key(call) for entry in self.entries)
        return self._call_pairs[span_key(call)]._replace(is_trimmed=is_trimmed)

    @cached_property
    def _call_pairs(self) -> dict[SpanKey, CallPair]:
        return call_pairs([*self._lead_in, *self.rows])


def load_transcript(
    reader: Reader,
    conversation_id: str,
    window: Window | None = None,
    known: Transcript | None = None,
    *,
    whole_spans: Collection[SpanKey] | None = None,
) -> Transcript:
    """Returns `known` itself if nothing has changed since that was loaded.

    Given `whole_spans`, even none, it reads only a preview of any other span's large values.
    """
    with kept_open(reader):
        [lineage] = load_lineages(reader, [conversation_id])
        return load_places(reader, lineage, lineage.places(window), known, whole_spans=whole_spans)


def load_places(
    reader: Reader,
    lineage: Lineage,
    places: range,
    known: Transcript | None = None,
    *,
    whole_spans: Collection[SpanKey] | None = None,
    stands_alone: bool = True,
    inventory: Inventory | None = None,
) -> Transcript:
    """An `inventory` must cover the whole lineage, and have been taken before that was read."""
    numbers = lineage.numbered(range(max(0, places.start - 1), places.stop + 1))
    with kept_open(reader):
        ids = {lineage.conversation.conversation_id, *(key.conversation_id for key in numbers)}
        found = inventory or take_inventory(reader, ids)
        whole = None if whole_spans is None else frozenset(whole_spans)
        # One that is taken only now may already cover a turn that the lineage lacks.
        basis = Basis(lineage, places, whole, stands_alone, inventory or UNKNOWN)
        if known and basis.inventory is not UNKNOWN and basis == known.basis:
            return known
        turns = fetch_changed_turns(reader, numbers, whole, known._read if known else {}, found)
        transcript = _Batch(reader, [lineage], turns, found).transcript(basis)
    if known and known == transcript:
        known.basis = basis
        return known
    return transcript


def load_transcripts(reader: Reader, conversation_ids: Iterable[str]) -> Iterator[Transcript]:
    for lineages, turns in load_in_batches(reader, conversation_ids):
        batch = _Batch(reader, lineages, turns, UNKNOWN)
        yield from (batch.transcript(Basis(each, each.places(), None, True, UNKNOWN)) for each in lineages)


def load_whole(reader: Reader, entry: Entry) -> Entry:
    """The entry with its large values, in place of their previews."""
    if not entry.preview_spans:
        return entry
    turn = load_transcript(reader, entry.turn.conversation_id, Window(entry.turn), whole_spans=entry.preview_spans)
    if whole := next((each for each in turn.entries if each.key == entry.key), None):
        return whole
    raise NotFoundError(f"turn {entry.turn.turn_index} has changed since it was read")


def title_of(conversation: Conversation) -> str:
    return (conversation.name or conversation.first_user_text or conversation.conversation_id)[:200]


class _Batch:
    """What is read once for several conversations."""

    def __init__(
        self, reader: Reader, lineages: Sequence[Lineage], turns: dict[TurnKey, TurnRows], inventory: Inventory
    ) -> None:
        self._turns = turns
        self._annotations: dict[TurnKey, list[Annotation]] = defaultdict(list)
        for annotate in ANNOTATORS if turns else ():
            if annotate in _KINDS and not getattr(inventory, _KINDS[annotate]):
                continue
            for annotation in annotate(reader, list(turns.values())):
                self._annotations[turn_key(annotation.turn)].append(annotation)
        keys = {lineage.conversation.conversation_id: lineage.turns for lineage in lineages}
        self._forks: dict[TurnKey | None, list[Conversation]] = defaultdict(list)
        for fork in load_forks(reader, keys) if inventory.forks else ():
            self._forks[fork_point(reader, fork, keys.get(fork.forked_from or "", ()))].append(fork)

    def transcript(self, basis: Basis) -> Transcript:
        """A tool may be asked for in one turn and run in the next, so the turn on each side is read too.

        A window that stands alone repeats the instructions and hints of the turn before it.
        """
        lineage, start, stop = basis.lineage, basis.places.start, basis.places.stop
        lead_in, shown, lead_out = (
            [self._turns[key] for key in lineage.turns[first:last] if key in self._turns]
            for first, last in ((max(0, start - 1), start), (start, stop), (stop, stop + 1))
        )
        builder = EntryBuilder(lead_in, stands_alone=basis.stands_alone)
        entries: list[Entry] = []
        for rows in shown:
            turn, key = rows.turn, turn_key(rows.turn)
            is_own = turn.conversation_id == lineage.conversation.conversation_id
            if lineage.parent and is_own and turn.turn_index == 1:
                origin = entries[-1].turn if entries else turn
                entries.append(Fork(turn=origin, key="fork", direction="from", other=lineage.parent))
            # A fork in the same batch shows the same annotations, so each transcript gets copies.
            entries += builder.build(rows, map(replace, self._annotations[key]), is_inherited=not is_own)
            for fork in self._forks[key] if is_own else ():
                entries.append(Fork(turn=turn, key=f"fork/{fork.conversation_id}", direction="to", other=fork))
        for rows in lead_out:
            builder.build(rows)
        later = len(lineage.turns) - stop
        return Transcript(lineage.conversation, entries, shown, start, later, lead_in, self._turns, basis)
