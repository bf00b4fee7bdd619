"""One conversation, and what can be done with the entry under the cursor."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, cast

from textual.binding import Binding, BindingType

from turnscope_reader.exports import ExportFormat, export_conversation
from turnscope_reader.marks.reading import location_of
from turnscope_reader.transcript import search
from turnscope_reader.transcript.entries import Entry, Media, ToolUse
from turnscope_reader.transcript.load import load_whole
from turnscope_reader.transcript.originals import as_file, original
from turnscope_schemas.errors import TurnscopeError
from turnscope_viewer.live.browser import BROWSER_KEY, open_in_browser
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import CompareTurn, CopyText, ExportConversation, SaveFile, ShowError
from turnscope_viewer.screens.context import ContextScreen
from turnscope_viewer.screens.picture import PictureScreen
from turnscope_viewer.screens.raw import RawScreen
from turnscope_viewer.screens.timeline import TimelineScreen
from turnscope_viewer.screens.tokens import TokensScreen
from turnscope_viewer.screens.transcript import TranscriptScreen
from turnscope_viewer.widgets.marking import MARK_BINDINGS, MarkKeys, Subject


class ConversationScreen(TranscriptScreen, MarkKeys):
    BINDINGS: ClassVar[list[BindingType]] = [
        *MARK_BINDINGS,
        Binding("c", "context", "Context", tooltip="What this LLM call was given", id="context"),
        Binding("t", "timeline", "Timeline", tooltip="Where this turn's time went", id="timeline"),
        Binding("w", "tokens", "Where the tokens went", show=False, id="tokens"),
        Binding("r", "raw", "Raw", tooltip="This span's attributes, events and logs", id="raw"),
        Binding("d", "compare", "Diff", tooltip="Pick this turn, or compare it with the picked one", id="compare"),
        Binding("y", "copy", "Copy", tooltip="Copy the whole original text", id="copy"),
        Binding("Y", "copy_input", "Copy a tool's arguments, or the conversation's id", show=False, id="copy-input"),
        Binding("s", "save", "Save this attachment or text", show=False, id="save"),
        Binding("x", "export", "Export the conversation to a file", show=False, id="export"),
        Binding("v", "picture", "View the picture", show=False, id="picture"),
        BROWSER_KEY,
    ]

    def subject(self) -> Subject | None:
        entry = self._view.current
        return Subject(location_of(entry.turn), f"Turn {entry.turn.turn_index}") if entry else None

    def action_context(self) -> None:
        if self._transcript and (entry := self._view.current):
            if call := search.call_for(self._transcript, entry):
                self.app.push_screen(ContextScreen(self._transcript, call))
            else:
                self.notify("No LLM call was recorded in this turn.")

    def action_timeline(self) -> None:
        if self._transcript and (entry := self._view.current):
            self.app.push_screen(TimelineScreen(self._transcript, entry.turn))

    def action_tokens(self) -> None:
        if self._transcript and (entry := self._view.current):
            self.app.push_screen(TokensScreen(self._transcript.conversation, search.call_for(self._transcript, entry)))

    def action_raw(self) -> None:
        if entry := self._view.current:
            self.app.push_screen(RawScreen(*entry.span or (entry.turn.trace_id, entry.turn.span_id)))

    def action_compare(self) -> None:
        if entry := self._view.current:
            self.post_message(CompareTurn(location_of(entry.turn)))

    def action_copy(self) -> None:
        self._with_whole_entry(lambda entry: self.post_message(CopyText(*original(entry))))

    def action_copy_input(self) -> None:
        if isinstance(self._view.current, ToolUse):
            self._with_whole_entry(
                lambda use: self.post_message(CopyText("arguments", cast(ToolUse, use).arguments_text))
            )
        else:
            self.post_message(CopyText("conversation id", self._loader.conversation_id))

    def action_export(self) -> None:
        self.post_message(ExportConversation(self._loader.conversation_id))

    def action_browser(self) -> None:
        conversation_id, entry = self._loader.conversation_id, self._view.current
        is_below_top = entry and entry.turn.conversation_id == conversation_id and entry.turn.turn_index > 1
        anchor = f"turn-{entry.turn.turn_index}" if entry and is_below_top else ""
        open_in_browser(
            self, lambda reader: export_conversation(reader, conversation_id, ExportFormat.HTML), anchor=anchor
        )

    def action_picture(self) -> None:
        """The one under the cursor, or else the next."""
        entry = self._view.current
        entry = entry if isinstance(entry, Media) else self._view.following(lambda each: isinstance(each, Media), 1)
        if isinstance(media := entry, Media):
            self._view.go_to(media)
            fetch = Fetch[Callable[[], PictureScreen]](self, lambda screen: self.app.push_screen(screen()))
            fetch.start(partial(PictureScreen.load, entry=media))
        else:
            self.notify("There is no picture near here.")

    def action_save(self) -> None:
        self._with_whole_entry(self._save)

    def _save(self, entry: Entry) -> None:
        try:
            name, content = as_file(entry)
        except TurnscopeError as error:
            self.post_message(ShowError(error))
        else:
            self.post_message(SaveFile("Save", name, lambda _reader, _path: content))

    def _with_whole_entry(self, use: Callable[[Entry], object]) -> None:
        if (entry := self._view.current) and entry.omitted_bytes:
            Fetch(self, use).start(lambda reader: load_whole(reader, entry))
        elif entry:
            use(entry)
