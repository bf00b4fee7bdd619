"""The privacy options, as one value. Light to import, because the command line builds it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from turnscope_schemas.errors import InvalidInputError

if TYPE_CHECKING:
    from turnscope_collector.decode.records import Batch
    from turnscope_collector.privacy.masking import Masker
    from turnscope_collector.store.rules import Rules

Scrub = Callable[["Batch"], "Batch"]


@dataclass(frozen=True, repr=False)
class Privacy:
    """It has no `repr`, because a pattern may be the secret itself."""

    redact: Sequence[str] = ()
    redact_secrets: bool = False
    no_content: bool = False

    def __post_init__(self) -> None:
        for number, pattern in enumerate(self.redact, 1):
            _check_pattern(number, pattern)

    @property
    def is_set(self) -> bool:
        return bool(self.redact or self.redact_secrets or self.no_content)

    def masker(self) -> "Masker | None":
        """Masks texts and JSON values. None if there is nothing to redact."""
        from turnscope_collector.privacy.credentials import SECRETS
        from turnscope_collector.privacy.masking import Masker

        patterns = [*map(re.compile, self.redact), *(SECRETS if self.redact_secrets else ())]
        return Masker(patterns) if patterns else None

    def scrub(self, conversation_attribute: str | None = None) -> Scrub | None:
        """Applies the options to spans and log records. None if no option is set."""
        if not self.is_set:
            return None
        from turnscope_collector.privacy.redaction import Redaction
        from turnscope_collector.privacy.structure import StructureOnly

        steps: list[Scrub] = [StructureOnly(conversation_attribute)] if self.no_content else []
        if masker := self.masker():
            steps.append(Redaction(masker))
        return partial(_apply_all, steps)

    def added_to(self, rules: "Rules") -> "Rules":
        """Give it an open store's rules, which hold the conversation attribute that the database remembers."""
        return rules._replace(scrub=self.scrub(rules.conversation_attribute))


NO_PRIVACY = Privacy()


def _apply_all(steps: list[Scrub], batch: "Batch") -> "Batch":
    for step in steps:
        batch = step(batch)
    return batch


def _check_pattern(number: int, pattern: str) -> None:
    if not pattern:
        raise InvalidInputError(f"--redact pattern {number} is empty")
    try:
        re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidInputError(f"--redact pattern {number} is not a regular expression: {error}") from None
