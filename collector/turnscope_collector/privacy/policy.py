"""Turns the privacy options into the store's `Rules.scrub`."""

import re
from collections.abc import Callable, Sequence
from functools import partial

from turnscope_collector.decode.records import Batch
from turnscope_collector.privacy.credentials import SECRETS
from turnscope_collector.privacy.masking import Masker
from turnscope_collector.privacy.redaction import Redaction
from turnscope_collector.privacy.structure import StructureOnly
from turnscope_collector.store.rules import Rules
from turnscope_schemas.errors import InvalidInputError

Scrub = Callable[[Batch], Batch]


class Privacy:
    def __init__(self, redact: Sequence[str] = (), redact_secrets: bool = False, no_content: bool = False) -> None:
        self._patterns = [_compiled(number, each) for number, each in enumerate(redact, 1)]
        self._patterns += SECRETS if redact_secrets else ()
        self._no_content = no_content

    def added_to(self, rules: Rules) -> Rules:
        """Give it an open store's rules, which hold the conversation attribute that the database remembers."""
        steps: list[Scrub] = [StructureOnly(rules.conversation_attribute)] if self._no_content else []
        if self._patterns:
            steps.append(Redaction(Masker(self._patterns)))
        return rules._replace(scrub=partial(_in_turn, steps)) if steps else rules


def _in_turn(steps: list[Scrub], batch: Batch) -> Batch:
    for step in steps:
        batch = step(batch)
    return batch


def _compiled(number: int, pattern: str) -> re.Pattern[str]:
    """The error does not repeat the pattern, which may be the secret itself."""
    if not pattern:
        raise InvalidInputError(f"--redact pattern {number} is empty")
    try:
        return re.compile(pattern)
    except (re.error, OverflowError, RecursionError) as error:
        raise InvalidInputError(f"--redact pattern {number} is not a regular expression: {error}") from None
