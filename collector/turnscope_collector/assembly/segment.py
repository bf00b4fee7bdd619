"""What assembly produces."""

from typing import Any

from msgspec import Struct

from turnscope_collector.normalised.message import Message
from turnscope_collector.normalised.step import NO_USAGE, Step, Usage


class Place(Struct, frozen=True, gc=False):
    """The run that a message or step belongs to."""

    depth: int
    agent_name: str | None
    run_span_id: str | None


class PlacedMessage(Struct, gc=False):
    message: Message
    place: Place
    span_id: str


class PlacedStep(Struct, gc=False):
    step: Step
    place: Place
    message_position: int
    """The position of the message that follows it, counting from 1."""
    cause_span_id: str | None = None
    usage: Usage = NO_USAGE
    instructions: Message | None = None


class Segment(Struct, kw_only=True, gc=False):
    """One trace's share of a turn, which is nearly always the whole turn."""

    turn_id: str
    turn_digest: int
    span_id: str
    start_ns: int
    end_ns: int
    status: str
    error: str | None
    conversation_id: str | None
    conversation_name: str | None
    agent_name: str | None
    model: str | None
    service_name: str | None
    producer: str | None
    is_imported: bool
    has_run: bool
    """An agent or a wrapper holds its steps."""
    is_copy: bool = False
    """Another trace has a better record of the same turn."""
    hints: list[str]
    attributes: dict[str, Any]
    resource: dict[str, Any]
    user_text: str | None
    assistant_text: str | None
    usage: Usage
    error_count: int
    unpriced_call_count: int
    messages: list[PlacedMessage]
    steps: list[PlacedStep]
    history_length: int
    offers: list[int]
    """Keys by which a later turn can recognise this one as the turn it continues."""
    seeks: list[int]
    """Keys of the turns that this one might continue, best first."""
    purpose: str | None = None
    """`evaluation` or `background`, if it is not the application's own work."""
    experiment_id: str | None = None
    case_name: str | None = None
    forked_from: str | None = None
    forked_at_turn_id: str | None = None
    """A replay says where it forks. For any other turn, linking finds out."""
