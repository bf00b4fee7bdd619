"""One entry, whole."""

from collections.abc import Sequence

from rich.text import Text

from turnscope_reader import formatting
from turnscope_reader.formatting import dotted, plural
from turnscope_reader.terminal import glyphs
from turnscope_reader.terminal.canvas import BLANK, Block, heading, label, row, wrapped
from turnscope_reader.transcript import entries
from turnscope_reader.transcript.code import Command, Edit
from turnscope_reader.transcript.context import tools_of
from turnscope_reader.transcript.entries import Entry
from turnscope_reader.transcript.load import title_of
from turnscope_reader.transcript.returned_media import split_media
from turnscope_reader.transcript.spans import RaisedException
from turnscope_reader.transcript.values import structure
from turnscope_schemas.records import LlmCall, Step, Turn
from turnscope_viewer.rendering import content, differences, tool_code
from turnscope_viewer.rendering.context import change_blocks

_OUTCOMES = {
    "retry": "The model was asked to try again.",
    "deferred": "It waits for approval, or for a result from outside.",
    "approved": "It ran after it was approved.",
    "denied": "It was refused, and did not run.",
}


def detail(entry: Entry, raised: Sequence[RaisedException] = ()) -> list[Block]:
    title, *body = _blocks(entry, _failure(entry.error, raised))
    if entry.omitted_bytes and not isinstance(entry, entries.Media):
        body.insert(0, row(Text(f"Only the start: enter loads {formatting.size(entry.omitted_bytes)} more", "warning")))
    return [title, *body]


def _blocks(entry: Entry, failure: list[Block]) -> list[Block]:
    match entry:
        case entries.TurnStart():
            return _turn(entry.turn, _failure(entry.turn.error, ()), entry.has_failed_check)
        case entries.Failure():
            return _turn(entry.turn, failure)
        case entries.ToolUse():
            return _tool(entry, failure)
        case entries.Retrieved():
            return _retrieval(entry, failure)
        case entries.ModelCall():
            title = Text.assemble(glyphs.status(entry.call.status), (" LLM call", "heading"))
            return [row(title), *failure, BLANK, _call_fields(entry.call), *_key_hint("c shows what it was given")]
        case entries.SubAgent():
            return _sub_agent(entry, failure)
        case entries.Media():
            about = content.fields({"Kind": entry.part.modality, "Content": glyphs.media(entry.part), "At": entry.text})
            return [_title("Attachment"), BLANK, about, *_key_hint("v shows a picture, s saves it")]
        case entries.Annotation():
            return _annotation(entry)
        case entries.Fork():
            return _fork(entry)
    return _words(entry)


def _annotation(entry: entries.Annotation) -> list[Block]:
    match entry:
        case entries.HistoryChange():
            lost = [block for change in entry.changes for block in change_blocks(change)]
            summary = [_title(entry.title), *content.plain(entry.remark, entry.style), BLANK]
            return [*summary, *lost, *_key_hint("c shows what it was given")]
        case entries.FindingNote():
            return _finding(entry)
        case entries.ScoreNote():
            return _score(entry)
    return [row(label(entry.title, "heading")), *content.plain(entry.text)]


def _words(entry: Entry) -> list[Block]:
    body = content.plain(entry.text)
    titles: dict[type, str] = {entries.Thinking: "Thinking", entries.AddedContext: "Added context"}
    title = titles.get(type(entry), "Hint")
    if isinstance(entry, entries.Instructions):
        title = "System instructions"
        body = body or content.plain("This call had none, though the one before did.", "warning")
        if entry.previous:
            body += [*heading("Changes"), *differences.between(entry.previous, entry.text)]
    elif isinstance(entry, entries.Said):
        is_answer = entry.role == "assistant"
        title = (entry.agent_name if is_answer else None) or entry.role.capitalize()
        body = content.prose(entry.text) if is_answer and entry.text and not entry.is_cut else content.data(entry.text)
    size = Text(plural(len(entry.text), "character") if entry.text else "", "muted")
    blocks = [row(label(title, "heading"), size), BLANK, *(body or [row(content.NOT_RECORDED)])]
    return [*blocks, *heading("LLM call"), _call_fields(entry.llm_call)] if entry.llm_call else blocks


def _turn(turn: Turn, failure: list[Block], has_failed_check: bool = False) -> list[Block]:
    about = {
        "Agent": turn.agent_name,
        "Model": turn.model,
        "Steps": dotted(plural(turn.llm_call_count, "LLM call"), plural(turn.tool_call_count, "tool call")),
        "Errors": str(turn.error_count) if turn.error_count else None,
        **_usage(turn),
        **_timing(turn),
        "Project": turn.project,
        "Branch": turn.branch,
        "User": turn.user_id,
        "Environment": turn.environment,
        "Version": turn.version,
        "Service": turn.service_name,
        "Read as": turn.producer,
    }
    ids = {"Conversation": turn.conversation_id, "Turn": turn.turn_id, "Trace": turn.trace_id}
    glyph = glyphs.status(turn.status, turn.error_count, has_failed_check)
    title = Text.assemble(glyph, (f" Turn {turn.turn_index}", "heading"))
    hints = [block for hint in turn.hints or () for block in (BLANK, *content.plain(hint, "warning"))]
    blocks = [
        row(title, Text("failed a check" if has_failed_check else turn.status, "muted")),
        *failure,
        *hints,
        BLANK,
        content.fields(about),
    ]
    return [*blocks, *heading("Ids"), content.fields(ids), *_key_hint("t shows its timeline, r its attributes")]


def _tool(use: entries.ToolUse, failure: list[Block]) -> list[Block]:
    glyph, word = glyphs.tool_state(use)
    call, missing = use.call, [row(content.NOT_RECORDED)]
    blocks = [row(Text.assemble(glyph, " ", label(use.name or "tool", "heading")), Text(word, glyph.style))]
    if use.outcome:
        blocks += content.plain(_OUTCOMES[use.outcome], "muted")
    if use.code:
        headline = [] if isinstance(use.code, Command) else [row(tool_code.headline(use.name, use.code))]
        blocks += [BLANK, *headline, *tool_code.body(use.code, with_command=True)]
    blocks += [*heading("Arguments"), *(content.data(use.arguments) or missing)]
    is_shown = use.code and not isinstance(use.code, Edit) and use.result is not None
    if not is_shown and (use.result is not None or not (use.error or use.outcome == "deferred" or use.continues_later)):
        size = plural(len(use.result_text), "character") if len(use.result_text) > 1000 else ""
        blocks += [*heading("Result", size), *(missing if use.result is None else content.data(use.result))]
    returned, _ = split_media(call.result if call else None)
    if returned and (structure(returned) or returned) != (structure(use.result) or use.result_text):
        blocks += [*heading("Result as the tool returned it"), *content.data(returned)]
    about = {**(_timing(call) if call else {"Span": "none was recorded"}), "Call id": use.call_id}
    return [*blocks, *failure, BLANK, content.fields(about)]


def _retrieval(entry: entries.Retrieved, failure: list[Block]) -> list[Block]:
    step, missing = entry.step, [row(content.NOT_RECORDED)]
    blocks = [row(Text.assemble(glyphs.status(step.status), (f" {step.kind.capitalize()}", "heading")))]
    about = {"Source": step.data_source, "Model": dotted(step.model, step.provider), **_timing(step)}
    if step.kind == "embedding":
        blocks += [*heading("Text"), *(content.plain(step.query or "") or missing)]
        about |= {"Tokens in": _exact(step.input_tokens), "Cost": formatting.cost(step.cost_usd)}
    else:
        blocks += [*heading("Query"), *(content.plain(step.query or "") or missing)]
        found = missing if step.document_count is None else content.documents(entry.documents)
        blocks += [*heading("Documents", "" if step.document_count is None else f"{step.document_count:,}"), *found]
    return [*blocks, *failure, BLANK, content.fields(about)]


def _sub_agent(entry: entries.SubAgent, failure: list[Block]) -> list[Block]:
    run = entry.run
    about = {
        "Steps": dotted(plural(entry.llm_call_count, "LLM call"), plural(entry.tool_call_count, "tool call")),
        "Tokens": _exact(entry.tokens),
        **_timing(run),
        "Agent id": run.agent_id,
        "Version": run.agent_version,
    }
    title = Text.assemble(glyphs.status(run.status, entry.error_count), " ", label(run.agent_name, "heading"))
    return [row(title, Text("sub-agent", "muted")), *failure, BLANK, content.fields(about)]


def _finding(note: entries.FindingNote) -> list[Block]:
    finding = note.finding
    title = Text.assemble((f"{note.glyph} ", note.style), label(note.title, "heading"))
    about = content.fields({"Wasted": note.remark, "Kind": finding.kind, "Cause": finding.cause})
    hint = _key_hint("c shows what the call was given, w where the tokens went")
    return [row(title, Text("finding", "muted")), BLANK, *content.plain(finding.message), BLANK, about, *hint]


def _score(note: entries.ScoreNote) -> list[Block]:
    score = note.score
    title = Text.assemble((f"{note.glyph} ", note.style), label(score.name, "heading"))
    about = {"Result": note.remark, "Given": formatting.local_time(score.scored_at), "Case": score.case_name}
    words = [*heading("Error" if score.error else "Reason"), *content.plain(note.content)] if note.content else []
    hint = _key_hint("enter opens the judge") if score.judge_turn_id else []
    return [row(title, Text("score", "muted")), BLANK, content.fields(about), *words, *hint]


def _fork(fork: entries.Fork) -> list[Block]:
    other = fork.other
    about = {
        "Title": title_of(other),
        "Turns": str(other.turn_count),
        "Started": formatting.local_time(other.started_at),
        "Id": other.conversation_id,
    }
    title = _title("Forked from" if fork.direction == "from" else "Forked into")
    return [title, BLANK, content.fields(about), *_key_hint("enter jumps there")]


def _failure(error: str | None, raised: Sequence[RaisedException]) -> list[Block]:
    blocks = [*heading("Error"), *content.plain(error, "error")] if error else []
    for exception in raised:
        blocks += heading("Stack trace" if exception.stack_trace else "Exception", exception.type)
        blocks += content.plain(exception.stack_trace.rstrip() or exception.message, "muted")
    return blocks


def _call_fields(call: LlmCall) -> Block:
    first_chunk = call.time_to_first_chunk_ms
    return content.fields(
        {
            "Model": dotted(call.model, call.provider),
            "Given": plural(call.context_length, "message") if call.context_length else None,
            "Tools": ", ".join(tools_of(call)),
            **_usage(call),
            **_timing(call),
            "First chunk": None if first_chunk is None else formatting.duration(first_chunk),
            "Finish": call.finish_reason,
            "Response": call.response_id,
        }
    )


def _usage(used: Turn | LlmCall) -> dict[str, str | None]:
    def split(total: int | None, **shares: int | None) -> str:
        known = [f"{tokens:,} {name.replace('_', ' ')}" for name, tokens in shares.items() if tokens]
        return _exact(total) + (f" ({', '.join(known)})" if known else "")

    unpriced = used.unpriced_call_count if isinstance(used, Turn) else 0
    left_out = f" ({formatting.plural(unpriced, 'call')} of unknown cost)" if unpriced else ""
    return {
        "Tokens in": split(used.input_tokens, cached=used.cache_read_tokens, written_to_cache=used.cache_write_tokens),
        "Tokens out": split(used.output_tokens, reasoning=used.reasoning_tokens),
        "Cost": formatting.cost(used.cost_usd, unpriced) + left_out,
    }


def _timing(timed: Turn | Step) -> dict[str, str | None]:
    return {"Started": formatting.local_time(timed.started_at), "Took": formatting.duration(timed.duration_ms)}


def _exact(number: int | None) -> str:
    return formatting.UNKNOWN if number is None else f"{number:,}"


def _title(text: str) -> Block:
    return row(Text(text, "heading"))


def _key_hint(text: str) -> list[Block]:
    return [BLANK, wrapped(Text(text, "absent"))]
