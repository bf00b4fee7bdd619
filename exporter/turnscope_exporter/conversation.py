"""A conversation, for agents that use no framework."""

import uuid
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, ConfigDict, Field

from turnscope_exporter.agents import Turn
from turnscope_exporter.messages import Message
from turnscope_exporter.scopes import Scope, open_scopes

INHERITED_FIELDS = ("agent_name", "model", "agent_id", "agent_description", "agent_version")


class Conversation(BaseModel):
    """Gives its turns one id, and defaults for their blank fields. It makes no span itself."""

    model_config = ConfigDict(protected_namespaces=())
    __slots__ = ("_scopes", "_turn")
    if TYPE_CHECKING:
        _turn: Turn | None
        _scopes: tuple[Scope, ...]

    conversation_id: str = ""
    """Generated if blank. Give the same one again to continue a conversation, in any process."""
    conversation_name: str = ""
    agent_name: str = ""
    model: str = ""
    agent_id: str = ""
    agent_description: str = ""
    agent_version: str = ""
    include_content: bool = True
    continue_parent_trace: bool = False
    """Whether a turn nests under the application's current span. Otherwise each starts a trace."""
    attributes: dict[str, Any] = Field(default_factory=dict)
    """Put on every span."""

    def __new__(cls, *arguments: Any, **fields: Any) -> Self:
        # Slots that are set here are not copied with the model, so a copy has no open turn.
        conversation = object.__new__(cls)
        object.__setattr__(conversation, "_turn", None)
        object.__setattr__(conversation, "_scopes", ())
        return conversation

    def model_post_init(self, context: Any, /) -> None:
        self.conversation_id = self.conversation_id or str(uuid.uuid4())

    def start_turn(
        self,
        *,
        user_message: str = "",
        model: str = "",
        agent_name: str = "",
        agent_id: str = "",
        agent_description: str = "",
        agent_version: str = "",
        system_instructions: list[str] | None = None,
    ) -> Turn:
        """End the open turn, if there is one, and start the next."""
        self._end_turn()
        turn = self._turn = Turn(
            messages=[Message.user(user_message)] if user_message else [],
            model=model or self.model,
            agent_name=agent_name or self.agent_name,
            agent_id=agent_id or self.agent_id,
            agent_description=agent_description or self.agent_description,
            agent_version=agent_version or self.agent_version,
            system_instructions=system_instructions or [],
            continue_parent_trace=self.continue_parent_trace,
        )
        return turn._place_in(self)._begin()

    def end(self) -> None:
        """End the open turn, and stop being the current conversation."""
        self._end_turn()
        scopes, self._scopes = self._scopes, ()
        for scope in reversed(scopes):
            scope.close()

    def __enter__(self) -> Self:
        innermost = next(iter(open_scopes()), None)
        if innermost not in self._scopes:
            self._scopes += (Scope(self),)
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        turn = self._turn
        if turn and isinstance(error, Exception) and not turn._has_outcome():
            turn.record_error(error)
        self.end()

    def _end_turn(self) -> None:
        if turn := self._turn:
            self._turn = None
            turn.end()
