"""Text, Markdown and JSON of any size. Long content is cut into blocks, so that only what is in view is drawn."""

import re
from collections.abc import Callable, Iterator, Mapping

from markdown_it import MarkdownIt
from pydantic import JsonValue
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.highlighter import JSONHighlighter
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from turnscope_reader.terminal.canvas import BLANK, Block, Line, wrapped
from turnscope_reader.transcript.values import as_text, pretty, structure
from turnscope_schemas.text import printable
from turnscope_viewer.rendering.code import highlighted

NOT_RECORDED = Text("not recorded", "absent")

# Rich draws either of these in about 10 ms.
_CHUNK = 3_000
_CHUNK_LINES = 100
_LONGEST_SECTION = 12_000
_LONGEST_MARKDOWN = 500_000
_LONGEST_FIELD = 2_000

_FENCE_OR_BREAK = re.compile(r"^ *(?P<fence>`{3,}|~{3,})|\n\n(?=\S)", re.MULTILINE)
# Rich would drop HTML tags and link definitions, which in a model's output are usually words that it meant.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Padding(highlighted(str(self.text).rstrip(), self.lexer_name, console), (0, 1), style="code")


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(Markdown):
    elements = {**Markdown.elements, "fence": _Code, "code_block": _Code, "heading_open": _Heading}  # noqa: RUF012

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(text)
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":
                    child.type = "hardbreak"


def plain(text: str, style: str = "") -> list[Block]:
    return _blocks(text, lambda chunk: Text(chunk, style, tab_size=4))


def json(value: JsonValue) -> list[Block]:
    return _blocks(pretty(value), JSONHighlighter())


def data(value: JsonValue) -> list[Block]:
    """Pretty JSON if the value is a structure or spells one, else its text."""
    found = structure(value)
    return plain(as_text(value)) if found is None else json(found)


def prose(text: str) -> list[Block]:
    """A model's answer."""
    if len(text) > _LONGEST_MARKDOWN or structure(text) is not None:
        return data(text)
    return [block for section in _sections(text) for block in (BLANK, *_markdown(section))][1:]


def documents(found: list[tuple[str, str]]) -> list[Block]:
    """Each has a heading and its words."""
    return [block for title, words in found for block in (*plain(title, "muted"), *plain(words))]


def fields(pairs: Mapping[str, str | None]) -> Block:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="muted", no_wrap=True)
    table.add_column(overflow="fold")
    for name, value in pairs.items():
        if value:
            table.add_row(Text(printable(name)), Text(printable(value[:_LONGEST_FIELD])))
    return wrapped(table)


def guess_height(text: str) -> int:
    return 1 + text.count("\n") + len(text) // 100


def _markdown(text: str) -> list[Block]:
    if len(text) > _LONGEST_SECTION:
        return plain(text)
    return [Block(lambda canvas: _trimmed(canvas.lines(_Markdown(printable(text)))), guess_height(text), text)]


def _trimmed(lines: list[Line]) -> list[Line]:
    """Rich puts an empty line above a list or table, even at the start."""
    return lines[1:] if lines and not "".join(segment.text for segment in lines[0]).strip() else lines


def _sections(text: str) -> Iterator[str]:
    """Cut between paragraphs, where Markdown reads the same apart as together."""
    start, fence = 0, ""
    for found in _FENCE_OR_BREAK.finditer(text):
        if mark := found["fence"]:
            fence = "" if fence and mark.startswith(fence) else fence or mark
        elif not fence and found.start() - start > _CHUNK // 2:
            yield text[start : found.start()]
            start = found.end()
    yield text[start:]


def _blocks(text: str, styled: Callable[[str], RenderableType]) -> list[Block]:
    def block(chunk: str) -> Block:
        return Block(lambda canvas: canvas.lines(styled(printable(chunk))), guess_height(chunk), chunk)

    return list(map(block, _chunks(text.replace("\r\n", "\n"))))


def _chunks(text: str) -> Iterator[str]:
    start = 0
    while start < len(text):
        piece = text[start : start + _CHUNK]
        if piece.count("\n") > _CHUNK_LINES:
            end = len("\n".join(piece.split("\n", _CHUNK_LINES)[:-1]))
        elif start + _CHUNK >= len(text):
            end = len(piece)
        elif (end := piece.rfind("\n")) < 0 and (end := piece.rfind(" ")) < 0:
            yield piece
            start += _CHUNK
            continue
        yield piece[:end]
        start += end + 1
