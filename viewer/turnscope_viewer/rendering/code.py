"""Source code, in the colours of the theme."""

from rich.console import Console
from rich.syntax import ANSISyntaxTheme, Syntax
from rich.text import Text

_STYLES: dict[tuple[str, ...], str] = {
    ("Keyword",): "fork",
    ("Operator", "Word"): "fork",
    ("Name", "Builtin"): "tool",
    ("Name", "Class"): "model",
    ("Name", "Function"): "model",
    ("Name", "Tag"): "model",
    ("Literal", "String"): "success",
    ("Literal", "Number"): "warning",
    ("Comment",): "thought",
    ("Generic", "Inserted"): "success",
    ("Generic", "Deleted"): "error",
}


def highlighted(code: str, language: str, console: Console) -> Text:
    """A language that Pygments does not know is left plain."""
    theme = ANSISyntaxTheme({token: console.get_style(style) for token, style in _STYLES.items()})
    text = Syntax("", language, theme=theme, tab_size=0).highlight(code)
    return Text(text.plain, spans=text.spans, tab_size=4)[: len(code)]
