"""Puts the messages, steps and annotations of each turn into one list of entries."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

from turnscope_reader.transcript.entries import (
    AddedContext,
    Annotation,
    Entry,
    Failure,
    Hint,
    Instructions,
    Media,
    ModelCall,
    Retrieved,
    Said,
    ScoreNote,
    SubAgent,
    Thinking,
    ToolUse,
    TurnStart,
    Words,
)
from turnscope_reader.transcript.previews import omitted_bytes_of
from turnscope_reader.transcript.returned_media import split_media
from turnscope_reader.transcript.rows import SpanKey, TurnRows, span_key
from turnscope_reader.transcript.running import absorb_running
from turnscope_reader.transcript.tool_uses import ToolUses
from turnscope_schemas.parts import MediaPart, Part, ReasoningPart, TextPart, ToolCallPart, ToolResultPart
from turnscope_schemas.records import AgentRun, LlmCall, Message, Retrieval, Step, ToolCall, Turn


class EntryBuilder:
    """Takes a conversation's turns in order, and remembers what need not be shown again."""

    def __init__(self, lead_in: Iterable[TurnRows] = (), *, stands_alone: bool = True) -> None:
        """`lead_in` is not shown, but its tool calls may be answered in the turns that are."""
        self._instructions: dict[tuple[int, str | None], str | None] = {}
        self._hints: set[str] = set()
        self._tools: dict[SpanKey | None, ToolUses] = defaultdict(ToolUses)
        self._entries: list[Entry] = []
        self._sub_agents: dict[int, SubAgent] = {}
        self._calls: dict[SpanKey, LlmCall] = {}
        self._counts: Counter[str] = Counter()
        for rows in lead_in:
            self.build(rows)
        if stands_alone:
            self._instructions.clear()
            self._hints.clear()

    def build(
        self, rows: TurnRows, annotations: Iterable[Annotation] = (), *, is_inherited: bool = False
    ) -> list[Entry]:
        turn = rows.turn
        self._entries, self._sub_agents, self._counts = [], {}, Counter()
        self._calls = {span_key(step): step for step in rows.steps if isinstance(step, LlmCall)}
        annotations = list(annotations)
        has_failed = any(isinstance(each, ScoreNote) and each.score.passed is False for each in annotations)
        self._add(TurnStart(turn=turn, is_inherited=is_inherited, has_failed_check=has_failed))
        for hint in turn.hints or ():
            if hint not in self._hints:
                self._hints.add(hint)
                self._add(Hint(turn=turn, content=hint))
        for row in rows.in_order():
            if isinstance(row, Message):
                self._message(turn, row)
            else:
                self._step(turn, row, rows.omitted_bytes.get(span_key(row), 0))
        self._entries = [each for entry in self._entries for each in (entry, *self._returned_media(entry))]
        self._close(turn)
        return self._annotated(absorb_running(self._entries, list(annotations)))

    def _step(self, turn: Turn, step: Step, omitted_bytes: int) -> None:
        if isinstance(step, LlmCall):
            self._add_instructions(turn, step)
            self._add(ModelCall(turn=turn, call=step, llm_call=step, error=step.error), step)
        elif isinstance(step, ToolCall):
            use = self._tools_of(step).ran(turn, step, omitted_bytes)
            # It moves to where it ran, so that the sub-agents it started follow it.
            self._entries = [entry for entry in self._entries if entry is not use]
            self._add(use, step)
        elif isinstance(step, Retrieval):
            self._add(retrieved := Retrieved(turn=turn, step=step, error=step.error), step)
            retrieved.note_preview([span_key(step)], omitted_bytes)
        elif isinstance(step, AgentRun) and step.depth:
            self._sub_agents.pop(step.depth, None)
            self._add(sub_agent := SubAgent(turn=turn, run=step, error=step.error), step)
            self._sub_agents[step.depth] = sub_agent
            return
        for holder in self._sub_agents.values():
            if holder.depth <= step.depth:
                _count(holder, step)

    def _add_instructions(self, turn: Turn, call: LlmCall) -> None:
        agent, content = (call.depth, call.agent_name), call.system_instructions
        previous = self._instructions.get(agent)
        # A call that recorded no context says nothing about its instructions.
        if content == previous or not (content or call.context_length):
            return
        self._instructions[agent] = content
        self._add(Instructions(turn=turn, content=content, previous=previous, llm_call=call), call)
        # Instructions come before the prompt that they were sent with.
        place = len(self._entries) - 1
        while _is_prompt(before := self._entries[place - 1], call.depth) or _prepares(before, call.depth):
            place -= 1
        self._entries.insert(place, self._entries.pop())

    def _message(self, turn: Turn, message: Message) -> None:
        call = self._calls.get(span_key(message)) if message.role == "assistant" else None
        for part in message.parts:
            entry = self._part(turn, message, part, call)
            entry.note_preview([span_key(message)], omitted_bytes_of(part))
            if entry.key:
                continue
            last = self._entries[-1]
            is_more_speech = part is not message.parts[0] and isinstance(entry, Said) and _continues(last, entry)
            is_more_context = type(entry) is type(last) is AddedContext and last.depth == message.depth
            if is_more_speech or is_more_context:
                assert isinstance(last, Words) and isinstance(entry, Words)
                last.content = f"{last.content}\n\n{entry.content}"
                last.note_preview(entry.preview_spans, last.omitted_bytes + entry.omitted_bytes)
            else:
                self._add(entry, message)

    def _part(self, turn: Turn, message: Message, part: Part, call: LlmCall | None) -> Entry:
        match part:
            case ToolCallPart():
                return self._tools_of(message).asked(turn, part, call)
            case ToolResultPart():
                return self._tools_of(message).answered(turn, part)
            case ReasoningPart():
                return Thinking(turn=turn, content=part.content, llm_call=call)
            case MediaPart():
                return Media(turn=turn, role=message.role, part=part, llm_call=call)
        content, is_cut = (part.content, part.cut) if isinstance(part, TextPart) else (part.model_dump_json(), False)
        if message.role == "system":
            return AddedContext(turn=turn, content=content)
        return Said(
            turn=turn, role=message.role, agent_name=message.agent_name, content=content, is_cut=is_cut, llm_call=call
        )

    def _returned_media(self, use: Entry) -> Iterator[Media]:
        if not isinstance(use, ToolUse):
            return
        use.result, parts = split_media(use.result, use.omitted_bytes)
        for part in parts:
            media = Media(turn=use.turn, role="tool", part=part, span=use.span, depth=use.depth, inside=use.inside)
            media.key = self._new_key(media, use.span or span_key(use.turn))
            media.note_preview(use.preview_spans, omitted_bytes_of(part))
            yield media

    def _close(self, turn: Turn) -> None:
        answer = turn.assistant_text
        replies = [e for e in self._entries if isinstance(e, Said) and e.role == "assistant" and not e.depth]
        is_cut = any(reply.omitted_bytes for reply in replies)
        if answer and not is_cut and answer not in "\n\n".join(reply.text for reply in replies):
            # Structured output, which the model gave as the arguments of a tool call.
            self._add(Said(turn=turn, role="assistant", agent_name=turn.agent_name, content=answer))
        if turn.status == "error":
            self._add(Failure(turn=turn, error=turn.error or "The turn failed."))

    def _annotated(self, annotations: Iterable[Annotation]) -> list[Entry]:
        """An annotation goes before its step's entry, after the last entry from its span, or at the turn's end."""
        steps = {entry.span: place for place, entry in enumerate(self._entries) if isinstance(entry, ModelCall)}
        lasts = {entry.span: place for place, entry in enumerate(self._entries) if not isinstance(entry, Instructions)}
        placed: list[tuple[float, Entry]] = list(enumerate(self._entries))
        for annotation in annotations:
            span = annotation.span = annotation.span or span_key(annotation.turn)
            annotation.key = annotation.key or self._new_key(annotation, span)
            if annotation.precedes and span in lasts:
                place, shift = steps.get(span, lasts[span]), -0.5
            elif span in lasts and span != span_key(annotation.turn):
                place, shift = lasts[span], 0.5
            else:
                place, shift = 0, len(self._entries)
            annotation.depth, annotation.inside = self._entries[place].depth, self._entries[place].inside
            placed.append((max(0, place + shift), annotation))
        return [entry for _, entry in sorted(placed, key=lambda pair: pair[0])]

    def _tools_of(self, row: Message | Step) -> ToolUses:
        return self._tools[(row.trace_id, row.run_span_id or "") if row.depth else None]

    def _add(self, entry: Entry, source: Message | Step | None = None) -> None:
        origin = source or entry.turn
        entry.span = entry.span or span_key(origin)
        entry.depth = source.depth if source else 0
        self._sub_agents = {depth: holder for depth, holder in self._sub_agents.items() if depth <= entry.depth}
        entry.inside = tuple(holder.key for holder in self._sub_agents.values())
        entry.key = entry.key or self._new_key(entry, span_key(origin))
        self._entries.append(entry)

    def _new_key(self, entry: Entry, span: SpanKey) -> str:
        name = "/".join([entry.turn.turn_id, *span, type(entry).__name__])
        self._counts[name] += 1
        return f"{name}/{self._counts[name]}"


def _is_prompt(entry: Entry, depth: int) -> bool:
    is_said = isinstance(entry, Said | Media) and entry.role == "user"
    return (is_said or isinstance(entry, AddedContext)) and entry.depth == depth


def _prepares(entry: Entry, depth: int) -> bool:
    return isinstance(entry, Retrieved) and entry.depth >= depth


def _continues(last: Entry, said: Said) -> bool:
    return isinstance(last, Said) and last.role == said.role and bool(last.content and said.content) and not said.is_cut


def _count(holder: SubAgent, step: Step) -> None:
    holder.error_count += bool(step.error)
    holder.tool_call_count += isinstance(step, ToolCall)
    if isinstance(step, LlmCall):
        holder.llm_call_count += 1
        if step.input_tokens is not None or step.output_tokens is not None:
            holder.tokens = (holder.tokens or 0) + (step.input_tokens or 0) + (step.output_tokens or 0)
