"""Codex's rollouts: a file for each thread, whether a session or a sub-agent, and an index that holds the titles."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from turnscope_collector.decode.records import Log
from turnscope_collector.dialects.assistants.assistant import Files
from turnscope_collector.dialects.assistants.codex import common
from turnscope_collector.dialects.assistants.rows import (
    ANY_TURN,
    OWN_SESSION,
    Position,
    Progress,
    Row,
    instant_ns,
    new_run,
    without,
)
from turnscope_collector.dialects.assistants.runs import Call, Run, Tool, content_parts, text_part, words_of
from turnscope_collector.dialects.common import messages
from turnscope_collector.dialects.common.providers import conventional_message, plain_result
from turnscope_collector.dialects.values import count, listed, mapping, text
from turnscope_collector.normalised.message import REASONING, TOOL_CALL, TOOL_RESULT
from turnscope_collector.normalised.step import Usage

_ROWS = ("session_meta", "turn_context", "response_item", "token_usage_record", "compacted", "event_msg")
_EVENTS = ("task_started", "task_complete", "turn_aborted", "item_completed", "user_message", "token_count", "error")
_ITEMS = ("UserMessage", "CommandExecution", "FileChange", "McpToolCall", "ImageView", "SubAgentActivity")
_COPIES = ("replacement_history", "last_agent_message", "turn_token_usage", "thread_token_usage", "encrypted_content")
_COUNTS = ("input", "output", "cached_input", "cache_write_input", "reasoning_output")
_CONTEXT = ("<", "# AGENTS.md")
_PAUSE_NS = 10**9


def _open(path: Path, first: Row) -> Position | None:
    if first.keys() >= {"id", "thread_name"}:
        return Position(progress=Progress(), is_index=True)
    meta = mapping(first.get("payload"))
    if first.get("type") != "session_meta" or not (thread_id := text(meta.get("id"))):
        return None
    spawn = mapping(mapping(mapping(meta.get("source")).get("subagent")).get("thread_spawn"))
    parent_id = text(meta.get("parent_thread_id") or spawn.get("parent_thread_id"))
    return Position(
        progress=Progress(text(meta.get("session_id")) or parent_id if parent_id else thread_id),
        agent_id=thread_id if parent_id else None,
        agent_name=common.agent_name(meta.get("agent_path") or meta.get("agent_role") or meta.get("agent_nickname")),
        project=text(meta.get("cwd")),
        branch=text(mapping(meta.get("git")).get("branch")),
        version=text(meta.get("cli_version")),
        first_own_ordinal=count(meta.get("subagent_history_start_ordinal")) or 0,
        copied_ns=instant_ns(first.get("timestamp")) or 0,
    )


def _advance(position: Position, row: Row) -> Row | None:
    progress, payload = position.progress, mapping(row.get("payload"))
    if position.is_index:
        progress.session_id = text(row.get("id"))
        return row
    kind, event = row.get("type"), payload.get("type")
    if kind not in _ROWS or (event == "token_count" and _repeats_usage(progress, payload)) or _is_copy(position, row):
        return None
    if kind == "token_usage_record":
        progress.has_usage_records = True
    elif kind == "event_msg":
        if event not in _EVENTS or (event == "item_completed" and not _place_item(position, payload)):
            return None
        if event == "task_started":
            _start_turn(position, payload)
        elif event == "user_message" and progress.turn_id is None:
            progress.turn_id = ANY_TURN
    elif kind == "turn_context":
        payload = {"model": payload.get("model")}
    elif kind == "session_meta" and position.agent_id and not payload.get("agent_path"):
        row = row | {OWN_SESSION: position.agent_id}
    elif event == "additional_tools":
        return None
    return without(row, "metadata") | {"payload": without(payload, *_COPIES)}


def _repeats_usage(progress: Progress, event: Row) -> bool:
    """Older files have only a running total, which they write again as each request starts."""
    totals = mapping(mapping(event.get("info")).get("total_token_usage"))
    total = sum(count(totals.get(key)) or 0 for key in ("input_tokens", "output_tokens"))
    before, progress.total_tokens = progress.total_tokens, total or progress.total_tokens
    return progress.has_usage_records or 0 < total == before


def _is_copy(position: Position, row: Row) -> bool:
    """A sub-agent's file starts with a copy of its parent's. So does an older fork's, and it does not say how long."""
    if position.first_own_ordinal:
        return 0 < (count(row.get("ordinal")) or 0) < position.first_own_ordinal
    progress, payload = position.progress, mapping(row.get("payload"))
    thread_id = position.agent_id or progress.session_id or ""
    is_meta = row.get("type") == "session_meta"
    if not (is_meta or progress.is_in_copy):
        return False
    # A copy is written without a pause, and with new times. But ids that are UUIDs of version 7 sort by age.
    before_ns, position.copied_ns = position.copied_ns, instant_ns(row.get("timestamp")) or position.copied_ns
    turn_id = text(payload.get("turn_id")) or ""
    is_own = position.copied_ns - before_ns > _PAUSE_NS or (turn_id[14:15] == "7" and turn_id > thread_id)
    progress.is_in_copy = payload.get("id") != thread_id if is_meta else not is_own
    return progress.is_in_copy


def _start_turn(position: Position, event: Row) -> None:
    progress, own, root = position.progress, text(event.get("turn_id")), text(event.get("root_turn_id"))
    if progress.relayed_turn_id == "" and root == progress.turn_id:
        progress.relayed_turn_id = own
    else:
        progress.turn_id, progress.relayed_turn_id = (root if position.agent_id else own) or ANY_TURN, None


def _place_item(position: Position, event: Row) -> bool:
    """False if the item is not worth storing."""
    progress, turn_id, kind = position.progress, text(event.get("turn_id")), mapping(event.get("item")).get("type")
    if kind == "EnteredReviewMode" and turn_id:
        # A review has no start of its own. That of the sub-agent which does it follows, and then that one's tools.
        progress.turn_id, progress.relayed_turn_id = turn_id, ""
    if turn_id and turn_id == progress.relayed_turn_id:
        return kind == "UserMessage"
    if kind == "CommandExecution" and not position.agent_id:
        # A command is written down when it exits, which may be many turns later.
        position.own_turn_id = turn_id
    return kind in _ITEMS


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
            run.error = common.error_text(event["error"]) if event.get("error") is not None else run.error
            run.known_as = (f"{run.session_id}@{(ordinal or 0) + 1}",)
        elif kind == "error" and not run.end_ns:
            run.error = common.error_text(event.get("message"))
        elif kind == "user_message" and (run.prompt is None or run.calls):
            self._hear(at_ns, event.get("message"))
        elif kind == "token_count" and (info := mapping(event.get("info"))):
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
                if item.get("source") == "user_shell" and not self.run.prompt:
                    self._hear(start_ns, f"!{mapping(tool.arguments).get('cmd', '')}")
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
        self._open_call, self._previous_ns, self.run.error = None, at_ns, None


def _inner_tool(item_id: str, item: Row, start_ns: int, end_ns: int) -> Tool:
    """A tool that a script called is written down only by its effect."""
    if item.get("type") == "CommandExecution":
        words = [text(word) or "" for word in listed(item.get("command"))]
        command = words[-1] if len(words) == 3 and words[1].endswith("c") else " ".join(words)
        name, arguments, result = "exec_command", {"cmd": command} if command else None, item.get("aggregated_output")
    elif item.get("type") == "FileChange":
        arguments = {"changes": item["changes"]} if "changes" in item else None
        name, result = "apply_patch", item.get("stderr") or item.get("stdout")
    elif item.get("type") == "ImageView":
        name, arguments, result = "view_image", {"path": item["path"]} if "path" in item else None, None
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
