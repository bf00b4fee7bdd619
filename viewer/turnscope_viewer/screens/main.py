"""The tabs, and the filter that three of them share."""

from typing import ClassVar

from rich.text import Text
from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from turnscope_reader.formatting import plural
from turnscope_reader.ids import Location, locate
from turnscope_reader.queries.filters import Filter
from turnscope_reader.queries.lookups import Counts, count_all
from turnscope_schemas.text import one_line
from turnscope_viewer.live.fetch import Fetch
from turnscope_viewer.messages import OpenConversation
from turnscope_viewer.screens.base import LiveScreen
from turnscope_viewer.screens.problems import ProblemsScreen
from turnscope_viewer.tabs.conversations import ConversationsTab
from turnscope_viewer.tabs.experiments import ExperimentsTab
from turnscope_viewer.tabs.insights import InsightsTab
from turnscope_viewer.tabs.sql import SqlTab
from turnscope_viewer.tabs.tab import Tab
from turnscope_viewer.tabs.turns import TurnsTab
from turnscope_viewer.widgets.caption import Caption
from turnscope_viewer.widgets.filter_box import FilterBox
from turnscope_viewer.widgets.key_bar import KeyBar
from turnscope_viewer.widgets.top_bar import Action, TopBar

TABS: tuple[type[Tab], ...] = (ConversationsTab, TurnsTab, InsightsTab, SqlTab, ExperimentsTab)


class MainScreen(LiveScreen):
    AUTO_FOCUS = ""
    BINDINGS: ClassVar[list[BindingType]] = [
        # With priority, it moves the focus before the keys that came in the same burst are handed out.
        Binding("slash", "search", "Search", priority=True, tooltip="Search, filter, or paste an id", id="search"),
        Binding("escape", "clear", "Clear filter", id="clear-filter"),
        Binding("exclamation_mark", "problems", "Show spans that could not be read", show=False, id="problems"),
        Binding("o", "app.samples", "Open or close the samples", show=False, id="samples"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._box = FilterBox()
        self._banner = Action(Text(), "screen.problems", id="problems")
        self._tabs = {0: TABS[0]()}
        self._tab = self._tabs[0]
        self._filter = Filter()
        self._counts: Counts | None = None
        self._fetch = Fetch(self, self._show_counts, may_lag=True, can_wait=True)
        self._fetch_typed = Fetch(self, self._open_id)
        self._fetch_pasted = Fetch(self, self._open_or_search)

    def compose(self) -> ComposeResult:
        titles = [
            Action(Text.assemble((f"{index + 1} ", "muted"), tab.TITLE), f"app.tab({index})", id=f"tab-{index}")
            for index, tab in enumerate(TABS)
        ]
        yield TopBar(Caption(Text("turnscope", "key"), id="name"), *titles)
        yield self._box
        yield self._tab
        yield self._banner
        yield KeyBar()

    async def on_mount(self) -> None:
        self._banner.display = False
        self._fetch.start(count_all)
        await self.show_tab(0)

    def reload(self) -> None:
        self._tab.reload()
        self._fetch.again()

    async def show_tab(self, index: int) -> None:
        if index not in self._tabs:
            self._tabs[index] = TABS[index]()
            await self.mount(self._tabs[index], before=self._banner)
        self._tab = self._tabs[index]
        for number in range(len(TABS)):
            self.query_one(f"#tab-{number}").set_class(number == index, "-active")
        for tab in self._tabs.values():
            tab.display = tab is self._tab
        self._box.display = self._tab.IS_FILTERED
        self._tab.take_focus()
        self._tab.show_counts(self._counts)
        self._tab.apply(self._filter)
        self._show_summary()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        if action in ("search", "clear"):
            is_available = self._tab.IS_FILTERED and not self._box.has_focus_within
            return is_available and (action == "search" or bool(self._box.text))
        return True

    def action_search(self) -> None:
        self._box.start_typing()

    def action_clear(self) -> None:
        self._box.set_text("")

    def action_problems(self) -> None:
        self.app.push_screen(ProblemsScreen())

    def on_paste(self, event: events.Paste) -> None:
        text = one_line(event.text)
        self._fetch_pasted.start(lambda reader: locate(reader, text) or text)

    def _open_or_search(self, pasted: Location | str) -> None:
        if isinstance(pasted, str):
            self._box.set_text(pasted)
        else:
            self.post_message(OpenConversation(pasted))

    @on(FilterBox.Changed)
    def _filter_changed(self, event: FilterBox.Changed) -> None:
        self._filter = event.filter
        self._tab.apply(event.filter)
        self.refresh_bindings()

    @on(FilterBox.Submitted)
    def _look_up_id(self, event: FilterBox.Submitted) -> None:
        self._fetch_typed.start(lambda reader: locate(reader, event.text))

    def _open_id(self, found: Location | None) -> None:
        if found:
            self._box.set_text("")
            self._tab.take_focus()
            self.post_message(OpenConversation(found))

    @on(FilterBox.Left)
    def _back_to_tab(self) -> None:
        self._tab.take_focus()

    @on(Tab.Narrowed)
    async def _show_turns(self, event: Tab.Narrowed) -> None:
        if event.condition not in self._box.text.split():
            self._box.set_text(f"{self._box.text} {event.condition}".strip())
        await self.show_tab(TABS.index(TurnsTab))

    @on(Tab.Loaded)
    def _show_summary(self) -> None:
        self._box.count.show(Text(self._tab.count_text, "muted"))

    def _show_counts(self, counts: Counts) -> None:
        self._counts = counts
        self._tab.show_counts(counts)
        self._show_summary()
        self._banner.display = counts.problems > 0
        text = f"! {plural(counts.problems, 'problem')} in what arrived"
        self._banner.show(Text.assemble((text, "warning"), ("  press ! to see why", "muted")))
