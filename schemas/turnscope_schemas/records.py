"""One model for a row of each conversation view. `catalog` says what the fields mean."""

from datetime import datetime
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, JsonValue
from pydantic_core import from_json

from turnscope_schemas.parts import Outcome, Part

TurnStatus = Literal["ok", "error", "incomplete"]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True)
    json_columns: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def from_row(cls, row: dict[str, Any]) -> Self:
        """Build one from a row of its view, where JSON columns are text."""
        parsed = {name: from_json(row[name]) for name in cls.json_columns if row.get(name) is not None}
        return cls.model_validate(row | parsed)


class _Usage(Record):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None
    cost_usd: float | None


class _Totals(_Usage):
    llm_call_count: int
    tool_call_count: int
    error_count: int
    unpriced_call_count: int = 0
    purpose: str | None = None
    experiment_id: str | None = None
    case_name: str | None = None


class _Labelled(Record):
    user_id: str | None = None
    environment: str | None = None
    version: str | None = None
    project: str | None = None
    branch: str | None = None


class _InTurn(Record):
    conversation_id: str
    turn_id: str
    trace_id: str
    span_id: str


class _Timed(Record):
    started_at: datetime
    ended_at: datetime
    duration_ms: float | None


class _Placed(Record):
    depth: int
    agent_name: str | None
    run_span_id: str | None


class Conversation(_Labelled, _Totals):
    # The client sets it, for notebooks. Unlike a field, a slot is not compared, copied or pickled.
    __slots__ = ("_repr_html_",)

    conversation_id: str
    name: str | None
    agent_name: str | None
    service_name: str | None
    started_at: datetime
    ended_at: datetime
    active_ms: float | None
    turn_count: int
    last_status: TurnStatus
    first_user_text: str | None
    last_assistant_text: str | None
    forked_from: str | None
    forked_at_turn_id: str | None


class Turn(_Labelled, _Totals, _Timed, _InTurn):
    json_columns = ("attributes", "hints")

    turn_index: int
    agent_name: str | None
    model: str | None
    service_name: str | None
    producer: str | None
    status: TurnStatus
    error: str | None
    user_text: str | None
    assistant_text: str | None
    attributes: dict[str, JsonValue]
    hints: list[str] | None


class ContextMessage(_InTurn):
    json_columns = ("parts",)

    position: int
    role: str
    text: str | None
    reasoning: str | None
    parts: list[Part]


class Message(_Placed, ContextMessage):
    tool_requests: str | None = None


class Step(_Placed, _Timed, _InTurn):
    parent_span_id: str | None
    status: Literal["ok", "error"]
    error: str | None
    step_index: int
    message_position: int


class AgentRun(Step):
    caller_span_id: str | None
    agent_id: str | None
    agent_version: str | None


class LlmCall(_Usage, Step):
    json_columns = ("tool_definitions",)

    provider: str | None
    model: str | None
    response_id: str | None
    finish_reason: str | None
    purpose: str | None = None
    time_to_first_chunk_ms: float | None
    system_instructions: str | None
    tool_definitions: JsonValue
    context_length: int


class ToolCall(Step):
    json_columns = ("arguments",)

    llm_span_id: str | None
    tool_call_id: str | None
    tool_name: str | None
    arguments: JsonValue
    result: str | None
    outcome: Outcome | None


class Retrieval(Step):
    """A search for documents, or a call to an embedding model."""

    json_columns = ("documents",)

    kind: Literal["retrieval", "embedding"]
    query: str | None
    documents: list[dict[str, JsonValue]] | None
    document_count: int | None
    data_source: str | None
    provider: str | None
    model: str | None
    input_tokens: int | None
    cost_usd: float | None


class Score(Record):
    conversation_id: str | None
    turn_id: str | None
    trace_id: str | None
    span_id: str | None
    experiment_id: str | None
    case_name: str | None
    trial: int | None
    name: str
    value: float | None
    label: str | None
    passed: bool | None
    comment: str | None
    error: str | None
    source: Literal["telemetry", "mark"]
    scored_at: datetime
    judge_turn_id: str | None
    tags: list[str] = []
    expected_output: str | None = None


class Finding(_InTurn):
    kind: str
    cause: str | None
    summary: str
    message: str
    tokens: int | None
    cost_usd: float | None
