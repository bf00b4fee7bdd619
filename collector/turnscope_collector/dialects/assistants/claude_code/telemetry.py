"""Claude Code's log records, and the spans that may repeat them. Either is enough, and ids join the two."""

from collections.abc import Sequence
from typing import Any

from turnscope_collector.decode.records import STATUS_ERROR, Log, Span
from turnscope_collector.dialects.assistants.assistant import Membership, Telemetry
from turnscope_collector.dialects.assistants.claude_code import common
from turnscope_collector.dialects.assistants.claude_code.attributes import (
    add_request_body,
    describe,
    judge,
    parameters,
    tool_name,
)
from turnscope_collector.dialects.assistants.claude_code.turns import (
    ABORTED,
    Turns,
    mark_background,
    session_id,
    settle,
)
from turnscope_collector.dialects.assistants.runs import MADE_UP, Call, Run, Tool, is_false, started_ns, text_part
from turnscope_collector.dialects.values import decoded, json_mapping, text
from turnscope_schemas import attributes as names

_SCOPE = "com.anthropic.claude_code"
_PREFIX = "claude_code."
_CALL_EVENTS = ("api_request", "api_error", "assistant_response")
_TOOL_EVENTS = ("tool_decision", "tool_result")
_EVENTS = ("user_prompt", *_CALL_EVENTS, *_TOOL_EVENTS, "subagent_completed", "api_request_body", "api_response_body")


def _claims_span(span: Span) -> bool:
    return span.name.startswith(_PREFIX)


def _event(log: Log) -> str:
    return (text(log.attributes.get("event.name")) or "").removeprefix(_PREFIX)


def _membership(record: Span | Log) -> Membership | None:
    if isinstance(record, Span):
        is_needed = _claims_span(record)
    else:
        is_needed = record.origin.scope_name.startswith(_SCOPE) and _event(record) in _EVENTS
    return Membership(session_id(record)) if is_needed else None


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
    reader.turns.sort()
    for log in logs:
        reader.log(log)
    for span in spans:
        reader.span(span)
    return reader.runs()


class _Reader:
    def __init__(self) -> None:
        self.turns = Turns()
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
        turn = self.turns.named.get(text(get("prompt.id"))) or self.turns.start(log, log.order[0], log.span_id)
        words = _shown(get("prompt")) or (f"/{get('command_name')}" if get("command_name") else None)
        common.hear(turn, log.order[0], [text_part(words)])

    def interaction(self, span: Span) -> None:
        if not (turn := self.turns.named.get(span.span_id)):
            turn = self.turns.start(span, span.start_ns, span.span_id)
            common.hear(turn, span.start_ns, [text_part(_shown(span.attributes.get("user_prompt")))])
        turn.start_ns, turn.end_ns = min(turn.start_ns, span.start_ns), span.end_ns
        if span.status_code == STATUS_ERROR:
            turn.error = span.status_message or text(span.attributes.get(names.ERROR_TYPE)) or "failed"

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
            if get("error_class") == ABORTED:
                call.finish_reason = ABORTED
            elif span.status_code == STATUS_ERROR or is_false(get("success")):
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
        runs = [*self.turns.in_order, *self._agents.values()]
        for run in runs:
            run.calls.sort(key=lambda call: call.start_ns)
            mark_background(run, self._sources)
            for tool in run.tools:
                asker_id = self._askers.get(tool)
                # A tool can be logged before the call that asked for it.
                if asker_id is None or asker_id in self._calls:
                    run.add_request(tool, self._calls.get(asker_id))
            settle(run)
        return runs

    def _run(self, record: Span | Log, at_ns: int) -> Run:
        get = record.attributes.get
        is_agent = (text(get("query_source")) or "").startswith("agent:")
        if not (agent_id := text(get("agent_id")) or (f"{MADE_UP}{get('prompt.id')}" if is_agent else None)):
            return self.turns.of(record, at_ns)
        if agent_id not in self._agents:
            turn = self.turns.of(record, at_ns)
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
        call_id, name = text(get("tool_use_id")), tool_name(record.attributes)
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
            "error_class",
            "agent_type",
            "ttft_ms",
        }
    ),
    content_advice="Claude Code sends no prompts or answers unless OTEL_LOG_USER_PROMPTS=1 and "
    "OTEL_LOG_ASSISTANT_RESPONSES=1 are set. `turnscope import --assistants` reads them from its files.",
)
