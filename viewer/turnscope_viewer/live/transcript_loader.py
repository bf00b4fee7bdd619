"""Keeps the turns around the one on screen loaded, as the screen scrolls and as the data changes."""

import re
from collections.abc import Callable
from functools import partial

from textual.widget import Widget

from turnscope_reader.ids import Location, locate
from turnscope_reader.transcript.entries import Entry
from turnscope_reader.transcript.lineage import Window, turn_key
from turnscope_reader.transcript.load import Transcript
from turnscope_reader.transcript.seeking import Target, seek
from turnscope_reader.transcript.sliding_window import is_near_edge, load_around
from turnscope_schemas.errors import NotFoundError, TurnscopeError
from turnscope_schemas.reader import Reader
from turnscope_schemas.records import Turn
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import ShowError

Arrival = Callable[[Entry | None], object]
"""Called when a jump is over, with the entry that was sought if there is one."""
_Jumped = tuple[Transcript | None, Entry | None]


class TranscriptLoader:
    def __init__(
        self, owner: Widget, conversation_id: str, place: Callable[[], Turn | None], show: Callable[[Transcript], None]
    ) -> None:
        """`place` gives the turn at the top of the screen."""
        self.conversation_id = conversation_id
        self.transcript: Transcript | None = None
        self.pattern: re.Pattern[str] | None = None
        """Large values that hold a hit of this are loaded whole."""
        self._owner, self._place, self._show = owner, place, show
        self._middle: Turn | None = None
        self._arrive: Arrival | None = None
        self._changed_during_jump = self._is_gone = False
        self._reload = Fetch(owner, self._reloaded, self._fail)
        self._jump = Fetch(owner, self._jumped, self._fail)

    def open(self, middle: Window, arrive: Arrival) -> None:
        """Load the turns around one, or the first turns if there is no such turn."""

        def load(reader: Reader) -> _Jumped:
            try:
                return load_around(reader, self.conversation_id, middle, self.transcript, self.pattern), None
            except NotFoundError:
                return load_around(reader, self.conversation_id, Window(1), self.transcript, self.pattern), None

        self._start_jump(load, arrive)

    def go_to_end(self, step: int, arrive: Arrival) -> None:
        """Load the first turns (-1), which a fork inherits, or the last (1)."""
        self.open(Window(-1) if step > 0 else Window(1, before=None), arrive)

    def seek(self, target: Target, step: int, arrive: Arrival) -> None:
        if known := self.transcript:
            self._start_jump(lambda reader: seek(reader, known, target, step, self.pattern) or (None, None), arrive)

    def adopt(self, transcript: Transcript) -> None:
        if transcript is not self.transcript:
            self.transcript = transcript
            self._show(transcript)

    def slide(self) -> None:
        """Load more, if the screen has come near an end of what is loaded."""
        is_busy, place = self._arrive or self._reload.is_running, self._place()
        if self.transcript and place and not is_busy and is_near_edge(self.transcript, place):
            self.reload()

    def reload(self) -> None:
        self._middle = self._place()
        if self._arrive:
            self._changed_during_jump = True
        elif self._reload.is_running:
            self._reload.again()
        else:
            self._reload.start(self._load)

    def _load(self, reader: Reader) -> tuple[Turn | None, Transcript]:
        middle = self._middle
        return middle, load_around(reader, self.conversation_id, Window(middle or 1), self.transcript, self.pattern)

    def _reloaded(self, loaded: tuple[Turn | None, Transcript]) -> None:
        (middle, transcript), place = loaded, self._place()
        if not place or place == middle or turn_key(place) in map(turn_key, transcript.turns):
            self.adopt(transcript)
        if place and place != middle and (self.transcript is not transcript or is_near_edge(transcript, place)):
            # The screen was scrolled further while this loaded.
            self.reload()

    def _start_jump(self, load: Callable[[Reader], _Jumped], arrive: Arrival) -> None:
        self._changed_during_jump |= self._reload.is_running
        self._reload.cancel()
        self._arrive = arrive
        self._jump.start(load)

    def _jumped(self, found: _Jumped) -> None:
        transcript, entry = found
        if transcript:
            self.adopt(transcript)
        arrive, self._arrive = self._arrive, None
        if arrive:
            arrive(entry)
        if self._changed_during_jump:
            self._changed_during_jump = False
            self.reload()

    def _fail(self, error: TurnscopeError) -> None:
        self._changed_during_jump = False
        self._jumped((None, None))
        if isinstance(error, NotFoundError) and (place := self._place()):
            # A late span can move an unfinished turn into the conversation that it belongs to.
            Fetch(self._owner, self._move).start(partial(locate, text=place.trace_id))
        else:
            self._owner.post_message(ShowError(error))

    def _move(self, found: Location | None) -> None:
        if found:
            self.conversation_id = found.conversation_id
            self.reload()
        elif not self._is_gone:
            self._is_gone = True
            self._owner.notify("This conversation is no longer in the database.", severity="warning")
