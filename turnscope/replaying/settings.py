"""The choices of a replay, checked in one place for the command and the function."""

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypedDict

from turnscope_schemas.errors import InvalidInputError


class Options(TypedDict, total=False):
    model: Literal["live", "recorded"]
    tools: Literal["recorded", "live"]
    live_tools: Collection[str]
    deps: Callable[..., Any] | None
    checks: Sequence[Any]
    ignore: Sequence[str]
    name: str | None
    repeat: int
    concurrency: int
    timeout: float
    budget: float | None


@dataclass(frozen=True)
class Settings:
    model: Literal["live", "recorded"] = "live"
    tools: Literal["recorded", "live"] = "recorded"
    live_tools: Collection[str] = ()
    deps: Callable[..., Any] | None = None
    checks: Sequence[Any] = ()
    ignore: Sequence[str] = ()
    name: str | None = None
    repeat: int = 1
    concurrency: int = 4
    timeout: float = 300
    budget: float | None = None

    def __post_init__(self) -> None:
        for name in ("model", "tools"):
            if (choice := getattr(self, name)) not in ("live", "recorded"):
                raise InvalidInputError(f"{name} is live or recorded, not {choice}")
        for name in ("live_tools", "checks", "ignore"):
            if isinstance(given := getattr(self, name), str) or not isinstance(given, Collection):
                raise InvalidInputError(f"{name} is a list")
        for name in ("repeat", "concurrency", "timeout", "budget"):
            if (number := getattr(self, name)) is not None and not number > 0:
                raise InvalidInputError(f"{name} must be above 0")
        if self.deps is not None and not callable(self.deps):
            raise InvalidInputError(f"deps is a function that makes the dependencies, not a {type(self.deps).__name__}")
        self.without_ignored("")

    def is_live(self, tool_name: str) -> bool:
        return self.tools == "live" or tool_name in self.live_tools

    def without_ignored(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub("…", text)
        return text

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        try:
            return list(map(re.compile, self.ignore))
        except re.error as error:
            raise InvalidInputError(
                f"cannot ignore {error.pattern!r}, which is no regular expression: {error}"
            ) from None
