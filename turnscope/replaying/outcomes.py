"""What came of a replay."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from pydantic import JsonValue
from pydantic_core import to_json

from turnscope_schemas.records import Turn
from turnscope_schemas.text import printable

Outcome = Literal["same", "changed", "diverged", "failed"]


class DivergedError(Exception):
    """The run asked for something that the recording does not hold."""


class RecordedError(Exception):
    """Stands for an exception that a tool or a model raised in the recording."""


class OverBudgetError(Exception):
    pass


class ToolRequest(NamedTuple):
    name: str
    arguments: JsonValue


class Verdict(NamedTuple):
    name: str
    value: bool | float | str | None
    """A bool is a pass or a fail. None if the check itself raised."""
    comment: str | None = None


@dataclass
class Run:
    """One trial of one recorded turn."""

    name: str
    trial: int
    recorded: Turn
    expected_output: str | None
    conversation_id: str
    outcome: Outcome = "failed"
    output: Any = None
    answer: str | None = None
    """The output as text; JSON if it is structured."""
    tool_calls: list[ToolRequest] | None = None
    """What the agent's own model asked for. None if that is not known, as with a plain function."""
    error: str | None = None
    verdicts: list[Verdict] = field(default_factory=list)

    @property
    def faults(self) -> list[str]:
        """Why it should fail a test. A recorded failure that happened again as it did before is no fault."""
        failed = [each for each in self.verdicts if each.value is False or each.value is None]
        return [f"{self.outcome}: {self.error}"] * (self.outcome in ("diverged", "failed")) + [
            f"failed the check {each.name}{f': {each.comment}' if each.comment else ''}" for each in failed
        ]


@dataclass
class Replay:
    name: str
    experiment_id: str
    runs: list[Run] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    """A sentence for each turn that could not be replayed."""
    stopped: str | None = None
    """Why it ended before every turn had run."""

    def assert_ok(self) -> None:
        """Raises an `AssertionError` unless every turn ran, none diverged or raised, and no check failed."""
        __tracebackhide__ = True
        faults = [f"{run.name} {fault}" for run in self.runs for fault in run.faults]
        if faults := [*faults, *self.left_out, *filter(None, [self.stopped])]:
            raise AssertionError(printable("\n\n".join(faults)))


def answer_of(output: Any) -> str | None:
    if output is None or isinstance(output, str):
        return output
    return to_json(output, fallback=str, bytes_mode="base64").decode()
