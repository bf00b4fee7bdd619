"""A picture, drawn with the terminal's own graphics where it has them, and else with coloured blocks."""

from __future__ import annotations

import io
import logging
from contextlib import nullcontext
from functools import cache
from typing import TYPE_CHECKING, ClassVar

from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widget import Widget

from turnscope_reader import formatting
from turnscope_reader.exports import Export
from turnscope_reader.transcript.entries import Media
from turnscope_reader.transcript.load import load_whole
from turnscope_reader.transcript.originals import attachment
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.reader import Reader
from turnscope_viewer.live.browser import open_in_browser
from turnscope_viewer.screens.base import InnerScreen

if TYPE_CHECKING:
    from collections.abc import Callable

    from PIL.Image import Image

# Pillow knows formats that it would hand to other programs, such as PostScript.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "BMP")
_MOST_PIXELS = 64_000_000
_LARGEST_DRAWN = (1600, 1600)


class PictureScreen(InnerScreen):
    DEFAULT_CSS = """
    PictureScreen > Container { align: center middle; }
    PictureScreen > Container > * { width: auto; height: auto; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("B", "browser", "Full size, in the browser", id="browser"),
        Binding("v", "back", "Back", show=False),
    ]

    def __init__(self, image: Image, suffix: str, content: bytes, about: str) -> None:
        super().__init__()
        self._image, self._suffix, self._content, self._about = image, suffix, content, about

    @classmethod
    def load(cls, reader: Reader, entry: Media) -> Callable[[], PictureScreen]:
        """The slow part, which runs off the UI thread."""
        from PIL import Image, ImageOps

        whole = load_whole(reader, entry)
        assert isinstance(whole, Media)
        _, content = attachment(whole.part)
        try:
            found = Image.open(io.BytesIO(content), formats=_FORMATS)
            if found.width * found.height > _MOST_PIXELS:
                raise Image.DecompressionBombError
            about = formatting.dotted(f"{found.width} × {found.height}", formatting.size(len(content)))
            found.thumbnail(_LARGEST_DRAWN)
            image = ImageOps.exif_transpose(found).convert("RGBA")
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            raise InvalidInputError("this attachment is no picture that can be drawn here; s saves it") from None
        return lambda: cls(image, f".{found.format}".lower().replace("mpo", "jpeg"), content, about)

    def compose_body(self) -> ComposeResult:
        yield Container(_widget_for(self.app)(self._image))

    def on_mount(self) -> None:
        self.top_bar.show("Picture", self._about)

    def action_browser(self) -> None:
        open_in_browser(self, lambda _: Export(self._content), self._suffix)


@cache
def _widget_for(app: App[None]) -> Callable[[Image], Widget]:
    """On import, the library asks the terminal what it can draw. It would not hear the reply while Textual listens."""
    logging.getLogger("textual_image").addHandler(logging.NullHandler())
    with nullcontext() if app.is_headless or app.is_web else app.suspend():
        from textual_image.widget import Image

    return Image
