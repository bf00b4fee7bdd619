"""A turn as a tree of its steps, without the plain spans between them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct, field

from turnscope_collector.normalised.step import Kind, Step

RUNS = (Kind.AGENT, Kind.WRAPPER)
RETRIEVALS = (Kind.EMBEDDING, Kind.RETRIEVAL)
# Each span copies what it inherits, so with no limit a long chain of spans would take quadratic time.
_MAX_INHERITED_ATTRIBUTES = 256


class Node(Struct, gc=False, eq=False):
    step: Step
    children: list["Node"] = field(default_factory=list)
    is_missing: bool = False
    """Stands for an agent run whose span has not arrived."""
    attempts: tuple[Step, ...] = ()
    """Tries that failed inside this call, and may have been billed on their own."""

    def walk(self) -> Iterator[tuple["Node", "Node"]]:
        """Each node beneath this one, after its parent and with it."""
        pending = [self]
        while pending:
            parent = pending.pop()
            for child in parent.children:
                yield parent, child
                if child.children:
                    pending.append(child)


class Above(NamedTuple):
    """What the spans from the root down to some span say. The outermost id wins."""

    chosen_conversation_id: str | None = None
    conversation_id: str | None = None
    session_id: str | None = None
    conversation_name: str | None = None
    attributes: dict[str, Any] = {}  # noqa: RUF012

    def down_to(self, step: Step) -> "Above":
        inherited = self.attributes
        if len(inherited) > _MAX_INHERITED_ATTRIBUTES:
            inherited = dict(islice(inherited.items(), _MAX_INHERITED_ATTRIBUTES))
        return Above(
            self.chosen_conversation_id or step.chosen_conversation_id,
            self.conversation_id or step.conversation_id,
            self.session_id or step.session_id,
            self.conversation_name or step.conversation_name,
            inherited | step.attributes if step.attributes else inherited,
        )

    @property
    def stated_id(self) -> str | None:
        return self.chosen_conversation_id or self.conversation_id or self.session_id


class Tree(Struct, gc=False, eq=False):
    """One turn. Its root is an agent, a wrapper, a missing agent, or a step that has no agent above it."""

    root: Node
    above: Above
    inside: list[Step] = field(default_factory=list)
    """Every span beneath the root, plain ones too."""

    def nodes(self) -> list[Node]:
        return [self.root, *[node for _, node in self.root.walk()]]

    def adopt(self, other: "Tree", parent: Node) -> None:
        parent.children.append(other.root)
        self.inside += [other.root.step, *other.inside]
