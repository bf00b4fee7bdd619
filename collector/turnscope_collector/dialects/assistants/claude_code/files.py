"""Claude Code's session files: one for a session, and one for each of its sub-agents."""

import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Log
from turnscope_collector.dialects.assistants.assistant import Files
from turnscope_collector.dialects.assistants.claude_code import common, prices
from turnscope_collector.dialects.assistants.rows import (
    ANY_TURN,
    Position,
    Progress,
    Row,
    new_run,
    parent_session_id,
    without,
)
from turnscope_collector.dialects.assistants.runs import Call, Run, Tool, content_parts, exit_code, words_of
from turnscope_collector.dialects.common import messages
from turnscope_collector.dialects.values import count, listed, mapping, text
from turnscope_collector.normalised.message import REASONING, TOOL_CALL, TOOL_RESULT, Part

_TITLES = {"custom-title": "customTitle", "ai-title": "aiTitle"}
_FIRST_ROWS = ("summary", "file-history-snapshot")
_EXIT_CODE = re.compile(r"\A(?:Error: )?Exit code (\d{1,9})\b")
_REFUSAL = re.compile(r"The user doesn't want to proceed|Permission (to use|for this)|Claude requested permissions")
_MARKS_OF_COPY = ("type", "timestamp", "sessionId")
_INTERRUPTION = "[Request interrupted by user"


def _open(path: Path, first: Row) -> Position | None:
    if not ("type" in first and "sessionId" in first) and not (first.get("type") in _FIRST_ROWS and len(first) < 6):
        return None
    position = Position(progress=Progress())
    if path.name.startswith("agent-"):
        position.agent_id = path.name.removeprefix("agent-").partition(".")[0]
        with suppress(OSError, ValueError):
            about = mapping(jsontext.parse(path.with_name(f"agent-{position.agent_id}.meta.json").read_bytes()))
            position.agent_name, position.caller_id = text(about.get("agentType")), text(about.get("toolUseId"))
    return position


def _advance(position: Position, row: Row) -> Row | None:
    kind, progress = text(row.get("type")), position.progress
    if kind in _TITLES:
        return row
    if kind == prices.TOTALS:
        covered, progress.unpriced_turn_ids = progress.unpriced_turn_ids, []
        position.earlier_turn_ids = [each for each in covered if each != progress.turn_id]
        return prices.unlisted_totals(row) if covered else None
    # A sub-agent that forks its parent starts with a copy of the reply that asked for it.
    progress.is_in_copy |= kind == "fork-context-ref"
    if kind not in ("user", "assistant", "system", "attachment") or not (session_id := text(row.get("sessionId"))):
        return None
    progress.session_id = session_id
    position.agent_id = text(row.get("agentId")) or position.agent_id
    # The folder of a later row is wherever the shell has gone.
    position.project, position.branch = position.project or text(row.get("cwd")), text(row.get("gitBranch"))
    if position.agent_id and progress.is_in_copy and progress.turn_id is None:
        if kind != "user":
            return None
        progress.is_in_copy, progress.turn_id = False, text(row.get("promptId"))
    if kind == "user" and not _has_results(row):
        progress.is_in_copy = False
        is_new_prompt = not (position.agent_id or row.get("isMeta") or row.get("isCompactSummary"))
        progress.turn_id = text(row.get("promptId")) or (text(row.get("uuid")) if is_new_prompt else progress.turn_id)
    if progress.turn_id is None and (position.agent_id or kind == "assistant"):
        progress.turn_id = ANY_TURN
    if parent := _copied_from(row):
        progress.parent_session_id = parent
        # A trace of one reply is kept, to show that the prompt before it is a copy too.
        was_in_copy, progress.is_in_copy = progress.is_in_copy, kind == "assistant" or progress.is_in_copy
        return None if was_in_copy else {key: row.get(key) for key in _MARKS_OF_COPY} | {"requestSessionId": parent}
    if kind == "assistant":
        progress.is_in_copy = False
        if progress.turn_id and progress.turn_id not in progress.unpriced_turn_ids[-1:]:
            progress.unpriced_turn_ids.append(progress.turn_id)
    return None if progress.is_in_copy else _without_copies(row)


def _has_results(row: Row) -> bool:
    return any(
        mapping(block).get("type") == "tool_result" for block in listed(mapping(row.get("message")).get("content"))
    )


def _copied_from(row: Row) -> str | None:
    """A fork starts with its parent's rows, which keep their usage."""
    source = text(row.get("requestSessionId") or mapping(row.get("forkedFrom")).get("sessionId"))
    return source if source != row.get("sessionId") else None


def _without_copies(row: Row) -> Row | None:
    if row["type"] == "attachment":
        attachment = mapping(row.get("attachment"))
        if attachment.get("type") in ("prompt_snapshot", "queued_command"):
            return row
        return without(row, "attachment") if row.get("rendered") else None
    if "toolUseResult" not in row:
        return row
    agent_id = mapping(row["toolUseResult"]).get("agentId")
    return row | {"toolUseResult": {"agentId": agent_id}} if agent_id else without(row, "toolUseResult")


def _read(logs: Sequence[Log]) -> list[Run]:
    own, copied_turn_id = _own_rows(logs)
    # What `/branch` writes before the fork's first prompt bears the id of the parent's last turn.
    if len(own) < len(logs) and not any(log.body.get("type") == "user" for log in own):
        return []
    reader = _Reader(new_run(own))
    seen: set[str | None] = set()
    for log in own:
        if (uuid := text(log.body.get("uuid"))) is None or uuid not in seen:
            seen.add(uuid)
            reader.read(log.time_ns, log.body)
    run = reader.run
    if (parent := parent_session_id(own[0])) or copied_turn_id:
        # Every later row names the parent too, but those turns go on from the fork's own.
        run.continues = tuple(filter(None, (copied_turn_id, run.session_id, parent)))
    common.settle_command(run)
    return [run]


def _own_rows(logs: Sequence[Log]) -> tuple[Sequence[Log], str | None]:
    """A fork files its parent's rows under its own first turn. Also returns the parent's last turn."""
    start, copied_turn_id = 0, None
    for index, row in enumerate(log.body for log in logs):
        named = text(row.get("turnPromptId"))
        if _copied_from(row):
            start = index + 1
        elif named and named == row.get("promptId"):
            return logs[index if start or copied_turn_id else 0 :], copied_turn_id
        elif named:
            copied_turn_id = named
    return logs[start:], copied_turn_id if start else None


class _Reader:
    def __init__(self, run: Run) -> None:
        self.run = run
        self._calls: dict[str | None, Call] = {}
        self._tools: dict[str | None, Tool] = {}
        self._previous_ns = run.start_ns

    def read(self, at_ns: int, row: Row) -> None:
        run, kind = self.run, text(row.get("type"))
        run.version = run.version or text(row.get("version"))
        if kind == "user":
            self._user(at_ns, row)
        elif kind == "assistant":
            self._assistant(at_ns, row)
        elif kind == "attachment":
            self._attachment(at_ns, row)
        elif kind in _TITLES:
            run.title = text(row.get(_TITLES[kind])) or run.title
        elif kind == prices.TOTALS:
            run.rates |= prices.rates_by_model(row)
        elif row.get("subtype") == "api_error":
            error = mapping(row.get("error"))
            self._failed_call(at_ns, error.get("requestId"), error.get("formatted") or error.get("message"))
        elif row.get("subtype") == "model_fallback":
            run.add_context(at_ns, content_parts(row.get("content")))
        elif row.get("subtype") == "local_command":
            common.hear(run, at_ns, content_parts(row.get("content")))
        if kind in ("user", "assistant"):
            self._previous_ns = at_ns

    def _user(self, at_ns: int, row: Row) -> None:
        run, parts = self.run, content_parts(mapping(row.get("message")).get("content"))
        blocks = listed(mapping(row.get("message")).get("content"))
        for block, part in zip(blocks, parts, strict=True):
            if part["type"] == TOOL_RESULT and (tool := self._tools.get(part.get("id"))):
                _finish(tool, at_ns, part, bool(block.get("is_error")), row)
        said = [part for part in parts if part["type"] != TOOL_RESULT]
        if (
            row.get("interruptedByCancel")
            or row.get("interruptedMessageId")
            or words_of(said).startswith(_INTERRUPTION)
        ):
            run.is_finished, run.end_ns = False, at_ns
            run.add_context(at_ns, said)
        elif row.get("isMeta") or row.get("isCompactSummary") or len(said) < len(parts):
            run.add_context(at_ns, said)
            if row.get("isCompactSummary") and not run.calls:
                # So it is with `/compact`. If the turn goes on, its next call says so.
                run.is_finished, run.end_ns = True, at_ns
        else:
            common.hear(run, at_ns, said)

    def _attachment(self, at_ns: int, row: Row) -> None:
        attachment = mapping(row.get("attachment"))
        if attachment.get("type") == "prompt_snapshot":
            self.run.instructions = messages.instructions(attachment.get("systemPrompt"))
        elif attachment.get("type") == "queued_command":
            common.hear(self.run, at_ns, content_parts(attachment.get("prompt")))
        else:
            rendered = [mapping(each).get("content") for each in listed(row.get("rendered"))]
            self.run.add_context(at_ns, [part for content in rendered for part in content_parts(content)])

    def _assistant(self, at_ns: int, row: Row) -> None:
        run, reply = self.run, mapping(row.get("message"))
        parts = content_parts(reply.get("content"))
        if reply.get("model") == "<synthetic>":
            if row.get("isApiErrorMessage"):
                self._failed_call(at_ns, row.get("requestId"), words_of(parts))
            return
        # A reply is a row for each of its blocks, and each row has the usage so far.
        key = text(reply.get("id") or row.get("requestId") or row.get("uuid"))
        if not (call := self._calls.get(key)):
            call = Call(start_ns=self._previous_ns, end_ns=at_ns, id=text(row.get("requestId")), response_id=key)
            run.calls.append(self._calls.setdefault(key, call))
            run.is_finished = None
        call.end_ns, call.model = at_ns, text(reply.get("model"))
        call.finish_reason = text(reply.get("stop_reason"))
        if counts := mapping(reply.get("usage")):
            figures = ("input_tokens", "output_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
            thinking = count(mapping(counts.get("output_tokens_details")).get("thinking_tokens"))
            call.usage = common.usage(*map(counts.get, figures))._replace(reasoning_tokens=thinking)
            call.billing = common.billing(counts)
        call.parts += [part for part in parts if part["type"] != REASONING or part.get("content")]
        run.agent_name = run.agent_name or text(row.get("attributionAgent"))
        for part in parts:
            if part["type"] == TOOL_CALL and (call_id := part.get("id")) and call_id not in self._tools:
                name = part.get("name")
                tool = Tool(id=call_id, name=name, start_ns=at_ns, end_ns=at_ns, arguments=part.get("arguments"))
                tool.starts_agent = name in common.AGENT_TOOLS
                run.tools.append(self._tools.setdefault(call_id, tool))

    def _failed_call(self, at_ns: int, request_id: object, error: object) -> None:
        failure = text(error) or "the request failed"
        self.run.calls.append(Call(start_ns=self._previous_ns, end_ns=at_ns, id=text(request_id), error=failure))
        self._previous_ns = at_ns


def _finish(tool: Tool, at_ns: int, part: Part, is_error: bool, row: Row) -> None:
    tool.end_ns, tool.result = at_ns, part.get("response")
    tool.agent_id = text(mapping(row.get("toolUseResult")).get("agentId"))
    if not is_error:
        return
    words = text(tool.result) or ""
    if row.get("toolCallEnded") == "stopped_during_run":
        tool.error = "interrupted"
    elif mapping(row.get("permissionDecision")).get("decision") == "reject" or _REFUSAL.match(words):
        tool.refuse()
    else:
        tool.error = (
            words.removeprefix("<tool_use_error>").removesuffix("</tool_use_error>").partition("\n")[0] or "failed"
        )
        tool.exit_with(exit_code(_EXIT_CODE, words))


FILES = Files(
    home_name=".claude",
    home_variable="CLAUDE_CONFIG_DIR",
    variable_names_parent=False,
    patterns=("projects/*/*.jsonl", "projects/*/*/subagents/**/agent-*.jsonl"),
    open=_open,
    advance=_advance,
    read=_read,
)
