"""A mark, and changes to one."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from turnscope_schemas.errors import InvalidInputError

Label = Literal["good", "bad"]


@dataclass(frozen=True)
class Mark:
    """One with nothing in it is no mark."""

    label: str | None = None
    note: str | None = None
    tags: tuple[str, ...] = ()
    expected: str | None = None
    """The answer that should have been given."""

    def __bool__(self) -> bool:
        return bool(self.label or self.note or self.tags or self.expected)


Change = Callable[[Mark], Mark]


def change(
    label: Label | None = None,
    note: str | None = None,
    tags: Iterable[str] = (),
    expected: str | None = None,
    clear: bool = False,
) -> Change:
    """What is None stays, blank text removes, and tags are added. With `clear`, it starts from no mark."""
    if label not in (None, *get_args(Label)):
        raise InvalidInputError(f"a mark is good or bad, not {label}")
    added = [tags] if isinstance(tags, str) else list(tags)
    texts = {"label": label, "note": note, "expected": expected}
    given = {name: text.strip() or None for name, text in texts.items() if text is not None}

    def apply(mark: Mark) -> Mark:
        mark = Mark() if clear else mark
        return replace(mark, tags=split_tags(*mark.tags, *added), **given)

    return apply


def split_tags(*texts: str) -> tuple[str, ...]:
    """Commas separate tags. Filters ignore case, so a tag is kept once, as it was first spelled."""
    tags: dict[str, str] = {}
    for tag in ",".join(texts).split(","):
        if tag := " ".join(tag.split()):
            tags.setdefault(tag.casefold(), tag)
    return tuple(tags.values())
