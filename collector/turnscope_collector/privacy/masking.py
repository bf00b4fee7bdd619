"""Masks what patterns match in a text, however deep in JSON it is escaped, and leaves that JSON valid."""

import re
from collections.abc import Sequence
from itertools import product

from msgspec import Raw
from xxhash import xxh3_64_intdigest

from turnscope_collector import jsontext

MASK = "[REDACTED]"

_STRING = r'"(?:[^"\\]++|\\.)*+"'
_SCALAR = rf"{_STRING}|-?\d[\d.eE+-]*+"
# A string or a number, and if that is a key, the string or number that follows it.
_PAIR = re.compile(rf"({_SCALAR})(?:(\s*+:\s*+)({_SCALAR}))?", re.DOTALL)
# Characters and escapes that are valid inside a JSON string, whether or not its closing quote follows.
_STRING_CONTENT = re.compile(r'(?:[^"\\\x00-\x1f]++|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})++')
_OPENING = re.compile(r'\s*+[\[{"]')

_MAX_ESCAPE_DEPTH = 12
_MAX_CACHED = 100_000
# Of a long value, a pair is tested with this many characters from each end.
_PAIR_CHARACTERS = 1000


class Masker:
    def __init__(self, patterns: Sequence[re.Pattern[str]]) -> None:
        self._patterns = patterns
        # Digests of texts with nothing to mask. Each LLM call repeats the messages of the one before.
        self._clean: set[int] = set()

    def __reduce__(self) -> tuple[object, ...]:
        return Masker, (self._patterns,)

    def masked(self, text: str, depth: int = 0) -> str:
        if (digest := xxh3_64_intdigest(text.encode())) in self._clean:
            return text
        if depth > _MAX_ESCAPE_DEPTH:
            return MASK
        if not _OPENING.match(text):
            result = self._prose(text, depth)
        elif (items := jsontext.split(text)) and items.separator:
            pieces = [self._item(*item, depth) for item in zip(items.texts, items.digests, strict=True)]
            result = (b"[%b]" % items.separator.join(pieces)).decode()
        else:
            result = self._json(text, depth) if _is_json(text) else self._prose(text, depth)
        if result == text:
            self._cache_as_clean(digest)
        return result

    def matches_pair(self, key: str, value: str | float) -> bool:
        """Whether a pattern such as `"password": *"[^"]*"`, which matches neither alone, matches the two together.

        They are spelled as JSON, with and without a space. A key such as `user.password` is a flattened map, so its
        last part is tried as well.
        """
        if isinstance(value, str) and len(value) > 2 * _PAIR_CHARACTERS:
            value = value[:_PAIR_CHARACTERS] + value[-_PAIR_CHARACTERS:]
        spelled = jsontext.dumps(value)
        # Seeded, so that it cannot equal the digest of a text.
        if (digest := xxh3_64_intdigest(f"{key}\0{spelled}".encode(), seed=1)) in self._clean:
            return False
        keys = map(jsontext.dumps, {key, key.rpartition(".")[2]})
        if any(self._matches_across(name, colon, spelled) for name, colon in product(keys, (": ", ":"))):
            return True
        self._cache_as_clean(digest)
        return False

    def _matches_across(self, key: str, colon: str, value: str) -> bool:
        """A pattern that also matches inside the value, such as `\\S+@\\S+`, masks only that part of it."""
        pair = key + colon + value
        for pattern in self._patterns:
            for match in pattern.finditer(pair):
                if match.start() < len(key) and match.end() > len(key + colon) and not pattern.search(value):
                    return True
        return False

    def _item(self, text: Raw, digest: int, depth: int) -> Raw | bytes:
        if digest in self._clean:
            return text
        if (result := self._json(str(text, "utf-8"), depth).encode()) == bytes(text):
            self._cache_as_clean(digest)
        return result

    def _cache_as_clean(self, digest: int) -> None:
        if len(self._clean) >= _MAX_CACHED:
            self._clean.clear()
        self._clean.add(digest)

    def _json(self, text: str, depth: int) -> str:
        def masked_pair(match: re.Match[str]) -> str:
            key, colon, value = match.groups()
            if not value:
                return self._scalar(key, depth)
            is_secret = self._matches_across(key, colon, value) or self.matches_pair(*map(jsontext.parse, (key, value)))
            return self._scalar(key, depth) + colon + (f'"{MASK}"' if is_secret else self._scalar(value, depth))

        return _PAIR.sub(masked_pair, text)

    def _scalar(self, spelled: str, depth: int) -> str:
        text = spelled if spelled[0] != '"' else jsontext.parse(spelled) if "\\" in spelled else spelled[1:-1]
        result = self.masked(text, depth + 1)
        return spelled if result == text else jsontext.dumps(result)

    def _prose(self, text: str, depth: int) -> str:
        """It may quote JSON, or be JSON that was cut off, so a match may show only once its escapes are read."""
        if "\\" in text:

            def masked_run(run: re.Match[str]) -> str:
                return self._scalar(f'"{run[0]}"', depth)[1:-1] if "\\" in run[0] else run[0]

            text = _STRING_CONTENT.sub(masked_run, text)
        pieces, done = [], 0
        for start, end in sorted(self._matches(text)):
            if start >= done:
                pieces += [text[done:start], MASK]
            done = max(done, end)
        return "".join([*pieces, text[done:]])

    def _matches(self, text: str) -> list[tuple[int, int]]:
        """Leaves out matches inside an earlier `[REDACTED]`."""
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
