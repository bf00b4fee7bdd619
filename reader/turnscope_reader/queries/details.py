"""What a list shows beside the rows that are on screen."""

from collections import Counter
from collections.abc import Callable, Sequence, Set
from typing import NamedTuple, TypeVar

from turnscope_reader.queries.findings import FindingCounts, finding_counts
from turnscope_reader.queries.inventory import UNKNOWN, Inventory, take_inventory
from turnscope_reader.queries.listing import StepSummary, step_summaries
from turnscope_reader.queries.running import RunningStep, running_steps
from turnscope_reader.queries.scores import Result, score_results
from turnscope_schemas.reader import Reader

Found = TypeVar("Found")


class Details(NamedTuple):
    conversation_ids: Set[str]
    inventory: Inventory
    steps: dict[str, Sequence[StepSummary]]
    scores: dict[str, list[Result]]
    findings: FindingCounts
    running: list[RunningStep]


NO_DETAILS = Details(frozenset(), UNKNOWN, {}, {}, Counter(), [])


def load_details(reader: Reader, conversation_ids: Set[str], known: Details = NO_DETAILS) -> Details:
    """Asks only for the kinds that these conversations have, and that have changed since `known` was loaded."""
    now, before = take_inventory(reader, conversation_ids), known.inventory
    has_same_turns = now is not UNKNOWN and (conversation_ids, now.turns) == (known.conversation_ids, before.turns)

    def read(kind: str, load: Callable[[Reader, Set[str]], Found], earlier: Found, nothing: Found) -> Found:
        if not (checksum := getattr(now, kind)):
            return nothing
        return earlier if has_same_turns and checksum == getattr(before, kind) else load(reader, conversation_ids)

    return Details(
        conversation_ids,
        now,
        read("turns", step_summaries, known.steps, {}),
        read("scores", score_results, known.scores, {}),
        read("findings", finding_counts, known.findings, Counter()),
        read("running_steps", running_steps, known.running, []),
    )
