"""How a command, a script, an edit and a file that was read look."""

from collections.abc import Iterator

from rich.text import Text

from turnscope_reader.formatting import plural
from turnscope_reader.terminal.canvas import Block, Canvas, Line, label, row
from turnscope_reader.terminal.glyphs import DIFF_STYLES
from turnscope_reader.transcript.code import Code, Command, Edit, FileRead, Script
from turnscope_schemas.text import printable
from turnscope_viewer.rendering import content
from turnscope_viewer.rendering.code import highlighted

_LINES_A_BLOCK = 100
_LONGEST_LINE = 2_000


def headline(name: str | None, code: Code) -> Text:
    match code:
        case Command():
            return Text.assemble(("$ ", "tool"), label(code.command))
        case Edit():
            paths = label(", ".join(file.path for file in code.files))
            counts = [(f" {sign}{lines}", DIFF_STYLES[sign]) for sign in "+-" if (lines := code.count(sign))]
            return Text.assemble(label(name, "tool"), " ", paths, " ", *counts)
        case Script():
            return Text.assemble(label(name, "tool"), " ", label(code.source, "faint"))
    size = plural(code.content.count("\n") + bool(code.content), "line")
    return Text.assemble(label(name, "tool"), " ", label(code.path), (f"  {size}", "muted"))


def body(code: Code, *, with_command: bool = False) -> Iterator[Block]:
    """Lazy, so that a few lines of a large file cost little."""
    match code:
        case Command():
            yield from content.plain(f"$ {code.command}", "tool") if with_command else ()
            yield from content.plain(code.output, "muted")
        case Edit():
            for file in code.files:
                if len(code.files) > 1:
                    yield row(label(file.path, "heading"))
                for start in range(0, len(file.lines), _LINES_A_BLOCK):
                    lines = file.lines[start : start + _LINES_A_BLOCK]
                    yield _block([Text(_shown(str(line)), DIFF_STYLES[line.mark], tab_size=4) for line in lines])
        case FileRead():
            yield from _source(code.content, code.language, code.first_line)
        case Script():
            yield from _source(code.source, "js", 1)
            yield from content.data(code.output)


def _source(text: str, language: str, first_line: int) -> Iterator[Block]:
    lines = text.split("\n")
    width = len(str(first_line + len(lines) - 1))
    for start in range(0, len(lines), _LINES_A_BLOCK):
        yield _numbered(lines[start : start + _LINES_A_BLOCK], language, first_line + start, width)


def _shown(line: str) -> str:
    return printable(line[:_LONGEST_LINE].rstrip("\r")) + "…" * (len(line) > _LONGEST_LINE)


def _block(lines: list[Text]) -> Block:
    text = Text("\n").join(lines)
    return Block(lambda canvas: canvas.lines(text), len(lines), text.plain)


def _numbered(source: list[str], language: str, first: int, width: int) -> Block:
    text = "\n".join(map(_shown, source))

    def draw(canvas: Canvas) -> list[Line]:
        drawn: list[Line] = []
        for number, line in enumerate(highlighted(text, language, canvas.console).split(allow_blank=True), first):
            wrapped = canvas._replace(width=max(canvas.width - width - 1, 8)).lines(line) or [[]]
            margins = [f"{number:>{width}} ", *[" " * (width + 1)] * (len(wrapped) - 1)]
            drawn += [
                canvas.segments(Text(margin, "faint")) + rest for margin, rest in zip(margins, wrapped, strict=True)
            ]
        return drawn

    return Block(draw, len(source), text)
