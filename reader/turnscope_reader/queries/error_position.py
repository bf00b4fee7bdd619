"""Finds the part of a query that an error message is about."""

import re

_POINTER = re.compile(r"^LINE (\d+): (.*)\n( *)\^", re.MULTILINE)
_NAMED = re.compile(r"""with name "?([\w.]+)"? does not exist|"([^"\n]+)"|'([\w.]+)\(|function (\w+) is not""")


def error_offsets(query: str, message: str) -> tuple[int, int] | None:
    """Offsets into the query. DuckDB points at a syntax error; otherwise the first name that it quotes is sought."""
    if pointer := _POINTER.search(message):
        lines = query.split("\n")
        number, excerpt = int(pointer[1]), pointer[2]
        column = len(pointer[3]) - len(f"LINE {number}: ") - 3 * excerpt.startswith("...")
        excerpt = excerpt.removeprefix("...").removesuffix("...")
        if number <= len(lines) and (shift := lines[number - 1].find(excerpt)) >= 0 and excerpt[:column].isascii():
            start = sum(len(line) + 1 for line in lines[: number - 1]) + shift + column
            word = re.match(r"\w+|\S", query[start:])
            return start, start + (word.end() if word else 0)
    for named in _NAMED.finditer(message.partition("\n")[0]):
        name = re.escape(next(filter(None, named.groups())))
        if found := re.search(rf"(?<!\w){name}(?!\w)", query, re.IGNORECASE):
            return found.span()
    return None
