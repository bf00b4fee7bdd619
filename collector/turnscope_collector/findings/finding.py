"""What a rule reports, and the words that all rules use."""

from msgspec import Struct

_LONGEST_QUOTE = 80
_LONGEST_NAME = 60


class Finding(Struct, kw_only=True, gc=False):
    kind: str
    cause: str | None = None
    span_id: str
    summary: str
    """The cause in a few words, which are the same each time that it strikes."""
    message: str | None
    """One sentence with the evidence. None if this only adds to the tokens and cost of its `subject`."""
    subject: str | None = None
    """Tells a fault that lasts. A conversation's reports of one kind and subject make one finding, at the first."""
    tokens: int | None = None
    cost_usd: float | None = None


def quoted(text: str) -> str:
    return f"“{_shortened(text, _LONGEST_QUOTE)}”"


def tool_named(name: str | None) -> str:
    return _shortened(name or "a tool", _LONGEST_NAME)


def who(agent_name: str | None) -> str:
    return _shortened(agent_name or "the agent", _LONGEST_NAME)


def whose(agent_name: str | None) -> str:
    name = who(agent_name)
    return f"{name}'" if name.endswith("s") else f"{name}'s"


def _shortened(text: str, most: int) -> str:
    start = text[:most].replace("\n", "\\n")
    return f"{start}…" if len(text) > most else start
