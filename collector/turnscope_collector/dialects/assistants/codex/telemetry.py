"""Codex's log records. Few name their turn, so a thread's records are cut at each prompt. Its spans add nothing."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from xxhash import xxh3_64_hexdigest

from turnscope_collector.decode.records import Attributes, Log, Span
from turnscope_collector.dialects.assistants.assistant import Membership, Telemetry
from turnscope_collector.dialects.assistants.codex import common
from turnscope_collector.dialects.assistants.codex.turns import (
    joined,
    mark_summaries,
    mark_title,
    move_summary,
    split_after_answer,
)
from turnscope_collector.dialects.assistants.runs import MADE_UP, Call, Run, Tool, is_false, started_ns, text_part
from turnscope_collector.dialects.values import amount, count, decoded, text
from turnscope_collector.normalised.step import NO_USAGE, Usage

_PREFIX = "codex."
_REQUESTS = ("api_request", "websocket_request")
_STREAMED = ("sse_event", "websocket_event")
_EVENTS = ("conversation_starts", "user_prompt", *_REQUESTS, "agent_response", "tool_decision", "tool_result")
_COUNTS = ("input", "output", "cached", "cache_write", "reasoning")
_TITLE_PROMPT = "Generate a concise"
_SHORTEST_TITLE_PROMPT = 300


def _event(log: Log) -> str:
    name = text(log.attributes.get("event.name")) or ""
    return name.removeprefix(_PREFIX) if name.startswith(_PREFIX) else ""


def thread_id(attributes: Attributes) -> str | None:
    is_codex = (text(attributes.get("event.name")) or "").startswith(_PREFIX)
    return text(attributes.get("conversation.id") or attributes.get("thread_id")) if is_codex else None


def _claims_span(span: Span) -> bool:
    """Its scope is named after the front end, such as `codex_exec` or `Codex Desktop`."""
    origin = span.origin
    return origin.scope_name.startswith(("codex", "Codex")) and origin.resource.get("telemetry.sdk.language") == "rust"


def _membership(record: Span | Log) -> Membership | None:
    if not (isinstance(record, Log) and (event := _event(record))):
        return None
    get = record.attributes.get
    if event == "agent_communication":
        receiver = text(get("receiver_thread_id")) if get("kind") != "result" else None
        parent = text(get("sender_thread_id")) if get("kind") == "spawn" else None
        return Membership(receiver, parent) if receiver else None
    is_ending = "input_token_count" in record.attributes or "error.message" in record.attributes
    is_needed = event in _EVENTS or (event in _STREAMED and is_ending)
    return Membership(own) if is_needed and (own := thread_id(record.attributes)) else None


def _shown(value: Any) -> str | None:
    return None if value in ("[REDACTED]", "[plaintext]") else text(value)


def _read(spans: Sequence[Span], logs: Sequence[Log]) -> list[Run]:
    threads: dict[str, list[Log]] = defaultdict(list)
    parents: dict[str, str] = {}
    for log in logs:
        if membership := _membership(log):
            threads[membership.session_id].append(log)
            if membership.parent_session_id:
                parents[membership.session_id] = membership.parent_session_id
    runs = []
    for own_id, its_logs in threads.items():
        thread = _Thread(own_id, parents.get(own_id))
        for log in its_logs:
            thread.read(log)
        runs += thread.finish()
    return runs


class _Thread:
    def __init__(self, own_id: str, parent_id: str | None) -> None:
        self._id = own_id
        self._parent_id = parent_id
        self._runs: list[Run] = []
        self._tools: dict[str, Tool] = {}
        self._open_call: Call | None = None
        self._agent_name: str | None = None
        self._may_be_title = False

    def read(self, log: Log) -> None:
        event, get, at_ns = _event(log), log.attributes.get, log.order[0]
        if event == "conversation_starts":
            is_locked_down = (get("approval_policy"), get("sandbox_policy")) == ("never", "read-only")
            self._may_be_title = is_locked_down and get("originator") != "codex_exec"
        elif event == "user_prompt":
            words, length = _shown(get("prompt")), count(get("prompt_length")) or 0
            self._may_be_title &= words.startswith(_TITLE_PROMPT) if words else length >= _SHORTEST_TITLE_PROMPT
            self._start(log).hear(at_ns, [text_part(words)])
        elif event == "agent_communication":
            if self._parent_id and (not self._runs or self._has_answered(self._runs[-1])):
                self._start(log).hear(at_ns, [text_part(_shown(get("content")))])
        elif event in _REQUESTS:
            self._request(log)
        elif event in _STREAMED:
            self._ending(log)
        elif event == "agent_response":
            self._answer(log)
        else:
            self._tool(log)

    def finish(self) -> list[Run]:
        self._runs = self._runs if self._parent_id else joined(self._runs)
        logs_answers = any(run.turn_id for run in self._runs)
        for run in self._runs:
            for tool in sorted(run.tools, key=lambda tool: tool.start_ns):
                if tool.id.startswith("exec-"):
                    common.nest(run, tool)
                if not tool.parent_id:
                    run.add_request(tool)
        for earlier, later in pairwise(self._runs):
            move_summary(earlier, later)
        for run in self._runs:
            run.agent_name = self._agent_name
            if not self._parent_id:
                # Only its answer names a turn.
                if logs_answers and run.prompt and not run.turn_id:
                    run.is_finished = False
                run.former_ids = (_made_up_id(run),)
                run.turn_id = run.turn_id or run.former_ids[0]
            mark_summaries(run)
            if run.calls and run.calls[-1] is self._open_call:
                run.is_finished = False
            # A request that was never answered was cancelled, or is still on its way.
            run.calls = [call for call in run.calls if call.usage != NO_USAGE or call.error or call.parts]
        if self._may_be_title and len(self._runs) == 1 and not (self._tools or self._parent_id):
            mark_title(self._runs[0])
        return self._runs

    def _has_answered(self, run: Run) -> bool:
        return bool(run.calls) and not self._open_call and all(t.start_ns < run.calls[-1].start_ns for t in run.tools)

    def _start(self, log: Log) -> Run:
        get = log.attributes.get
        run = Run(session_id=self._parent_id or self._id, start_ns=log.order[0], resource=log.origin.resource)
        run.agent_id = self._id if self._parent_id else None
        run.user_id = text(get("user.email"))
        self._runs.append(run)
        self._open_call = None
        return run

    def _run(self, log: Log) -> Run:
        return self._runs[-1] if self._runs else self._start(log)

    def _new_call(self, log: Log) -> Call:
        at_ns, get = log.order[0], log.attributes.get
        call = Call(start_ns=started_ns(at_ns, get("duration_ms")), end_ns=at_ns, model=text(get("model")))
        (run := self._run(log)).calls.append(call)
        run.start_ns = run.start_ns if run.prompt else min(run.start_ns, call.start_ns)
        return call

    def _request(self, log: Log) -> None:
        get = log.attributes.get
        if (text(get("endpoint")) or "/responses").endswith("/responses"):
            self._open_call = call = self._new_call(log)
            status = count(get("http.response.status_code")) or 0
            if get("error.message") or status >= 400:
                call.error, self._open_call = common.error_text(get("error.message") or f"http {status}"), None

    def _ending(self, log: Log) -> None:
        get = log.attributes.get
        if "input_token_count" in log.attributes:
            call = self._open_call or self._new_call(log)
            call.usage = Usage(*[count(get(f"{name}_token_count")) for name in _COUNTS])
            call.time_to_first_chunk_ms = amount(get("ttft_ms"))
        elif self._open_call:
            (call := self._open_call).error = common.error_text(get("error.message"))
        else:
            return
        call.end_ns, self._open_call = log.order[0], None

    def _answer(self, log: Log) -> None:
        """It is logged just before its call's usage, or just after."""
        run, get = self._run(log), log.attributes.get
        if not (self._open_call or self._has_answered(run)):
            self._open_call = self._new_call(log)
        turn_id = None if self._parent_id else text(get("turn.id"))
        if run.turn_id and turn_id not in (None, run.turn_id) and (rest := split_after_answer(run)):
            self._runs.append(run := rest)
        run.calls[-1].parts.append(text_part(_shown(get("response"))))
        run.turn_id = run.turn_id or turn_id

    def _tool(self, log: Log) -> None:
        get, at_ns = log.attributes.get, log.order[0]
        call_id = text(get("call_id")) or f"{MADE_UP}{at_ns}"
        start_ns = started_ns(at_ns, get("duration_ms"))
        if not (tool := self._tools.get(call_id)):
            tool = self._tools[call_id] = common.new_tool(call_id, text(get("tool_name")), None, start_ns, at_ns)
            self._run(log).tools.append(tool)
        if _event(log) == "tool_decision":
            if get("decision") in ("denied", "abort"):
                tool.refuse()
            return
        tool.start_ns, tool.end_ns = min(tool.start_ns, start_ns), at_ns
        tool.arguments = decoded(_shown(get("arguments")))
        self._agent_name = common.agent_name(get("agent_name")) or self._agent_name
        common.finish(tool, _shown(get("output")))
        if is_false(get("success")):
            tool.error = tool.error or (text(tool.result) or "failed").partition("\n")[0]


def _made_up_id(turn: Run) -> str:
    return xxh3_64_hexdigest(f"{turn.session_id}/{turn.start_ns}".encode())


TELEMETRY = Telemetry(
    membership=_membership,
    read=_read,
    claims_span=_claims_span,
    has_trace_per_turn=False,
    spans_advice={
        "session_task.turn": "Codex's turns are read from its log records, and only its spans have arrived. "
        "Set `exporter` under [otel] in its config.toml, or run `turnscope import --assistants`."
    },
    structure_keys=frozenset(
        {
            "endpoint",
            "kind",
            "decision",
            "success",
            "approval_policy",
            "sandbox_policy",
            "originator",
            "prompt_length",
            "ttft_ms",
        }
    ),
    content_advice="Codex sends no prompts or answers unless log_user_prompt and log_agent_responses are true under "
    "[otel] in its config.toml. `turnscope import --assistants` reads them from its files.",
)
