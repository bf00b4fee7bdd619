"""Codex's rollouts: a file for each thread, whether a session or a sub-agent, and an index that holds the titles."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from turnscope_collector.decode.records import Log
from turnscope_collector.dialects.assistants.assistant import Files
from turnscope_collector.dialects.assistants.codex import common
from turnscope_collector.dialects.assistants.rows import ANY_TURN, Position, Progress, Row, new_run, without
from turnscope_collector.dialects.assistants.runs import Call, Run, Tool, content_parts, text_part, words_of
from turnscope_collector.dialects.common import messages
from turnscope_collector.dialects.common.providers import conventional_message, plain_result
from turnscope_collector.dialects.values import count, listed, mapping, text
from turnscope_collector.normalised.message import REASONING, TOOL_CALL, TOOL_RESULT
from turnscope_collector.normalised.step import Usage

_ROWS = ("session_meta", "turn_context", "response_item", "token_usage_record", "compacted", "event_msg")
_EVENTS = ("task_started", "task_complete", "turn_aborted", "item_completed", "user_message", "token_count")
_ITEMS = ("UserMessage", "CommandExecution", "FileChange", "McpToolCall", "SubAgentActivity")
_COPIES = ("replacement_history", "last_agent_message", "turn_token_usage", "thread_token_usage", "encrypted_content")
_COUNTS = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")
_CONTEXT = ("<", "# AGENTS.md")


def _open(path: Path, first: Row) -> Position | None:
    if first.keys() >= {"id", "thread_name"}:
        return Position(progress=Progress(), is_index=True)
    meta = mapping(first.get("payload"))
    if first.get("type") != "session_meta" or not (thread_id := text(meta.get("id"))):
        return None
    parent_id = text(meta.get("parent_thread_id"))
    return Position(
        progress=Progress(text(meta.get("session_id")) or parent_id if parent_id else thread_id),
        agent_id=thread_id if parent_id else None,
        agent_name=common.agent_name(meta.get("agent_path") or meta.get("agent_role") or meta.get("agent_nickname")),
        project=text(meta.get("cwd")),
        branch=text(mapping(meta.get("git")).get("branch")),
        version=text(meta.get("cli_version")),
        first_own_ordinal=count(meta.get("subagent_history_start_ordinal")) or 0,
    )


def _advance(position: Position, row: Row) -> Row | None:
    progress, payload = position.progress, mapping(row.get("payload"))
    if position.is_index:
        progress.session_id = text(row.get("id"))
        return row
    kind, event = row.get("type"), payload.get("type")
    # A sub-agent's file starts with a copy of its parent's.
    if kind not in _ROWS or 0 < (count(row.get("ordinal")) or 0) < position.first_own_ordinal:
        return None
    if kind == "token_usage_record":
        progress.has_usage_records = True
    elif kind == "event_msg":
        if event not in _EVENTS or (event == "token_count" and progress.has_usage_records):
            return None
        if event == "item_completed" and mapping(payload.get("item")).get("type") not in _ITEMS:
            return None
        if event == "task_started":
            own = text(payload.get("turn_id")) or ANY_TURN
            progress.turn_id = text(payload.get("root_turn_id")) or ANY_TURN if position.agent_id else own
        elif event == "user_message" and progress.turn_id is None:
            progress.turn_id = ANY_TURN
    elif kind == "turn_context":
        payload = {"model": payload.get("model")}
    elif event == "additional_tools":
        return None
    return without(row, "metadata") | {"payload": without(payload, *_COPIES)}


def _read(logs: Sequence[Log]) -> list[Run]:
    """A sub-agent can be given several tasks in one turn, and older files do not name their turns."""
    readers = [_Reader(new_run(logs))]
    has_usage_records = any(log.body.get("type") == "token_usage_record" for log in logs)
    for log in logs:
        run, event = readers[-1].run, mapping(log.body.get("payload")).get("type")
        is_unnamed_turn = event == "user_message" and not run.turn_id and run.prompt
        if is_unnamed_turn or (event == "task_started" and run.calls and (run.agent_id or not run.turn_id)):
            readers.append(_Reader(new_run([log]), readers[-1].model, readers[-1].counted))
        if not (has_usage_records and event == "token_count"):
            readers[-1].read(log.time_ns, log.body)
    return [reader.run for reader in readers]


class _Reader:
    def __init__(self, run: Run, model: str | None = None, counted: set[str | None] | None = None) -> None:
        self.run = run
        self.model = model
        self.counted = counted or set()
        self._open_call: Call | None = None
        self._tools: dict[str | None, Tool] = {}
        self._previous_ns = run.start_ns

    def read(self, at_ns: int, row: Row) -> None:
        run, kind, payload = self.run, row.get("type"), mapping(row.get("payload"))
        if "thread_name" in row:
            run.title = text(row["thread_name"])
        elif kind == "session_meta":
            self._meta(payload)
        elif kind == "turn_context":
            self.model = text(payload.get("model")) or self.model
        elif kind == "response_item":
            self._item(at_ns, payload)
        elif kind == "token_usage_record":
            self._count(at_ns, text(payload.get("response_id")), payload, "usage")
        elif kind == "compacted":
            # The summary was written as if it were the answer.
            if run.calls and not run.calls[-1].asks_for_tools and not self._open_call:
                run.calls[-1].is_background = True
            run.add_context(at_ns, content_parts(payload.get("message")))
        else:
            self._event(at_ns, payload, count(row.get("ordinal")))

    def _meta(self, meta: Row) -> None:
        run = self.run
        run.instructions = messages.instructions(mapping(meta.get("base_instructions")).get("text"))
        if (parent := text(meta.get("forked_from_id"))) and not run.agent_id:
            run.continues = (f"{parent}@{meta.get('forked_from_ordinal_exclusive')}", parent)

    def _event(self, at_ns: int, event: Row, ordinal: int | None) -> None:
        run, kind = self.run, event.get("type")
        if kind == "task_started":
            run.start_ns = self._previous_ns = at_ns
            run.is_finished = False
        elif kind in ("task_complete", "turn_aborted"):
            run.end_ns, run.is_finished = at_ns, kind == "task_complete"
            run.error = common.error_text(event["error"]) if event.get("error") is not None else None
            run.known_as = (f"{run.session_id}@{(ordinal or 0) + 1}",)
        elif kind == "user_message" and (run.prompt is None or run.calls):
            self._hear(at_ns, event.get("message"))
        elif kind == "token_count" and (info := mapping(event.get("info"))):
            # Older files have only these, and repeat them.
            self._count(at_ns, text(info.get("total_token_usage")), info, "last_token_usage")
        elif kind == "item_completed":
            self._completed(at_ns, event, mapping(event.get("item")))

    def _hear(self, at_ns: int, content: Any) -> None:
        self.run.hear(at_ns, [without(part, "text_elements") for part in content_parts(content)])
        self._previous_ns = at_ns

    def _completed(self, at_ns: int, event: Row, item: Row) -> None:
        kind, item_id = item.get("type"), text(item.get("id"))
        if kind == "UserMessage":
            blocks = map(mapping, listed(item.get("content")))
            self._hear(at_ns, [block.get("text") or "" if "text" in block else block for block in blocks])
        elif kind == "SubAgentActivity":
            if tool := self._tools.get(item_id):
                tool.agent_id = text(item.get("agent_thread_id"))
        elif item_id:
            if not (tool := self._tools.get(item_id)):
                start_ms = event.get("started_at_ms")
                start_ns = start_ms * 10**6 if type(start_ms) is int and 0 < start_ms * 10**6 < at_ns else at_ns
                common.nest(self.run, tool := _inner_tool(item_id, item, start_ns, at_ns))
                self.run.tools.append(self._tools.setdefault(item_id, tool))
            if item.get("status") == "declined":
                tool.refuse()
            elif item.get("status") == "failed":
                tool.error = "failed"
                tool.exit_with(code if type(code := item.get("exit_code")) is int else None)

    def _item(self, at_ns: int, item: Row) -> None:
        run, role = self.run, item.get("role")
        if item.get("type") == "agent_message":
            blocks = map(mapping, listed(item.get("content")))
            words = "".join(text(block.get("text") or block.get("encrypted_content")) or "" for block in blocks)
            is_task = run.agent_id and not run.prompt and not run.calls
            (run.hear if is_task else run.add_context)(at_ns, [text_part(words)])
            self._previous_ns = at_ns
        elif role == "assistant":
            self._call(at_ns).parts += [without(part, "annotations") for part in content_parts(item.get("content"))]
        elif role:
            # What the user typed comes again as a `UserMessage`.
            parts = content_parts(item.get("content"))
            is_known = run.instructions and words_of(parts) == run.instructions.text
            if not is_known and (role != "user" or words_of(parts).lstrip().startswith(_CONTEXT)):
                run.add_context(at_ns, parts)
        elif "type" in item:
            self._tool_or_thought(at_ns, item)

    def _tool_or_thought(self, at_ns: int, item: Row) -> None:
        kind = text(item["type"]) or ""
        if kind != "reasoning" and not kind.endswith(("_call", "_call_output")):
            return
        [part] = content_parts(conventional_message(item)["parts"])
        if part["type"] == TOOL_RESULT:
            if tool := self._tools.get(part.get("id")):
                tool.end_ns = self._previous_ns = at_ns
                common.finish(tool, plain_result(item.get("output")))
            return
        call = self._call(at_ns)
        if part["type"] != REASONING or part.get("content"):
            call.parts.append(part)
        if part["type"] == TOOL_CALL and (call_id := part.get("id")) and call_id not in self._tools:
            tool = common.new_tool(call_id, part.get("name"), part.get("arguments"), at_ns, at_ns)
            self.run.tools.append(self._tools.setdefault(call_id, tool))

    def _call(self, at_ns: int) -> Call:
        if not self._open_call:
            self._open_call = Call(start_ns=self._previous_ns, end_ns=at_ns, model=self.model)
            self.run.calls.append(self._open_call)
        self._open_call.end_ns = at_ns
        return self._open_call

    def _count(self, at_ns: int, identity: str | None, holder: Row, key: str) -> None:
        """Usage closes the reply whose items came before it."""
        if identity and identity in self.counted:
            return
        self.counted.add(identity)
        call, counts = self._call(at_ns), mapping(holder.get(key))
        call.usage = Usage(*[count(counts.get(f"{name}_tokens")) for name in _COUNTS])
        call.model, call.response_id = text(holder.get("model")) or call.model, text(holder.get("response_id"))
        self._open_call, self._previous_ns = None, at_ns


def _inner_tool(item_id: str, item: Row, start_ns: int, end_ns: int) -> Tool:
    """A tool that a script called is written down only by its effect."""
    if item.get("type") == "CommandExecution":
        words = [text(word) or "" for word in listed(item.get("command"))]
        command = words[-1] if len(words) == 3 and words[1].endswith("c") else " ".join(words)
        name, arguments, result = "exec_command", {"cmd": command} if command else None, item.get("aggregated_output")
    elif item.get("type") == "FileChange":
        arguments = {"changes": item["changes"]} if "changes" in item else None
        name, result = "apply_patch", item.get("stderr") or item.get("stdout")
    else:
        name, arguments = text(item.get("tool")) or "mcp", item.get("arguments")
        result = plain_result(mapping(item.get("result")).get("content")) or item.get("error")
    tool = common.new_tool(item_id, name, arguments, start_ns, end_ns)
    tool.result = result
    return tool


FILES = Files(
    home_name=".codex",
    home_variable="CODEX_HOME",
    variable_names_parent=False,
    patterns=("sessions/**/rollout-*.jsonl*", "archived_sessions/**/rollout-*.jsonl*", "session_index.jsonl"),
    open=_open,
    advance=_advance,
    read=_read,
)
