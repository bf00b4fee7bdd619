"""The things that a transcript is made of. Their text is as it arrived: pass it through `printable` to show it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from pydantic import JsonValue

from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.queries.running import RunningStep
from turnscope_reader.transcript.code import Code, code_of
from turnscope_reader.transcript.context import Change
from turnscope_reader.transcript.rows import SpanKey
from turnscope_reader.transcript.values import as_text
from turnscope_schemas.parts import MediaPart, Outcome
from turnscope_schemas.records import AgentRun, Conversation, Finding, LlmCall, Retrieval, Score, ToolCall, Turn


@dataclass(kw_only=True)
class Entry:
    turn: Turn
    key: str = ""
    """Names the entry within its transcript, and again when the conversation is loaded later."""
    depth: int = 0
    inside: tuple[str, ...] = ()
    """The keys of the sub-agents that hold it, outermost first."""
    span: SpanKey | None = None
    """The trace and span that it came from."""
    llm_call: LlmCall | None = None
    """The call that it is, that produced it, or that it was given to."""
    error: str | None = None
    omitted_bytes: int = 0
    preview_spans: frozenset[SpanKey] = frozenset()
    """The spans of which it holds only a preview. `load_whole` reads the rest."""

    def note_preview(self, spans: Iterable[SpanKey], omitted_bytes: int) -> None:
        """A tool's span and a message may each hold the same value, so the sizes are not added."""
        if omitted_bytes:
            self.preview_spans = self.preview_spans.union(spans)
            self.omitted_bytes = max(self.omitted_bytes, omitted_bytes)

    @property
    def text(self) -> str:
        """All its words: what is searched and copied."""
        return self.error or ""


@dataclass(kw_only=True)
class TurnStart(Entry):
    is_inherited: bool = False
    has_failed_check: bool = False
    running: RunningStep | None = None


@dataclass(kw_only=True)
class Words(Entry):
    content: str | None
    """None if the producer withheld it."""

    @property
    def text(self) -> str:
        return self.content or ""


@dataclass(kw_only=True)
class Said(Words):
    role: str
    agent_name: str | None = None
    is_cut: bool = False


@dataclass(kw_only=True)
class Thinking(Words):
    pass


@dataclass(kw_only=True)
class AddedContext(Words):
    """What the application told the model in mid-conversation, such as a reminder or a summary. It is shown folded."""


@dataclass(kw_only=True)
class Instructions(Words):
    """An agent's system instructions, where they first appear or differ from before. No content: they are gone."""

    previous: str | None = None


@dataclass(kw_only=True)
class Hint(Words):
    """What the producer left out, and the setting that brings it back."""


@dataclass(kw_only=True)
class Media(Entry):
    role: str
    part: MediaPart

    @property
    def text(self) -> str:
        return self.part.uri or self.part.file_id or ""


@dataclass(kw_only=True)
class ModelCall(Entry):
    call: LlmCall


@dataclass(kw_only=True)
class ToolUse(Entry):
    """A tool call with its result. `call` is None if the tool left no span."""

    name: str | None
    call_id: str | None
    arguments: JsonValue = None
    result: JsonValue = None
    is_answered: bool = False
    continues_later: bool = False
    """It ran, or was answered, in a later turn."""
    outcome: Outcome | None = None
    call: ToolCall | None = None
    running: RunningStep | None = None

    @cached_property
    def arguments_text(self) -> str:
        return as_text(self.arguments)

    @cached_property
    def code(self) -> Code | None:
        """Set if it ran a command, edited a file or read one."""
        return code_of(self.name, self.arguments, self.result, self.error, self.turn.project)

    @cached_property
    def result_text(self) -> str:
        return as_text(self.result)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [f"{self.name or ''}({self.arguments_text})", self.result_text, self.error]))


@dataclass(kw_only=True)
class Retrieved(Entry):
    """A search for documents with what it found, or an embedding."""

    step: Retrieval

    @cached_property
    def documents(self) -> list[tuple[str, str]]:
        """A heading and the words of each."""
        found = []
        for number, document in enumerate(self.step.documents or (), 1):
            score, metadata = document.get("score"), document.get("metadata")
            source = metadata.get("source") or metadata.get("file_name") if isinstance(metadata, dict) else None
            about = dotted(as_text(source or document.get("id")), f"score {score:.3g}" if score else None)
            found.append((f"{number}. {about}".rstrip(), as_text(document.get("content"))))
        return found

    @property
    def summary(self) -> str:
        step = self.step
        found = None if step.document_count is None else plural(step.document_count, "document")
        tokens = None if step.input_tokens is None else f"{formatting.count(step.input_tokens)} tokens"
        return dotted(found, step.data_source or step.model, tokens)

    @property
    def text(self) -> str:
        documents = [line for document in self.documents for line in document]
        return "\n".join(filter(None, [self.step.query, *documents, self.error]))


@dataclass(kw_only=True)
class SubAgent(Entry):
    run: AgentRun
    llm_call_count: int = 0
    tool_call_count: int = 0
    error_count: int = 0
    tokens: int | None = None


@dataclass(kw_only=True)
class Annotation(Words):
    """What is known about a turn, or about its step `span`, beyond what was said. Every reader draws any subclass."""

    title: str
    remark: str = ""
    """The rest of its one line. `content` holds anything longer."""
    content: str | None = None
    glyph: str = "·"
    style: str = "muted"
    precedes: bool = False
    """It goes before its step, and not after. One with no step goes at the end of the turn."""

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [self.remark, self.content]))


@dataclass(kw_only=True)
class HistoryChange(Annotation):
    """The next LLM call was not given everything that the one before it knew."""

    title: str = "History trimmed"
    glyph: str = "✂"
    style: str = "warning"
    precedes: bool = True
    changes: Sequence[Change] = ()
    """Empty if there was too much to compare."""


@dataclass(kw_only=True)
class ScoreNote(Annotation):
    score: Score

    @property
    def text(self) -> str:
        return "\n".join(filter(None, [f"{self.title}: {self.remark}", self.content]))


@dataclass(kw_only=True)
class FindingNote(Annotation):
    finding: Finding
    glyph: str = "⚑"
    style: str = "warning"


@dataclass(kw_only=True)
class Running(Annotation):
    """A step that is under way. Its remark is as of when it was loaded."""

    step: RunningStep
    glyph: str = "◌"
    style: str = "warning"


@dataclass(kw_only=True)
class Failure(Entry):
    """How a failed turn ended."""


@dataclass(kw_only=True)
class Fork(Entry):
    """The point where this conversation left `other`, or where `other` left this one."""

    direction: Literal["from", "to"]
    other: Conversation
