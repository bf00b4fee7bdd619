"""Gemini CLI's chats: a header, then a log of changes. Those that remove messages are ignored, as they were billed."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from xxhash import xxh3_64_hexdigest

from turnscope_collector.decode.records import Log
from turnscope_collector.dialects.assistants.assistant import Files
from turnscope_collector.dialects.assistants.gemini_cli import common
from turnscope_collector.dialects.assistants.rows import ANY_TURN, Position, Progress, Row, instant_ns, new_run, without
from turnscope_collector.dialects.assistants.runs import MADE_UP, Call, Run, Tool, content_parts, words_of
from turnscope_collector.dialects.common.providers import tool_call
from turnscope_collector.dialects.values import listed, mapping, text
from turnscope_collector.normalised.message import REASONING, TOOL_CALL, TOOL_RESULT, Part

_SUMMARY = re.compile(r"\s*<(state_snapshot|scratchpad)>")
_CONTEXT = re.compile(
    r"\s*(<(session_context|state_snapshot|scratchpad|hook_context)>|System: |Please continue\.\Z"
    r"|User has manually exited Plan Mode\.)"
)
_SHELL = re.compile(r"I ran the following shell command:\n```sh\n(.*?)\n```", re.DOTALL)
_INTERRUPTION = "[The previous response was interrupted"


def _open(path: Path, first: Row) -> Position | None:
    if not (first.keys() >= {"sessionId", "projectHash"} and (session_id := text(first["sessionId"]))):
        return None
    position, chats = Position(progress=Progress(session_id)), path.parent
    if first.get("kind") == "subagent":
        # Only its folder says whose it is, and nothing says which turn started it.
        position, chats = Position(progress=Progress(chats.name, ANY_TURN), agent_id=session_id), chats.parent
    with suppress(OSError):
        position.project = (chats.parent / ".project_root").read_text(errors="replace").strip() or None
    return position


def _advance(position: Position, row: Row) -> Row | None:
    progress, kind = position.progress, row.get("type")
    if kind not in ("user", "gemini", "error"):
        progress.is_in_copy &= not row.keys() & {"$set", "$patch"}
        return row if "summary" in mapping(row.get("$set")) and not position.agent_id else None
    # A summary is followed by a made-up reply and the history that is kept, up to the change that removes the rest.
    if progress.is_in_copy and not row.get("tokens"):
        return None
    progress.is_in_copy = False
    if _is_made_up(row) and words_of(content_parts(row["content"])).startswith(_INTERRUPTION):
        return None
    if kind == "user":
        if any("functionResponse" in mapping(block) for block in listed(row.get("content"))):
            return None
        words = words_of(content_parts(row.get("content")))
        progress.is_in_copy = bool(_SUMMARY.match(words))
        if not (position.agent_id or _CONTEXT.match(words)):
            # A message's id is unique only within its file.
            progress.turn_id = xxh3_64_hexdigest(f"{progress.session_id}/{row.get('id')}".encode())
    if "toolCalls" not in row:
        return row
    return row | {"toolCalls": [without(mapping(call), "resultDisplay") for call in listed(row["toolCalls"])]}


def _is_made_up(row: Row) -> bool:
    """A reply from the model is written as a text. One that is only added to the history is a list of parts."""
    is_reply = row.get("type") == "gemini"
    return is_reply and type(row.get("content")) is list and not (row.get("tokens") or row.get("toolCalls"))


def _read(logs: Sequence[Log]) -> list[Run]:
    # A message is written again, tokens and all, whenever one of its tools advances.
    latest = {text(log.body.get("id")): log for log in logs}
    run = new_run(logs)
    previous_ns, has_copy = run.start_ns, False
    for log in latest.values():
        row, at_ns = log.body, log.time_ns
        if row.get("type") == "user":
            parts = content_parts(row.get("displayContent") or row.get("content"))
            if _CONTEXT.match(words := words_of(parts)):
                run.add_context(at_ns, parts)
                continue
            if shell := _SHELL.match(words):
                run.add_context(at_ns, parts)
                parts, run.is_finished = content_parts(f"!{shell[1]}"), True
            run.start_ns = run.start_ns if run.prompt else at_ns
            run.hear(previous_ns := at_ns, parts)
        elif _is_made_up(row):
            has_copy = True
        elif row.get("type") == "gemini":
            _reply(run, row, previous_ns, at_ns)
            previous_ns, run.error = run.last_ns, None
        elif row.get("type") == "error":
            run.error, run.end_ns = words_of(content_parts(row.get("content"))) or "failed", at_ns
        else:
            run.title = text(mapping(row.get("$set")).get("summary"))
    # `/chat resume` writes the saved turns again.
    return [] if has_copy and not run.calls else [run]


def _reply(run: Run, row: Row, start_ns: int, end_ns: int) -> None:
    tokens = mapping(row.get("tokens"))
    parts = [_thought(mapping(each)) for each in listed(row.get("thoughts"))]
    said = content_parts(row.get("content")) if row.get("content") or not row.get("toolCalls") else []
    parts += [part for part in said if part["type"] not in (REASONING, TOOL_CALL, TOOL_RESULT)]
    for number, request in enumerate(map(mapping, listed(row.get("toolCalls")))):
        # Tools that were asked for together have one time, and must keep their order.
        tool = _tool(request, text(request.get("id")) or f"{MADE_UP}{end_ns}-{number}", end_ns + number)
        parts += content_parts([tool_call(tool.id, tool.name, tool.arguments)])
        run.tools.append(tool)
    usage = common.usage(*map(tokens.get, ("input", "output", "cached", "thoughts")))
    run.calls.append(Call(start_ns=start_ns, end_ns=end_ns, model=text(row.get("model")), usage=usage, parts=parts))


def _thought(thought: Row) -> Part:
    subject, words = text(thought.get("subject")), text(thought.get("description"))
    return {"type": REASONING, "content": "\n\n".join(filter(None, (subject and f"**{subject}**", words))) or None}


def _tool(request: Row, call_id: str, start_ns: int) -> Tool:
    end_ns = instant_ns(request.get("timestamp")) or start_ns
    tool = Tool(id=call_id, name=text(request.get("name")), start_ns=start_ns, end_ns=end_ns)
    tool.arguments, tool.agent_id = request.get("args"), text(request.get("agentId"))
    tool.starts_agent = tool.name == common.AGENT_TOOL
    for block in map(mapping, listed(request.get("result"))):
        if "functionResponse" in block:
            common.finish(tool, block["functionResponse"])
    if request.get("status") == "cancelled" and "cancelled by user" not in (tool.error or ""):
        tool.refuse()
    elif request.get("status") == "error":
        tool.error = tool.error or "failed"
    return tool


FILES = Files(
    home_name=".gemini",
    home_variable="GEMINI_CLI_HOME",
    variable_names_parent=True,
    patterns=("tmp/*/chats/**/*.jsonl",),
    open=_open,
    advance=_advance,
    read=_read,
)
