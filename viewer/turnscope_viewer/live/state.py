"""The state that all screens share. They read and watch it here, so that none of them imports the app."""

from textual.app import App
from textual.reactive import var

from turnscope_reader.ids import Location
from turnscope_reader.marks.reading import Marks
from turnscope_schemas.reader import Reader
from turnscope_schemas.text import printable
from turnscope_viewer.live.marker import Marker
from turnscope_viewer.live.watcher import Connection
from turnscope_viewer.preferences import Preferences

_WARNING_SECONDS = 30


class AppState(App[None]):
    connection = var(Connection(), always_update=True)
    is_following = var(False)
    marks = var(Marks())
    marker: Marker
    """Changes the marks in the database that `reader` reads."""
    turn_to_compare: var[Location | None] = var(None)

    def __init__(self, reader: Reader, preferences: Preferences) -> None:
        super().__init__()
        self.reader = self.own_reader = reader
        """`reader` is another while the samples are open."""
        self.preferences = preferences
        self.had_receiver = False
        self._shown_warnings: set[str] = set()

    def watch_connection(self, connection: Connection) -> None:
        for warning in connection.endpoints.warnings if connection.endpoints else ():
            if warning not in self._shown_warnings:
                self._shown_warnings.add(warning)
                text = printable(warning)
                self.notify(text, title="Warning", severity="warning", timeout=_WARNING_SECONDS, markup=False)

    @property
    def crash(self) -> Exception | None:
        """What stopped the app, if a bug did."""
        return self._exception

    @property
    def shows_samples(self) -> bool:
        return self.reader is not self.own_reader
