"""Claude Code's log records, and the spans that may repeat them. Either is enough, and ids join the two."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from turnscope_collector.decode.records import STATUS_ERROR, Log, Span
from turnscope_collector.dialects.assistants.assistant import Membership, Telemetry
from turnscope_collector.dialects.assistants.claude_code import common
from turnscope_collector.dialects.assistants.claude_code.attributes import add_request_body, describe, judge, parameters
from turnscope_collector.dialects.assistants.runs import MADE_UP, Call, Run, Tool, is_false, started_ns, text_part
from turnscope_collector.dialects.values import decoded, json_mapping, text
from turnscope_schemas import attributes as names

_SCOPE = "com.anthropic.claude_code"
_PREFIX = "claude_code."
_CALL_EVENTS = ("api_request", "api_error", "assistant_response")
_TOOL_EVENTS = ("tool_decision", "tool_result")
_EVENTS = ("user_prompt", *_CALL_EVENTS, *_TOOL_EVENTS, "subagent_completed", "api_request_body", "api_response_body")
_MAIN_SOURCE = re.compile(r"sdk|repl_main_thread|agent\b|$")
_BACKGROUND_SOURCE = re.compile(r"compact|title|summary|suggestion|quota")


def _claims_span(span: Span) -> bool:
    return span.name.startswith(_PREFIX)


def _event(log: Log) -> str:
    return (text(log.attributes.get("event.name")) or "").removeprefix(_PREFIX)


def _session_id(record: Span | Log) -> str | None:
    return text(record.attributes.get(names.SESSION_ID) or record.origin.resource.get(names.SESSION_ID))


def _membership(record: Span | Log) -> Membership | None:
    if isinstance(record, Span):
        is_needed = _claims_span(record)
    else:
        is_needed = record.origin.scope_name.startswith(_SCOPE) and _event(record) in _EVENTS
    # A setting leaves the session's id out.
    return Membership(_session_id(record) or record.trace_id or "claude-code") if is_needed else None


def _shown(value: Any) -> str | None:
    return None if value == "<REDACTED>" else text(value)


def _read(spans: Sequence[Span], logs: Sequence[Log]) -> list[Run]:
    reader = _Reader()
    for log in logs:
        if _event(log) == "user_prompt":
            reader.prompt(log)
    for span in spans:
        if span.name == "claude_code.interaction":
            reader.interaction(span)
    reader.order_turns()
    for log in logs:
        reader.log(log)
    for span in spans:
        reader.span(span)
    return reader.runs()


class _Reader:
    def __init__(self) -> None:
        self._turns: list[Run] = []
        self._starts: list[int] = []
        self._named: dict[str | None, Run | None] = {}
        """Turns by their own id, their span's and their trace's."""
        self._agents: dict[str, Run] = {}
        self._calls: dict[str | None, Call] = {}
        self._sources: dict[Call, str] = {}
        self._tools: dict[str | None, Tool] = {}
        """By their own id, and by the ids of their spans."""
        self._askers: dict[Tool, str | None] = {}
        self._bodies: dict[str | None, Any] = {}
        self._body_ids: dict[str | None, str | None] = {}
        self._parent_spans: dict[Run, str | None] = {}

    def prompt(self, log: Log) -> None:
        get = log.attributes.get
        turn = self._named.get(text(get("prompt.id"))) or self._new_turn(log, log.order[0], log.span_id)
        words = _shown(get("prompt")) or (f"/{get('command_name')}" if get("command_name") else None)
        common.hear(turn, log.order[0], [text_part(words)])

    def interaction(self, span: Span) -> None:
        if not (turn := self._named.get(span.span_id)):
            turn = self._new_turn(span, span.start_ns, span.span_id)
            common.hear(turn, span.start_ns, [text_part(_shown(span.attributes.get("user_prompt")))])
        turn.start_ns, turn.end_ns = min(turn.start_ns, span.start_ns), span.end_ns
        if span.status_code == STATUS_ERROR:
            turn.error = span.status_message or text(span.attributes.get(names.ERROR_TYPE)) or "failed"

    def order_turns(self) -> None:
        self._turns.sort(key=lambda turn: turn.start_ns)
        self._starts = [turn.start_ns for turn in self._turns]

    def log(self, log: Log) -> None:
        event, get, at_ns = _event(log), log.attributes.get, log.order[0]
        start_ns = started_ns(at_ns, get("duration_ms"))
        if event == "assistant_response":
            self._call(log, at_ns, at_ns).parts.append(text_part(_shown(get("response"))))
        elif event in _CALL_EVENTS:
            describe(call := self._call(log, start_ns, at_ns), log.attributes)
            call.start_ns = min(call.start_ns, start_ns)
            call.error = text(get("error")) or "the request failed" if event == "api_error" else None
        elif event in _TOOL_EVENTS:
            tool = self._tool(log, start_ns, at_ns)
            tool.end_ns = max(tool.end_ns, at_ns)
            tool.arguments = decoded(_shown(get("tool_input"))) or tool.arguments or parameters(get("tool_parameters"))
            self._askers[tool] = text(get("request_id"))
            judge(tool, log.attributes)
        elif event == "api_request_body":
            self._bodies[text(get("request_body_id"))] = get("body")
        elif event == "api_response_body" and get("request_id"):
            self._body_ids[text(get("request_id"))] = text(get("request_body_id"))
        elif event == "subagent_completed" and get("agent_id"):
            agent = self._run(log, start_ns)
            agent.start_ns, agent.end_ns = min(agent.start_ns, start_ns), at_ns
            agent.agent_name = text(get("agent_type")) or agent.agent_name

    def span(self, span: Span) -> None:
        kind, get = span.name.removeprefix(_PREFIX), span.attributes.get
        if kind == "llm_request":
            describe(call := self._call(span, span.start_ns, span.end_ns), span.attributes)
            call.span_id, call.start_ns, call.end_ns = span.span_id, span.start_ns, span.end_ns
            if span.status_code == STATUS_ERROR or is_false(get("success")):
                call.error = call.error or text(get("error")) or span.status_message or "the request failed"
        elif kind == "tool":
            tool = self._tools[span.span_id] = self._tool(span, span.start_ns, span.end_ns)
            tool.span_id, tool.start_ns, tool.end_ns = span.span_id, span.start_ns, span.end_ns
            tool.arguments = tool.arguments or parameters(span.attributes)
            for output in (event.attributes for event in span.events if event.name == "tool.output"):
                tool.result = output.get("content", output.get("output", output.get("diff")))
        elif kind.startswith("tool.") and (get("tool_use_id") or span.parent_span_id in self._tools):
            tool = self._tools.get(span.parent_span_id) or self._tool(span, span.start_ns, span.end_ns)
            self._tools[span.span_id] = tool
            judge(tool, span.attributes)

    def runs(self) -> list[Run]:
        for agent, parent_span_id in self._parent_spans.items():
            if caller := self._tools.get(parent_span_id):
                agent.caller_id = caller.id
        for request_id, body_id in self._body_ids.items():
            if call := self._calls.get(request_id):
                add_request_body(call, json_mapping(self._bodies.get(body_id)))
        runs = [*self._turns, *self._agents.values()]
        for run in runs:
            run.calls.sort(key=lambda call: call.start_ns)
            self._mark_background(run)
            for tool in run.tools:
                asker_id = self._askers.get(tool)
                # A tool can be logged before the call that asked for it.
                if asker_id is None or asker_id in self._calls:
                    run.add_request(tool, self._calls.get(asker_id))
            if run.error and run.calls and run.calls[-1].error:
                run.error = run.calls[-1].error
            run.is_background = not (run.prompt or run.asides) and all(call.is_background for call in run.calls)
            run.is_background &= bool(run.calls)
            run.is_finished = True if run.is_background or (run.end_ns and not run.calls) else None
            common.settle_command(run)
        return runs

    def _mark_background(self, run: Run) -> None:
        """Sources come and go with versions. Where none is known to be the main one, the busiest is."""
        tokens: dict[str, int] = defaultdict(int)
        for call in run.calls:
            if not _BACKGROUND_SOURCE.search(source := self._sources[call]):
                tokens[source] += call.usage.input_tokens or 0
        main = set(filter(_MAIN_SOURCE.match, tokens)) or set(sorted(tokens, key=tokens.__getitem__)[-1:])
        for call in run.calls:
            call.is_background = self._sources[call] not in main

    def _new_turn(self, record: Span | Log, at_ns: int, span_id: str | None) -> Run:
        get = record.attributes.get
        turn = Run(
            session_id=_session_id(record) or record.trace_id or "claude-code",
            start_ns=at_ns,
            turn_id=text(get("prompt.id")),
            trace_id=record.trace_id or None,
            span_id=span_id if span_id not in self._named else None,
            user_id=text(get("user.email")),
            resource=record.origin.resource,
        )
        self._turns.append(turn)
        for name in filter(None, (turn.turn_id, turn.span_id, turn.trace_id)):
            # A trace that the caller began may hold several turns. Then it names none.
            self._named[name] = turn if name not in self._named else None
        return turn

    def _turn(self, record: Span | Log, at_ns: int) -> Run:
        turn_id = text(record.attributes.get("prompt.id"))
        if turn := self._named.get(turn_id) or (None if turn_id else self._named.get(record.trace_id)):
            return turn
        is_new = bool(turn_id or (record.trace_id and record.trace_id not in self._named and isinstance(record, Span)))
        if self._starts and not is_new:
            return self._turns[max(bisect_right(self._starts, at_ns) - 1, 0)]
        turn = self._new_turn(record, at_ns, None)
        self.order_turns()
        return turn

    def _run(self, record: Span | Log, at_ns: int) -> Run:
        get = record.attributes.get
        is_agent = (text(get("query_source")) or "").startswith("agent:")
        if not (agent_id := text(get("agent_id")) or (f"{MADE_UP}{get('prompt.id')}" if is_agent else None)):
            return self._turn(record, at_ns)
        if agent_id not in self._agents:
            turn = self._turn(record, at_ns)
            self._agents[agent_id] = Run(
                session_id=turn.session_id, start_ns=at_ns, turn_id=turn.turn_id, agent_id=agent_id
            )
        agent = self._agents[agent_id]
        agent.agent_name = agent.agent_name or text(get("agent.name"))
        return agent

    def _note_parent(self, record: Span | Log) -> None:
        if isinstance(record, Span) and (agent := self._agents.get(text(record.attributes.get("agent_id")) or "")):
            self._parent_spans.setdefault(agent, record.parent_span_id)

    def _call(self, record: Span | Log, start_ns: int, end_ns: int) -> Call:
        get = record.attributes.get
        request_id = text(get("request_id"))
        if not (call := self._calls.get(request_id)):
            run = self._run(record, start_ns)
            if request_id or not (call := _unnamed_twin(run, record, start_ns, end_ns)):
                run.calls.append(call := Call(start_ns=start_ns, end_ns=end_ns, id=request_id))
                self._sources[call] = text(get("query_source") or get("query_source_safe")) or ""
            if request_id:
                self._calls[request_id] = call
        self._note_parent(record)
        return call

    def _tool(self, record: Span | Log, start_ns: int, end_ns: int) -> Tool:
        get = record.attributes.get
        call_id, name = text(get("tool_use_id")), text(get("tool_name"))
        if not (tool := self._tools.get(call_id)):
            tool = Tool(id=call_id or f"{MADE_UP}{end_ns}", name=name, start_ns=start_ns, end_ns=end_ns)
            tool.starts_agent = name in common.AGENT_TOOLS
            # With no id, an accepted call is known by its result alone.
            if call_id or get("decision") != "accept" or "success" in record.attributes:
                self._run(record, start_ns).tools.append(self._tools.setdefault(tool.id, tool))
        return tool


def _unnamed_twin(run: Run, record: Span | Log, start_ns: int, end_ns: int) -> Call | None:
    """Gateways give no request id. Then an answer belongs to the latest call, and a span to the call logged in it."""
    unnamed = [call for call in reversed(run.calls) if not call.id]
    if isinstance(record, Log):
        return next(iter(unnamed), None) if _event(record) == "assistant_response" else None
    overlapping = [call for call in unnamed if not call.span_id and start_ns < call.end_ns and call.start_ns < end_ns]
    return min(overlapping, key=lambda call: abs(call.end_ns - end_ns), default=None)


TELEMETRY = Telemetry(
    membership=_membership,
    read=_read,
    claims_span=_claims_span,
    has_trace_per_turn=True,
    structure_keys=frozenset(
        {
            "prompt.id",
            "command_name",
            "query_source",
            "query_source_safe",
            "success",
            "decision",
            "agent_type",
            "ttft_ms",
        }
    ),
    content_advice="Claude Code sends no prompts or answers unless OTEL_LOG_USER_PROMPTS=1 and "
    "OTEL_LOG_ASSISTANT_RESPONSES=1 are set. `turnscope import --assistants` reads them from its files.",
)
