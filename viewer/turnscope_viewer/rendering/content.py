"""Text, Markdown and JSON of any size. Long content is cut into blocks, so that only what is in view is drawn."""

from collections.abc import Callable, Iterator, Mapping

from markdown_it import MarkdownIt
from pydantic import JsonValue
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.highlighter import JSONHighlighter
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from turnscope_schemas.text import printable
from turnscope_viewer.rendering.canvas import Block, wrapped
from turnscope_viewer.transcript.values import as_text, pretty, structure

NOT_RECORDED = Text("not recorded", "absent")

# Rich draws either of these in about 10 ms.
_CHUNK = 3_000
_CHUNK_LINES = 100
LONGEST_MARKDOWN = 20_000
_LONGEST_FACT = 2_000

# Rich would drop HTML tags and link definitions, which in a model's output are usually words that it meant.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable("reference")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        syntax = Syntax("", self.lexer_name, theme=self.theme)
        code = syntax.highlight(str(self.text).rstrip())
        code.rstrip()
        yield Padding(code, (0, 1), style="code")


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class _Markdown(Markdown):
    elements = {**Markdown.elements, "fence": _Code, "code_block": _Code, "heading_open": _Heading}  # noqa: RUF012

    def __init__(self, text: str) -> None:
        super().__init__("", code_theme="ansi_dark", hyperlinks=False)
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
    if len(text) > LONGEST_MARKDOWN or structure(text) is not None:
        return data(text)
    return [Block(lambda canvas: canvas.lines(_Markdown(printable(text))), guess_height(text), text)]


def facts(pairs: Mapping[str, str | None]) -> Block:
    table = Table.grid(padding=(0, 2))
    table.add_column(style="muted", no_wrap=True)
    table.add_column(overflow="fold")
    for name, fact in pairs.items():
        if fact:
            table.add_row(Text(printable(name)), Text(printable(fact[:_LONGEST_FACT])))
    return wrapped(table)


def guess_height(text: str) -> int:
    return 1 + text.count("\n") + len(text) // 100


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
