"""A conversation's three panes, and the ways to move through it."""

from functools import partial
from typing import ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widget import Widget

from turnscope_reader import formatting
from turnscope_reader.ids import Location, find
from turnscope_reader.queries.filters import Filter
from turnscope_reader.transcript import search
from turnscope_reader.transcript.entries import Entry, Fork, ScoreNote, TurnStart
from turnscope_reader.transcript.lineage import Window
from turnscope_reader.transcript.load import Transcript, title_of
from turnscope_reader.transcript.seeking import FORK_OR_TRIM, TROUBLE, Target, hits
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.live.transcript_loader import TranscriptLoader
from turnscope_viewer.messages import OpenConversation, Ready
from turnscope_viewer.screens.base import InnerScreen
from turnscope_viewer.widgets.detail_pane import DetailPane
from turnscope_viewer.widgets.find_bar import FindBar
from turnscope_viewer.widgets.outline import Outline
from turnscope_viewer.widgets.transcript_view import TranscriptView


class TranscriptScreen(InnerScreen):
    AUTO_FOCUS = "TranscriptView"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "next_pane", "Next pane", show=False, id="next-pane"),
        Binding("slash", "find", "Find", priority=True, tooltip="Search this conversation", id="find"),
        Binding("n", "hit(1)", "Next hit", show=False, id="next-hit"),
        Binding("N", "hit(-1)", "Previous hit", show=False, id="previous-hit"),
        Binding("e", "error(1)", "Error", tooltip="Go to the next error or finding", id="next-error"),
        Binding("E", "error(-1)", "Previous error", show=False, id="previous-error"),
        Binding("right_square_bracket", "turn(1)", "Next turn", show=False, id="next-turn"),
        Binding("left_square_bracket", "turn(-1)", "Previous turn", show=False, id="previous-turn"),
        Binding("m", "fork_or_trim(1)", "Trim/fork", tooltip="Go to the next fork or trimmed history", id="next-fork"),
        Binding("M", "fork_or_trim(-1)", "Previous trim or fork", show=False, id="previous-fork"),
    ]

    def __init__(
        self, location: Location, terms: tuple[str, ...] = (), key: str | None = None, ready: Ready | None = None
    ) -> None:
        """It opens at the entry with that key, else at the first hit from the location's turn on, else at the turn."""
        super().__init__()
        self._location = location
        self._key = key
        self._ready = ready
        self._may_have_fork_or_trim = False
        self._held_keys: list[str] | None = []
        self._transcript: Transcript | None = None
        self._outline, self._view, self._detail = Outline(), TranscriptView(), DetailPane()
        self._view.pattern = Filter(terms).pattern
        self._find_bar = FindBar(" ".join(terms))
        self._loader = TranscriptLoader(self, location.conversation_id, lambda: self._view.top_turn, self._show)
        self._loader.pattern = self._view.pattern

    def compose_body(self) -> ComposeResult:
        yield Horizontal(self._outline, self._view, self._detail, id="panes")
        yield self._find_bar

    def on_mount(self) -> None:
        self.watch(self.app, "is_following", self._follow, init=False)
        if self._ready and not (self._view.pattern and self._ready.transcript.has_previews):
            self._loader.adopt(self._ready.transcript)
            self.call_after_refresh(self._go_to_start)
            if self._ready.revision != self.app.connection.revision:
                self.call_after_refresh(self._loader.reload)
        else:
            middle = Window.at(self._location) or Window(-1 if self._opens_at_end else 1)
            self._loader.open(middle, lambda _: self.call_after_refresh(self._go_to_start))

    def on_key(self, event: events.Key) -> None:
        """Keys that are typed while a jump loads wait for it."""
        if self._held_keys is not None and event.key not in ("escape", "q"):
            self._held_keys.append(event.key)
            event.stop()

    def reload(self) -> None:
        self._loader.reload()

    @property
    def _opens_at_end(self) -> bool:
        return self.app.is_following and not (self._view.pattern or self._location.turn_id or self._key)

    def _show(self, transcript: Transcript) -> None:
        before, self._transcript = self._transcript, transcript
        conversation = transcript.conversation
        about = formatting.dotted(
            conversation.agent_name,
            formatting.project(formatting.last_folders(conversation.project or ""), conversation.branch),
            formatting.plural(conversation.turn_count, "turn"),
            formatting.cost(conversation.cost_usd, conversation.unpriced_call_count),
            formatting.short_id(conversation.conversation_id),
        )
        self.top_bar.show(title_of(conversation), about)
        self._may_have_fork_or_trim = transcript.is_partial or any(map(search.is_fork_or_trim, transcript.entries))
        self.refresh_bindings()
        self._outline.show_transcript(transcript)
        self._view.show_transcript(transcript)
        if before and before.conversation != conversation:
            self._follow()

    def _follow(self) -> None:
        if self.app.is_following:
            self._view.action_last()

    def _go_to_start(self) -> None:
        if self._view.pattern and not self._view.following(self._has_hit, 1):
            # The list matched the conversation's name or its agent's, which no entry holds.
            self._view.highlight(None)
        if self._opens_at_end:
            self._view.action_last()
        elif self._transcript and (
            entry := search.opening(self._transcript, self._location, self._view.pattern, self._key)
        ):
            self._go_to(entry)
        self._release_keys()

    def _release_keys(self) -> None:
        keys, self._held_keys = self._held_keys or [], None
        for key in keys:
            self.app.simulate_key(key)

    def _go_to(self, entry: Entry) -> None:
        is_hidden_hit = self._has_hit(entry) and not self._view.shows_hit(entry)
        self._view.go_to(entry, unfold=is_hidden_hit, to_top=isinstance(entry, TurnStart))

    def _has_hit(self, entry: Entry) -> bool:
        return search.has_hit(entry, self._view.pattern)

    def _seek(self, target: Target, step: int, otherwise: str) -> None:
        """Look in the rest of the window, then beyond it, then in the part of the window that was passed."""

        def arrive(entry: Entry | None) -> None:
            if entry := entry or self._view.following(target.matches, step):
                self._go_to(entry)
            else:
                self.notify(otherwise)
            self._release_keys()

        near = self._view.following(target.matches, step, wraps=False)
        if near or not (self._transcript and self._transcript.is_partial):
            arrive(near)
        else:
            self._held_keys = self._held_keys or []
            self._loader.seek(target, step, arrive)

    @on(TranscriptView.EndWanted)
    def _go_to_end(self, event: TranscriptView.EndWanted) -> None:
        def arrive(_: Entry | None) -> None:
            self._view.go_to_end(event.step)
            self._release_keys()

        self._held_keys = self._held_keys or []
        self._loader.go_to_end(event.step, arrive)

    @on(TranscriptView.Scrolled)
    def _slide(self) -> None:
        self._loader.slide()

    @on(TranscriptView.Moved)
    def _follow_cursor(self) -> None:
        if self._transcript and (entry := self._view.current):
            self._outline.point_at(entry)
            self._detail.show_entry(entry, self._view.pattern)
            self._find_bar.show_place(self._transcript, entry, self._view.pattern)

    @on(Outline.Moved)
    def _follow_outline(self) -> None:
        if entry := self._outline.current:
            self._view.go_to(entry, to_top=True)

    @on(Outline.Chosen)
    def _leave_outline(self) -> None:
        self._follow_outline()
        self._show_pane(self._view)
        if isinstance(self._outline.current, Fork):
            self._open()

    @on(TranscriptView.Chosen)
    def _open(self) -> None:
        if isinstance(note := self._view.current, ScoreNote) and (judge_id := note.score.judge_turn_id):
            Fetch[Location](self, lambda judge: self.post_message(OpenConversation(judge))).start(
                partial(find, identifier=judge_id)
            )
            return
        if not isinstance(entry := self._view.current, Fork):
            self._show_pane(self._detail, alone=True)
            self.call_after_refresh(self._detail.show_first_hit)
            return
        key = "fork" if entry.direction == "to" else f"fork/{self._loader.conversation_id}"
        turn = entry.turn
        # A fork's mark in its parent follows the turn that it continues.
        ids = (turn.turn_id, turn.trace_id) if turn.conversation_id == entry.other.conversation_id else ()
        self.app.switch_screen(type(self)(Location(entry.other.conversation_id, *ids), key=key))

    @on(FindBar.Searched)
    def _search(self, event: FindBar.Searched) -> None:
        self._view.highlight(event.pattern)
        self._show_pane(self._view)
        self._follow_cursor()
        self._loader.pattern = event.pattern
        if event.pattern and (turn := self._view.top_turn) and self._transcript and self._transcript.has_previews:
            self._held_keys = self._held_keys or []
            self._loader.open(Window(turn), lambda _: self.action_hit(1))
        elif event.pattern:
            self.action_hit(1)

    def _show_pane(self, pane: Widget, *, alone: bool = False) -> None:
        """A pane for which there is no room beside the transcript takes its place."""
        for other, least in ((self._outline, "-narrow"), (self._detail, "-medium")):
            is_crowded = self.has_class(least) or self.has_class("-narrow")
            other.set_class(other is pane and (alone or is_crowded), "-alone")
        self.set_class(pane.has_class("-alone"), "-one-pane")
        self.set_focus(pane)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action == "find":
            return not self._find_bar.has_focus_within
        return action != "fork_or_trim" or self._may_have_fork_or_trim

    def action_next_pane(self) -> None:
        panes: list[Widget] = [self._view, self._outline, self._detail]
        if self.has_class("-wide"):
            panes[1:] = self._detail, self._outline
        self._show_pane(panes[(panes.index(self.focused) + 1) % 3] if self.focused in panes else self._view)

    def action_back(self) -> None:
        if self.focused is self._view:
            super().action_back()
        else:
            self._find_bar.close()
            self._show_pane(self._view)

    def action_find(self) -> None:
        self._find_bar.open()

    def action_hit(self, step: int) -> None:
        if self._view.pattern:
            self._seek(hits(self._view.pattern), step, "Nothing here matches.")
        else:
            self.notify("Press / to search this conversation.")

    def action_error(self, step: int) -> None:
        self._seek(TROUBLE, step, "Nothing failed in this conversation.")

    def action_fork_or_trim(self, step: int) -> None:
        self._seek(FORK_OR_TRIM, step, "This conversation has no fork or trimmed history.")

    def action_turn(self, step: int) -> None:
        if start := self._view.following(lambda entry: isinstance(entry, TurnStart), step, wraps=False):
            self._view.go_to(start, to_top=True)
