"""Reads what Python's `repr` and `str` print for lists, dicts and objects, and LangChain4j's `toString` for messages.

The text is parsed, and never run.
"""

import ast
import json
import re
import warnings
from typing import Any

from turnscope_collector import jsontext

CLASS = "__class__"
"""Holds the name of the class, in the dict that an object becomes."""

_FILE = "<repr>"
_OPENING = re.compile(r"\[*[{(]?['\"]|\[*[A-Z]\w*\(\s*\w+=|(?P<fields>[a-z_]+=['\"\[<A-Z])")
# A string comes first, so that nothing inside one is taken for the rest.
_NOT_PYTHON = re.compile(
    r"""(?P<string>'(?:[^'\\]++|\\.)*+'?|"(?:[^"\\]++|\\.)*+"?)"""
    r"""|<[\w.]+: (?P<enum>'[^']*'|\d+)>|(?P<opaque><(?:[^<>]++|<\w+>)*+>)|(?<=[^,\s]) (?=\w+=)"""
)

_JAVA_OPENING = re.compile(r"\[?[A-Z]\w*Message \{ \w+ = ")
# Java escapes nothing, so a string ends only where the next field or the object's end follows.
_JAVA = re.compile(
    r""""(?P<string>.*?)(?:"(?= \}| \w+ = )|\Z)|(?P<open> \{ )|(?P<close> \})|(?P<field> (?=\w+ = ))|\bnull\b""",
    re.DOTALL,
)

# The parser would print a warning for each odd escape in a sender's text.
warnings.filterwarnings("ignore", module=_FILE)


def structured(text: str) -> Any:
    """The list or dict that the text spells, else the text."""
    if _JAVA_OPENING.match(text):
        source = _JAVA.sub(_java_as_python, text)
    elif (opening := _OPENING.match(text)) and text[0] not in "'\"":
        source = _NOT_PYTHON.sub(_as_python, text)
        # Pydantic's `str` lists an object's fields with nothing round them.
        source = f"_({source})" if opening["fields"] else source
    else:
        return text
    try:
        tree = ast.parse(source, _FILE, "eval")
        value = jsontext.loads(json.dumps(_value(tree.body)))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return text
    return value if type(value) in (list, dict) else text


def is_repr(text: str) -> bool:
    return text[:1] not in "'\"" and bool(_OPENING.match(text))


def _as_python(found: re.Match[str]) -> str:
    return found["string"] or found["enum"] or ("None" if found["opaque"] else ", ")


def _java_as_python(found: re.Match[str]) -> str:
    if found.lastgroup == "string":
        return repr(found["string"])
    return {"open": "(", "close": ")", "field": ", "}.get(found.lastgroup or "", "None")


def _value(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.List(items) | ast.Tuple(items) | ast.Set(items):
            return [_value(item) for item in items]
        case ast.Dict(keys, values):
            return {str(_value(key)): _value(value) for key, value in zip(keys, values, strict=True)}
        case ast.Call(ast.Name(name), [], fields):
            return {CLASS: name} | {str(field.arg).lstrip("_"): _value(field.value) for field in fields}
        case ast.UnaryOp(ast.USub(), ast.Constant(value=int() | float() as number)):
            return -number
    return node and ast.unparse(node)
