"""One conversation id was used by different users, or in different environments."""

from collections.abc import Iterator, Sequence

from turnscope_collector.findings.conversations import Turn
from turnscope_collector.findings.finding import Finding, quoted

# What a user is called before logging in.
_NOBODY = ("", "anonymous", "guest", "unknown")


def find(turns: Sequence[Turn]) -> Iterator[tuple[Turn, Finding]]:
    named = [turn for turn in turns if turn.is_named]
    yield from _second("users", [(turn, user) for turn in named if (user := turn.user_id or "").lower() not in _NOBODY])
    yield from _second("environments", [(turn, turn.environment) for turn in named if turn.environment])


def _second(cause: str, labelled: Sequence[tuple[Turn, str]]) -> Iterator[tuple[Turn, Finding]]:
    for turn, label in labelled:
        first_turn, first = labelled[0]
        if label != first and turn.turn_digest != first_turn.turn_digest:
            finding = Finding(
                kind="shared_id",
                cause=cause,
                span_id=turn.span_id,
                summary=f"different {cause} shared a conversation id",
                message=f"Different {cause} used this conversation's id: first {quoted(first)}, here {quoted(label)}.",
            )
            yield turn, finding
            return
