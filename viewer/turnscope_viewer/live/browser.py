"""Opens a page or a picture in the user's browser, from a private folder that goes when the viewer closes."""

import webbrowser
from collections.abc import Callable
from functools import cache
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

from textual.binding import Binding
from textual.widget import Widget

from turnscope_reader.exports import Export
from turnscope_schemas.errors import UnavailableError
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.fetch import Fetch

BROWSER_KEY = Binding("B", "browser", "Open in the browser", show=False, id="browser")


def open_in_browser(owner: Widget, export: Callable[[Reader], Export], suffix: str = ".html", anchor: str = "") -> None:
    def write_and_open(reader: Reader) -> str:
        content, notes = export(reader)
        try:
            with NamedTemporaryFile(dir=_folder().name, prefix="turnscope-", suffix=suffix, delete=False) as file:
                file.write(content)
        except OSError as error:
            raise UnavailableError(f"cannot write a file for the browser: {error.strerror}") from None
        is_open = webbrowser.open(Path(file.name).as_uri() + (anchor and f"#{anchor}"))
        outcome = "Opened in the browser." if is_open else f"Found no browser. Until you quit, it is at {file.name}"
        return " ".join([outcome, *notes])

    Fetch[str](owner, lambda message: owner.notify(message, markup=False)).start(write_and_open)


@cache
def _folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="turnscope-")
