"""What was said and done in a turn, each thing once and in order."""

from collections import defaultdict

from turnscope_collector.assembly.segment import Place, PlacedMessage, PlacedStep
from turnscope_collector.normalised.message import ASSISTANT, USER, Message
from turnscope_collector.normalised.step import Kind, Step, Usage


class Dialogue:
    def __init__(self) -> None:
        self.messages: list[PlacedMessage] = []
        self.steps: list[PlacedStep] = []
        self.usages: list[Usage] = []
        self.embedding_usages: list[Usage] = []
        """These add to the turn's cost, and not to its tokens."""
        self.calls_elsewhere = 0
        """How many of its model calls count in another trace."""
        self.error_count = 0
        self.prompt: Message | None = None
        self.outermost_place: Place | None = None
        self.main_messages: list[Message] = []
        """What passed between the user and the agents that speak for the turn."""
        self.main_calls: list[Step] = []
        self.replies: dict[int, list[str]] = defaultdict(list)
        """The text of each assistant message, by depth."""

    def add_message(self, message: Message, place: Place, span_id: str, *, is_main: bool) -> None:
        self.messages.append(PlacedMessage(message, place, span_id))
        if message.role == ASSISTANT and message.text:
            self.replies[place.depth].append(message.text)
        if is_main:
            self.main_messages.append(message)
            if message.role == USER:
                self.prompt = self.prompt or message

    def add_step(self, step: Step, place: Place, cause_span_id: str | None = None) -> PlacedStep:
        self.steps.append(placed := PlacedStep(step, place, len(self.messages) + 1, cause_span_id))
        if step.error and step.kind is not Kind.AGENT:
            self.error_count += 1
        return placed
