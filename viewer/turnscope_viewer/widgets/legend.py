"""What the glyphs in a list mean."""

from rich.text import Text

from turnscope_reader.terminal import glyphs
from turnscope_viewer.widgets.caption import Caption

_MEANINGS = (
    (glyphs.status("ok"), "fine"),
    (glyphs.status("ok", error_count=1), "recovered"),
    (glyphs.status("error"), "failed"),
    (glyphs.status("incomplete"), "unfinished"),
    (Text(glyphs.FINDING, "warning"), "findings"),
    (Text("●", "model"), "LLM call"),
    (Text("◆", "tool"), "tool"),
)


class Legend(Caption):
    DEFAULT_CSS = "Legend { dock: bottom; padding: 0 1; display: none; }"

    def __init__(self) -> None:
        super().__init__(Text("  ").join(Text.assemble(glyph, (f" {words}", "muted")) for glyph, words in _MEANINGS))
