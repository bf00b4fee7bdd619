"""A transcript in Markdown. What was said keeps its formatting, but can neither load anything nor leave its quote."""

import re

from markdown_it import MarkdownIt

from turnscope_reader.exports.outline import Passage, outline, title
from turnscope_reader.transcript.load import Transcript
from turnscope_schemas.text import one_line, printable

_PARSER = MarkdownIt("commonmark").enable("table").disable("reference")
_SYNTAX = re.compile(r"[\\|`*\[\]<>&~#]|(?<!\w)_|_(?!\w)")
_MAY_BE_LIVE = re.compile(r"<|!\[|\][(:]")
# An image or link that this parser left as text, and that another might not.
_UNPARSED = re.compile(r"!\[|\][(:]")
_LONGEST_PARSED = 100_000
_DEEPEST = 8


def as_markdown(transcript: Transcript) -> str:
    passages = [title(transcript.conversation), *outline(transcript)]
    return "\n".join(_quoted(_passage(passage), min(passage.depth, _DEEPEST)) for passage in passages)


def _passage(passage: Passage) -> str:
    label, remark = (_SYNTAX.sub(r"\\\g<0>", one_line(text)) for text in (passage.label, passage.remark))
    if passage.kind in ("title", "turn"):
        return f"{'#' if passage.kind == 'title' else '##'} {label}\n\n{remark}\n"
    heading = f"**{label}** · {remark}\n" if remark else f"**{label}**\n"
    if not (body := printable("\n".join(filter(None, passage.bodies))).strip("\n")):
        return heading
    quoted = _quoted(f"{body}\n", 1)
    if passage.kind == "folded":
        return f"<details><summary>{label} · {remark}</summary>\n\n{_fenced(body)}\n</details>\n"
    return (
        f"{heading}\n{_fenced(body, passage.language) if passage.kind == 'data' or _is_live(quoted, body) else quoted}"
    )


def _is_live(quoted: str, body: str) -> bool:
    """Whether a page would take some of it for HTML, an image or a script."""
    if not _MAY_BE_LIVE.search(body):
        return False
    return len(body) > _LONGEST_PARSED or any(
        token.type in ("html_block", "html_inline", "image")
        or (token.type == "text" and _UNPARSED.search(token.content))
        for block in _PARSER.parse(quoted)
        for token in (block, *(block.children or ()))
    )


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}\n"


def _quoted(text: str, depth: int) -> str:
    return "".join(f"{'> ' * depth}{line}\n" for line in text.split("\n")[:-1])
