"""Masks what patterns match in a text, however deep in JSON it is escaped, and leaves that JSON valid."""

import re
from collections.abc import Sequence

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext

MASK = "[REDACTED]"

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SCALAR = rf"{_STRING}|-?\d[\d.eE+-]*+"
# A string or a number, and if that is a key, the string or number that follows it.
_MEMBER = re.compile(rf"({_SCALAR})(?:(\s*+:\s*+)({_SCALAR}))?", re.DOTALL)
# What a JSON string could hold. It may be the last piece of a text that was cut off.
_RUN = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})++')
_OPENING = re.compile(r'\s*+[\[{"]')

_DEEPEST_ESCAPING = 12
_MOST_REMEMBERED = 100_000


class Masker:
    def __init__(self, patterns: Sequence[re.Pattern[str]]) -> None:
        self._patterns = patterns
        # Each call replays the messages of the one before, and few hold anything to mask.
        self._clean: set[int] = set()

    def __reduce__(self) -> tuple[object, ...]:
        return Masker, (self._patterns,)

    def masked(self, text: str, depth: int = 0) -> str:
        if (digest := xxh3_64_intdigest(text.encode())) in self._clean:
            return text
        if depth > _DEEPEST_ESCAPING:
            return MASK
        if not _OPENING.match(text):
            result = self._prose(text, depth)
        elif (items := jsontext.split(text)) and items.separator:
            pieces = [self._item(*item, depth) for item in zip(items.texts, items.digests, strict=True)]
            result = (b"[%b]" % items.separator.join(pieces)).decode()
        else:
            result = self._json(text, depth) if _is_json(text) else self._prose(text, depth)
        if result == text:
            self._remember(digest)
        return result

    def _item(self, text: Raw, digest: int, depth: int) -> Raw | bytes:
        if digest in self._clean:
            return text
        if (result := self._json(str(text, "utf-8"), depth).encode()) == bytes(text):
            self._remember(digest)
        return result

    def _remember(self, digest: int) -> None:
        if len(self._clean) >= _MOST_REMEMBERED:
            self._clean.clear()
        self._clean.add(digest)

    def _json(self, text: str, depth: int) -> str:
        def member(match: re.Match[str]) -> str:
            first, colon, second = match.groups()
            if not second:
                return self._scalar(first, depth)
            key, value = self._scalar(first, depth), self._scalar(second, depth)
            # A pattern such as `"password": *"[^"]*"` matches neither of them alone.
            whole, inside = first + colon + second, len(first) + len(colon)
            if value == second and any(start < len(first) and end > inside for start, end in self._matches(whole)):
                value = f'"{MASK}"'
            return key + colon + value

        return _MEMBER.sub(member, text)

    def _scalar(self, spelled: str, depth: int) -> str:
        text = spelled if spelled[0] != '"' else jsontext.parse(spelled) if "\\" in spelled else spelled[1:-1]
        result = self.masked(text, depth + 1)
        return spelled if result == text else jsontext.dumps(result)

    def _prose(self, text: str, depth: int) -> str:
        """It may quote JSON, or be JSON that was cut off, so a match may show only once its escapes are read."""
        if "\\" in text:
            text = _RUN.sub(lambda run: self._scalar(f'"{run[0]}"', depth)[1:-1] if "\\" in run[0] else run[0], text)
        pieces, done = [], 0
        for start, end in sorted(self._matches(text)):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _matches(self, text: str) -> list[tuple[int, int]]:
        """A mask is not masked again."""
        found = (match for pattern in self._patterns for match in pattern.finditer(text) if match[0])
        return [match.span() for match in found if not _is_in_a_mask(text, *match.span())]


def _is_in_a_mask(text: str, start: int, end: int) -> bool:
    return MASK in text[max(end - len(MASK), 0) : start + len(MASK)]


def _is_json(text: str) -> bool:
    try:
        jsontext.parse(text)
    except ValueError:
        return False
    return True
