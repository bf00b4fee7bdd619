"""Gemini CLI's log records, cut at each prompt. Its spans repeat them, with less of the usage."""

import re
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, takewhile
from typing import Any

from xxhash import xxh3_64_hexdigest

from turnscope_collector import jsontext
from turnscope_collector.decode.records import Log, Span
from turnscope_collector.dialects.assistants.assistant import Membership, Telemetry
from turnscope_collector.dialects.assistants.gemini_cli import common
from turnscope_collector.dialects.assistants.runs import (
    MADE_UP,
    Call,
    Run,
    Tool,
    content_parts,
    is_false,
    started_ns,
    text_part,
)
from turnscope_collector.dialects.common import messages
from turnscope_collector.dialects.values import json_mapping, listed, mapping, text
from turnscope_collector.normalised.message import REASONING, TEXT, TOOL_CALL, USER, Part, message
from turnscope_schemas import attributes as names

_SCOPE = "gemini-cli"
_DETAILS = "gen_ai.client.inference.operation.details"
_EVENTS = ("user_prompt", "api_request", "api_response", "api_error", "tool_call", "agent.start", "agent.finish")
_COUNTS = ("input", "output", "cached_content", "thoughts")
_MESSAGES = messages.MessageReader()
_INTERACTIVE_PROMPT_ID = re.compile(r".+########\d+")
_REFERENCED_FILES = "--- Content from referenced files ---"


def _event(log: Log) -> str:
    return (text(log.attributes.get("event.name")) or "").removeprefix("gemini_cli.")


def _membership(record: Span | Log) -> Membership | None:
    if not (isinstance(record, Log) and record.origin.scope_name == _SCOPE):
        return None
    event, get = _event(record), record.attributes.get
    # Of a call's two records of details, the first is enough.
    is_needed = event in _EVENTS or (event == _DETAILS and not get(names.RESPONSE_MODEL))
    return Membership(session_id) if is_needed and (session_id := text(get(names.SESSION_ID))) else None


def _read(spans: Sequence[Span], logs: Sequence[Log]) -> list[Run]:
    reader = _Reader()
    for log in logs:
        reader.read(log)
    return [*reader.turns, *reader.agents.values()]


class _Reader:
    def __init__(self) -> None:
        self.turns: list[Run] = []
        self.agents: dict[str, Run] = {}
        self._by_prompt_id: dict[str | None, Run] = {}
        self._prompt_id: str | None = None
        self._requests: dict[tuple[str | None, ...], Call] = {}
        self._latest_request: Call | None = None
        self._asked: dict[Run, list[Part]] = defaultdict(list)
        """The requests for tools that no record of a tool's call has taken yet."""

    def read(self, log: Log) -> None:
        event, get, at_ns = _event(log), log.attributes.get, log.order[0]
        if event == "user_prompt":
            self._prompt(log, text(get("prompt")))
        elif event == "api_request":
            self._request(log)
        elif event == _DETAILS:
            if self._latest_request:
                self._latest_request.instructions = messages.instructions(get(names.SYSTEM_INSTRUCTIONS))
        elif event in ("api_response", "api_error"):
            self._response(log)
        elif event == "tool_call":
            self._tool(log)
        elif agent_id := text(get("agent_id")):
            agent = self._agent(log, agent_id)
            agent.agent_name, agent.end_ns = text(get("agent_name")), at_ns
            if (reason := text(get("terminate_reason"))) and reason != "GOAL":
                agent.error = reason

    def _prompt(self, log: Log, words: str | None) -> None:
        self._prompt_id = text(log.attributes.get("prompt_id"))
        turn = self._by_prompt_id[self._prompt_id] = self._new_turn(log)
        turn.hear(log.order[0], [text_part(words)])

    def _new_turn(self, log: Log) -> Run:
        session_id = text(log.attributes.get(names.SESSION_ID)) or ""
        turn_id = xxh3_64_hexdigest(f"{session_id}/{log.order[0]}".encode())
        self.turns.append(turn := Run(session_id=session_id, start_ns=log.order[0], turn_id=turn_id))
        turn.user_id, turn.resource = text(log.attributes.get("user.email")), log.origin.resource
        return turn

    def _agent(self, log: Log, agent_id: str) -> Run:
        session_id = text(log.attributes.get(names.SESSION_ID)) or ""
        return self.agents.setdefault(agent_id, Run(session_id=session_id, start_ns=log.order[0], agent_id=agent_id))

    def _run(self, log: Log) -> Run:
        prompt_id = text(log.attributes.get("prompt_id")) or ""
        agent_id = prompt_id.rpartition("#")[0]
        if agent_id and (agent_id in self.agents or log.attributes.get("role") == "subagent"):
            return self._agent(log, agent_id)
        return self._by_prompt_id.get(prompt_id) or (self.turns[-1] if self.turns else self._new_turn(log))

    def _request(self, log: Log) -> None:
        get, at_ns = log.attributes.get, log.order[0]
        prompt_id, role = key = _request_key(log)
        is_new_id = prompt_id != self._prompt_id and _INTERACTIVE_PROMPT_ID.fullmatch(prompt_id or "")
        if is_new_id and role in ("main", "utility_router"):
            # A prompt that names a file with `@`, or comes from a slash command, has no record of its own.
            self._prompt(log, None)
        call = self._latest_request = self._requests[key] = Call(start_ns=at_ns, end_ns=at_ns)
        history = text(get("request_text"))
        if history and (items := jsontext.split(history)) and items.texts:
            call.context = tuple(chain.from_iterable(_MESSAGES.split_items(items)))
            if not _is_background(log):
                _hand_over(self._run(log), mapping(jsontext.parse(bytes(items.texts[-1]))), at_ns)

    def _response(self, log: Log) -> None:
        run, get, at_ns = self._run(log), log.attributes.get, log.order[0]
        start_ns = started_ns(at_ns, get("duration_ms"))
        call = self._requests.pop(_request_key(log), None) or Call(start_ns=start_ns, end_ns=at_ns)
        call.end_ns, call.model, call.is_background = at_ns, text(get("model")), _is_background(log)
        run.calls.append(call)
        if _event(log) == "api_error":
            error = text(get("error.message") or get("error") or get(names.ERROR_TYPE)) or "the request failed"
            call.error = text(mapping(json_mapping(error).get("error")).get("message")) or error
            return
        call.usage = common.usage(*[get(f"{name}_token_count") for name in _COUNTS])
        call.finish_reason = text(next(reversed(listed(get("finish_reasons"))), None))
        chunks = [each for each in listed(jsontext.structured(get("response_text"))) if type(each) is dict]
        call.response_id = text(chunks[-1].get("responseId")) if chunks else None
        call.parts = _joined(chunks)
        for number, part in enumerate(call.parts):
            if part["type"] == TOOL_CALL and not call.is_background:
                part["id"] = part.get("id") or f"{MADE_UP}{at_ns}-{number}"
                self._asked[run].append(part)

    def _tool(self, log: Log) -> None:
        run, get, at_ns = self._run(log), log.attributes.get, log.order[0]
        name, arguments = text(get("function_name")), json_mapping(get("function_args")) or None
        tool = Tool(id=f"{MADE_UP}{at_ns}-{len(run.tools)}", name=name, start_ns=at_ns, end_ns=at_ns)
        tool.start_ns, tool.arguments = started_ns(at_ns, get("duration_ms")), arguments
        asked = [part for part in self._asked[run] if part.get("name") == name]
        if request := next((part for part in asked if part.get("arguments") == arguments), next(iter(asked), None)):
            self._asked[run].remove(request)
            tool.id, tool.arguments = request["id"], request.get("arguments")
        else:
            run.add_request(tool)
        run.tools.append(tool)
        about = json_mapping(get("metadata"))
        tool.agent_id, tool.starts_agent = text(about.get("agentId")), name == common.AGENT_TOOL
        if get("decision") == "reject":
            tool.refuse()
        elif is_false(get("success")) or about.get("isError"):
            tool.error = text(get("error") or get("error.message")) or "failed"
        tool.exit_with(code if type(code := about.get("exitCode")) is int else None)


def _is_background(log: Log) -> bool:
    return (text(log.attributes.get("role")) or "").startswith("utility")


def _request_key(log: Log) -> tuple[str | None, ...]:
    return text(log.attributes.get("prompt_id")), text(log.attributes.get("role"))


def _hand_over(run: Run, latest: dict[str, Any], at_ns: int) -> None:
    """A tool's result is sent only as the last message of the next request. So is a task, or an unlogged prompt."""
    if run.agent_id and not run.prompt and latest.get("role") == "user":
        run.hear(at_ns, content_parts(latest.get("parts")))
    elif run.prompt and not run.prompt.text and all(call.is_background for call in run.calls):
        # Earlier messages that got no reply come before it, and the files that it names after.
        texts = [text(mapping(part).get("text")) for part in listed(latest.get("parts"))]
        if typed := list(takewhile(lambda words: words.strip() != _REFERENCED_FILES, filter(None, texts))):
            run.prompt = message(USER, [text_part(typed[-1])])
    replies = [call for call in run.calls if call.asks_for_tools]
    order = {part.get("id"): index for index, part in enumerate(replies[-1].parts)} if replies else {}
    waiting = sorted(
        [each for each in run.tools if each.id in order and each.result is None], key=lambda t: order[t.id]
    )
    for response in (mapping(mapping(part).get("functionResponse")) for part in listed(latest.get("parts"))):
        same_name = [tool for tool in waiting if tool.name == response.get("name")]
        same_id = [tool for tool in same_name if tool.id.endswith(text(response.get("id")) or MADE_UP)]
        if tool := next(iter(same_id or same_name), None):
            waiting.remove(tool)
            common.finish(tool, response)


def _joined(chunks: Sequence[dict[str, Any]]) -> list[Part]:
    """The parts of a streamed reply, with each run of text in one piece."""
    parts: list[Part] = []
    for chunk in chunks:
        for candidate in listed(chunk.get("candidates"))[:1]:
            for part in content_parts(mapping(mapping(candidate).get("content")).get("parts")):
                if part["type"] not in (TEXT, REASONING):
                    parts.append(part)
                elif words := part.get("content"):
                    is_continued = bool(parts) and parts[-1]["type"] == part["type"]
                    before = parts.pop()["content"] if is_continued else ""
                    parts.append({"type": part["type"], "content": before + words})
    return parts


TELEMETRY = Telemetry(
    membership=_membership,
    read=_read,
    claims_span=lambda span: span.origin.scope_name == _SCOPE,
    has_trace_per_turn=False,
    spans_advice={
        "llm_call": "Gemini CLI's turns are read from its log records, and only its spans have arrived. "
        "Forward its logs too, or run `turnscope import --assistants`."
    },
    structure_keys=frozenset({"prompt_id", "role", "success", "decision", "terminate_reason"}),
    content_advice='Gemini CLI sends no prompts or answers while "logPrompts" is false in its settings.json. '
    "`turnscope import --assistants` reads them from its files.",
)
