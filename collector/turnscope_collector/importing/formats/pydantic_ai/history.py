"""A Pydantic AI message history, and the runs that it is made of."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any, Literal

import msgspec
from msgspec import Struct, field
from msgspec.structs import replace
from xxhash import xxh3_128

from turnscope_collector import jsontext
from turnscope_schemas.errors import InvalidInputError

PROMPT = "user-prompt"
_ANSWERS = ("tool-return", "retry-prompt")


class Retry(Struct):
    cause: str | None = None
    attempt: int | None = None
    max_retries: int | None = None


class Part(Struct):
    part_kind: str
    content: Any = None
    timestamp: datetime | None = None
    tool_name: str | None = None
    tool_call_id: str | None = None
    tool_kind: Any = None
    args: Any = None
    outcome: str | None = None
    retry: Retry | None = None
    transcript: str | None = None

    @property
    def is_result(self) -> bool:
        return self.part_kind in _ANSWERS and self.tool_name is not None


class Message(Struct):
    kind: Literal["request", "response"]
    parts: list[Part]
    timestamp: datetime | None = None
    request_timestamp: datetime | None = None
    run_id: str | None = None
    conversation_id: str | None = None
    instructions: str | None = None
    usage: dict[str, Any] | None = None
    model_name: str | None = None
    provider_name: str | None = None
    provider_response_id: str | None = None
    finish_reason: str | None = None
    state: str | None = None

    @property
    def has_prompt(self) -> bool:
        return any(part.part_kind == PROMPT for part in self.parts)


class Run(Struct):
    run_id: str
    start: int
    end: int
    """Its messages are `messages[start:end]`."""
    conversation_id: str = ""


class History(Struct):
    messages: list[Message] = field(default_factory=list)
    runs: list[Run] = field(default_factory=list)


def read_history(document: Any) -> History:
    try:
        given = msgspec.convert(document, list[Message], strict=False)
    except (msgspec.ValidationError, RecursionError) as error:
        raise InvalidInputError(f"this is not a Pydantic AI message history: {error}") from None
    history = History(list(_separated(given)))
    _find_runs(history)
    if not history.runs:
        raise InvalidInputError("this message history has no turn: it holds neither a run id nor a user prompt")
    conversation_id = xxh3_128(f"conversation {history.runs[0].run_id}".encode()).hexdigest()
    conversation_id = next((each.conversation_id for each in given if each.conversation_id), conversation_id)
    for run in history.runs:
        stated = (message.conversation_id for message in history.messages[run.start : run.end])
        run.conversation_id = conversation_id = next(filter(None, stated), conversation_id)
    return history


def _separated(messages: Sequence[Message]) -> Iterator[Message]:
    """Pydantic AI merges requests that follow each other, and the result has no run id. This takes them apart."""
    for message, following in zip(messages, [*messages[1:], None], strict=True):
        if message.run_id or not message.has_prompt:
            yield message
            continue
        run_id = following.run_id if following and following.kind == "response" else None
        kinds = [part.part_kind for part in message.parts]
        prompts = [index for index, kind in enumerate(kinds) if kind == PROMPT]
        # Ahead of a run's own prompt there may be a summary, or the prompt of a run that failed.
        cut = prompts[-1] if run_id else prompts[0]
        while cut and kinds[cut - 1] == "system-prompt":
            cut -= 1
        if cut:
            yield Message("request", message.parts[:cut])
        yield replace(message, parts=message.parts[cut:], run_id=run_id)


def _find_runs(history: History) -> None:
    messages, runs = history.messages, history.runs
    has_ids = any(message.run_id for message in messages)
    # An id that is made up depends only on what went before, so it stays the same as the history grows.
    so_far = xxh3_128()
    for index, message in enumerate(messages):
        for part in message.parts:
            so_far.update(jsontext.encode([part.part_kind, part.content, part.args, part.timestamp]))
        run_id = message.run_id
        if not run_id and message.has_prompt:
            is_answered = index + 1 < len(messages) and messages[index + 1].kind == "response"
            if has_ids and not (runs and is_answered):
                continue
            run_id = so_far.hexdigest()
        if run_id and not (runs and runs[-1].run_id == run_id):
            runs.append(Run(run_id, index, index + 1))
        elif runs and (run_id or runs[-1].end == index):
            runs[-1].end = index + 1
