"""What a written transcript says of each entry, whether it ends up as Markdown or as lines in a terminal."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.terminal import glyphs
from turnscope_reader.transcript import entries
from turnscope_reader.transcript.code import Code, Command, Edit, FileRead, Script
from turnscope_reader.transcript.load import Transcript, title_of
from turnscope_schemas.records import Conversation


class Passage(NamedTuple):
    """Its text is as it arrived."""

    kind: Literal["title", "turn", "speech", "aside", "folded", "data"]
    """Speech is always written whole. An aside is prose, and data is not. What is folded shows only on request."""
    style: str
    label: str
    remark: str = ""
    bodies: Sequence[str] = ()
    depth: int = 0
    omitted_bytes: int = 0
    language: str = ""
    """Of data: `diff`, `console`, or a file's extension."""


def title(conversation: Conversation) -> Passage:
    facts = dotted(
        conversation.conversation_id,
        conversation.agent_name,
        formatting.project(conversation.project, conversation.branch),
        formatting.local_time(conversation.started_at),
        plural(conversation.turn_count, "turn"),
        formatting.usage(conversation.input_tokens, conversation.output_tokens),
        formatting.cost(conversation.cost_usd, conversation.unpriced_call_count),
        conversation.forked_from and f"forked from {conversation.forked_from}",
    )
    return Passage("title", "heading", title_of(conversation), facts)


def outline(transcript: Transcript) -> Iterator[Passage]:
    for entry in transcript.entries:
        depth = entry.depth - isinstance(entry, entries.SubAgent)
        yield from (passage._replace(depth=depth, omitted_bytes=entry.omitted_bytes) for passage in _passages(entry))


def _passages(entry: entries.Entry) -> Iterator[Passage]:
    match entry:
        case entries.TurnStart():
            yield _turn(entry)
        case entries.Said():
            yield _speech(entry)
        case entries.ToolUse():
            yield _tool(entry)
        case entries.Media():
            yield Passage("aside", "tool", "Attachment", dotted(f"from the {entry.role}", glyphs.media(entry.part)))
        case entries.Thinking():
            yield Passage("aside", "muted", "Thinking", bodies=[entry.text])
        case entries.AddedContext():
            yield Passage("folded", "muted", "Context", plural(len(entry.text), "character"), [entry.text])
        case entries.Instructions():
            change = "missing" if not entry.content else "changed" if entry.previous else ""
            yield Passage("aside", "muted", "System instructions", change, [entry.text])
        case entries.Hint():
            yield Passage("aside", "warning", "Note", bodies=[entry.text])
        case _:
            yield from _notices(entry)


def _notices(entry: entries.Entry) -> Iterator[Passage]:
    match entry:
        case entries.SubAgent():
            remark = dotted("sub-agent", formatting.duration(entry.run.duration_ms), entry.error and "failed")
            yield Passage("data", "agent", entry.run.agent_name or "agent", remark, [entry.error or ""])
        case entries.Retrieved():
            yield _retrieval(entry)
        case entries.ModelCall() if entry.error:
            yield Passage("data", "error", "✗ The LLM call failed", dotted(entry.call.model), [entry.error])
        case entries.ScoreNote():
            judge = entry.score.judge_turn_id
            remark = dotted(entry.remark, judge and f"judged in turn {formatting.short_id(judge)}")
            yield Passage("aside", entry.style, f"{entry.glyph} {entry.title}", remark, [entry.content or ""])
        case entries.Annotation():
            yield Passage("aside", entry.style, f"{entry.glyph} {entry.title}", entry.remark, [entry.content or ""])
        case entries.Fork():
            yield _fork(entry)
        case entries.Failure():
            yield Passage("data", "error", "✗ The turn failed", bodies=[entry.text])


def _turn(start: entries.TurnStart) -> Passage:
    turn = start.turn
    remark = dotted(
        "inherited" if start.is_inherited else None,
        None if turn.status == "ok" else turn.status,
        start.running and start.running.state,
        formatting.duration(turn.duration_ms),
        formatting.usage(turn.input_tokens, turn.output_tokens),
        formatting.cost(turn.cost_usd, turn.unpriced_call_count),
        formatting.labels(turn.user_id, turn.environment, turn.version),
        formatting.short_id(turn.turn_id),
    )
    return Passage("turn", "heading", f"Turn {turn.turn_index}", remark)


def _fork(fork: entries.Fork) -> Passage:
    verb = "Forked from" if fork.direction == "from" else "Forked into"
    return Passage("aside", "fork", f"{glyphs.FORK} {verb}", dotted(title_of(fork.other), fork.other.conversation_id))


def _speech(said: entries.Said) -> Passage:
    fault = "not recorded" if said.content is None else "cut short by the sender" if said.is_cut else None
    if said.role == "assistant":
        remark = dotted(said.agent_name, said.llm_call.model if said.llm_call else None, fault)
        return Passage("speech", "agent", "Assistant", remark, [said.text])
    names = {"user": "Prompt" if said.depth else "User", "retry": "Retry asked by the framework"}
    style = "user" if said.role == "user" else "warning"
    return Passage("speech", style, names.get(said.role, said.role), dotted(fault), [said.text])


def _retrieval(entry: entries.Retrieved) -> Passage:
    step = entry.step
    remark = dotted(entry.summary, formatting.duration(step.duration_ms))
    lines = [step.query or "", *[f"→ {heading}  {words}".rstrip() for heading, words in entry.documents]]
    label = f"{glyphs.status(step.status).plain} {step.kind}"
    return Passage(
        "data", "error" if step.error else "tool", label, remark, [*lines, f"✗ {step.error}" if step.error else ""]
    )


def _tool(use: entries.ToolUse) -> Passage:
    glyph, state = glyphs.tool_state(use)
    remark = dotted("tool", state, formatting.duration(use.call.duration_ms) if use.call else None)
    lines = [use.arguments_text, use.result_text and f"→ {use.result_text}"]
    if use.error and not (use.outcome == "retry" and use.result_text):
        lines.append(f"✗ {use.error}")
    style = "tool" if glyph.style == "success" else str(glyph.style)
    passage = Passage("data", style, f"{glyph.plain} {use.name or 'tool'}", remark, lines)
    return _as_code(passage, use.code, use.error) if use.code else passage


def _as_code(passage: Passage, code: Code, error: str | None) -> Passage:
    match code:
        case Command():
            bodies, language = [f"$ {code.command}", code.output], "console"
            error = None if code.exit_code else error
        case Edit():
            paths = [file.path for file in code.files]
            passage = passage._replace(label=f"{passage.label} {', '.join(paths)}")
            headings = [[f"+++ {path}"] if len(paths) > 1 else [] for path in paths]
            bodies = [
                "\n".join([*head, *map(str, file.lines)]) for head, file in zip(headings, code.files, strict=True)
            ]
            language = "diff"
        case Script():
            bodies, language = [code.source, code.output and f"→ {code.output}"], "js"
        case FileRead():
            passage = passage._replace(label=f"{passage.label} {code.path}")
            bodies, language = [code.content], code.language
    return passage._replace(bodies=[*bodies, f"✗ {error}" if error else ""], language=language)
