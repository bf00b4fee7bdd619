"""Telemetry as markup: Markdown, code, JSON and media. All that the templates do not escape themselves is made here."""

import base64
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markupsafe import Markup, escape
from pydantic import JsonValue
from pygments import highlight
from pygments.formatters import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name, get_lexer_for_filename
from pygments.util import ClassNotFound

from turnscope_reader import formatting
from turnscope_reader.exports.html.size_limit import SizeLimit
from turnscope_reader.transcript.entries import Media
from turnscope_reader.transcript.originals import attachment
from turnscope_reader.transcript.values import as_text, pretty, structure
from turnscope_schemas.errors import InvalidInputError
from turnscope_schemas.text import printable

# A longer text is shown plain, and what follows this much of it may be left out.
_LONGEST_PARSED = 100_000
_LONGEST_HIGHLIGHTED = 30_000
# Pygments reads some 300,000 characters a second. Code after this much, on one page, has no colours.
_MOST_HIGHLIGHTED = 600_000

_WEB_ADDRESS = re.compile(r"https?://|mailto:", re.IGNORECASE)
_INLINE_PICTURE = re.compile(r"data:image/(png|jpeg|gif|webp);base64,[A-Za-z0-9+/=]+")
_PLAYABLE = re.compile(r"(audio|video)/[\w.+-]+", re.ASCII)
_PICTURE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp", "image/avif", "image/bmp")
_FORMATTER = HtmlFormatter(nowrap=True)


class Content:
    """For one page, whose size and time it keeps within bounds."""

    def __init__(self, size_limit: SizeLimit) -> None:
        self._size_limit = size_limit
        self._highlighted = 0

    def plain(self, text: str) -> Markup:
        start, rest = (escape(printable(part)) for part in (text[:_LONGEST_PARSED], text[_LONGEST_PARSED:]))
        what = f"{len(text) - _LONGEST_PARSED:,} more characters were"
        return start + self._size_limit.optional(rest, what, is_media=False) if rest else start

    def code(self, text: str, language: str = "") -> Markup:
        """`language` is a name or a file's extension."""
        has_room = len(text) <= _LONGEST_HIGHLIGHTED and self._highlighted < _MOST_HIGHLIGHTED
        if not (lexer := _lexer(language.lower()) if has_room and language else None):
            return self.plain(text)
        self._highlighted += len(text)
        return Markup(highlight(printable(text), lexer, _FORMATTER).removesuffix("\n"))

    def data(self, value: JsonValue) -> Markup:
        """Pretty JSON if the value is a structure or spells one, else its text."""
        found = structure(value)
        return self.plain(as_text(value)) if found is None else self.code(pretty(found), "json")

    def prose(self, text: str) -> Markup:
        """A model's answer."""
        if len(text) > _LONGEST_PARSED or structure(text) is not None:
            return Markup("<pre>{}</pre>").format(self.data(text))
        return Markup(_MARKDOWN.render(printable(text), {"content": self}))

    def media(self, entry: Media) -> Markup | None:
        """None unless the telemetry holds the bytes of a picture or a recording. SVG is a document, not a picture."""
        try:
            mime_type, content = attachment(entry.part)
        except InvalidInputError:
            return None
        if playable := _PLAYABLE.fullmatch(mime_type):
            element = f'<{playable[1]} controls preload="metadata" src="{{}}"></{playable[1]}>'
        elif mime_type in _PICTURE_TYPES:
            element = '<img alt="An attached picture" tabindex="0" src="{}">'
        else:
            return None
        address = f"data:{mime_type};base64,{base64.b64encode(content).decode()}"
        return self.embedded(Markup(element).format(address), len(content))

    def embedded(self, element: Markup, size: int) -> Markup:
        return self._size_limit.optional(element, f"This attachment of {formatting.size(size)} was", is_media=True)


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    for find, name in ((get_lexer_by_name, language), (get_lexer_for_filename, f"file.{language}")):
        try:
            return find(name, stripnl=False)
        except ClassNotFound:
            continue
    return None


def _fence(_: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Content]) -> str:
    language = "".join(tokens[index].info.split()[:1])[:40]
    code = env["content"].code(tokens[index].content.removesuffix("\n"), language)
    return str(Markup('<pre data-language="{}"><code>{}</code></pre>').format(language, code))


def _link(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    address = str(tokens[index].attrs["href"])
    live = '<a href="{0}" title="{0}" target="_blank" rel="noopener noreferrer nofollow">'
    return str(Markup(live if _WEB_ADDRESS.match(address) else '<a title="{0}">').format(address))


def _image(_: RendererHTML, tokens: Sequence[Token], index: int, options: Any, env: dict[str, Content]) -> str:
    address, words = str(tokens[index].attrs["src"]), tokens[index].content
    if _INLINE_PICTURE.fullmatch(address):
        element = Markup('<img alt="{}" src="{}">').format(words, address)
        return str(env["content"].embedded(element, len(address) * 3 // 4))
    return str(Markup('<span class="absent">Picture, not loaded: {} {}</span>').format(words, address))


def _cell(_: RendererHTML, tokens: Sequence[Token], index: int, *__: Any) -> str:
    """The page's policy forbids the `style` attribute, in which the parser gives the alignment."""
    side = str(tokens[index].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{side}">'


def _markdown() -> MarkdownIt:
    # HTML tags and link definitions stay as text: in a model's output they are usually words that it meant.
    parser = MarkdownIt("commonmark", {"html": False, "breaks": True})
    parser.enable(["table", "strikethrough"]).disable("reference")
    for name, rule in (
        ("fence", _fence),
        ("link_open", _link),
        ("image", _image),
        ("th_open", _cell),
        ("td_open", _cell),
    ):
        parser.add_render_rule(name, rule)
    return parser


_MARKDOWN = _markdown()
